// Fused sums. A sum computes the cheap map that it alone reads. The types do that for what a user writes, but not for
// the maps of a gradient.
//
//   before:  t[i, a] = g[i, a] * (x[i, a] - m[i]);   y[i] = sum(a) t[i, a]
//   after:   y[i] = sum(a) g[i, a] * (x[i, a] - m[i])
#pragma once

#include <optional>
#include <pleat/cpu/kernels/sums.hpp>
#include <pleat/passes/builder.hpp>

namespace pleat::PLEAT_DETAIL {

inline std::optional<Access> fuse_sums(Builder& builder, const Stage& stage) {
  if (!stage.is_reduction() || !has_formula_of(stage.kernel, &real_sum_kernel(stage.type))) return std::nullopt;
  const Access& terms = stage.operands[0];
  const Stage map = builder.source_of(terms);
  if (!map.is_map() || map.kernel->fold == nullptr || !map.may_be_fused()) return std::nullopt;
  // A map that has other readers, or fewer results than the sum has terms, would be computed more than once.
  const int64_t parts = stage.is_split() ? stage.shape().back() : 1;
  if (builder.is_shared(terms) || map.size() < product(stage.extents) / parts) return std::nullopt;
  Stage sum = stage;
  sum.operands = compose(terms, map.operands);
  sum.kernel = map.kernel;
  sum.slot = map.slot;
  sum.schedule.is_pinned = true;
  return builder.add(sum);
}

}  // namespace pleat::PLEAT_DETAIL
