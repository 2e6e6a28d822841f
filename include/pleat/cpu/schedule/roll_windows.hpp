// Rolling windows. The kernel of a select keeps its ranks if a long window moves by one element, and would start afresh
// for any other move. So the windows in between are taken too, where that is less work. Those of a select or an
// aggregate that move against their taps are taken from the other end.
//
//   before:  y[i] = median(a < 1000) x[2 i + a]
//   after:   t[j] = median(a < 1000) x[j + a];   y[i] = t[2 i]
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <pleat/cpu/schedule/line_cost.hpp>
#include <pleat/passes/builder.hpp>

namespace pleat::PLEAT_DETAIL {

inline std::optional<Access> roll_windows(Builder& builder, const Stage& stage) {
  if (!stage.summarises_lines() || std::ssize(stage.operands[0].steps) != stage.rank || sliding_lines(stage))
    return std::nullopt;
  for (int axis = 0; axis < stage.rank; ++axis) {
    const int64_t stride = common_stride(stage, axis, stage.axis);
    if (axis == stage.axis || stride == 0 || std::abs(stride) >= stage.spans[0].size()) continue;
    if (stage.kind == StageKind::aggregate && stride != -1) continue;
    Stage rolling = stage;
    const int64_t last = (stage.extents[axis] - 1) * stride;
    const int64_t first = std::min<int64_t>(last, 0);
    rolling.extents[axis] = std::abs(last) + 1;
    if (stage.merges_axes()) rolling.operand_extents[axis] = rolling.extents[axis];
    for (Access& access : rolling.operands) {
      access.steps[axis] = access.steps[stage.axis];
      add_scaled(access.origin, access.steps[axis], first);
    }
    if (cycles_for_lines(rolling, rolling.extents) >= cycles_for_lines(stage, stage.extents)) continue;
    Access results = builder.add(rolling);
    results.steps[axis][axis] = stride;
    results.origin[axis] = -first;
    return results;
  }
  return std::nullopt;
}

}  // namespace pleat::PLEAT_DETAIL
