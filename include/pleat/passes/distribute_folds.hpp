// Distributed folds. A fold of a sum of gradients becomes a sum of folds, if one term is the same for all taps, as that
// of a window's mean is. The sum of the windows is then never made, and each fold can be fused with its own term.
//
//   before:  t[i, a] = g[i] + h[i, a];   y[i + a] += t[i, a]
//   after:   u[i + a] += g[i];   v[i + a] += h[i, a];   y[k] = u[k] + v[k]
#pragma once

#include <optional>
#include <pleat/passes/fold_terms.hpp>

namespace pleat::PLEAT_DETAIL {

inline std::optional<Access> distribute_folds(Builder& builder, const Stage& stage) {
  if (stage.kind != StageKind::fold) return std::nullopt;
  std::optional<Stage> sum = map_of_windows(builder, stage);
  if (!sum || !has_formula_of(sum->kernel, stage.kernel->combine)) return std::nullopt;
  const int tap = stage.rank;
  if (sum->operands[0].moves_along(tap) == sum->operands[1].moves_along(tap)) return std::nullopt;

  for (Access& term : sum->operands) term = add_fold_of(builder, stage, term, distribute_folds);
  return builder.add(*sum);
}

}  // namespace pleat::PLEAT_DETAIL
