// Loop-invariant factors. In a sum of products, a factor that many results have in common is computed once. What is
// left is a filter or a matrix product.
//
//   before:  y[c, i] = sum(a) e[i, a] / z[i] * v[c, i + a]                         a quotient for each channel c
//   after:   t[i, a] = e[i, a] / z[i];   y[c, i] = sum(a) t[i, a] * v[c, i + a]    one for all
#pragma once

#include <optional>
#include <pleat/ir/windows.hpp>
#include <pleat/passes/builder.hpp>

namespace pleat::PLEAT_DETAIL {

inline std::optional<Access> hoist_factors(Builder& builder, const Stage& stage) {
  constexpr int least_uses = 4;
  if (!stage.is_reduction() || stage.kernel->factor == nullptr) return std::nullopt;
  // The tokens begin with the sum and the product.
  const bool is_first = stage.kernel->tokens[2].arity > 0;
  Stage factor{StageKind::compute,
               stage.type,
               stage.extents,
               stage.extents.size(),
               stage.operands,
               stage.kernel->factor,
               stage.slot + reduction_constants};
  factor.operands.erase(is_first ? factor.operands.end() - 1 : factor.operands.begin());
  const Access results = keep_distinct_results(factor);
  if (factor.size() > product(stage.extents) / least_uses) return std::nullopt;

  Stage dot = stage;
  dot.kernel = stage.kernel->dot;
  dot.operands = {stage.operands.front(), stage.operands.back()};
  dot.operands[is_first ? 0 : 1] = compose(results, builder.add(factor));
  return builder.add(dot);
}

}  // namespace pleat::PLEAT_DETAIL
