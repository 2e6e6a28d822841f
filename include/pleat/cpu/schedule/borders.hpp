// A reduction over windows of a pad may read the pad's source itself, wherever a window meets no border.
// Only thin slabs along the borders are then padded.
#pragma once

#include <cstdint>
#include <pleat/cpu/schedule/loop_nest.hpp>
#include <pleat/ir/bands.hpp>
#include <pleat/ir/bounds.hpp>
#include <pleat/ir/loop_steps.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// A part of a reduction's box, which includes the taps, where `windows` reads only the inside of `pad`.
inline Box inside_of_borders(const Stage& stage, const Access& windows, const Stage& pad, Box box) {
  for (int own = 0; own < pad.rank && !is_empty(box); ++own) {
    const Range read = image(windows, box)[own];
    const int64_t before = pad.before[own] - read.begin;
    const int64_t after = read.end - pad.before[own] - pad.operand_extents[own];
    if (before <= 0 && after <= 0) continue;
    int axis = stage.rank - 1;
    while (axis > 0 && windows.steps[axis][own] <= 0) --axis;
    const int64_t step = windows.steps[axis][own];
    if (step <= 0) return {Range{0, 0}};
    if (before > 0) box[axis].begin += ceil_div(before, step);
    if (after > 0) box[axis].end -= ceil_div(after, step);
  }
  return box;
}

/// It is not worth it where the borders would cut the vectors, or where the copy is a small share of the work.
inline bool is_worth_deferring(const Stages& stages, const Stage& stage, const Access& windows,
                               const CpuTarget& target) {
  const Stage& pad = stages[windows.source];
  const int inner = pad.inner_axis();
  const bool unbroken = pad.before[inner] == 0 && pad.extents[inner] == pad.operand_extents[inner] &&
                        LoopSteps(stages, pad).is_adjacent(inner);
  if ((unbroken ? pad.extents[inner] : 0) < target.unpadded_row || stage.taps() > 25) return false;
  const Box inside = inside_of_borders(stage, windows, pad, whole_box(stage.extents));
  return !is_empty(inside) && product(extents_of(inside)) >= product(stage.extents) / 100 * target.unpadded_percent;
}

/// Leaves each pad that is worth it to its only reader, which computes just the pieces that it needs.
inline void defer_pads(LoopNest& nest, const CpuTarget& target) {
  const std::vector<int> reads = count_reads(nest.stages);
  for (const int id : nest.members) {
    const Stage& stage = nest.stages[id];
    if (stage.kind != StageKind::compute || !stage.reduces() || stage.rank == 0 || stage.is_gemm() || stage.is_split())
      continue;
    if (band_of(stage, target)) continue;
    for (int i = 0; i < std::ssize(stage.operands) && nest.tilings[id].deferred_pad == StageTiling::absent; ++i) {
      const int pad = stage.operands[i].source;
      if (nest.stages[pad].kind != StageKind::pad || nest.stages[pad].stored() || reads[pad] > 1 ||
          !is_worth_deferring(nest.stages, stage, stage.operands[i], target))
        continue;
      nest.tilings[id].deferred_pad = i;
      nest.tilings[pad].deferred = true;
    }
  }
}

}  // namespace pleat::PLEAT_DETAIL
