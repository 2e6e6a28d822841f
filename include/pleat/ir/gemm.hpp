// Recognises a matrix product (GEMM) in a sum of products, from the steps of its two operands.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <pleat/ir/stage.hpp>
#include <pleat/ir/target.hpp>

namespace pleat::PLEAT_DETAIL {

/// The operand that has the rows of a matrix product. The other has its columns, along which vectors run.
inline int row_operand(const Stage& stage) {
  for (int i = stage.schedule.order.size() - 1; i >= 0; --i) {
    const int64_t axis = stage.schedule.order[i];
    const bool first_moves = stage.operands[0].moves_along(axis);
    if (axis < stage.rank && first_moves != stage.operands[1].moves_along(axis)) return first_moves ? 1 : 0;
  }
  return 0;
}

enum class GemmRole : uint8_t { batch, row, column, depth };

inline GemmRole gemm_role(const Stage& stage, int64_t axis) {
  if (axis >= stage.rank) return GemmRole::depth;
  const int left = row_operand(stage);
  const bool left_moves = stage.operands[left].moves_along(axis);
  const bool right_moves = stage.operands[1 - left].moves_along(axis);
  return left_moves == right_moves ? GemmRole::batch : left_moves ? GemmRole::row : GemmRole::column;
}

struct GemmShape {
  int64_t batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

/// A box of `extents`, with the reduced axes, as a batch of matrix products.
inline GemmShape gemm_shape(const Stage& stage, DimsRef extents) {
  std::array<int64_t, 4> counts{1, 1, 1, 1};
  for (int axis = 0; axis < length(extents); ++axis) counts[static_cast<int>(gemm_role(stage, axis))] *= extents[axis];
  return {counts[0], counts[1], counts[2], counts[3]};
}

/// Whether an operand is the overlapping windows of wide planes, to which only a few filters are applied.
inline bool is_stencil(const Stage& stage, const Access& windows, const Target& target) {
  int64_t filters = 1;
  int sliding = 0;
  for (int axis = 0; axis < stage.rank; ++axis) {
    if (!windows.moves_along(axis)) filters *= stage.extents[axis];
    if (!windows.moves_along(axis) || stage.extents[axis] < target.vector_width) continue;
    for (int tap = stage.rank; tap < stage.extents.size(); ++tap)
      sliding += stage.extents[tap] >= 3 && windows.steps[tap] == windows.steps[axis] ? 1 : 0;
  }
  return sliding >= 2 && filters < target.gemm_filters;
}

/// Whether each operand's elements are used often enough to be worth packing. A depthwise filter's are not.
inline bool suits_gemm(const Stage& stage, const Target& target) {
  if (stage.takes_softmax || stage.folds_product()) return true;
  if (stage.kind != StageKind::compute || !stage.reduces() || stage.kernel->gemm == nullptr) return false;
  if (is_stencil(stage, stage.operands[0], target) || is_stencil(stage, stage.operands[1], target)) return false;
  const auto [batch, rows, columns, depth] = gemm_shape(stage, stage.extents);
  const int64_t least = target.gemm_extent;
  return std::min({rows, columns, depth}) >= least && std::max(rows, columns) >= least * least;
}

}  // namespace pleat::PLEAT_DETAIL
