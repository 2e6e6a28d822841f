// A map of a pad, or a reduction over its windows, may read the pad's source itself wherever it meets no border.
// Only thin slabs along the borders are then padded.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/cpu/schedule/loop_nest.hpp>
#include <pleat/ir/bands.hpp>
#include <pleat/ir/bounds.hpp>
#include <pleat/ir/loop_steps.hpp>
#include <pleat/passes/transposition.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// A part of a stage's box, which includes the taps, where `windows` reads only the inside of `pad`.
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

/// The part of `box` that a stage can compute without its deferred pads. A map leaves whole vectors on either side.
inline Box inside_of_borders(const LoopNest& nest, const Stage& stage, const Box& box) {
  Box inside = box;
  for (const Access& access : stage.operands) {
    if (nest.tilings[access.source].deferred)
      inside = inside_of_borders(stage, access, nest.stages[access.source], inside);
  }
  if (stage.reduces() || is_empty(inside)) return inside;
  const int64_t width = stage.kernel->width;
  const Range row = box[stage.inner_axis()];
  Range& middle = inside[stage.inner_axis()];
  middle.begin = row.begin + round_up(middle.begin - row.begin, width);
  if (middle.end < row.end)
    middle.end = row.begin + floor_div(std::min(middle.end, row.end - width) - row.begin, width) * width;
  return inside;
}

/// The elements of a pad's rows, or 0 if they are not next to each other in its source.
inline int64_t adjacent_row(const Stages& stages, const Stage& pad) {
  return LoopSteps(stages, pad).is_adjacent(pad.inner_axis()) ? pad.extents[pad.inner_axis()] : 0;
}

/// Borders would cut the vectors of a reduction, and beside many taps the copy is a small share of the work.
inline bool reduction_gains(const Stages& stages, const Stage& reduction, const Stage& pad, const CpuTarget& target) {
  const int inner = pad.inner_axis();
  const bool unbroken = pad.before[inner] == 0 && pad.extents[inner] == pad.operand_extents[inner];
  if ((unbroken ? adjacent_row(stages, pad) : 0) < target.unpadded_elements || reduction.taps() > 25) return false;
  return !reduction.is_gemm() && !reduction.is_split() && !band_of(reduction, target);
}

/// The borders of a map must be a small share of its rows.
inline bool map_gains(const Stages& stages, const Stage& map, const Access& access, const CpuTarget& target) {
  const Stage& pad = stages[access.source];
  const bool follows_rows = unit_axis(access.steps[map.inner_axis()]) == pad.inner_axis();
  const int64_t row = follows_rows ? std::min(adjacent_row(stages, pad), map.extents[map.inner_axis()]) : 0;
  return row >= target.unpadded_vectors * map.kernel->width;
}

/// Whether it pays the member `id` to read the source of the pad that `windows` refers to.
inline bool is_worth_deferring(const LoopNest& nest, const std::vector<int>& reads, int id, const Access& windows,
                               const CpuTarget& target) {
  const Stage& stage = nest.stages[id];
  const Stage& pad = nest.stages[windows.source];
  if (stage.kind != StageKind::compute || stage.rank == 0 || pad.rank == 0) return false;
  if (stage.reduces()) {
    if (reads[windows.source] > 1 || !reduction_gains(nest.stages, stage, pad, target)) return false;
  } else {
    // A source that only the pad reads is computed in its place, and the masks of attention look at whole operands.
    const int source = pad.operands[0].source;
    if (!nest.stages[source].stored() && reads[source] == 1) return false;
    if (nest.tilings[id].loop != StageTiling::tile_loop || nest.is_in_blocks()) return false;
    if (!map_gains(nest.stages, stage, windows, target)) return false;
  }
  const Box inside = inside_of_borders(stage, windows, pad, whole_box(stage.extents));
  return !is_empty(inside) && product(extents_of(inside)) >= product(stage.extents) / 100 * target.unpadded_percent;
}

/// Leaves a pad to its readers if that pays them all. Each then computes just the pieces that it needs.
inline void defer_pads(LoopNest& nest, const CpuTarget& target) {
  const std::vector<int> reads = count_reads(nest.stages);
  for (const int id : nest.members) {
    const Stage& stage = nest.stages[id];
    nest.tilings[id].deferred = stage.kind == StageKind::pad && !stage.stored();
    for (const Access& access : stage.operands) {
      bool& deferred = nest.tilings[access.source].deferred;
      deferred = deferred && is_worth_deferring(nest, reads, id, access, target);
    }
  }
}

}  // namespace pleat::PLEAT_DETAIL
