// Folded products. A fold of a matrix product adds one smaller product for each tap, right where that tap lands. No
// window is written, and tiles repeat no work at their borders. A transposed convolution is such a fold, and so is the
// gradient of a convolution's input.
//
//   before:  t[o, i, a] = sum(c) x[c, i] * w[c, o, a];   y[o, 2 i + a] += t[o, i, a]
//   after:   y[o, 2 i + a] += sum(c) x[c, i] * w[c, o, a]
#pragma once

#include <optional>
#include <pleat/passes/builder.hpp>
#include <pleat/passes/refold.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// One stage for a fold and the product that it reads. The operand that has the windows comes first.
inline Refolded fold_of_product(Stage fold, const Stage& product) {
  fold.operands = compose(fold.operands[0], product.operands);
  if (fold.operands[0].moves_along(fold.rank)) std::swap(fold.operands[0], fold.operands[1]);
  fold.extents.append(product.tap_extents());
  fold.operand_extents.append(product.tap_extents());
  fold.kernel = product.kernel;
  return {fold, Dims(fold.rank, 0)};
}

/// Whether one operand alone has the windows and the other the taps, with columns that fill vectors well enough.
inline bool has_product_for_each_tap(const Stage& fold, const Target& target) {
  const Access& rows = fold.operands[0];
  const Access& weights = fold.operands[1];
  for (int tap = fold.rank; const Folding folding : fold.foldings) {
    if (rows.moves_along(tap++) || !rows.moves_along(folding.axis) || weights.moves_along(folding.axis)) return false;
  }
  int64_t columns = 1;
  for (int axis = 0; axis < fold.rank; ++axis) {
    if (weights.moves_along(axis) && !rows.moves_along(axis)) columns *= fold.extents[axis];
  }
  return 4 * columns >= 3 * round_up(columns, target.vector_width);
}

inline std::optional<Access> fold_products(Builder& builder, const Stage& stage) {
  if (stage.kind != StageKind::fold || stage.computes_windows()) return std::nullopt;
  const Stage source = builder.source_of(stage.operands[0]);
  if (!source.is_gemm() || source.must_be_stored() || builder.is_shared(stage.operands[0]) ||
      source.size() < product(stage.operand_extents))
    return std::nullopt;
  const std::optional<Refolded> both =
      source.folds_product() ? fold_of_fold(stage, source) : fold_of_product(stage, source);
  if (!both || !has_product_for_each_tap(both->fold, builder.target)) return std::nullopt;
  return both->add_to(builder);
}

}  // namespace pleat::PLEAT_DETAIL
