// `scan`, and `reduce` of a tuple, with the user's own functions.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <pleat/expr/reducers.hpp>
#include <pleat/ops/axes.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

namespace pleat {

struct ScanOptions {
  /// Whether it begins at the end. The function's first argument is then what lies later.
  bool reverse = false;
};

namespace PLEAT_DETAIL {

/// Whether a function's result has a value for each of `Count` operands.
template <class Given, size_t Count>
concept TupleOfValues = (std::tuple_size<std::remove_cvref_t<Given>>::value == Count);

/// A user's function as a reducer whose scan gives one part of the state. A function of one operand takes no tuples.
template <class F, bool TakesTuples, size_t Part, class... Ts>
struct UsersReducer : Reducer<Types<Ts...>, Types<Ts...>, std::tuple_element_t<Part, std::tuple<Ts...>>> {
  template <class Machine>
  using Argument = std::conditional_t<TakesTuples, std::tuple<ValueOn<Ts, Machine>...>,
                                      std::tuple_element_t<0, std::tuple<ValueOn<Ts, Machine>...>>>;
  static constexpr int cost = 8 * sizeof...(Ts);
  static constexpr bool has_members = true;
  static constexpr bool per_element = !std::invocable<const F&, Argument<Simd>, Argument<Simd>>;
  static constexpr bool may_throw = true;

  std::shared_ptr<const F> function;

  template <class State>
  PLEAT_INLINE State combine(const State& before, const State& after) const {
    if constexpr (TakesTuples) {
      return as_state<State>((*function)(before, after));
    } else {
      return as_state<State>(std::tuple{(*function)(std::get<0>(before), std::get<0>(after))});
    }
  }

  PLEAT_INLINE static auto finish(const auto& state) { return std::get<Part>(state); }

  /// Refuses, in plain words, a function that does not fit.
  static constexpr bool is_usable() {
    using Given = Argument<std::conditional_t<per_element, PlainNumbers, Simd>>;
    constexpr bool takes = std::invocable<const F&, Given, Given>;
    static_assert(takes, "pleat: the function must take two elements, or for a tuple of operands two tuples");
    if constexpr (takes && TakesTuples) {
      constexpr bool gives = TupleOfValues<std::invoke_result_t<const F&, Given, Given>, sizeof...(Ts)>;
      static_assert(gives, "pleat: the function must give a tuple with one value for each operand");
      return gives;
    }
    return takes;
  }

