// Folds as filters. The gradient of a filter without a stride is the mirrored filter, over the result's gradient with
// zeros around it. Each result then gathers its taps in a register. A weight that is not finite would turn those zeros
// into NaN, so only the kernel of finite weights allows this.
//
//   before:  y[i + a] += g[i] * w[a]                                        for 5 taps a
//   after:   p[i] = pad(g) by 4;   y[i] = sum(a) p[i + a] * w[4 - a]
#pragma once

#include <algorithm>
#include <optional>
#include <pleat/passes/builder.hpp>

namespace pleat::PLEAT_DETAIL {

/// Whether a fold spreads each element of its first operand over adjacent results, with the same weights everywhere.
inline bool is_transposed_filter(const Stage& stage) {
  if (stage.kind != StageKind::fold || !stage.computes_windows() || stage.kernel->dot == nullptr) return false;
  for (int tap = stage.rank; const Folding folding : stage.foldings) {
    if (folding.step != 1 || stage.operands[0].moves_along(tap++) || stage.operands[1].moves_along(folding.axis))
      return false;
  }
  return true;
}

inline std::optional<Access> gather_folds(Builder& builder, const Stage& stage) {
  if (!is_transposed_filter(stage)) return std::nullopt;
  Stage pad{.kind = StageKind::pad,
            .type = stage.type,
            .extents = stage.shape(),
            .rank = stage.rank,
            .operands = {stage.operands[0]},
            .slot = stage.slot,
            .operand_extents = stage.operand_extents.first(stage.rank),
            .before = Dims(stage.rank, 0)};
  pad.operands[0].steps.resize(stage.rank);
  Access windows = identity_access(0, stage.rank);
  Access weights = stage.operands[1];
  for (int tap = stage.rank; const auto [axis, step, dilation] : stage.foldings) {
    const int64_t last = stage.extents[tap] - 1;
    pad.before[axis] += last * dilation;
    pad.extents[axis] += last * dilation;
    windows.steps.push_back(scaled(unit_step(stage.rank, axis), dilation));
    add_scaled(weights.origin, weights.steps[tap], last);
    weights.steps[tap] = scaled(weights.steps[tap], -1);
    ++tap;
  }
  windows.source = builder.add(pad).source;
  return builder.add(
      {StageKind::compute, stage.type, stage.extents, stage.rank, {windows, weights}, stage.kernel->dot, stage.slot});
}

}  // namespace pleat::PLEAT_DETAIL
