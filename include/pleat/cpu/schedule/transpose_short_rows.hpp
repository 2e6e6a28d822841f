// Short rows. What passes/transpose_small_planes.hpp does for reductions, this does for the median of a square and for
// a fold, once that computes its windows. Their vectors then run across channels.
//
//   before:  y[c, i + a, j + b] += g[c, i, j] * w[a, b]                       vectors along 7 columns j
//   after:   t[i, j, c] = g[c, i, j];   y[i + a, j + b, c] += t[i, j, c] * w[a, b]
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/passes/transposition.hpp>

namespace pleat::PLEAT_DETAIL {

inline std::optional<Access> transpose_short_rows(Builder& builder, const Stage& stage) {
  const bool selects = stage.kind == StageKind::select && stage.operand_extents.size() > stage.rank;
  if (selects ? stage.axis != stage.rank - 1 : stage.kind != StageKind::fold || stage.is_gemm()) return std::nullopt;
  const auto folding_of = [&](int64_t axis) { return std::ranges::find(stage.foldings, axis, &Folding::axis); };
  const int64_t width = selects ? stage.kernel->width : builder.target.vector_width;
  int64_t row = stage.operand_extents[stage.inner_axis()];
  if (const auto folding = folding_of(stage.inner_axis()); folding != stage.foldings.end()) {
    // Only so many results have all their taps.
    row -= (stage.tap_extents()[folding - stage.foldings.begin()] - 1) * folding->dilation / folding->step;
  } else if (!selects) {
    return std::nullopt;
  } else {
    // Vectors run on through rows that follow one another, as the channels of pixels do.
    const Dims steps = memory_steps(builder.stages, stage.operands[0]);
    const int64_t* next = std::ranges::find(steps, row * steps[stage.inner_axis()]);
    if (next - steps.begin() < stage.axis) row *= stage.extents[next - steps.begin()];
  }

  for (int at = stage.schedule.order.size() - 2; at >= 0 && row < width; --at) {
    const auto axis = static_cast<int>(stage.schedule.order[at]);
    if (axis >= stage.rank || stage.extents[axis] < width || folding_of(axis) != stage.foldings.end()) continue;
    Stage across = stage;
    for (Access& operand : across.operands) {
      if (operand.moves_along(axis)) operand = transposed(builder, operand, stage.operand_extents, axis);
    }
    return add_with_inner_axis(builder, across, axis);
  }
  return std::nullopt;
}

}  // namespace pleat::PLEAT_DETAIL
