// Folds as box filters. The gradient of a long window's sum spreads one value over all its taps. That is a sum over
// windows too, of those values with zeros around them and between them, and so it can be separated.
//
//   before:  y[2 i + a] += g[i]                                                      for 100 taps a
//   after:   u[2 i] = g[i];   p[k] = pad(u) by 99;   y[k] = sum(a) p[k + a]
#pragma once

#include <optional>
#include <pleat/passes/builder.hpp>

namespace pleat::PLEAT_DETAIL {

/// Whether a fold spreads each value over all of a window, and many of those meet.
inline bool is_long_box(const Stage& stage, const Target& target) {
  return stage.kind == StageKind::fold && !stage.computes_windows() && stage.extents.size() == stage.rank + 1 &&
         !stage.operands[0].moves_along(stage.rank) && stage.taps() > target.whole_fold_taps * stage.foldings[0].step;
}

inline std::optional<Access> box_folds(Builder& builder, const Stage& stage) {
  if (!is_long_box(stage, builder.target)) return std::nullopt;
  const auto [axis, step, dilation] = stage.foldings[0];
  Stage spaced = stage;
  spaced.extents.back() = spaced.operand_extents.back() = 1;
  spaced.extents[axis] = (stage.operand_extents[axis] - 1) * step + 1;
  Access values = step > 1 ? builder.add(spaced) : stage.operands[0];
  values.steps.resize(stage.rank);

  Stage pad{StageKind::pad, stage.type, stage.shape(), stage.rank, {values}, nullptr, stage.slot, spaced.shape()};
  pad.before = scaled(unit_step(stage.rank, axis), (stage.taps() - 1) * dilation);
  pad.extents[axis] += pad.before[axis];
  Access windows = builder.add(pad);
  windows.steps.push_back(scaled(windows.steps[axis], dilation));
  return builder.add({StageKind::compute, stage.type, stage.extents, stage.rank, {windows}, stage.kernel, stage.slot});
}

}  // namespace pleat::PLEAT_DETAIL
