// `Lazy` and `materialize`: expressions whose depth is known only at run time.
#pragma once

#include <pleat/expr/expression.hpp>
#include <pleat/tensor/lazy_tree.hpp>
#include <pleat/tensor/tensor.hpp>
#include <type_traits>
#include <utility>

namespace pleat {
namespace PLEAT_DETAIL {

/// The tree of a `Lazy`. Its type cannot say whether it depends on a variable, so the graph finds that out.
template <class T, int Rank>
using AnyTree = Sealed<T, Rank, Floating<T> ? Varies::maybe : Varies::no>;

}  // namespace PLEAT_DETAIL

/// Any expression of this element type and rank, still unevaluated. It is fused and differentiated as if its type were
/// known. Copies share the expression.
template <class T, int Rank>
class Lazy : public detail::LazyTree<detail::AnyTree<T, Rank>> {
  static_assert(detail::Element<T>, "pleat: a Lazy needs one of a tensor's element types, without const");
  static_assert(0 <= Rank && Rank <= max_rank, "pleat: an expression's rank must be from 0 to 12");

 public:
  /// An unset expression, which throws if it is used.
  Lazy() : Lazy::LazyTree(std::in_place, detail::AnyTree<T, Rank>{}) {}

  template <Expression E>
  requires(!detail::Unlike<E, T, Rank>) Lazy(const E& x)
      : Lazy::LazyTree(std::in_place, detail::AnyTree<T, Rank>{{x.shape(), detail::placement_of(x)},
                                                               detail::erased(detail::Trees::of(x))}) {}

  void operator=(const detail::Unlike<T, Rank> auto&) = delete;  // pleat: = needs the same rank and element type
  Lazy(const Lazy&) = default;
  Lazy(Lazy&&) noexcept = default;
  /// These rebind a name, and write to no memory.
  Lazy& operator=(const Lazy&) & = default;
  Lazy& operator=(Lazy&&) & noexcept = default;
  Lazy& operator+=(const detail::ExpressionOrScalar auto& other) & { return *this = *this + other; }
  Lazy& operator-=(const detail::ExpressionOrScalar auto& other) & { return *this = *this - other; }
  Lazy& operator*=(const detail::ExpressionOrScalar auto& other) & { return *this = *this * other; }
  Lazy& operator/=(const detail::ExpressionOrScalar auto& other) & { return *this = *this / other; }
};

template <Expression E>
Lazy(const E&) -> Lazy<typename E::value_type, E::rank>;

/// The values of `x`, lazily. When an expression that reads them is evaluated, they are computed once and stored, and
/// not fused into their readers. The gradient passes through. A tensor gives itself.
template <Expression E>
auto materialize(const E& x) {
  if constexpr (detail::is_tensor<E>) {
    return x;
  } else {
    return detail::lazy(
        detail::Materialized<detail::TreeOf<E>>{{x.shape(), detail::placement_of(x)}, detail::Trees::of(x)});
  }
}

}  // namespace pleat
