// A formula of integers, rewritten for narrower lanes. Each value is then right modulo the range of a lane, which is
// all that a sum or a product needs. cpu/narrow_integers.hpp finds whether those that have to be exact fit.
#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>
#include <pleat/scalar/divisor.hpp>
#include <pleat/scalar/formula.hpp>
#include <pleat/scalar/narrow_simd.hpp>
#include <tuple>
#include <type_traits>

namespace pleat::PLEAT_DETAIL {

template <class Op, class... Kinds>
concept OneOf = (std::derived_from<Op, Kinds> || ...);

/// Narrow lanes have these operations only with a constant on the right.
template <class Op, class T>
concept NeedsConstant = Integral<T> && OneOf<Op, op::Division, op::Shift>;

/// A formula whose integers are held in lanes of this type.
template <class Lane, class Formula>
struct InLanes : Formula {};

template <class Formula>
struct LaneOf : std::type_identity<int64_t> {};
template <class Lane, class Formula>
struct LaneOf<InLanes<Lane, Formula>> : std::type_identity<Lane> {};

template <class Formula>
concept IsNarrowed = sizeof(typename LaneOf<Formula>::type) < 8;

/// The machine that runs a formula.
template <class Formula, class Lane = typename LaneOf<Formula>::type>
using SimdFor = std::conditional_t<(sizeof(Lane) >= 4), Simd, NarrowSimd<Lane>>;

/// A shift of `X` by a count that is less than the bits of a lane, or a division by a positive number that fits one.
template <class Op, class T, class Lane, class X>
struct ByConstant : Apply<Op, T, X, Constant<T>> {
  static constexpr int cost = X::cost + (Op::divides ? 5 : 1);

  template <int I, int C>
  PLEAT_INLINE static auto evaluate(const auto& source) {
    using Machine = SimdFor<void, Lane>;
    using Bits = Vector<std::make_unsigned_t<Lane>, Machine::width>;
    constexpr int own = C + X::constants;
    const auto raw = convert<T>(X::template evaluate<I, C>(source)).raw;
    const auto x = std::bit_cast<Bits>(raw);
    const auto number = static_cast<std::make_unsigned_t<Lane>>(source.template word<own>());
    Bits result;
    if constexpr (std::is_same_v<Op, op::ShiftLeft>) {
      result = x << number;
    } else if constexpr (std::is_same_v<Op, op::ShiftRight>) {
      result = std::bit_cast<Bits>(std::bit_cast<Vector<Lane, Machine::width>>(x) >> int{static_cast<uint8_t>(number)});
    } else {
      const Divisor<Lane>& divisor = source.template divisor<own>();
      result = OneOf<Op, op::FloorDivide, op::Remainder> ? divisor.rounded_down(x) : divisor.rounded_to_zero(x);
      if constexpr (OneOf<Op, op::Remainder, op::Fmod>) result = x - result * number;
    }
    return settle<T, Machine>(std::bit_cast<std::remove_const_t<decltype(raw)>>(result));
  }
};

template <class T, class Lane>
using NarrowedType = std::conditional_t<Integral<T> && (sizeof(T) > sizeof(Lane)), Lane, T>;

/// Whether a formula can be narrowed at all, and the formula whose wider integers have become `Lane`.
template <class Formula>
struct Narrowing;

template <template <class> class Leaf, class T>
struct Narrowing<Leaf<T>> {
  static constexpr bool possible = true;
  template <class Lane>
  using To = Leaf<NarrowedType<T, Lane>>;
};

template <class Op, class T, class... Operands>
struct Narrowing<Apply<Op, T, Operands...>> {
  static constexpr bool has_int64 = (std::is_same_v<typename Operands::value_type, int64_t> || ... ||
                                     std::is_same_v<typename Op::template Result<T>, int64_t>);
  static constexpr bool is_plain =
      OneOf<Op, op::Cast<T>, op::Add, op::Sub, op::Mul, op::Neg, op::Abs, op::Sign, op::Square, op::Relu, op::Maximum,
            op::Minimum, op::Clamp, op::Where, op::Predicate, op::And, op::Or, op::Xor, op::Not>;
  static constexpr bool possible = (Narrowing<Operands>::possible && ...) &&
                                   (Floating<T> ? !has_int64 || !(Stateful<Op> || OneOf<Op, Composite>) : is_plain);
  template <class Lane>
  using To = Apply<Op, NarrowedType<T, Lane>, typename Narrowing<Operands>::template To<Lane>...>;
};

template <class Op, class T, class X>
requires NeedsConstant<Op, T>
struct Narrowing<Apply<Op, T, X, Constant<T>>> {
  static constexpr bool possible = Narrowing<X>::possible;
  template <class Lane>
  using To = ByConstant<Op, NarrowedType<T, Lane>, Lane, typename Narrowing<X>::template To<Lane>>;
};

template <class Formula, class Lane>
using Narrowed = InLanes<Lane, typename Narrowing<Formula>::template To<Lane>>;

/// The lanes that are worth compiling a formula for, as a tuple. The fastest come first.
template <class Formula>
constexpr auto lanes_for() {
  constexpr auto& tokens = Formula::tokens;
  constexpr auto has = [](auto test) {
    return std::any_of(tokens.begin(), tokens.end(), [&](Token each) { return test(each.type) || test(each.result); });
  };
  constexpr bool divides = std::any_of(tokens.begin(), tokens.end(), [](Token each) { return each.divides; });
  constexpr bool gains_from_int32 = divides || has([](DType type) { return type == DType::int64; });
  if constexpr (!Narrowing<Formula>::possible) {
    return std::tuple{};
  } else if constexpr (has(is_floating)) {
    return std::conditional_t<gains_from_int32, std::tuple<int32_t>, std::tuple<>>{};
  } else if constexpr (has([](DType type) { return size_of(type) > 2; })) {
    return std::conditional_t<gains_from_int32, std::tuple<uint16_t, int16_t, int32_t>,
                              std::tuple<uint16_t, int16_t>>{};
  } else if constexpr (has([](DType type) { return type == DType::int8 || type == DType::int16; })) {
    return std::tuple<int16_t>{};
  } else if constexpr (divides || has([](DType type) { return type == DType::uint16; })) {
    return std::tuple<uint16_t>{};
  } else {
    return std::tuple<uint8_t>{};
  }
}

}  // namespace pleat::PLEAT_DETAIL
