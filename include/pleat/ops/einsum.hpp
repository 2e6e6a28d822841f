// `einsum`: each operand gets one axis for each label, and pairs of them are multiplied and summed.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <pleat/core/name.hpp>
#include <pleat/expr/expression.hpp>
#include <pleat/ops/equation.hpp>
#include <pleat/ops/products.hpp>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace pleat {
namespace PLEAT_DETAIL {

/// `x` with one axis for each label. A label that it lacks has extent 1, and one that it repeats takes the diagonal.
template <int Labels, Expression E>
auto by_labels(const E& x, const std::array<int, max_rank>& labels) {
  auto distinct = sealed(x);
  Restriding aligned{.walks = SmallVector<Walk>(Labels, walk(1)), .origin = Dims(E::rank, 0)};
  for (int axis = 0; axis < E::rank; ++axis) {
    const int64_t extent = x.shape()[axis];
    Walk& first = aligned.walks[labels[axis]];
    if (first.axis == Walk::none) {
      first = walk(extent, axis);
      continue;
    }
    if (extent != first.extent)
      fail("einsum: axes ", first.axis, " and ", axis, " of shape ", x.shape(), " share a label");
    Restriding diagonal = movement::identity(distinct.shape());
    diagonal.walks[first.axis].twin = axis;
    diagonal.walks[axis] = walk(1);
    distinct = sealed(restrided<E::rank>("einsum", distinct, diagonal));
  }
  return restrided<Labels>("einsum", distinct, aligned);
}

/// The shape of `a` times `b`, with 1 for each label that neither the result nor another operand needs.
template <Expression E>
Shape<E::rank> kept_by(const std::vector<E>& operands, size_t a, size_t b, int result_rank) {
  auto kept = operands[a].shape();
  broadcast_into(kept, operands[b].shape());
  for (int label = result_rank; label < E::rank; ++label) {
    bool needed = false;
    for (size_t i = 0; i < operands.size(); ++i)
      needed = needed || (i != a && i != b && operands[i].shape()[label] != 1);
    if (!needed) kept[label] = 1;
  }
  return kept;
}

/// The two operands whose contraction leaves the least behind, and of those pairs, the one with the least work.
template <Expression E>
std::pair<size_t, size_t> cheapest_pair(const std::vector<E>& operands, int result_rank) {
  std::pair<size_t, size_t> cheapest;
  std::pair least{highest<int64_t>(), highest<int64_t>()};
  for (size_t b = 1; b < operands.size(); ++b) {
    for (size_t a = 0; a < b; ++a) {
      const int64_t work = (operands[a] * operands[b]).numel();
      const int64_t growth = product(kept_by(operands, a, b, result_rank)) - operands[a].numel() - operands[b].numel();
      if (std::pair{growth, work} >= least) continue;
      least = {growth, work};
      cheapest = {a, b};
    }
  }
  return cheapest;
}

template <bool OfBools, Expression E>
E contracted(std::vector<E> operands, int result_rank) {
  const auto summed = [](const auto& terms, const auto& kept) {
    // Counts of true terms would multiply until they wrapped.
    if constexpr (OfBools) {
      return sealed(reduced<op::Sum>(terms, 0, kept).clamp_max(1));
    } else {
      return sealed(reduced<op::Sum>(terms, 0, kept));
    }
  };
  auto all = uniform_shape<E::rank>(1);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!broadcast_into(all, operands[i].shape())) {
      fail("einsum: the extents of operand ", i, " do not match those of the same labels before it");
    }
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    const auto kept = kept_by(operands, i, i, result_rank);
    if (kept != operands[i].shape()) operands[i] = summed(operands[i], kept);
  }
  while (operands.size() > 1) {
    const auto [a, b] = cheapest_pair(operands, result_rank);
    operands[a] = summed(operands[a] * operands[b], kept_by(operands, a, b, result_rank));
    operands.erase(operands.begin() + b);
  }
  return operands[0];
}

}  // namespace PLEAT_DETAIL

/// Sums of products by Einstein's notation, lazily: `einsum<"bqd,bkd->bqk">(q, k)`.
template <detail::Name Text, Expression First, Expression... Rest>
auto einsum(const First& first, const Rest&... rest) {
  using Equation = detail::Equation<1 + sizeof...(Rest)>;
  static constexpr Equation equation(Text.view(), {First::rank, Rest::rank...});
  static_assert(equation.fault != Equation::character,
                "pleat: an einsum equation has only letters, commas, one -> and at most one ... in each term");
  static_assert(equation.fault != Equation::operand_count, "pleat: an einsum equation needs one term for each operand");
  static_assert(equation.fault != Equation::operand_rank,
                "pleat: an einsum term needs one letter for each axis of its operand");
  static_assert(equation.fault != Equation::result_label,
                "pleat: each letter after an einsum's -> must appear there once, and in an operand");
  static_assert(equation.fault != Equation::too_many_labels, "pleat: an einsum can have at most 12 different labels");
  detail::check_same_elements<First, Rest...>();
  if constexpr (equation.fault == Equation::none) {
    const auto operands = [&]<size_t... I>(std::index_sequence<I...>, const auto&... xs) {
      return detail::sealed_alike(detail::by_labels<equation.labels>(detail::factor(xs), equation.axes[I])...);
    }
    (std::index_sequence_for<First, Rest...>{}, first, rest...);
    const auto result =
        detail::contracted<std::is_same_v<typename First::value_type, bool>>(operands, equation.result_rank);
    return detail::as<typename First::value_type>(
        detail::reshaped(result, detail::to_shape<equation.result_rank>(result.shape())));
  } else {
    return first;
  }
}

}  // namespace pleat
