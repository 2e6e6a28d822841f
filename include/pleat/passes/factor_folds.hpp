// Factored folds. The gradient of a map of overlapping windows has the same slope wherever it meets one element. So the
// fold comes first, and each slope is computed once. A sum of such gradients is folded term by term.
//
//   before:  t[i, a] = g[i] * cos(x[i + a]);   y[i + a] += t[i, a]
//   after:   u[i + a] += g[i];                 y[k] = u[k] * cos(x[k])
#pragma once

#include <optional>
#include <pleat/passes/fold_terms.hpp>
#include <pleat/passes/refold.hpp>
#include <span>

namespace pleat::PLEAT_DETAIL {

/// What an operand of a fold's windows reads for each result, if all the taps that land there read the same.
inline std::optional<Access> at_landings(const Stage& fold, Access windows) {
  const auto [axis, step, dilation] = fold.foldings[0];
  const Dims next = windows.steps[dilation == 1 ? fold.rank : axis];
  if (windows.steps[axis] != scaled(next, step) || windows.steps.back() != scaled(next, dilation)) return std::nullopt;
  windows.steps[axis] = next;
  windows.steps.pop_back();
  return windows;
}

/// Moves all but the first operand of a gradient to the fold's results. Returns whether they can be read there.
inline bool land_slopes(const Stage& fold, Stage& map) {
  if (!map.kernel->tokens[0].is_linear || map.kernel->inputs[0] != map.type) return false;
  for (size_t i = 1; i < map.operands.size(); ++i) {
    const std::optional<Access> factor = at_landings(fold, map.operands[i]);
    if (!factor) return false;
    map.operands[i] = *factor;
  }
  return true;
}

/// Whether factoring would leave only folds of values that are the same for all taps, within `depth` maps.
inline bool comes_apart(const Builder& builder, Stage fold, const Access& windows, int depth = 5) {
  if (!windows.moves_along(fold.rank)) return true;
  fold.operands = {windows};
  std::optional<Stage> map = depth > 0 ? map_of_windows(builder, fold) : std::nullopt;
  if (!map) return false;
  const auto term_comes_apart = [&](int i) { return comes_apart(builder, fold, map->operands[i], depth - 1); };
  if (has_formula_of(map->kernel, fold.kernel->combine)) return term_comes_apart(0) && term_comes_apart(1);
  return land_slopes(fold, *map) && term_comes_apart(0);
}

/// Factors a fold that has just the results on which a tap lands. A sum, or a map that others need anyway, is taken
/// apart only if no work is left for each tap.
inline std::optional<Access> factored(Builder& builder, const Stage& fold) {
  std::optional<Stage> map = map_of_windows(builder, fold);
  if (!map) return std::nullopt;
  const bool is_sum = has_formula_of(map->kernel, fold.kernel->combine);
  if ((is_sum || builder.is_shared(fold.operands[0])) &&
      !(fold.operands[0].moves_along(fold.rank) && comes_apart(builder, fold, fold.operands[0])))
    return std::nullopt;
  if (!is_sum && !land_slopes(fold, *map)) return std::nullopt;

  for (Access& term : std::span(map->operands).first(is_sum ? 2 : 1)) term = add_fold_of(builder, fold, term, factored);
  return builder.add(*map);
}

inline std::optional<Access> factor_folds(Builder& builder, const Stage& stage) {
  if (stage.kind != StageKind::fold) return std::nullopt;
  const auto [axis, step, dilation] = stage.foldings[0];
  const int64_t windows = stage.operand_extents[axis];
  // A result on which nothing lands is 0, even where the slope is not finite.
  if (stage.taps() < 2 * step || (dilation > 1 && (step > 1 || dilation > windows))) return std::nullopt;
  Stage fold = stage;
  fold.extents[axis] = (windows - 1) * step + (stage.taps() - 1) * dilation + 1;
  const std::optional<Access> results = factored(builder, fold);
  if (!results) return std::nullopt;
  return with_zeros(builder, *results, stage, fold.shape(), axis, stage.extents[axis]);
}

}  // namespace pleat::PLEAT_DETAIL
