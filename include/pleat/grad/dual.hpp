// The machine that differentiates a generic lambda: beside each value, it carries how that changes.
#pragma once

#include <pleat/scalar/value.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// It has the interface of `Simd`, and computes on `Machine`.
template <class Machine>
struct Dual {
  template <class C>
  struct Register {
    using Plain = typename Machine::template Register<C>;
    Plain value;
    Plain tangent;
    /// Known once the lambda is inlined, so constants cost nothing.
    bool moves;
  };

  template <class C>
  PLEAT_INLINE static Register<C> still(const typename Register<C>::Plain& value) {
    return {value, value, false};
  }

  template <class C>
  PLEAT_INLINE static Register<C> splat(C value) {
    return still<C>(Machine::splat(value));
  }

  template <class Op, class T, class... Cs>
  PLEAT_INLINE static Register<Compute<T>> apply(const Register<Cs>&... operands) {
    auto result = still<Compute<T>>(Machine::template apply<Op, T>(operands.value...));
    if constexpr (Floating<T> && !std::derived_from<Op, op::Predicate>) {
      add_tangents<Op>(result, std::make_integer_sequence<int, sizeof...(Cs)>{}, operands...);
    }
    return result;
  }

  template <class To, class From>
  PLEAT_INLINE static Register<To> convert(const Register<From>& from) {
    if constexpr (Floating<To> && Floating<From>) {
      return {Machine::template convert<To>(from.value), Machine::template convert<To>(from.tangent), from.moves};
    } else {
      return still<To>(Machine::template convert<To>(from.value));
    }
  }

  template <class T>
  PLEAT_INLINE static Register<Compute<T>> narrow(const Register<Compute<T>>& wide) {
    return {Machine::template narrow<T>(wide.value), wide.tangent, wide.moves};
  }

 private:
  template <class Op, class C, int... Positions, class... Operands>
  PLEAT_INLINE static void add_tangents(Register<C>& result, std::integer_sequence<int, Positions...> /*positions*/,
                                        const Operands&... operands) {
    (add_tangent<Op, Positions>(result, operands, Value<C, Machine>(std::in_place, operands.value)...), ...);
  }

  template <class Op, int Position, class C, class... Vs>
  PLEAT_INLINE static void add_tangent(Register<C>& result, const Register<C>& operand, const Vs&... values) {
    if constexpr (Position >= Op::conditions) {
      if (!operand.moves) return;
      using V = Value<C, Machine>;
      const V change(std::in_place, operand.tangent);
      V tangent = Op::derivative(Wrt<Position>{}, change, V(std::in_place, result.value), values...);
      // As in a backward pass, `sqrt(relu(x))` has the gradient 0 below zero, and not 0 / 0.
      if constexpr (Op::cost > 1) tangent = where(change == 0, 0, tangent);
      if (result.moves) tangent += V(std::in_place, result.tangent);
      result.tangent = tangent.raw;
      result.moves = true;
    }
  }
};

}  // namespace pleat::PLEAT_DETAIL
