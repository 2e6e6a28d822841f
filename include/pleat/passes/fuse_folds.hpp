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

inline std::optional<Access> fuse_folds(Builder& builder, const Stage& stage) {
  if (stage.kind != StageKind::fold) return std::nullopt;
  const Stage source = builder.source_of(stage.operands[0]);
  // A source that is smaller than the windows would be computed more than once.
  if (source.size() < product(stage.operand_extents)) return std::nullopt;
  if (source.kind == StageKind::fold && source.computes_windows()) {
    if (const std::optional<Refolded> both = fold_of_fold(stage, source)) return both->add_to(builder);
  }
  if (source.is_map() && source.kernel->fold != nullptr) return add_fold_of_map(builder, stage, source);
  return std::nullopt;
}

}  // namespace pleat::PLEAT_DETAIL
