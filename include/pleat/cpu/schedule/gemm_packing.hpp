// How a matrix product's operands reach its kernel: one is packed, and the other is read where it is.
#pragma once

#include <cstdint>
#include <pleat/cpu/schedule/gemm_cost.hpp>
#include <pleat/cpu/schedule/loop_nest.hpp>

namespace pleat::PLEAT_DETAIL {

/// Whether a large tensor's terms come in runs of a few cache lines, which the processor would not prefetch by itself.
inline bool has_scattered_terms(const Stages& stages, const Stage& stage, int operand, const CpuTarget& target) {
  const Stage& source = stages[stage.operands[operand].source];
  if (!source.stored() || source.bytes() <= target.cached_bytes) return false;
  const Dims steps = memory_steps(stage.operands[operand], source.schedule.strides);
  int64_t run = 1;
  for (int i = stage.schedule.order.size() - 1; i >= 0; --i) {
    if (stage.schedule.order[i] >= stage.rank && steps[stage.schedule.order[i]] == run)
      run *= stage.extents[stage.schedule.order[i]];
  }
  return run < stage.taps() && run * size_of(stage.type) >= 32 && run * size_of(stage.type) <= 256;
}

/// An operand that all tiles need whole is packed once for each thread.
inline void keep_packed_operands(LoopNest& nest, const CpuTarget& target) {
  for (const int id : nest.members) {
    const Stage& stage = nest.stages[id];
    StageTiling& tiling = nest.tilings[id];
    if (!stage.is_gemm() || stage.takes_softmax || tiling.loop != StageTiling::tile_loop) continue;
    Dims extents = tiling.box;
    extents.append(stage.tap_extents());
    const GemmShape shape = gemm_shape(stage, extents);
    const bool transposed = is_cheaper_transposed(stage, shape);
    const int operand = packed_operand(stage, transposed);
    tiling.fetches_left = has_scattered_terms(nest.stages, stage, 1 - operand, target);
    const auto bytes = static_cast<int64_t>(GemmCost(stage, shape, transposed).panel) * size_of(stage.type);
    const GemmShape all = gemm_shape(stage, stage.extents);
    const bool is_shared =
        all.batch == 1 && !stage.is_split() && (transposed ? shape.rows == all.rows : shape.columns == all.columns);
    if (!is_shared || nest.tiles == 1 || bytes > target.scratch_limit / 2 ||
        !nest.stages[stage.operands[operand].source].stored())
      continue;
    tiling.kept_operand = operand;
    nest.scratch_bytes += bytes - bytes / stage.taps() * product(tiling.chunk);
  }
}

}  // namespace pleat::PLEAT_DETAIL
