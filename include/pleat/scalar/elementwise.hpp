// The public spelling of the scalar operations: operators, methods and free functions.
// They serve expressions and the values inside a generic lambda alike, each of which overloads `detail::elementwise`.
#pragma once

#include <array>
#include <concepts>
#include <optional>
#include <pleat/core/element.hpp>
#include <pleat/core/error.hpp>
#include <pleat/scalar/numbers.hpp>
#include <pleat/scalar/operations.hpp>
#include <type_traits>

namespace pleat {

/// An empty base in this namespace, through which argument-dependent lookup finds pleat's functions.
struct Operand {};

namespace PLEAT_DETAIL {

template <class T>
concept Lifted = std::derived_from<T, Operand>;

template <class T>
concept LiftedOrScalar = Lifted<T> || Scalar<T>;

/// Any mix of pleat's operands and C++ scalars, but not scalars alone.
template <class... Ts>
concept Operands = (LiftedOrScalar<Ts> && ...) && (Lifted<Ts> || ...);

template <class A>
constexpr Vote vote_of() {
  if constexpr (Scalar<A>) {
    return {Vote::scalar, dtype_of<DefaultType<A>>};
  } else {
    return {A::rank == 0 ? Vote::rank0 : Vote::tensor, dtype_of<typename A::value_type>};
  }
}

template <class Op, class... As>
constexpr DType promote_for() {
  std::array<Vote, sizeof...(As)> votes{vote_of<As>()...};
  for (int i = 0; i < Op::conditions; ++i) votes[i].type = DType::boolean;
  if constexpr (Op::misfit == Misfit::compared) {
    // Integers are compared in a type that holds both. Scalars beside the narrow types are kept in 32 bits.
    for (Vote& vote : votes) {
      if (vote.tier == Vote::rank0 && kind_of(vote.type) == 1) vote.tier = Vote::tensor;
    }
    const bool wide_scalar = ((std::is_integral_v<As> && sizeof(As) + std::is_unsigned_v<As> > 4) || ...);
    if (wide_scalar && promote(votes) == DType::int32) return DType::int64;
  }
  return promote(votes);
}

/// The element type in which `Op` meets operands of the types `As`.
template <class Op, class... As>
using OperandType = typename Op::template OperandType<TypeOf<promote_for<Op, As...>()>>;

/// Refuses, in plain words, the element types for which PyTorch does not have `Op`.
template <class Op, class... As>
constexpr bool accepts() {
  using T = OperandType<Op, As...>;
  constexpr bool bits_of_floats = std::derived_from<Op, op::Bitwise> && Floating<T>;
  constexpr bool subtracts = std::is_same_v<Op, op::Sub> || std::is_same_v<Op, op::Neg>;
  constexpr bool negative_bools = subtracts && ((vote_of<As>().type == DType::boolean) || ...);
  constexpr bool shifts = std::derived_from<Op, op::Shift>;
  constexpr bool shifts_no_integer = shifts && !Integral<T>;
  static_assert(shifts || !bits_of_floats, "pleat: the operators & | ^ ~ need integer or bool operands");
  static_assert(!shifts_no_integer, "pleat: the operators << and >> need integer operands");
  static_assert(!negative_bools, "pleat: a bool operand cannot be subtracted or negated; use ~ or ^, or cast it");
  return !bits_of_floats && !shifts_no_integer && !negative_bools;
}

/// Only a count is kept where the elements cannot hold it. A number that is shifted wraps first.
template <Scalar S, class Counts, class T = OperandType<op::ShiftRight, S, Counts>>
requires(!std::is_same_v<S, T>) PLEAT_INLINE auto elementwise(op::ShiftRight op, const S& x, const Counts& counts) {
  return elementwise(op, static_cast<T>(x), counts);
}

template <class Self>
class ElementwiseMethods : public Operand {
 public:
#define PLEAT_METHOD(name, Op) \
  PLEAT_INLINE auto name() const { return elementwise(op::Op{}, self()); }
  PLEAT_UNARY_OPERATIONS(PLEAT_METHOD)
#undef PLEAT_METHOD

#define PLEAT_METHOD(name, Op) \
  PLEAT_INLINE auto name(const LiftedOrScalar auto& other) const { return elementwise(op::Op{}, self(), other); }
  PLEAT_BINARY_OPERATIONS(PLEAT_METHOD)
#undef PLEAT_METHOD

  /// This where `condition` holds, and `other` elsewhere.
  template <Lifted Condition>
  PLEAT_INLINE auto where(const Condition& condition, const LiftedOrScalar auto& other) const {
    return choose(condition, self(), other);
  }

  /// `value`, converted to this element type, where `mask` holds.
  template <Lifted Mask, LiftedOrScalar Value>
  PLEAT_INLINE auto masked_fill(const Mask& mask, const Value& value) const {
    using T = typename Self::value_type;
    if constexpr (Scalar<Value>) {
      return choose(mask, fitted<T>("masked_fill", value), self());
    } else {
      return choose(mask, elementwise(op::Cast<T>{}, value), self());
    }
  }

  template <LiftedOrScalar Bound>
  PLEAT_INLINE auto clamp_min(const Bound& low) const {
    return elementwise(std::conditional_t<Scalar<Bound>, op::ClampMin, op::Maximum>{}, self(), low);
  }
  template <LiftedOrScalar Bound>
  PLEAT_INLINE auto clamp_max(const Bound& high) const {
    return elementwise(std::conditional_t<Scalar<Bound>, op::ClampMax, op::Minimum>{}, self(), high);
  }
  template <LiftedOrScalar Low, LiftedOrScalar High>
  PLEAT_INLINE auto clamp(const Low& low, const High& high) const {
    if constexpr (Scalar<Low> || Scalar<High>) {
      return clamp_min(low).clamp_max(high);
    } else {
      return elementwise(op::Clamp{}, self(), low, high);
    }
  }

