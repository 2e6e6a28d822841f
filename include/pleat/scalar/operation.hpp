// What a scalar operation is made of, and the kinds that there are.
#pragma once

#include <pleat/core/element.hpp>
#include <pleat/scalar/simd.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL {

/// Says which operand a derivative is taken for.
template <int Position>
struct Wrt {};

/// A parameter of a derivative that it does not read. What stands there is not computed.
struct Unused {
  Unused() = default;
  Unused(const auto& /*value*/) {}
};

/// A parameter of a derivative that keeps its own type, so that a mask stays one.
template <class V>
concept Condition = !std::is_same_v<V, Unused>;

/// What an operation on integers does with a C++ integer that their type cannot hold.
enum class Misfit : uint8_t {
  wrapped,      // which gives the wrapped result, as in a sum
  kept,         // as it is, or else refused
  compared,     // as it is
  lower_bound,  // it has no effect if it is too low, and is refused if it is too high
  upper_bound,
  refused,
};

/// An operation's defaults. It keeps its operands' type, takes about one instruction, and cannot fail.
struct Operation {
  template <class Promoted>
  using OperandType = Promoted;
  template <class T>
  using Result = T;
  /// Rough cycles for one vector. From `costly` up, the result is kept in scratch rather than computed twice.
  static constexpr int cost = 1;
  static constexpr int costly = 8;
  /// How many leading operands are conditions, and so have no say in promotion.
  static constexpr int conditions = 0;
  /// Whether a C++ scalar, or a tensor of rank 0, keeps the precision of `float` beside a 16-bit float.
  static constexpr bool wide_scalars = false;
  static constexpr Misfit misfit = Misfit::wrapped;
  /// Whether its result always fits its operands' type, and so needs no rounding or wrapping.
  static constexpr bool fits = false;
  /// Whether a zero in the last operand is an error for integers.
  static constexpr bool divides = false;
  /// Whether it is a user's function that takes plain numbers.
  static constexpr bool per_element = false;
  static constexpr bool may_throw = false;
};

namespace op {

/// Integer operands become `float`.
struct Real : Operation {
  template <class Promoted>
  using OperandType = std::conditional_t<Floating<Promoted>, Promoted, float>;
  static constexpr int cost = 16;
};

struct Predicate : Operation {
  template <class T>
  using Result = bool;
  static constexpr Misfit misfit = Misfit::compared;
};

struct Division : Operation {
  static constexpr int cost = 100;
  static constexpr bool wide_scalars = true;
  static constexpr Misfit misfit = Misfit::kept;
  static constexpr bool divides = true;
};

template <class V, class Mask>
PLEAT_INLINE V truth(Mask mask) {
  return select(mask, V(1), V(0));
}

// Opens the body of an operation: its name, and the head of its `apply`.
#define PLEAT_APPLY(spelling, ...)              \
  static constexpr const char* name = spelling; \
  template <class T, class V>                   \
  PLEAT_INLINE static V apply(__VA_ARGS__)

// The same for a predicate that is one comparison: the head of its `holds`, which gives the mask.
#define PLEAT_HOLDS(spelling, ...)                     \
  static constexpr const char* name = spelling;        \
  template <class T, class V>                          \
  PLEAT_INLINE static V apply(V first, auto... rest) { \
    return truth<V>(holds(first, rest...));            \
  }                                                    \
  template <class V>                                   \
  PLEAT_INLINE static auto holds(__VA_ARGS__)

// The head of the derivative for one operand.
#define PLEAT_DERIVATIVE(operand, ...) \
  template <class V>                   \
  PLEAT_INLINE static V derivative(Wrt<operand>, __VA_ARGS__)

/// An operation that is constant between its jumps.
template <class Base = Operation>
struct Stepped : Base {
  template <int Position, class V>
  PLEAT_INLINE static V derivative(Wrt<Position> /*operand*/, V /*g*/, Unused /*y*/, Unused /*a*/, Unused /*b*/ = {}) {
    return V(0);
  }
};

}  // namespace op
}  // namespace pleat::PLEAT_DETAIL
