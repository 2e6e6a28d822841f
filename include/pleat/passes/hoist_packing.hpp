// Packing, hoisted. An operand that is not adjacent along a stage's vectors is packed wherever it is used: windows
// for each tap, weights for each row, and a channel for each map that reads it. A transposed copy packs each element
// once.
//
//   before:  y[i, c] = sum(a) x[i + a, c] * w[c, a]                          w is packed for each row i
//   after:   t[a, c] = w[c, a];   y[i, c] = sum(a) x[i + a, c] * t[a, c]     once
//
// A map that widens is computed in the layout that its reader wants, so that bytes are packed rather than `float`s.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <optional>
#include <pleat/passes/transposition.hpp>

namespace pleat::PLEAT_DETAIL {

/// Whether a copy of an operand pays, given its `steps` in memory.
inline bool is_packed_often(const Stage& stage, const Access& operand, const Dims& steps) {
  const int64_t step = std::abs(steps[stage.inner_axis()]);
  // Kernels read a step of two as it is.
  if (step <= 2) return false;
  int64_t packed = 1;
  for (int axis = 0; axis < stage.extents.size(); ++axis) packed *= steps[axis] != 0 ? stage.extents[axis] : 1;
  const bool is_tiny = packed <= product(stage.extents) / 64;  // beside the work of the stage
  if (stage.reduces())
    return is_tiny || (!stage.reduces_along_vectors() && 3 * distinct_reads(stage, operand) <= packed);
  // A long column or diagonal that is broadcast would cost each tile a cache line for each element.
  return is_tiny && step >= 16 && stage.extents[stage.inner_axis()] >= 64;
}

/// Whether a map reads one field of short records, such as a channel of pixels, that other stages may read too. Equal
/// copies become one.
inline bool is_shared_field(const Builder& builder, const Stage& stage, const Access& operand, const Dims& steps) {
  const int64_t step = std::abs(steps[stage.inner_axis()]);
  return stage.is_map() && step > 1 && step <= 16 && builder.is_shared(operand);
}

/// The axis of a map that `operand` reads along the vectors, if the map widens and has other vectors itself. Its own
/// operand is fewer bytes to pack.
inline std::optional<int> packed_after_widening(const Builder& builder, const Stage& stage, const Access& operand,
                                                const Dims& steps) {
  const Stage& map = builder.stages[operand.source];
  if (!map.is_map() || map.operands.size() != 1 || size_of(map.kernel->inputs[0]) >= size_of(map.type))
    return std::nullopt;
  const Dims& step = operand.steps[stage.inner_axis()];
  const auto axis = static_cast<int>(std::find_if(step.begin(), step.end(), std::identity()) - step.begin());
  const bool is_packed = axis < map.rank && std::count(step.begin(), step.end(), 0) + 1 == map.rank &&
                         std::abs(steps[stage.inner_axis()]) > std::abs(step[axis]);
  return is_packed && map.extents[axis] >= builder.target.vector_width ? std::optional(axis) : std::nullopt;
}

inline std::optional<Access> hoist_packing(Builder& builder, const Stage& stage) {
  const bool folds = stage.kind == StageKind::fold;
  if ((!stage.is_reduction() && !stage.is_map() && !folds) || stage.is_gemm() || stage.extents.empty())
    return std::nullopt;
  if (const auto band = band_of(stage, builder.target); band && band->of_results) return std::nullopt;
  const LoopSteps loops(builder.stages, stage);
  Stage points = stage;  // at which it reads its operands
  if (folds) points.extents = stage.operand_extents;
  Stage result = stage;
  for (int i = 0; i < std::ssize(stage.operands); ++i) {
    Access& operand = result.operands[i];
    if (const std::optional<int> axis = packed_after_widening(builder, stage, operand, loops.of(i))) {
      operand.source = add_with_inner_axis(builder, builder.source_of(operand), *axis).source;
    } else if (is_packed_often(points, operand, loops.of(i)) || is_shared_field(builder, stage, operand, loops.of(i))) {
      operand = transposed(builder, operand, points.extents, stage.inner_axis());
    }
  }
  return builder.add_if_changed(result, stage);
}

}  // namespace pleat::PLEAT_DETAIL
