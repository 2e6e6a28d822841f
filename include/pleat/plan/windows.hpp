// Recognises overlapping windows from steps alone, whether they came from a view, `as_strided` or a lazy unfold.
#pragma once

#include <cstdint>
#include <pleat/plan/stage.hpp>

namespace pleat::detail {

/// The `m` for which `whole` is `m` times `unit`, or 0.
inline int64_t multiple_of(const Dims& whole, const Dims& unit) {
  const int64_t* moving = std::find_if(unit.begin(), unit.end(), [](int64_t step) { return step != 0; });
  const int64_t factor = moving == unit.end() ? 0 : whole[moving - unit.begin()] / *moving;
  return whole == scaled(unit, factor) ? factor : 0;
}

/// The `m` for which one step along `outer` is `m` steps along `inner` in every operand, if the two axes then go over
/// the same elements. Otherwise 0.
inline int64_t overlap_factor(const Stage& stage, int inner, int outer) {
  int64_t factor = 0;
  for (const Access& access : stage.operands) {
    if (factor == 0) factor = multiple_of(access.steps[outer], access.steps[inner]);
  }
  if (factor < 1 || factor >= stage.extents[inner]) return 0;
  for (const Access& access : stage.operands) {
    if (access.steps[outer] != scaled(access.steps[inner], factor)) return 0;
  }
  return factor;
}

/// The innermost axis of rows along which a filter's kernel can slide, or -1.
inline int sliding_axis(const Stage& stage) {
  if (stage.kind != StageKind::compute || stage.kernel->sliding == 0 || stage.reduces_along_vectors()) return -1;
  for (int i = stage.order.size() - 2; i >= 0; --i) {
    const auto axis = static_cast<int>(stage.order[i]);
    const Dims& first = stage.operands[0].steps[axis];
    if (axis >= stage.rank || (!is_zero(first) && !is_zero(stage.operands[1].steps[axis]))) continue;
    const Access& windows = stage.operands[is_zero(first) ? 1 : 0];
    for (int tap = stage.rank; tap < stage.extents.size(); ++tap) {
      if (is_worth_sliding(stage.extents[tap], multiple_of(windows.steps[axis], windows.steps[tap]))) return axis;
    }
  }
  return -1;
}

/// Takes an axis from a stage's results, and from an access to those.
inline void drop_axis(Stage& stage, int axis, Access& results) {
  for (Access& access : stage.operands) access.steps.erase(access.steps.begin() + axis);
  stage.extents.erase(axis);
  --stage.rank;
  for (Dims& step : results.steps) step.erase(axis);
  results.origin.erase(axis);
}

/// Shrinks a map or reduction to the results that differ: it drops the axes along which nothing changes, and merges
/// each window's taps with its position. Returns where each old result is among the new ones.
inline Access drop_repeats(Stage& stage) {
  Access old_to_new = identity_access(0, stage.rank);
  const auto drop_one = [&] {
    for (int outer = stage.rank - 1; outer >= 0; --outer) {
      bool moves = false;
      for (const Access& access : stage.operands) moves = moves || !is_zero(access.steps[outer]);
      if (!moves) return drop_axis(stage, outer, old_to_new), true;
      for (int inner = 0; inner < stage.rank; ++inner) {
        const int64_t factor = inner == outer ? 0 : overlap_factor(stage, inner, outer);
        if (factor == 0) continue;
        stage.extents[inner] += factor * (stage.extents[outer] - 1);
        for (Dims& step : old_to_new.steps) step[inner] += factor * step[outer];
        return drop_axis(stage, outer, old_to_new), true;
      }
    }
    return false;
  };
  while (drop_one()) {
  }
  return old_to_new;
}

}  // namespace pleat::detail
