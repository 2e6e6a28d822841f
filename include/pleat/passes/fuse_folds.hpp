// Fused folds. A fold computes the cheap map that makes its windows, and folds of several axes become one, so that
// each tap is added where it lands and no window is written.
//
//   before:  t[i, j, a, b] = x[i, j] * w[a, b];   u[i, j + b, a] += t[i, j, a, b];   y[i + a, k] += u[i, k, a]
//   after:   y[i + a, j + b] += x[i, j] * w[a, b]
#pragma once

#include <optional>
#include <pleat/passes/builder.hpp>
#include <pleat/passes/refold.hpp>

namespace pleat::PLEAT_DETAIL {

/// The two stay apart if no order of loops suits both.
inline std::optional<Access> add_fold_of_map(Builder& builder, Stage fold, const Stage& map) {
  const double apart = builder.cycles_per_point(map) + builder.cycles_per_point(fold);
  fold.operands = compose(fold.operands[0], map.operands);
  fold.kernel = map.kernel;
  fold.slot = map.slot;
  if (builder.cycles_per_point(fold) > apart) return std::nullopt;
  return builder.add(fold);
}

inline std::optional<Access> add_fold_of_fold(Builder& builder, const Stage& outer, const Stage& inner) {
  const Folding folding = outer.foldings[0];
  std::optional<Refolded> both =
      Refolded::of(inner, outer.operands[0], outer.operand_extents, {folding.axis, outer.rank});
  if (!both) return std::nullopt;
  Stage& fold = both->fold;
  fold.rank = outer.rank;
  fold.extents[folding.axis] = outer.extents[folding.axis];
  fold.foldings.insert(fold.foldings.begin(), folding);
  Access results = builder.add(fold);
  results.origin = both->first.first(fold.rank);
  return results;
}

inline std::optional<Access> fuse_folds(Builder& builder, const Stage& stage) {
  if (stage.kind != StageKind::fold) return std::nullopt;
  const Stage source = builder.source_of(stage.operands[0]);
  // A source that is smaller than the windows would be computed more than once.
  if (source.size() < product(stage.operand_extents)) return std::nullopt;
  if (source.kind == StageKind::fold && source.computes_windows()) return add_fold_of_fold(builder, stage, source);
  if (source.is_map() && source.kernel->fold != nullptr) return add_fold_of_map(builder, stage, source);
  return std::nullopt;
}

}  // namespace pleat::PLEAT_DETAIL