  /// This at a `weight` of 0, and `end` at 1.
  PLEAT_INLINE auto lerp(const LiftedOrScalar auto& end, const LiftedOrScalar auto& weight) const {
    return elementwise(op::Lerp{}, self(), end, weight);
  }

  /// Replaces NaN and the two infinities, by default with 0 and with the extreme finite numbers.
  PLEAT_INLINE auto nan_to_num(double nan = 0, std::optional<double> posinf = {},
                               std::optional<double> neginf = {}) const {
    using T = typename Self::value_type;
    if constexpr (Floating<T>) {
      return elementwise(op::NanToNum{}, self(), nan, posinf.value_or(largest_finite<T>),
                         neginf.value_or(-largest_finite<T>));
    } else {
      return self();
    }
  }

 private:
  PLEAT_INLINE const Self& self() const { return static_cast<const Self&>(*this); }
};

template <class Condition, class A, class B>
PLEAT_INLINE auto choose(const Condition& condition, const A& a, const B& b) {
  static_assert(vote_of<Condition>().type == DType::boolean, "pleat: a condition or mask must have bool elements");
  return elementwise(op::Where{}, condition, a, b);
}

/// The operands of `!`, `&&` and `||`. Those of rank 0 alone are left to C++, which reads them as a `bool`.
template <class... Ts>
concept Masks = Operands<Ts...> &&((vote_of<Ts>().tier == Vote::tensor) || ...);

template <class Op, class... Ts>
PLEAT_INLINE auto logic(const Ts&... masks) {
  static_assert(((vote_of<Ts>().type == DType::boolean) && ...),
                "pleat: the operators ! && || need bool operands; compare first, as in x != 0");
  return elementwise(Op{}, masks...);
}

}  // namespace PLEAT_DETAIL

#define PLEAT_FUNCTION(name, Op) \
  PLEAT_INLINE auto name(const detail::Lifted auto& x) { return elementwise(detail::op::Op{}, x); }
PLEAT_UNARY_OPERATIONS(PLEAT_FUNCTION)
PLEAT_FUNCTION(operator-, Neg)
PLEAT_FUNCTION(operator~, Not)
#undef PLEAT_FUNCTION

#define PLEAT_FUNCTION(name, Op)                                                   \
  template <class A, class B>                                                      \
  requires detail::Operands<A, B> PLEAT_INLINE auto name(const A& a, const B& b) { \
    return elementwise(detail::op::Op{}, a, b);                                    \
  }
PLEAT_BINARY_OPERATIONS(PLEAT_FUNCTION)
PLEAT_FUNCTION(operator+, Add)
PLEAT_FUNCTION(operator-, Sub)
PLEAT_FUNCTION(operator*, Mul)
PLEAT_FUNCTION(operator/, Div)
PLEAT_FUNCTION(operator%, Remainder)
PLEAT_FUNCTION(operator==, Eq)
PLEAT_FUNCTION(operator!=, Ne)
PLEAT_FUNCTION(operator<, Lt)
PLEAT_FUNCTION(operator<=, Le)
PLEAT_FUNCTION(operator>, Gt)
PLEAT_FUNCTION(operator>=, Ge)
PLEAT_FUNCTION(operator&, And)
PLEAT_FUNCTION(operator|, Or)
PLEAT_FUNCTION(operator^, Xor)
PLEAT_FUNCTION(operator<<, ShiftLeft)
PLEAT_FUNCTION(operator>>, ShiftRight)
#undef PLEAT_FUNCTION

template <detail::Masks A>
PLEAT_INLINE auto operator!(const A& mask) {
  return detail::logic<detail::op::Not>(mask);
}
template <class A, class B>
requires detail::Masks<A, B> PLEAT_INLINE auto operator&&(const A& a, const B& b) {
  return detail::logic<detail::op::And>(a, b);
}
template <class A, class B>
requires detail::Masks<A, B> PLEAT_INLINE auto operator||(const A& a, const B& b) {
  return detail::logic<detail::op::Or>(a, b);
}

/// Converts each element to `T`, as `static_cast` does.
template <class T>
PLEAT_INLINE auto cast(const detail::Lifted auto& x) {
  static_assert(detail::Element<T>, "pleat: cast needs one of pleat's element types");
  return elementwise(detail::op::Cast<T>{}, x);
}

/// `a` where `condition` holds, and `b` elsewhere.
PLEAT_INLINE auto where(const detail::Lifted auto& condition, const detail::LiftedOrScalar auto& a,
                        const detail::LiftedOrScalar auto& b) {
  return detail::choose(condition, a, b);
}

template <detail::Lifted X, detail::Lifted Mask, detail::LiftedOrScalar Value>
PLEAT_INLINE auto masked_fill(const X& x, const Mask& mask, const Value& value) {
  return x.masked_fill(mask, value);
}

PLEAT_INLINE auto clamp_min(const detail::Lifted auto& x, const auto& low) { return x.clamp_min(low); }
PLEAT_INLINE auto clamp_max(const detail::Lifted auto& x, const auto& high) { return x.clamp_max(high); }
PLEAT_INLINE auto clamp(const detail::Lifted auto& x, const auto& low, const auto& high) { return x.clamp(low, high); }
PLEAT_INLINE auto lerp(const detail::Lifted auto& x, const auto& end, const auto& weight) {
  return x.lerp(end, weight);
}
PLEAT_INLINE auto nan_to_num(const detail::Lifted auto& x, const auto&... numbers) { return x.nan_to_num(numbers...); }

}  // namespace pleat
