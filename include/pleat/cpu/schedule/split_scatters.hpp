// Split scatters. Threads can share only the lines of a scatter. If it has few, and adds many updates to each element,
// its updates are cut into parts, each of which has totals of its own. The parts depend on the shape alone, so the
// result does not depend on the threads.
//
//   before:  y[n] = scatter(u[e] at i[e]) for e < 800000
//   after:   t[p, n] = scatter(u[12500 p + e] at i[12500 p + e]) for e < 12500;   y[n] = sum(p < 64) t[p, n]
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <pleat/cpu/target.hpp>
#include <pleat/passes/partial_reductions.hpp>
#include <pleat/passes/refold.hpp>

namespace pleat::PLEAT_DETAIL {

/// It is less than 2 for a scatter that is not worth splitting.
inline int64_t parts_of_scatter(const Stage& stage, const CpuTarget& target) {
  const int64_t elements = stage.extents[stage.axis];
  if (stage.size() == 0 || stage.size() / elements > 4 * target.vector_width) return 1;
  const int64_t worthwhile =
      stage.spans.back().size() / std::max(ceil_div(target.part_taps, 4), target.scatter_hits * elements);
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(worthwhile, target.enough_parts)));
}

inline std::optional<Access> split_scatters(Builder& builder, const Stage& stage) {
  // A write into a tensor adds in the order of its updates, as PyTorch does.
  if (stage.kind != StageKind::scatter || stage.kernel->sum == nullptr || scatters_into_tensor(builder.stages, stage))
    return std::nullopt;
  const int64_t count = parts_of_scatter(stage, builder.target_as<CpuTarget>());
  if (count < 2) return std::nullopt;
  const int64_t updates = stage.spans.back().size();
  const int64_t length = updates / count;

  Stage parts = stage;
  parts.extents.insert(0, count);
  ++parts.rank;
  ++parts.axis;
  parts.schedule = {};
  Stage rest = stage;
  for (int i = 0; i < std::ssize(stage.operands); ++i) {
    const Dims& next = stage.operands[i].steps[stage.axis];
    parts.operands[i].steps.insert(parts.operands[i].steps.begin(), scaled(next, i == 0 ? 0 : length));
    if (i == 0) continue;
    parts.spans[i] = {0, length};
    rest.spans[i] = {0, updates % count};
    add_scaled(rest.operands[i].origin, next, count * length);
  }
  // Only the first part starts from the base.
  Dims one_part = parts.extents;
  one_part[0] = 1;
  parts.operands[0] = with_zeros(builder, parts.operands[0], stage, one_part, 0, count);

  // Unless they are stored, one thread would make all the parts of its totals.
  Stage stored{StageKind::copy, stage.type, parts.extents, parts.rank, {builder.add(parts)}};
  stored.schedule.is_materialized = true;
  Access totals = builder.add(stored);
  std::rotate(totals.steps.begin(), totals.steps.begin() + 1, totals.steps.end());
  Stage merge = merging(stage, totals, Dims{count});
  merge.kernel = stage.kernel->sum;
  rest.operands[0] = builder.add(merge);
  return updates % count == 0 ? rest.operands[0] : builder.add(rest);
}

}  // namespace pleat::PLEAT_DETAIL
