// Folds as filters. The gradient of a filter without a stride is the mirrored filter, over the result's gradient with
// zeros around it. Each result then gathers its taps in a register. A weight that is not finite would turn those zeros
// into NaN, so only the kernels of finite weights allow this. The gradient of a convolution with few filters is
// treated in the same way.
//
//   before:  y[i + a] += g[i] * w[a]                                        for 5 taps a
//   after:   p[i] = pad(g) by 4;   y[i] = sum(a) p[i + a] * w[4 - a]
#pragma once

#include <algorithm>
#include <optional>
#include <pleat/passes/builder.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Whether a fold spreads each element of its first operand over adjacent results, with the same weights everywhere.
inline bool is_transposed_filter(const Stage& stage) {
  if (stage.kind != StageKind::fold || stage.kernel->dot == nullptr) return false;
  for (int tap = stage.rank; const Folding folding : stage.foldings) {
    if (folding.step != 1 || stage.operands[0].moves_along(tap++) || stage.operands[1].moves_along(folding.axis))
      return false;
  }
  return true;
}

inline std::optional<Access> gather_folds(Builder& builder, const Stage& stage) {
  if (!is_transposed_filter(stage)) return std::nullopt;
  // The pad has the result axes, and then the depth of a product. It has one element where the operand rests.
  Stage pad{.kind = StageKind::pad, .type = stage.type, .extents = {}, .rank = 0, .slot = stage.slot};
  Access& spread = pad.operands.emplace_back(Access{stage.operands[0].source, stage.operands[0].origin, {}});
  pad.rank = stage.extents.size() - static_cast<int>(stage.foldings.size());
  Access windows{0, Dims(pad.rank, 0), std::vector(stage.extents.size(), Dims(pad.rank, 0))};
  for (int axis = 0; axis < stage.extents.size(); ++axis) {
    if (axis >= stage.rank && axis < stage.first_summed()) continue;
    const auto is_folded = [&](Folding folding) { return folding.axis == axis; };
    const bool moves =
        stage.operands[0].moves_along(axis) || std::any_of(stage.foldings.begin(), stage.foldings.end(), is_folded);
    windows.steps[axis][pad.extents.size()] = moves ? 1 : 0;
    pad.extents.push_back(moves ? stage.extents[axis] : 1);
    pad.operand_extents.push_back(moves ? stage.operand_extents[axis] : 1);
    spread.steps.push_back(stage.operands[0].steps[axis]);
  }
  pad.before = Dims(pad.rank, 0);
  Access weights = stage.operands[1];
  for (int tap = stage.rank; const auto [axis, step, dilation] : stage.foldings) {
    const int64_t last = stage.extents[tap] - 1;
    pad.before[axis] += last * dilation;
    pad.extents[axis] += last * dilation;
    windows.steps[tap][axis] = dilation;
    add_scaled(weights.origin, weights.steps[tap], last);
    weights.steps[tap] = scaled(weights.steps[tap], -1);
    ++tap;
  }
  windows.source = builder.add(pad).source;
  return builder.add(
      {StageKind::compute, stage.type, stage.extents, stage.rank, {windows, weights}, stage.kernel->dot, stage.slot});
}

}  // namespace pleat::PLEAT_DETAIL
