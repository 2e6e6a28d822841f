// Batches, transposed. A batch of matrix products takes one matrix at a time. If the batch is an operand's innermost
// axis, as the modes of a spectral convolution are, each element of a matrix has a cache line of its own. A copy
// transposes whole vectors of matrices at once.
//
//   before:  y[b, i, j] = sum(k) a[b, i, k] * x[k, j, b]
//   after:   t[b, k, j] = x[k, j, b];   y[b, i, j] = sum(k) a[b, i, k] * t[b, k, j]
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <pleat/passes/transposition.hpp>

namespace pleat::PLEAT_DETAIL {

/// Whether the matrices of an operand with these `steps` interleave, so that no two of their elements are near.
inline bool has_batch_innermost(const Stage& product, const Dims& steps) {
  constexpr int64_t near = 4;
  bool has_adjacent_batch = false;
  for (int axis = 0; axis < steps.size(); ++axis) {
    if (steps[axis] == 0 || std::abs(steps[axis]) > near || product.extents[axis] == 1) continue;
    if (gemm_role(product, axis) != GemmRole::batch) return false;
    has_adjacent_batch = true;
  }
  return has_adjacent_batch;
}

/// Whether a product makes or takes the scores of all pairs. It then goes by blocks, which pack their own operands.
inline bool meets_scores(const Builder& builder, const Stage& product) {
  const auto reads_huge = [&](const Access& operand) { return builder.is_huge(builder.stages[operand.source]); };
  return product.takes_softmax || builder.is_huge(product) || std::ranges::any_of(product.operands, reads_huge);
}

inline std::optional<Access> transpose_batches(Builder& builder, const Stage& stage) {
  if (stage.kind != StageKind::compute || !stage.is_gemm() || meets_scores(builder, stage)) return std::nullopt;
  Stage result = stage;
  for (Access& operand : result.operands) {
    if (!has_batch_innermost(stage, memory_steps(builder.stages, operand))) continue;
    Stage copy{StageKind::copy, stage.type, stage.extents, stage.extents.size(), {operand}};
    const Access results = keep_distinct_results(copy);
    const auto is_within_matrix = [&](int64_t own) {
      for (int axis = 0; axis < stage.rank; ++axis) {
        if (results.steps[axis][own] != 0 && gemm_role(stage, axis) == GemmRole::batch) return false;
      }
      return true;
    };
    operand = compose(results, add_with_inner_axes(builder, copy, is_within_matrix));
  }
  return builder.add_if_changed(result, stage);
}

}  // namespace pleat::PLEAT_DETAIL
