// `map` and `reduce` with the user's own functions.
#pragma once

#include <array>
#include <concepts>
#include <memory>
#include <pleat/expr/expression.hpp>
#include <pleat/ops/axes.hpp>
#include <pleat/scalar/simd.hpp>
#include <pleat/scalar/value.hpp>
#include <type_traits>

namespace pleat {
namespace PLEAT_DETAIL {

/// The layers of `std::invocable` would bury an error inside a lambda.
template <class F, class... Ts>
concept GenericOver = requires(const F& function) {
  function(std::declval<Value<Ts, Simd>>()...);
};

template <class R>
struct ElementOf : std::type_identity<R> {};
template <class T, class Machine>
struct ElementOf<Value<T, Machine>> : std::type_identity<T> {};

/// The operation that calls `F` on elements of the types `Ts`.
template <class F, class... Ts>
constexpr auto custom_operation() {
  if constexpr (GenericOver<F, Ts...>) {
    using R = typename ElementOf<std::remove_cvref_t<std::invoke_result_t<const F&, Value<Ts, Simd>...>>>::type;
    return Custom<F, R, false, true>{};
  } else {
    static_assert(std::invocable<const F&, Ts...>,
                  "pleat: the function must take one element of each operand, and must not be a mutable lambda");
    using R = std::remove_cvref_t<std::invoke_result_t<const F&, Ts...>>;
    return Custom<F, R, true, !std::is_nothrow_invocable_v<const F&, Ts...>>{};
  }
}

/// Lets a function of two plain numbers combine vectors.
template <class F, class T>
struct LaneByLane {
  F function;

  Value<T, Simd> operator()(const Value<T, Simd>& a, const Value<T, Simd>& b) const {
    std::array<T, lanes> left;
    std::array<T, lanes> right;
    Simd::store<T>(reinterpret_cast<std::byte*>(left.data()), a.raw);
    Simd::store<T>(reinterpret_cast<std::byte*>(right.data()), b.raw);
    for (int i = 0; i < lanes; ++i) left[i] = static_cast<T>(function(left[i], right[i]));
    return {std::in_place, Simd::load<T>(reinterpret_cast<const std::byte*>(left.data()))};
  }
};

}  // namespace PLEAT_DETAIL

/// `function` applied to the elements of broadcast operands, from any thread and in any order.
///
/// A generic lambda gets many elements at once, as values that have pleat's operators and functions; it chooses with
/// `where`, not `?:`. A function with concrete parameter types is called for each element.
template <class F, Expression... Es>
auto map(F function, const Es&... operands) {
  static_assert(0 < sizeof...(Es) && sizeof...(Es) <= detail::max_operands, "pleat: map takes from 1 to 12 operands");
  using Op = decltype(detail::custom_operation<F, typename Es::value_type...>());
  using Result = typename Op::template Result<void>;
  static_assert(detail::Element<Result>, "pleat: the function must return one of pleat's element types");
  static_assert(
      !Op::per_element || !detail::Floating<Result> || !(detail::Varying<Es> || ...),
      "pleat: a function with concrete parameter types has no gradient; write a generic lambda, or use custom_vjp");
  auto node = detail::map_node<Op, Result>(detail::Trees::of(operands)...);
  node.may_fail = Op::per_element && Op::may_throw;
  node.state = std::make_shared<const F>(std::move(function));
  return detail::lazy(std::move(node));
}

/// Combines the elements along the given axes, or all. The result has the element type of `x`.
/// Elements meet in any grouping and order, so `combine` must be associative and commutative, with a true `identity`.
template <Expression E, class F>
auto reduce(const E& x, detail::Scalar auto identity, F combine, const detail::AxesPart auto&... parts) {
  using T = typename E::value_type;
  using Given = decltype(detail::custom_operation<F, T, T>());
  using Function = std::conditional_t<Given::per_element, detail::LaneByLane<F, T>, F>;
  const auto axes = detail::axes_of("reduce", x.shape(), parts...);
  const auto result = detail::reduced<detail::Custom<Function, T, false, Given::may_throw>>(
      x, detail::fitted<T>("reduce", identity), axes.kept,
      std::make_shared<const Function>(Function{std::move(combine)}));
  return detail::reshaped(result, axes.result);
}

template <Expression E, class F, size_t Count>
auto reduce(const E& x, detail::Scalar auto identity, F combine, detail::Braced<Count> dims,
            std::same_as<KeepDim> auto... keep) {
  return reduce(x, identity, std::move(combine), detail::to_shape<Count>(dims), keep...);
}

}  // namespace pleat
