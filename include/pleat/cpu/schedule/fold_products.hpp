// Folded products. A fold of a matrix product adds one smaller product for each tap, right where that tap lands. No
// window is written, and tiles repeat no work at their borders. A transposed convolution is such a fold, and so is the
// gradient of a convolution's input.
//
//   before:  t[o, i, a] = sum(c) x[c, i] * w[c, o, a];   y[o, 2 i + a] += t[o, i, a]
//   after:   y[o, 2 i + a] += sum(c) x[c, i] * w[c, o, a]
#pragma once

#include <optional>
#include <pleat/passes/builder.hpp>
#include <pleat/passes/gather_folds.hpp>
#include <pleat/passes/refold.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// One stage for a fold and the product that it reads. The operand that has the windows comes first.
inline Refolded fold_of_product(Stage fold, const Stage& product) {
  fold.operands = compose(fold.operands[0], product.operands);
  fold.kernel = product.kernel;
  fold.slot = product.slot;
  if (fold.operands[0].moves_along(fold.rank)) {
    std::swap(fold.operands[0], fold.operands[1]);
    if (product.kernel->dot != nullptr) fold.kernel = product.kernel->dot;  // Only the second was known to be finite.
  }
  fold.extents.append(product.tap_extents());
  fold.operand_extents.append(product.tap_extents());
  return {fold, Dims(fold.rank, 0)};
}

/// Whether one operand alone has the windows, and the other the taps.
inline bool has_product_for_each_tap(const Stage& fold) {
  const Access& rows = fold.operands[0];
  const Access& weights = fold.operands[1];
  for (int tap = fold.rank; const Folding folding : fold.foldings) {
    if (rows.moves_along(tap++) || !rows.moves_along(folding.axis) || weights.moves_along(folding.axis)) return false;
  }
  return true;
}

/// Whether the columns of those products fill vectors well enough. Narrow ones keep a product busy only in pairs.
inline bool fills_vectors(const Stage& fold, const Target& target) {
  int64_t columns = 1;
  for (int axis = 0; axis < fold.rank; ++axis) {
    if (fold.operands[1].moves_along(axis) && !fold.operands[0].moves_along(axis)) columns *= fold.extents[axis];
  }
  const int64_t group = target.vector_width < 16 ? 2 * target.vector_width : target.vector_width;
  return columns >= group && 4 * columns >= 3 * round_up(columns, group);
}

inline std::optional<Access> fold_products(Builder& builder, const Stage& stage) {
  if (stage.kind != StageKind::fold || stage.computes_windows()) return std::nullopt;
  const Stage source = builder.source_of(stage.operands[0]);
  const bool is_product = source.is_gemm() || source.sums_products();
  if (!is_product || source.must_be_stored() || builder.is_shared(stage.operands[0]) ||
      source.size() < product(stage.operand_extents))
    return std::nullopt;
  const std::optional<Refolded> both =
      source.folds_product() ? fold_of_fold(stage, source) : fold_of_product(stage, source);
  if (!both || !has_product_for_each_tap(both->fold)) return std::nullopt;
  // What `gather_folds` will make a filter needs no columns.
  const bool gains =
      is_transposed_filter(both->fold) || (source.is_gemm() && fills_vectors(both->fold, builder.target));
  return gains ? std::optional(both->add_to(builder)) : std::nullopt;
}

}  // namespace pleat::PLEAT_DETAIL
