// Chooses the order in which a filter adds up its taps, so that its kernel can slide. The order follows from the stage
// alone. So a result has the same bits in any tile, also in one that is too small to slide in.
#pragma once

#include <cstdint>
#include <pleat/cpu/kernels/block.hpp>
#include <pleat/cpu/schedule/loop_nest.hpp>
#include <pleat/ir/windows.hpp>

namespace pleat::PLEAT_DETAIL {

/// The innermost axis of rows along which a filter's kernel can slide, or -1.
inline int sliding_axis(const Stage& stage) {
  if (stage.kind != StageKind::compute || stage.kernel->sliding == 0 || stage.reduces_along_vectors()) return -1;
  for (int i = stage.schedule.order.size() - 2; i >= 0; --i) {
    const auto axis = static_cast<int>(stage.schedule.order[i]);
    const bool first_moves = stage.operands[0].moves_along(axis);
    if (axis >= stage.rank || (first_moves && stage.operands[1].moves_along(axis))) continue;
    for (int tap = stage.rank; tap < stage.extents.size(); ++tap) {
      if (is_worth_sliding(stage.extents[tap], window_stride(stage.operands[first_moves ? 0 : 1], axis, tap)))
        return axis;
    }
  }
  return -1;
}

inline TapOrder best_tap_order(const Stages& stages, const Stage& stage) {
  TapOrder best;
  if (stage.kind != StageKind::compute || stage.kernel->sliding == 0 || stage.reduces_along_vectors()) return best;
  // The next vector of results is `distance` further along `axis`, and has the same weights.
  const auto consider = [&](int axis, int64_t distance) {
    const int moving = stage.operands[0].moves_along(axis) ? 0 : 1;
    const Access& windows = stage.operands[moving];
    const Stage& source = stages[windows.source];
    if (stage.operands[1 - moving].moves_along(axis)) return;
    if (source.stored() && evict_each_other(dot(windows.steps[axis], source.schedule.strides) * size_of(source.type)))
      return;
    for (const int64_t tap : stage.schedule.order) {
      const int64_t period = tap < stage.rank ? 0 : distance * window_stride(windows, axis, tap);
      const bool longer =
          best.innermost < 0 || stage.extents[tap] * best.period > stage.extents[best.innermost] * period;
      if (is_worth_sliding(stage.extents[tap], period) && longer) best = {static_cast<int>(tap), period};
    }
  };
  if (const int rows = sliding_axis(stage); rows >= 0) consider(rows, 1);
  if (stage.reduces()) consider(stage.inner_axis(), stage.kernel->width);
  return best;
}

inline void order_taps(LoopNest& nest) {
  for (const int id : nest.members) nest.tilings[id].tap_order = best_tap_order(nest.stages, nest.stages[id]);
}

}  // namespace pleat::PLEAT_DETAIL
