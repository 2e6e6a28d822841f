// The values that `scatter_reduce_` writes. The scatter primitive can only add or put. For any other operation, the
// updates of each element are merged first, and the last of them is put.
#pragma once

#include <cstdint>
#include <pleat/expr/lines.hpp>
#include <pleat/ops/reduction.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL {

/// `base`, with the `values` of each place merged by `Op` and put there. No place has more than `most` of them.
template <class Op>
auto merged_updates(const Expression auto& base, int axis, const Expression auto& places, const Expression auto& values,
                    int64_t most) {
  const char* operation = "scatter_reduce_";
  const auto order = ranked(places, axis, false, {0, places.size(axis)}).eval();
  const auto sorted = gathered(operation, places, axis, order).eval();
  auto merged = gathered(operation, values, axis, order).eval();
  // After each round, an update stands for twice as many of those that lead up to it.
  for (int64_t reach = 1; reach < most; reach *= 2) {
    const auto alike = sorted.slice(axis, reach) == sorted.slice(axis, 0, -reach);
    const auto later = merged.slice(axis, reach);
    later.copy_(where(alike, elementwise(Op{}, merged.slice(axis, 0, -reach), later), later));
  }
  return scattered<false>(operation, base, axis, sorted, merged);
}

/// `places` has been checked, and has the shape of `values`.
template <Reducing How, Expression E>
auto scatter_reduced(const E& base, int axis, const Expression auto& places, const Expression auto& values,
                     bool include_self) {
  static_assert(How != Reducing::none && How != Reducing::batchmean,
                "pleat: scatter_reduce_ takes Reduction::sum, prod, mean, amax or amin");
  const char* operation = "scatter_reduce_";
  const auto counts = scattered<true>(operation, filled(operation, int64_t{0}, base.shape()), axis, places,
                                      filled(operation, int64_t{1}, places.shape()))
                          .eval();
  if constexpr (How == Reducing::sum || How == Reducing::mean) {
    const auto sums =
        scattered<true>(operation, base.masked_fill((counts > 0) & !include_self, 0), axis, places, values);
    using Divide = std::conditional_t<Floating<typename E::value_type>, op::Div, op::FloorDivide>;
    if constexpr (How == Reducing::mean) {
      return elementwise(Divide{}, widened(sums), (counts + include_self).clamp_min(1));
    } else {
      return sums;
    }
  } else {
    using Op = std::conditional_t<How == Reducing::prod, op::Mul,
                                  std::conditional_t<How == Reducing::amax, op::Maximum, op::Minimum>>;
    const auto updated = merged_updates<Op>(base, axis, places, values, base.numel() == 0 ? 0 : counts.max().item());
    return where((counts > 0) & include_self, elementwise(Op{}, base, updated), updated);
  }
}

}  // namespace pleat::PLEAT_DETAIL
