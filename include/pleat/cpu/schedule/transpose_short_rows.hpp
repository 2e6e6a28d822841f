// Short rows. What passes/transpose_small_planes.hpp does for reductions, this does for the median of a square and for
// a fold, once that computes its windows. Their vectors then run across channels.
//
//   before:  y[c, i + a, j + b] += g[c, i, j] * w[a, b]                       vectors along 7 columns j
//   after:   t[i, j, c] = g[c, i, j];   y[i + a, j + b, c] += t[i, j, c] * w[a, b]
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <pleat/passes/transposition.hpp>

namespace pleat::PLEAT_DETAIL {

inline auto folding_along(const Stage& stage, int axis) {
  return std::ranges::find(stage.foldings, axis, &Folding::axis);
}

/// Whether a fold or a select cannot load whole vectors. `steps` are those of its first operand.
inline bool lacks_whole_vectors(const Stage& stage, const Dims& steps, int64_t width) {
  const int inner = stage.inner_axis();
  const int64_t row = stage.operand_extents[inner];
  if (stage.kind == StageKind::select) {
    // Vectors run on through rows that follow one another, as the channels of pixels do.
    const int64_t next = std::ranges::find(steps, row * steps[inner]) - steps.begin();
    return row * (next < stage.axis ? stage.extents[next] : 1) < width;
  }
  const auto folding = folding_along(stage, inner);
  // The vectors may run along another axis. Shuffles fill them only from long rows of elements that are up to 4 apart.
  if (folding == stage.foldings.end()) return std::abs(steps[inner]) > (row >= width ? 4 : 1);
  // Only so many results have all their taps.
  return row - (stage.tap_extents()[folding - stage.foldings.begin()] - 1) * folding->dilation / folding->step < width;
}

inline std::optional<Access> transpose_short_rows(Builder& builder, const Stage& stage) {
  const bool selects = stage.kind == StageKind::select && stage.operand_extents.size() > stage.rank;
  if (selects ? stage.axis != stage.rank - 1 : stage.kind != StageKind::fold || stage.is_gemm()) return std::nullopt;
  const int64_t width = selects ? stage.kernel->width : builder.target.vector_width;
  const Dims steps = memory_steps(builder.stages, stage.operands[0]);
  if (!lacks_whole_vectors(stage, steps, width)) return std::nullopt;

  Dims planes;
  for (int axis = stage.rank - 1; axis >= 0; --axis) {
    if (stage.extents[axis] >= width && folding_along(stage, axis) == stage.foldings.end()) planes.push_back(axis);
  }
  if (planes.empty()) return std::nullopt;
  const auto distance = [&](int64_t axis) { return steps[axis] == 0 ? max_elements : std::abs(steps[axis]); };
  const auto channels = static_cast<int>(std::ranges::min(planes, {}, distance));
  Stage across = stage;
  for (Access& operand : across.operands) {
    if (operand.moves_along(channels)) operand = transposed(builder, operand, stage.operand_extents, channels);
  }
  return add_with_inner_axis(builder, across, channels);
}

}  // namespace pleat::PLEAT_DETAIL
