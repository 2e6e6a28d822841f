// Factored folds. The gradient of a map of overlapping windows has the same slope wherever it meets one element. So the
// fold comes first, and each slope is computed once.
//
//   before:  t[i, a] = g[i] * cos(x[i + a]);   y[i + a] += t[i, a]
//   after:   u[i + a] += g[i];                 y[k] = u[k] * cos(x[k])
#pragma once

#include <optional>
#include <pleat/passes/refold.hpp>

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

inline std::optional<Access> factor_folds(Builder& builder, const Stage& stage) {
  if (stage.kind != StageKind::fold) return std::nullopt;
  const auto [axis, step, dilation] = stage.foldings[0];
  const int64_t windows = stage.operand_extents[axis];
  // A result on which nothing lands is 0, even where the slope is not finite.
  if (stage.taps() < 2 * step || (dilation > 1 && (step > 1 || dilation > windows))) return std::nullopt;
  const Stage map = builder.source_of(stage.operands[0]);
  if (!map.is_map() || !map.kernel->tokens[0].is_linear || map.kernel->inputs[0] != map.type ||
      map.size() < product(stage.operand_extents) || builder.is_shared(stage.operands[0]))
    return std::nullopt;

  Stage fold = stage;
  fold.extents[axis] = (windows - 1) * step + (stage.taps() - 1) * dilation + 1;
  Stage slopes{StageKind::compute, map.type, fold.shape(), fold.rank, compose(stage.operands[0], map.operands),
               map.kernel,         map.slot};
  for (size_t i = 1; i < map.operands.size(); ++i) {
    const std::optional<Access> factor = at_landings(fold, slopes.operands[i]);
    if (!factor) return std::nullopt;
    slopes.operands[i] = *factor;
  }
  fold.operands = {slopes.operands[0]};
  const Access results = keep_distinct_results(fold);
  const std::optional<Access> factored = factor_folds(builder, fold);
  slopes.operands[0] = compose(results, factored ? *factored : builder.add(fold));
  return with_zeros(builder, builder.add(slopes), stage, slopes.shape(), axis, stage.extents[axis]);
}

}  // namespace pleat::PLEAT_DETAIL
