// Packing, hoisted. An operand that is not adjacent along a reduction's vectors is packed wherever it is used: windows
// for each tap, and weights for each row. A transposed copy packs each element once.
//
//   before:  y[i, c] = sum(a) x[i + a, c] * w[c, a]                          w is packed for each row i
//   after:   t[a, c] = w[c, a];   y[i, c] = sum(a) x[i + a, c] * t[a, c]     once
#pragma once

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <pleat/passes/transposition.hpp>

namespace pleat::detail {

inline std::optional<Access> hoist_packing(Builder& builder, const Stage& stage) {
  if (!stage.is_reduction() || stage.is_gemm() || stage.reduces_along_vectors()) return std::nullopt;
  const LoopSteps loops(builder.stages, stage);
  Stage result = stage;
  for (int i = 0; i < std::ssize(stage.operands); ++i) {
    // Kernels read a step of two as it is.
    if (std::abs(loops.of(i)[stage.inner_axis()]) <= 2) continue;
    int64_t packed = 1;
    for (int axis = 0; axis < stage.extents.size(); ++axis) packed *= loops.of(i)[axis] != 0 ? stage.extents[axis] : 1;
    // A copy pays if it does a third of the packing or less, or if it is tiny beside the work of the stage.
    if (3 * distinct_reads(stage, stage.operands[i]) <= packed || packed <= product(stage.extents) / 64)
      result.operands[i] = transposed(builder, stage.operands[i], stage.extents, stage.inner_axis());
  }
  return builder.add_if_changed(result, stage);
}

}  // namespace pleat::detail
