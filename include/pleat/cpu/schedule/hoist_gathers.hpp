// Gathers, hoisted. A few picks from a computed table are computed from the same picks of its operands.
//
//   before:  t[n, c] = w[n, c] * scale[n];   y[k, c] = t[index[k], c]
//   after:   a[k, c] = w[index[k], c];   b[k] = scale[index[k]];   y[k, c] = a[k, c] * b[k]
//
// A stage is left alone if anything else reads it, or picks other parts of it. So all its readers see the same bits.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <optional>
#include <pleat/cpu/kernels/gather.hpp>
#include <pleat/ir/windows.hpp>
#include <pleat/passes/builder.hpp>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

template <class... Ts>
const Kernel& plain_gather_kernel(DType type, std::type_identity<std::tuple<Ts...>> /*types*/) {
  return *std::array{&plain_gather_kernel_of<Ts>...}[static_cast<size_t>(type)];
}

class GatherHoisting {
 public:
  GatherHoisting(Builder& builder, const Stage& gather) : builder_(builder), last_(gather) {}

  std::optional<Access> hoist() {
    std::map<int, Hoisted> hoisted = stages_to_hoist();
    if (hoisted.empty()) return std::nullopt;
    std::map<int, Access> picked;  // what replaces the gather from each of those stages
    for (auto& [id, own] : hoisted) {
      Stage& stage = own.stage;
      for (const Picks& picks : own.picks) {
        Access& operand = stage.operands[picks.operand];
        const auto computed = picked.find(operand.source);
        operand = compose(picks.results, computed != picked.end() ? computed->second : builder_.add(picks.gather));
      }
      // A later gather must know of these reads, as they may be of a stage that was there before.
      builder_.readers.resize(builder_.stages.size(), 0);
      for (const Access& operand : stage.operands) ++builder_.readers[operand.source];
      picked.emplace(id, builder_.add(std::move(stage)));
    }
    return picked.at(last_.operands[0].source);
  }

 private:
  /// A gather from an operand, and where its reader finds each element among the results.
  struct Picks {
    int operand;
    Stage gather;
    Access results;
  };

  /// A stage that is to compute only what is picked from it.
  struct Hoisted {
    Stage stage;
    std::vector<Picks> picks{};
  };

  /// Those that the gathers go past, by their numbers.
  std::map<int, Hoisted> stages_to_hoist() const {
    std::map<int, Hoisted> hoisted;
    std::map<int, std::vector<Stage>> waiting{{last_.operands[0].source, {last_}}};
    while (!waiting.empty()) {
      const auto [id, gathers] = std::move(*waiting.rbegin());
      waiting.erase(id);
      const Stage& gather = gathers[0];
      const bool serves_all_readers = id < std::ssize(builder_.readers) &&
                                      std::ssize(gathers) == builder_.readers[id] &&
                                      std::count(gathers.begin(), gathers.end(), gather) == std::ssize(gathers);
      if (builder_.stages[id].kind != StageKind::compute || !serves_all_readers) continue;

      Hoisted own{over_picks(gather)};
      int64_t work = product(own.stage.extents);
      for (int i = 0; i < std::ssize(own.stage.operands); ++i) {
        if (own.stage.operands[i].moves_along(gather.axis))
          work += work_of(own.picks.emplace_back(picks_of(gather, own.stage, i)).gather);
      }
      // Without any gather, nothing would check the indices.
      if (own.picks.empty() || 2 * work > product(builder_.stages[id].extents) + work_of(gather)) continue;
      for (const Picks& picks : own.picks) waiting[picks.gather.operands[0].source].push_back(picks.gather);
      hoisted.emplace(id, std::move(own));
    }
    return hoisted;
  }

  /// A gather's source, over the gather's axes. Along `gather.axis`, its operands still step from one line to the next.
  Stage over_picks(const Stage& gather) const {
    Stage stage = builder_.source_of(gather.operands[0]);
    const Dims taps = stage.tap_extents();
    stage.operands = compose(gather.operands[0], stage.operands);
    stage.rank = gather.rank;
    stage.extents = gather.extents;
    stage.extents.append(taps);
    stage.schedule = {};
    return stage;
  }

  Picks picks_of(Stage gather, const Stage& stage, int number) const {
    const Access& operand = stage.operands[number];
    gather.type = builder_.stages[operand.source].type;
    gather.kernel = gather.type == last_.type ? last_.kernel
                                              : &plain_gather_kernel(gather.type, std::type_identity<ElementTypes>());
    gather.extents = stage.extents;
    gather.rank = stage.extents.size();
    gather.operands[0] = operand;
    gather.operands[1].steps.resize(gather.rank, gather.operands[1].no_step());
    gather.schedule = {};
    Access results = keep_distinct_results(gather);
    return {number, std::move(gather), std::move(results)};
  }

  /// In points of a map. Unless a gather copies slices of a vector or more, each element takes as long as a vector.
  int64_t work_of(const Stage& gather) const {
    const Dims steps = memory_steps(builder_.stages, gather.operands[0]);
    const int64_t width = builder_.target.vector_width;
    int64_t slice = 1;
    for (int axis = 0; axis < gather.rank; ++axis) {
      if (axis != gather.axis && std::abs(steps[axis]) == 1 && !gather.operands[1].moves_along(axis))
        slice = std::min(gather.extents[axis], width);
    }
    return gather.size() * ceil_div(width, slice);
  }

  Builder& builder_;
  const Stage& last_;  // the gather that is replaced
};

inline std::optional<Access> hoist_gathers(Builder& builder, const Stage& stage) {
  return stage.kind == StageKind::gather ? GatherHoisting(builder, stage).hoist() : std::nullopt;
}

}  // namespace pleat::PLEAT_DETAIL
