// How a matrix product's operands reach its kernel: one is packed, and the other is read where it is.
#pragma once

#include <cstdint>
#include <pleat/plan/pass.hpp>
#include <pleat/plan/product_cost.hpp>

namespace pleat::detail {

/// Whether a large tensor's terms come in runs of a few cache lines, which the processor would not prefetch by itself.
inline bool has_scattered_terms(const Stages& stages, const Pass& pass, const Stage& stage, int operand) {
  const Stage& source = stages[stage.operands[operand].source];
  if (!source.stored() || source.bytes() <= pass.cached_bytes) return false;
  const Dims steps = memory_steps(stage.operands[operand], source.strides);
  int64_t run = 1;
  for (int i = stage.order.size() - 1; i >= 0; --i) {
    if (stage.order[i] >= stage.rank && steps[stage.order[i]] == run) run *= stage.extents[stage.order[i]];
  }
  return run < stage.taps() && run * size_of(stage.type) >= 32 && run * size_of(stage.type) <= 256;
}

inline void plan_panels(const Stages& stages, Pass& pass) {
  for (const int id : pass.members) {
    const Stage& stage = stages[id];
    Step& step = pass.steps[id];
    if (!stage.multiplies || step.loop != Step::tile_loop) continue;
    Dims extents = step.box;
    extents.append(stage.tap_extents());
    const ProductShape shape = product_shape(stage, extents);
    const bool transposed = is_cheaper_transposed(stage, shape);
    const int operand = packed_operand(stage, transposed);
    step.fetches_left = has_scattered_terms(stages, pass, stage, 1 - operand);
    const auto bytes = static_cast<int64_t>(ProductCost(stage, shape, transposed).panel) * size_of(stage.type);
    const ProductShape all = product_shape(stage, stage.extents);
    const bool is_shared =
        all.batch == 1 && stage.part.empty() && (transposed ? shape.rows == all.rows : shape.columns == all.columns);
    if (!is_shared || pass.tiles == 1 || bytes > tuning.scratch_limit / 2 ||
        !stages[stage.operands[operand].source].stored())
      continue;
    step.kept_operand = operand;
    pass.scratch_bytes += bytes - bytes / stage.taps() * product(step.chunk);
  }
}

}  // namespace pleat::detail
