// Repeated results. A stage that reads broadcasts or overlapping windows computes each different result once, and its
// readers find it through their accesses.
//
//   before:  t[i, a] = exp(x[i + a]);   y[i] = sum(a) t[i, a]       7 calls of exp for each result, with 7 taps
//   after:   t[j] = exp(x[j]);          y[i] = sum(a) t[i + a]      1
#pragma once

#include <optional>
#include <pleat/ir/windows.hpp>
#include <pleat/passes/builder.hpp>

namespace pleat::PLEAT_DETAIL {

inline std::optional<Access> drop_repeats(Builder& builder, const Stage& stage) {
  if (stage.kind != StageKind::compute && stage.kind != StageKind::fold && stage.kind != StageKind::aggregate)
    return std::nullopt;
  Stage distinct = stage;
  const Access results = keep_distinct_results(distinct);
  if (distinct.rank == stage.rank) return std::nullopt;
  return compose(results, builder.add(distinct));
}

}  // namespace pleat::PLEAT_DETAIL
