// Recognises a matrix product in a sum of products, from the steps of its two operands.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/plan/stage.hpp>
#include <pleat/plan/tuning.hpp>

namespace pleat::detail {

/// The operand that has the rows of a matrix product. The other has its columns, along which vectors run.
inline int row_operand(const Stage& stage) {
  for (int i = stage.order.size() - 1; i >= 0; --i) {
    const int64_t axis = stage.order[i];
    const bool first_rests = is_zero(stage.operands[0].steps[axis]);
    if (axis < stage.rank && first_rests != is_zero(stage.operands[1].steps[axis])) return first_rests ? 0 : 1;
  }
  return 0;
}

enum class ProductRole : uint8_t { batch, row, column, depth };

inline ProductRole product_role(const Stage& stage, int64_t axis) {
  if (axis >= stage.rank) return ProductRole::depth;
  const int left = row_operand(stage);
  const bool left_moves = !is_zero(stage.operands[left].steps[axis]);
  const bool right_moves = !is_zero(stage.operands[1 - left].steps[axis]);
  return left_moves == right_moves ? ProductRole::batch : left_moves ? ProductRole::row : ProductRole::column;
}

struct ProductShape {
  int64_t batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

/// A box of `extents`, with the reduced axes, as a batch of matrix products.
inline ProductShape product_shape(const Stage& stage, DimsRef extents) {
  std::array<int64_t, 4> counts{1, 1, 1, 1};
  for (int axis = 0; axis < length(extents); ++axis)
    counts[static_cast<int>(product_role(stage, axis))] *= extents[axis];
  return {counts[0], counts[1], counts[2], counts[3]};
}

/// Whether an operand is the overlapping windows of wide planes, to which only a few filters are applied.
inline bool has_few_filters(const Stage& stage, const Access& windows) {
  int64_t filters = 1;
  int sliding = 0;
  for (int axis = 0; axis < stage.rank; ++axis) {
    if (is_zero(windows.steps[axis])) filters *= stage.extents[axis];
    if (is_zero(windows.steps[axis]) || stage.extents[axis] < lanes) continue;
    for (int tap = stage.rank; tap < stage.extents.size(); ++tap)
      sliding += stage.extents[tap] >= 3 && windows.steps[tap] == windows.steps[axis] ? 1 : 0;
  }
  return sliding >= 2 && filters < int64_t{2} * Panels::tile_rows;
}

/// Whether each operand's elements are used often enough to be worth packing. A depthwise filter's are not.
inline bool is_matrix_product(const Stage& stage) {
  if (stage.kind != StageKind::compute || !stage.reduces() || stage.kernel->multiply == nullptr) return false;
  if (has_few_filters(stage, stage.operands[0]) || has_few_filters(stage, stage.operands[1])) return false;
  const auto [batch, rows, columns, depth] = product_shape(stage, stage.extents);
  const int64_t least = tuning.product_extent;
  return std::min({rows, columns, depth}) >= least && std::max(rows, columns) >= least * least;
}

}  // namespace pleat::detail
