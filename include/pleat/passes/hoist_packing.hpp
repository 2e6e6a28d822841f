// Packing, hoisted. An operand that is not adjacent along a stage's vectors is packed wherever it is used: windows
// for each tap, and weights for each row. A transposed copy packs each element once.
//
//   before:  y[i, c] = sum(a) x[i + a, c] * w[c, a]                          w is packed for each row i
//   after:   t[a, c] = w[c, a];   y[i, c] = sum(a) x[i + a, c] * t[a, c]     once
#pragma once

#include <cstdint>
#include <cstdlib>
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
  if (stage.reduces() && !stage.reduces_along_vectors()) return is_tiny || 3 * distinct_reads(stage, operand) <= packed;
  // A long column or diagonal that is broadcast would cost each tile a cache line for each element.
  return is_tiny && step >= 16 && stage.extents[stage.inner_axis()] >= 64;
}

inline std::optional<Access> hoist_packing(Builder& builder, const Stage& stage) {
  if ((!stage.is_reduction() && !stage.is_map()) || stage.is_gemm() || stage.extents.empty()) return std::nullopt;
  if (const auto band = band_of(stage, builder.target); band && band->of_results) return std::nullopt;
  const LoopSteps loops(builder.stages, stage);
  Stage result = stage;
  for (int i = 0; i < std::ssize(stage.operands); ++i) {
    if (is_packed_often(stage, stage.operands[i], loops.of(i)))
      result.operands[i] = transposed(builder, stage.operands[i], stage.extents, stage.inner_axis());
  }
  return builder.add_if_changed(result, stage);
}

}  // namespace pleat::PLEAT_DETAIL
