// A reduction over windows of a pad may read the pad's source itself, wherever a window meets no border.
// Only thin slabs along the borders are then padded.
#pragma once

#include <cstdint>
#include <pleat/plan/boxes.hpp>
#include <pleat/plan/order.hpp>
#include <pleat/plan/pass.hpp>
#include <vector>

namespace pleat::detail {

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
inline bool is_worth_deferring(const Stages& stages, const Stage& stage, const Access& windows) {
  const Stage& pad = stages[windows.source];
  const int64_t inner = pad.order.back();
  const bool unbroken = pad.before[inner] == 0 && pad.extents[inner] == pad.operand_extents[inner] &&
                        LoopSteps(stages, pad).is_adjacent(static_cast<int>(inner));
  if ((unbroken ? pad.extents[inner] : 0) < tuning.unpadded_row || stage.taps() > 25) return false;
  const Box inside = inside_of_borders(stage, windows, pad, whole_box(stage.extents));
  return !is_empty(inside) && product(extents_of(inside)) >= product(stage.extents) / 100 * tuning.unpadded_percent;
}

/// Leaves pads to their only readers.
inline void defer_pads(const Stages& stages, Pass& pass) {
  std::vector<int> reads(stages.size(), 0);
  for (const int id : pass.members) {
    for (const Access& access : stages[id].operands) ++reads[access.source];
  }
  for (const int id : pass.members) {
    const Stage& stage = stages[id];
    if (stage.kind != StageKind::compute || !stage.reduces() || stage.rank == 0 || stage.multiplies ||
        !stage.part.empty())
      continue;
    for (int i = 0; i < std::ssize(stage.operands) && pass.steps[id].deferred_pad == Step::absent; ++i) {
      const int pad = stage.operands[i].source;
      if (stages[pad].kind != StageKind::pad || stages[pad].stored() || reads[pad] > 1 ||
          !is_worth_deferring(stages, stage, stage.operands[i]))
        continue;
      pass.steps[id].deferred_pad = i;
      pass.steps[pad].deferred = true;
    }
  }
}

}  // namespace pleat::detail
