// The axes of a stage that can be cropped or dropped without a look at what it computes.
#pragma once

#include <algorithm>
#include <pleat/ir/stage.hpp>

namespace pleat::PLEAT_DETAIL {

/// Whether a stage treats all indices along one of its result's axes alike, and each on its own.
inline bool is_batch_axis(const Stage& stage, int axis) {
  if (stage.kind == StageKind::load || stage.kind == StageKind::iota) return false;
  if (stage.kind == StageKind::pad)
    return stage.before[axis] == 0 && stage.extents[axis] == stage.operand_extents[axis];
  if (stage.works_along_axis() || stage.merges_axes()) return axis != stage.axis;
  return std::ranges::find(stage.foldings, axis, &Folding::axis) == stage.foldings.end();
}

/// The place of a batch axis among those by which the stage reads its operands.
inline int operand_axis(const Stage& stage, int axis) {
  return stage.merges_axes() && axis > stage.axis ? axis + stage.operand_extents.size() - stage.rank : axis;
}

/// Leaves a stage with the first index of a batch axis, and takes that axis out of an access to its `results` too.
inline void drop_axis(Stage& stage, int axis, Access& results) {
  const int read = operand_axis(stage, axis);
  for (Access& access : stage.operands) access.steps.erase(access.steps.begin() + read);
  if (!stage.operand_extents.empty()) stage.operand_extents.erase(read);
  if (stage.kind == StageKind::pad) stage.before.erase(axis);
  for (Folding& folding : stage.foldings) folding.axis -= folding.axis > axis ? 1 : 0;
  if (axis < stage.axis) --stage.axis;
  stage.extents.erase(axis);
  --stage.rank;
  for (Dims& step : results.steps) step.erase(axis);
  results.origin.erase(axis);
}

}  // namespace pleat::PLEAT_DETAIL
