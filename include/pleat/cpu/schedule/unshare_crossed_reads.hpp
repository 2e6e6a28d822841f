// Crossed reads. A tile that reads a stage and also its transpose needs all that lies between the two boxes. If the stage
// is far too large to store, each of those reads gets a copy of its own.
//
//   before:  p[i, j] = exp(a[i] * b[j]);                      y[i] = sum(j) p[i, j] * p[j, i]
//   after:   p[i, j] = exp(a[i] * b[j]);   q[i, j] = ...;     y[i] = sum(j) p[i, j] * q[j, i]
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <pleat/ir/bounds.hpp>
#include <pleat/passes/builder.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class CrossedReads {
 public:
  explicit CrossedReads(Builder& builder) : builder_(builder) {}

  std::optional<Access> unshare(const Stage& stage) {
    const auto reads_vast = [&](const Access& access) { return is_vast(builder_.stages[access.source]); };
    if (std::none_of(stage.operands.begin(), stage.operands.end(), reads_vast) || is_vast(stage)) return std::nullopt;
    Drivers own;
    for (int axis = 0; axis < stage.extents.size(); ++axis) own.push_back(int64_t{1} << axis);
    return builder_.add_if_changed(with_own_operands(stage, own), stage);
  }

 private:
  /// For each axis of a stage, a bit for each axis of the last reader that moves along it.
  using Drivers = Dims;

  /// A stage, or a copy of it, and how that is read.
  struct Version {
    Drivers drivers;
    int id;
  };

  /// A block's wide layers are larger than ordinary temporaries too, but not by this much.
  bool is_vast(const Stage& stage) const {
    return !stage.must_be_stored() && stage.size() > std::max(4 * builder_.ordinary_size, 16 * builder_.target.small_stage);
  }

  static bool cross(const Drivers& a, const Drivers& b) {
    return !std::equal(a.begin(), a.end(), b.begin(), [](int64_t x, int64_t y) { return x == 0 || y == 0 || (x & y) != 0; });
  }

  Stage with_own_operands(Stage stage, Drivers drivers) {
    for (int part = 1; stage.merges_axes() && part < length(merged_extents(stage)); ++part)
      drivers.insert(stage.axis, int64_t{drivers[stage.axis]});
    for (Access& access : stage.operands) {
      if (!is_vast(builder_.stages[access.source])) continue;
      Drivers theirs = access.no_step();
      for (int axis = 0; axis < drivers.size(); ++axis) {
        for (int i = 0; i < theirs.size(); ++i) theirs[i] |= access.steps[axis][i] != 0 ? drivers[axis] : 0;
      }
      access.source = version_of(access.source, theirs);
    }
    return stage;
  }

  int version_of(int id, const Drivers& drivers) {
    std::vector<Version>& known = versions_[id];
    for (const Version& version : known) {
      if (!cross(version.drivers, drivers)) return version.id;
    }
    Stage stage = with_own_operands(builder_.stages[id], drivers);
    const bool is_original = known.empty() && stage.operands == builder_.stages[id].operands;
    return known.emplace_back(Version{drivers, is_original ? id : builder_.append(std::move(stage))}).id;
  }

  Builder& builder_;
  std::map<int, std::vector<Version>> versions_;
};

inline std::optional<Access> unshare_crossed_reads(Builder& builder, const Stage& stage) {
  return CrossedReads(builder).unshare(stage);
}

}  // namespace pleat::PLEAT_DETAIL
