// A reducer sums up a run of elements in a tuple of values, its state. Scans, reductions and sliding windows all take
// one, on every back end. It is a struct that derives from `Reducer`, whose functions are written as generic lambdas
// would be, and take and give tuples:
//
//   lift(element)            the state of one element, which has a value from each operand
//   combine(before, after)   the state of two runs that follow one another. It is associative, and need not commute.
//   finish(state)            for a scan: the one value that is wanted of a state
//   extend(state, element)   for a scan, and optional: the state of a line's beginning, one element later. Such a state
//                            never comes after another, so it may leave out what only `after` needs.
//
// A scan that has `extend` can do without `combine`, but then no back end can share one line among threads.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <pleat/scalar/formula.hpp>
#include <pleat/scalar/value.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// Stands for a machine where a user's function takes plain numbers.
struct PlainNumbers {};

template <class T, class Machine>
using ValueOn = std::conditional_t<std::is_same_v<Machine, PlainNumbers>, T, Value<T, Machine>>;

/// The element types of a tuple of values.
template <class... Ts>
struct Types {
  static constexpr std::array<DType, sizeof...(Ts)> dtypes{dtype_of<Ts>...};
  template <class Machine>
  using On = std::tuple<ValueOn<Ts, Machine>...>;
};

/// The same for many values of one type.
template <class T, size_t Count>
struct Repeated {
  static constexpr auto dtypes = [] {
    std::array<DType, Count> all{};
    all.fill(dtype_of<T>);
    return all;
  }();
  template <class Machine>
  using On = std::array<ValueOn<T, Machine>, Count>;
};

/// Calls `use` with the numbers below `Count`, as constants.
template <size_t Count>
PLEAT_INLINE auto with_indices(const auto& use) {
  return [&]<size_t... I>(std::index_sequence<I...>) PLEAT_INLINE_LAMBDA {
    return use(std::integral_constant<size_t, I>{}...);
  }
  (std::make_index_sequence<Count>{});
}

template <class ElementTypes, class StateTypes = ElementTypes, class ResultType = void>
struct Reducer {
  using Inputs = ElementTypes;
  using State = StateTypes;
  using Result = ResultType;

  /// Rough cycles to add one vector of elements to a state.
  static constexpr int cost = 8;
  /// Whether it holds a user's function or numbers. Its address is then its kernel's first constant.
  static constexpr bool has_members = false;
  /// Whether its functions take plain numbers.
  static constexpr bool per_element = false;
  static constexpr bool may_throw = false;
  /// Whether its scan is linear in the last operand, and the same scan from the other end is the adjoint.
  static constexpr bool is_self_adjoint = false;

  PLEAT_INLINE static auto lift(const auto& element) { return element; }
  PLEAT_INLINE static auto finish(const auto& state) { return std::get<0>(state); }
};

template <class R>
const R& reducer_at(Word address) {
  if constexpr (R::has_members) {
    return *from_word<const R*>(address);
  } else {
    static constexpr R reducer{};
    return reducer;
  }
}

template <class R, class Machine>
using ReducerState = typename R::State::template On<Machine>;
template <class R, class Machine>
using ReducerElement = typename R::Inputs::template On<Machine>;

template <class R>
concept Combines = requires(const R& reducer,
                            const ReducerState<R, std::conditional_t<R::per_element, PlainNumbers, Simd>>& state) {
  reducer.combine(state, state);
};

/// The state of a line's beginning, one element later.
template <class R, class State>
PLEAT_INLINE State extended(const R& reducer, const State& state, const auto& element) {
  if constexpr (requires { reducer.extend(state, element); }) {
    return reducer.extend(state, element);
  } else {
    return reducer.combine(state, State(reducer.lift(element)));
  }
}

template <size_t Count>
constexpr bool is_uniform(const std::array<DType, Count>& parts) {
  return std::count(parts.begin(), parts.end(), parts[0]) == Count;
}

/// A stage has one element type, so the parts of a state that leave it share one: their own, or else `double`, which
/// holds any other exactly but `int64_t`. Of that it has the bits.
template <class R>
using Carrier = TypeOf<is_uniform(R::State::dtypes) ? R::State::dtypes[0] : DType::float64>;

/// Takes a part of a state to its carrier, or back.
template <class To, class From, class Machine>
PLEAT_INLINE Value<To, Machine> carried(const Value<From, Machine>& part) {
  if constexpr (std::is_same_v<To, int64_t> != std::is_same_v<From, int64_t>) {
    return {std::in_place, Machine::template bit_cast<To>(part.raw)};
  } else {
    return convert<To>(part);
  }
}

template <class To, Scalar From>
To carried(From part) {
  if constexpr (std::is_same_v<To, int64_t> != std::is_same_v<From, int64_t>) {
    return std::bit_cast<To>(part);
  } else {
    return static_cast<To>(part);
  }
}

namespace op {

template <class To>
struct Carried : Composite {
  template <class T>
  using Result = To;
  static constexpr const char* name = "part";
  PLEAT_INLINE static auto of(const auto& part) { return carried<To>(part); }
};

}  // namespace op

/// The reducer whose elements are the states that `R` has left.
template <class R>
struct Resumed : Reducer<Repeated<Carrier<R>, R::State::dtypes.size()>, typename R::State> {
  static constexpr int cost = R::cost;
  static constexpr bool has_members = R::has_members;
  static constexpr bool per_element = R::per_element;
  R whole;  // first, so that its address is this one's

  PLEAT_INLINE auto combine(const auto& before, const auto& after) const { return whole.combine(before, after); }

  template <class V, size_t Count>
  PLEAT_INLINE static auto lift(const std::array<V, Count>& parts) {
    using Machine = typename MachineOf<V, Value<float, PlainNumbers>>::type;
    return with_indices<Count>([&](auto... i) PLEAT_INLINE_LAMBDA {
      return ReducerState<R, Machine>{carried<TypeOf<R::State::dtypes[i]>>(std::get<i>(parts))...};
    });
  }
};

template <class R>
inline constexpr bool resumes_itself =
    std::is_same_v<typename R::Inputs, typename R::State>&& is_uniform(R::State::dtypes);
template <class R>
inline constexpr bool resumes_itself<Resumed<R>> = true;

/// A user's states are also elements, and so often need no second kernel.
template <class R>
using ResumerOf = std::conditional_t<resumes_itself<R>, R, Resumed<R>>;

}  // namespace pleat::PLEAT_DETAIL
