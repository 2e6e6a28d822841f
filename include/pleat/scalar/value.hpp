// The values on which formulas and generic lambdas run: elements of one type, in a machine's registers.
#pragma once

#include <pleat/core/element.hpp>
#include <pleat/scalar/elementwise.hpp>
#include <pleat/scalar/operations.hpp>
#include <pleat/scalar/truths.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL {

template <class T, class Machine>
struct Value;

template <class T>
inline constexpr bool is_value = false;
template <class T, class Machine>
inline constexpr bool is_value<Value<T, Machine>> = true;

/// Whether a machine has `Truths`.
template <class Machine>
concept HasMasks = std::is_same_v<Machine, Simd>;

/// Makes a register of `Compute<T>` hold values of `T`.
template <class T, class Machine, class Register>
PLEAT_INLINE Value<T, Machine> settle(const Register& wide) {
  if constexpr (std::is_same_v<T, bool>) {
    return {std::in_place, Machine::template apply<op::Ne, int32_t>(wide, Machine::splat(0))};
  } else if constexpr (sizeof(T) < 4) {
    return {std::in_place, Machine::template narrow<T>(wide)};
  } else {
    return {std::in_place, wide};
  }
}

template <class To, class From, class Machine>
PLEAT_INLINE Value<To, Machine> convert(const Value<From, Machine>& from) {
  if constexpr (std::is_same_v<To, From>) {
    return from;
  } else if constexpr (std::is_same_v<To, bool> && HasMasks<Machine>) {
    return {std::in_place, Truths::of<op::Ne>(from.raw, Simd::splat(Compute<From>{0}))};
  } else if constexpr (std::is_same_v<To, bool>) {
    const auto truth = Machine::template apply<op::Ne, From>(from.raw, Machine::splat(Compute<From>{0}));
    return {std::in_place, Machine::template convert<int32_t>(truth)};
  } else if constexpr (std::is_same_v<From, bool> && (Floating<To> || sizeof(To) == 8) && HasMasks<Machine>) {
    return {std::in_place, from.raw.choose(Simd::splat(Compute<To>{1}), Simd::splat(Compute<To>{0}))};
  } else {
    return settle<To, Machine>(Machine::template convert<Compute<To>>(from.raw));
  }
}

template <class T, class A, class B>
PLEAT_INLINE Value<T, Simd> choose(const auto& condition, const Value<A, Simd>& a, const Value<B, Simd>& b) {
  return {std::in_place, convert<bool>(condition).raw.choose(convert<T>(a).raw, convert<T>(b).raw)};
}

/// Applies `Op` to operands that it meets as `T`.
template <class Op, class T, class Machine, class... Ts>
PLEAT_INLINE auto compute(const Value<Ts, Machine>&... operands) {
  if constexpr (HasMasks<Machine> && IsComparison<Op>) {
    return Value<bool, Machine>(std::in_place, Truths::of<Op>(convert<T>(operands).raw...));
  } else if constexpr (HasMasks<Machine> && std::is_same_v<T, bool> && IsLogic<Op>) {
    return Value<bool, Machine>(std::in_place, Truths::apply(Op{}, convert<T>(operands).raw...));
  } else if constexpr (HasMasks<Machine> && std::is_same_v<Op, op::Where>) {
    return choose<T>(operands...);
  } else if constexpr (HasMasks<Machine> && std::is_same_v<Op, op::Cast<T>>) {
    return convert<T>(operands...);
  } else if constexpr (std::derived_from<Op, op::Predicate>) {
    const auto truth = Machine::template apply<Op, T>(convert<T>(operands).raw...);
    return Value<bool, Machine>(std::in_place, Machine::template convert<int32_t>(truth));
  } else if constexpr (Op::fits) {
    return Value<T, Machine>(std::in_place, Machine::template apply<Op, T>(convert<T>(operands).raw...));
  } else {
    return settle<T, Machine>(Machine::template apply<Op, T>(convert<T>(operands).raw...));
  }
}

template <class T, class Machine>
struct Value : ElementwiseMethods<Value<T, Machine>> {
  using value_type = T;
  using Register = std::conditional_t<std::is_same_v<T, bool> && HasMasks<Machine>, Truths,
                                      typename Machine::template Register<Compute<T>>>;
  static constexpr int rank = 1;  // so that it is promoted as a tensor is

  Value() = default;
  // NOLINTNEXTLINE(modernize-pass-by-value): moving a register copies it
  PLEAT_INLINE Value(std::in_place_t /*tag*/, const Register& bits) : raw(bits) {}
  template <Scalar S>
  PLEAT_INLINE Value(S scalar) : raw(Machine::splat(scalar_operand<Operation, T>(scalar))) {}
  template <class Other>
  PLEAT_INLINE Value(const Value<Other, Machine>& other) : raw(convert<T>(other).raw) {}

  PLEAT_INLINE Value& operator+=(const auto& other) { return *this = this->add(other); }
  PLEAT_INLINE Value& operator-=(const auto& other) { return *this = this->sub(other); }
  PLEAT_INLINE Value& operator*=(const auto& other) { return *this = this->mul(other); }
  PLEAT_INLINE Value& operator/=(const auto& other) { return *this = this->div(other); }

  explicit operator bool() const {
    static_assert(never<T>, "pleat: a generic lambda gets many elements at once; use where(c, a, b), not `if` or `?:`");
    return false;
  }

  /// It draws `std::exp(v)` and its like here, where they would list all their overloads.
  operator float() const = delete;  // pleat: a generic lambda gets many elements at once; write exp(v), not std::exp(v)

  Register raw;
};

template <class First, class... Rest>
struct MachineOf : MachineOf<Rest...> {};
template <class T, class Machine, class... Rest>
struct MachineOf<Value<T, Machine>, Rest...> : std::type_identity<Machine> {};

template <class Op, class T, class Machine, class A>
PLEAT_INLINE auto as_value(const A& operand) {
  if constexpr (Scalar<A>) {
    return Value<T, Machine>(std::in_place, Machine::splat(scalar_operand<Op, T>(operand)));
  } else {
    return operand;
  }
}

template <class Op, class... As>
requires(is_value<As> || ...) PLEAT_INLINE auto elementwise(Op /*op*/, const As&... operands) {
  using Machine = typename MachineOf<As...>::type;
  using T = OperandType<Op, As...>;
  constexpr bool only_values = ((is_value<As> || Scalar<As>)&&...);
  static_assert(only_values, "pleat: a lambda cannot use a captured tensor; pass the tensor to map as an operand");
  if constexpr (only_values && accepts<Op, As...>()) {
    return compute<Op, T>(as_value<Op, T, Machine>(operands)...);
  } else {
    return Value<T, Machine>(0);
  }
}

}  // namespace pleat::PLEAT_DETAIL
