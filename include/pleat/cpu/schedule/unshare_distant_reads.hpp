// Distant reads. A tile that reads a stage in two places, as itself and its transpose, needs all that lies between
// them. If the stage is far too large to store, each of those reads gets a copy of its own.
//
//   before:  p[i, j] = exp(a[i] * b[j]);                    y[i] = sum(j) p[i, j] * p[j, i]
//   after:   p[i, j] = exp(a[i] * b[j]);   q[i, j] = ...;   y[i] = sum(j) p[i, j] * q[j, i]
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <pleat/ir/bounds.hpp>
#include <pleat/passes/builder.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class DistantReads {
 public:
  explicit DistantReads(Builder& builder) : builder_(builder) {}

  /// It begins at a stage that could be stored, and follows some corners of that through the vast ones that it reads.
  std::optional<Access> unshare(const Stage& stage) {
    const auto reads_vast = [&](const Access& access) { return is_vast(builder_.stages[access.source]); };
    if (std::none_of(stage.operands.begin(), stage.operands.end(), reads_vast) || is_vast(stage)) return std::nullopt;
    const Box first = whole_box(Dims(stage.extents.size(), 1));
    Boxes corners{first};
    for (int axis = 0; axis < first.size(); ++axis)
      corners.emplace_back(first)[axis] = {stage.extents[axis] - 1, stage.extents[axis]};
    return builder_.add_if_changed(with_own_operands(stage, corners), stage);
  }

 private:
  /// What each of the corners needs of a stage.
  using Boxes = std::vector<Box>;

  /// A stage or a copy of it, and where that is read.
  struct Version {
    Boxes boxes;
    int id;
  };

  /// Else a chain of such steps would double its work at each.
  static constexpr size_t most_versions = 8;

  /// A block's wide layers are larger than ordinary temporaries too, but not by this much.
  bool is_vast(const Stage& stage) const {
    const int64_t most = std::max(4 * builder_.ordinary_size, 16 * builder_.target.small_stage);
    return !stage.must_be_stored() && stage.size() > most;
  }

  /// Whether tiles around two boxes are much smaller than one around both.
  static bool are_distant(const Box& a, const Box& b) {
    const auto tile_around = [](const Box& box) {
      constexpr double usual_side = 16;
      double points = 1;
      for (const Range& range : box) points *= static_cast<double>(range.size()) + usual_side;
      return points;
    };
    if (is_empty(a) || is_empty(b)) return false;
    return tile_around(hull(a, b)) > 2 * (tile_around(a) + tile_around(b));
  }

  /// A join is taken at its seams, where one tile reads the end of an operand and the start of the next.
  Box read_by(const Stage& stage, int operand, Box box) const {
    const Access& access = stage.operands[operand];
    if (stage.kind == StageKind::join && !is_empty(box)) {
      const int64_t place = operand % 2 == 0 ? stage.spans[operand].end - 1 : stage.spans[operand].begin;
      box[stage.axis] = {place, place + 1};
    }
    const Box read = is_empty(box) ? box : operand_box(stage, operand, box);
    return is_empty(read) ? whole_box(access.no_step()) : box_of_source(builder_.stages, access, read);
  }

  /// The boxes include the reduced axes.
  Stage with_own_operands(Stage stage, const Boxes& boxes) {
    for (int i = 0; i < std::ssize(stage.operands); ++i) {
      if (!is_vast(builder_.stages[stage.operands[i].source])) continue;
      Boxes theirs;
      for (const Box& box : boxes) theirs.push_back(read_by(stage, i, box));
      stage.operands[i].source = version_of(stage.operands[i].source, theirs);
    }
    return stage;
  }

  int version_of(int id, const Boxes& boxes) {
    std::vector<Version>& known = versions_[id];
    for (const Version& version : known) {
      if (std::equal(boxes.begin(), boxes.end(), version.boxes.begin(), std::not_fn(are_distant))) return version.id;
    }
    if (known.size() == most_versions) return known[0].id;
    Boxes whole = boxes;
    for (Box& box : whole) box = with_taps(builder_.stages[id], box);
    Stage stage = with_own_operands(builder_.stages[id], whole);
    const bool is_original = known.empty() && stage.operands == builder_.stages[id].operands;
    return known.emplace_back(Version{boxes, is_original ? id : builder_.append(std::move(stage))}).id;
  }

  Builder& builder_;
  std::map<int, std::vector<Version>> versions_;
};

inline std::optional<Access> unshare_distant_reads(Builder& builder, const Stage& stage) {
  return DistantReads(builder).unshare(stage);
}

}  // namespace pleat::PLEAT_DETAIL
