// The operands of a layer that may be left out. Where one is not the last, `{}` stands for PyTorch's `None`.
#pragma once

#include <pleat/expr/expression.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL {

/// The type of an operand that is left out. As a template's default, it is also what `{}` becomes.
struct Absent {};

template <class T>
concept Optional = Expression<T> || std::is_same_v<T, Absent>;

auto if_given(const Expression auto& operand, const auto& change) { return change(operand); }
Absent if_given(Absent /*operand*/, const auto& /*change*/) { return {}; }
auto given_or(const Expression auto& operand, const Expression auto& /*other*/) { return operand; }
auto given_or(Absent /*operand*/, const Expression auto& other) { return other; }
auto times_if_given(const Expression auto& x, const Expression auto& factor) { return x * factor; }
auto times_if_given(const Expression auto& x, Absent /*factor*/) { return x; }
auto plus_if_given(const Expression auto& x, const Expression auto& term) { return x + term; }
auto plus_if_given(const Expression auto& x, Absent /*term*/) { return x; }

/// A list with one element for each index of the axis `axis` of `shape`, laid along that axis.
template <int Rank, Optional List>
auto per_channel(const char* operation, const char* role, const List& list, const Shape<Rank>& shape, int axis = 1) {
  if constexpr (Expression<List>) {
    static_assert(List::rank == 1, "pleat: this layer needs a list, with one element for each channel or class");
    if (list.numel() != shape[axis])
      fail(operation, ": the ", role, " of shape ", list.shape(), " does not fit axis ", axis, " of shape ", shape);
    return along_axis<Rank>(widened(list), axis);
  } else {
    return list;
  }
}

}  // namespace pleat::PLEAT_DETAIL
