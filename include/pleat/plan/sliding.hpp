// Chooses the order in which a filter adds up its taps, so that its kernel can slide. The order follows from the stage
// alone. So a result has the same bits in any tile, also in one that is too small to slide in.
#pragma once

#include <cstdint>
#include <pleat/plan/order.hpp>
#include <pleat/plan/pass.hpp>
#include <pleat/plan/windows.hpp>

namespace pleat::detail {

inline TapOrder order_taps(const Stages& stages, const Stage& stage) {
  TapOrder best;
  if (stage.kind != StageKind::compute || stage.kernel->sliding == 0 || stage.reduces_along_vectors()) return best;
  // The next vector of results is `distance` further along `axis`, and has the same weights.
  const auto consider = [&](int axis, int64_t distance) {
    const int moving = is_zero(stage.operands[0].steps[axis]) ? 1 : 0;
    const Access& windows = stage.operands[moving];
    const Stage& source = stages[windows.source];
    if (!is_zero(stage.operands[1 - moving].steps[axis])) return;
    if (source.stored() && evict_each_other(dot(windows.steps[axis], source.strides) * size_of(source.type))) return;
    for (const int64_t tap : stage.order) {
      const int64_t period = tap < stage.rank ? 0 : distance * multiple_of(windows.steps[axis], windows.steps[tap]);
      const bool longer =
          best.innermost < 0 || stage.extents[tap] * best.period > stage.extents[best.innermost] * period;
      if (is_worth_sliding(stage.extents[tap], period) && longer) best = {static_cast<int>(tap), period};
    }
  };
  if (const int rows = sliding_axis(stage); rows >= 0) consider(rows, 1);
  if (stage.reduces()) consider(static_cast<int>(stage.order.back()), stage.kernel->width);
  return best;
}

}  // namespace pleat::detail
