// Results that nothing reads. A stage of which at most half is read shrinks to that box, and so do its sources in turn.
// Tiles would compute no more than they need, but a stage that is stored is computed whole. Unlike a rewrite, this goes
// from the last stage to the first.
//
//   before:  t[i, j] = sum(k) x[i, k] * w[j, k];   y[j] = softmax(t[511, j])
//   after:   t[j] = sum(k) x[511, k] * w[j, k];    y[j] = softmax(t[j])
#pragma once

#include <map>
#include <optional>
#include <pleat/ir/batch_axes.hpp>
#include <pleat/ir/bounds.hpp>
#include <pleat/passes/loop_order.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Leaves a stage with a box of its results, and drops the batch axes along which that has one index. Returns the
/// access that finds an old result among the new ones.
inline Access crop(Stage& stage, int id, const Box& box) {
  Access results = identity_access(id, stage.rank);
  for (int axis = stage.rank - 1; axis >= 0; --axis) {
    if (!is_batch_axis(stage, axis)) continue;
    const int read = operand_axis(stage, axis);
    for (Access& access : stage.operands) add_scaled(access.origin, access.steps[read], box[axis].begin);
    results.origin[axis] = -box[axis].begin;
    stage.extents[axis] = box[axis].size();
    if (!stage.operand_extents.empty()) stage.operand_extents[read] = box[axis].size();
    if (box[axis].size() == 1) drop_axis(stage, axis, results);
  }
  return results;
}

/// It takes the stages as lowering leaves them. Returns whether any has changed.
inline bool crop_unread(Stages& stages, const Target& target) {
  std::vector<std::optional<Box>> wanted(stages.size());
  std::map<int, Access> cropped;
  for (auto id = static_cast<int>(stages.size()) - 1; id >= 0; --id) {
    Stage& stage = stages[id];
    if (wanted[id]) {
      int64_t kept = 1;
      for (int axis = 0; axis < stage.rank; ++axis)
        kept *= is_batch_axis(stage, axis) ? (*wanted[id])[axis].size() : stage.extents[axis];
      if (2 * kept <= stage.size()) cropped.emplace(id, crop(stage, id, *wanted[id]));
    }
    for (int i = 0; i < std::ssize(stage.operands); ++i) {
      const Access& access = stage.operands[i];
      const Stage& source = stages[access.source];
      if (source.kind == StageKind::load) continue;
      const Box points = stage.operand_extents.empty() ? operand_box(stage, i, whole_box(stage.extents))
                                                       : whole_box(stage.operand_extents);
      const Box read = is_empty(points) ? whole_box(source.shape()) : image(access, points);
      wanted[access.source] = hull(read, wanted[access.source].value_or(read));
    }
  }
  if (cropped.empty()) return false;

  for (Stage& stage : stages) {
    for (Access& access : stage.operands) {
      if (cropped.contains(access.source)) access = compose(access, cropped.at(access.source));
    }
    if (stage.kind != StageKind::load) order_loops(stages, stage, target);
  }
  return true;
}

}  // namespace pleat::PLEAT_DETAIL
