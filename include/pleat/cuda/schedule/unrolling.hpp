// Which of a reduction's taps become straight code, and which a loop.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/cuda/schedule/tiling.hpp>
#include <pleat/cuda/target.hpp>
#include <pleat/ir/stage.hpp>

namespace pleat::PLEAT_DETAIL::gpu {

/// How many taps may be unrolled for each of `points`.
inline int64_t unroll_budget(const Points& points, const GpuTarget& target) {
  return std::min(target.unrolled_taps, 16 * target.unrolled_taps / std::ssize(points));
}

/// Whether a reduced axis is the whole of an operand's outermost one. A batch is, and its extent keeps changing.
inline bool is_like_a_batch(const Stages& stages, const Stage& stage, int axis) {
  return stage.extents[axis] > 4 &&
         std::any_of(stage.operands.begin(), stage.operands.end(), [&](const Access& access) {
           const Stage& source = stages[access.source];
           return source.rank > 0 && source.size() > 4 * stage.taps() &&
                  std::abs(access.steps[axis][0]) * stage.extents[axis] >= source.extents[0];
         });
}

/// The taps of a thread that works alone. The innermost are unrolled, as far as the budget goes.
inline Tiling unrolled(const Stages& stages, const Stage& stage, Tiling taps, int64_t budget) {
  for (auto run = taps.runs.rbegin(); run != taps.runs.rend(); ++run) {
    if (run->extent > budget || is_like_a_batch(stages, stage, run->axis)) {
      if (run == taps.runs.rbegin() && run->extent % 4 == 0 && budget >= 4) run->tile = 4;
      break;
    }
    run->tile = run->extent;
    budget /= run->extent;
  }
  return taps;
}

}  // namespace pleat::PLEAT_DETAIL::gpu