 private:
  template <class State>
  PLEAT_INLINE static State as_state(const auto& given) {
    return with_indices<sizeof...(Ts)>([&](auto... i) PLEAT_INLINE_LAMBDA {
      return State{static_cast<std::tuple_element_t<i, State>>(std::get<i>(given))...};
    });
  }
};

/// Gives the parts of a scan their gradients. See grad/scan.hpp.
template <class R>
struct ScanGradient;

/// The tuple of the scans of operands that have one shape.
template <bool TakesTuples, class F, Expression... Es>
auto users_scan(const std::shared_ptr<const F>& function, int axis, const Es&... xs) {
  using First = UsersReducer<F, TakesTuples, 0, typename Es::value_type...>;
  const auto scans = [&](const auto&... operands) {
    return with_indices<sizeof...(Es)>([&](auto... part) {
      return std::tuple{scanned("scan", UsersReducer<F, TakesTuples, part, typename Es::value_type...>{{}, function},
                                axis, operands...)...};
    });
  };
  if constexpr ((MayVary<Es> || ...) && !First::per_element) {
    return ScanGradient<First>::attach(First{{}, function}, axis, scans(xs.detach()...), std::tuple{sealed(xs)...});
  } else {
    return scans(xs...);
  }
}

template <bool TakesTuples, class F, Expression... Es>
constexpr bool accepts_reducer() {
  static_assert(0 < sizeof...(Es) && sizeof...(Es) <= max_operands, "pleat: a tuple has from 1 to 12 operands");
  using R = UsersReducer<F, TakesTuples, 0, typename Es::value_type...>;
  static_assert(
      !R::per_element || !(Varying<Es> || ...),
      "pleat: a function with concrete parameter types has no gradient; write a generic lambda, or use custom_vjp");
  return R::is_usable();
}

template <bool TakesTuples, class F, Expression... Es>
auto scan_of(F function, int64_t dim, ScanOptions options, const Es&... xs) {
  constexpr int rank = std::max({Es::rank...});
  static_assert(rank > 0, "pleat: a tensor of rank 0 has no axis to scan along");
  if constexpr (accepts_reducer<TakesTuples, F, Es...>()) {
    const auto shape = common_shape("scan", xs...);
    const int axis = wrap_axis("scan", dim, shape);
    const Restriding turn = movement::flip(shape, options.reverse ? Dims{axis} : Dims{});
    const auto turned = [&](const auto& x) { return restrided<rank>("scan", x, turn); };
    const auto scans = users_scan<TakesTuples>(std::make_shared<const F>(std::move(function)), axis,
                                               turned(broadcast_to("scan", xs, shape))...);
    return std::apply([&](const auto&... each) { return std::tuple{turned(each)...}; }, scans);
  } else {
    return std::tuple{xs...};
  }
}

/// For operands that have one shape, and an element for each result.
template <class F, int Rank, Expression... Es>
auto users_aggregate(const std::shared_ptr<const F>& function, const Shape<Rank>& kept, const Es&... xs) {
  const UsersReducer<F, true, 0, typename Es::value_type...> reducer{{}, function};
  if constexpr ((MayVary<Es> || ...) && !reducer.per_element) {
    const auto values = aggregated<sizeof...(Es)>("reduce", reducer, kept, xs.detach()...);
    const auto scans = users_scan<true>(function, 1, reduced_rows(xs, kept)...);
    return with_indices<sizeof...(Es)>([&](auto... i) {
      return std::tuple{with_gradient_of(std::get<i>(values), reshaped(std::get<i>(scans).select(1, -1), kept))...};
    });
  } else {
    return aggregated<sizeof...(Es)>("reduce", reducer, kept, xs...);
  }
}

}  // namespace PLEAT_DETAIL

/// Each element along `dim`, combined with all before it. `combine(before, next)` must be associative, and need not
/// commute. The result has the element type of `x`, and a gradient if `combine` is a generic lambda.
template <Expression E, class F>
auto scan(const E& x, F combine, detail::Integer dim, ScanOptions options = {}) {
  return std::get<0>(detail::scan_of<false>(std::move(combine), dim, options, x));
}

/// The same for a tuple of operands that broadcast together. `combine` takes two tuples, and gives one.
template <Expression... Es, class F>
auto scan(const std::tuple<Es...>& operands, F combine, detail::Integer dim, ScanOptions options = {}) {
  return std::apply([&](const auto&... xs) { return detail::scan_of<true>(std::move(combine), dim, options, xs...); },
                    operands);
}

/// Combines a tuple of operands along the given axes, or all, and gives a tuple. Elements meet in any grouping, but in
/// row-major order, so `combine` must be associative and need not commute. `identities` are the results of no elements.
template <Expression... Es, detail::Scalar... Ss, class F>
auto reduce(const std::tuple<Es...>& operands, const std::tuple<Ss...>& identities, F combine,
            const detail::AxesPart auto&... parts) {
  static_assert(sizeof...(Ss) == sizeof...(Es), "pleat: reduce needs one identity for each operand");
  if constexpr (sizeof...(Ss) == sizeof...(Es) && detail::accepts_reducer<true, F, std::remove_cvref_t<Es>...>()) {
    const auto shape = std::apply([](const auto&... xs) { return detail::common_shape("reduce", xs...); }, operands);
    const auto axes = detail::axes_of("reduce", shape, parts...);
    const auto whole = [&]<Expression E>(const E& x, auto identity) {
      return detail::never_empty(detail::broadcast_to("reduce", x, shape), axes.kept,
                                 detail::fitted<typename E::value_type>("reduce", identity));
    };
    const auto results = detail::with_indices<sizeof...(Es)>([&](auto... i) {
      return detail::users_aggregate(std::make_shared<const F>(std::move(combine)), axes.kept,
                                     whole(std::get<i>(operands), std::get<i>(identities))...);
    });
    return std::apply([&](const auto&... each) { return std::tuple{detail::reshaped(each, axes.result)...}; }, results);
  } else {
    return operands;
  }
}

template <Expression... Es, detail::Scalar... Ss, class F, size_t Count>
auto reduce(const std::tuple<Es...>& operands, const std::tuple<Ss...>& identities, F combine,
            detail::Braced<Count> dims, std::same_as<KeepDim> auto... keep) {
  return reduce(operands, identities, std::move(combine), detail::to_shape<Count>(dims), keep...);
}

}  // namespace pleat
