// Every scalar operation, each defined once. To add one, write its struct and put it in a list at the end.
//
// `apply<T>` gets the operands after promotion to the element type `T`, widened to `Compute<T>`, in a vector type `V`.
// It is written with operators, `select` and the C library's names alone, so that any machine can run it.
#pragma once

#include <limits>
#include <pleat/core/element.hpp>
#include <pleat/scalar/intrinsics.hpp>
#include <type_traits>

namespace pleat::detail {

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
  /// Whether a C++ scalar keeps the precision of `float` beside a 16-bit float.
  static constexpr bool wide_scalars = false;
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
};

struct Division : Operation {
  static constexpr int cost = 100;
  static constexpr bool wide_scalars = true;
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

template <class To>
struct Cast : Operation {
  template <class Promoted>
  using OperandType = To;
  PLEAT_APPLY("cast", V x) { return x; }
};

struct Add : Operation {
  static constexpr bool wide_scalars = true;
  PLEAT_APPLY("add", V a, V b) { return a + b; }
};

struct Sub : Operation {
  static constexpr bool wide_scalars = true;
  PLEAT_APPLY("sub", V a, V b) { return a - b; }
};

struct Mul : Operation {
  static constexpr bool wide_scalars = true;
  PLEAT_APPLY("mul", V a, V b) { return times(a, b); }
};

struct Div : Real {
  static constexpr int cost = 6;
  static constexpr bool wide_scalars = true;
  PLEAT_APPLY("div", V a, V b) { return a / b; }
};

struct Fmod : Division {
  PLEAT_APPLY("fmod", V a, V b) { return modulo(a, b); }
};

/// Whether `rest`, left by a division that rounds toward zero, has the wrong sign for one that rounds down.
template <class V>
PLEAT_INLINE auto overshoots(V rest, V divisor) {
  return ((rest < V(0)) & (divisor > V(0))) | ((rest > V(0)) & (divisor < V(0)));
}

struct Remainder : Division {
  PLEAT_APPLY("remainder", V a, V b) {
    const V rest = modulo(a, b);
    return select(overshoots(rest, b), rest + b, rest);
  }
};

struct FloorDivide : Division {
  PLEAT_APPLY("floor_divide", V a, V b) {
    const V rest = modulo(a, b);
    const V borrow = truth<V>(overshoots(rest, b));
    if constexpr (Floating<T>) {
      return select(b == V(0), a / b, nearbyint((a - rest) / b - borrow));
    } else {
      return quotient(a, b) - borrow;
    }
  }
};

struct TruncDivide : Division {
  PLEAT_APPLY("trunc_divide", V a, V b) {
    if constexpr (Floating<T>) {
      return trunc(a / b);
    } else {
      return quotient(a, b);
    }
  }
};

struct Pow : Operation {
  static constexpr int cost = 100;
  PLEAT_APPLY("pow", V a, V b) { return power(a, b); }
};

struct Atan2 : Real {
  PLEAT_APPLY("atan2", V y, V x) { return angle(y, x); }
};

// Both give NaN if either operand is NaN.
struct Maximum : Operation {
  PLEAT_APPLY("maximum", V a, V b) { return larger(a, b); }
};

struct Minimum : Operation {
  PLEAT_APPLY("minimum", V a, V b) { return smaller(a, b); }
};

struct Where : Operation {
  static constexpr int conditions = 1;
  PLEAT_APPLY("where", V condition, V a, V b) { return select(condition == V(0), b, a); }
};

struct Eq : Predicate {
  PLEAT_APPLY("eq", V a, V b) { return truth<V>(a == b); }
};

struct Ne : Predicate {
  PLEAT_APPLY("ne", V a, V b) { return select(a == b, V(0), V(1)); }
};

struct Lt : Predicate {
  PLEAT_APPLY("lt", V a, V b) { return truth<V>(a < b); }
};

struct Le : Predicate {
  PLEAT_APPLY("le", V a, V b) { return truth<V>(a <= b); }
};

struct Gt : Predicate {
  PLEAT_APPLY("gt", V a, V b) { return truth<V>(b < a); }
};

struct Ge : Predicate {
  PLEAT_APPLY("ge", V a, V b) { return truth<V>(b <= a); }
};

struct Bitwise : Operation {};

struct And : Bitwise {
  PLEAT_APPLY("bitwise_and", V a, V b) { return a & b; }
};

struct Or : Bitwise {
  PLEAT_APPLY("bitwise_or", V a, V b) { return a | b; }
};

struct Xor : Bitwise {
  PLEAT_APPLY("bitwise_xor", V a, V b) { return a ^ b; }
};

struct Not : Bitwise {
  PLEAT_APPLY("bitwise_not", V x) { return x ^ V(std::is_same_v<T, bool> ? 1 : -1); }
};

struct Neg : Operation {
  PLEAT_APPLY("neg", V x) { return times(x, V(-1)); }
};

struct Abs : Operation {
  PLEAT_APPLY("abs", V x) { return abs(x); }
};

struct Sign : Operation {
  PLEAT_APPLY("sign", V x) { return truth<V>(x > V(0)) - truth<V>(x < V(0)); }
};

struct Square : Operation {
  template <class Promoted>
  using OperandType = std::conditional_t<std::is_same_v<Promoted, bool>, int64_t, Promoted>;
  PLEAT_APPLY("square", V x) { return times(x, x); }
};

struct Relu : Operation {
  PLEAT_APPLY("relu", V x) { return select(x < V(0), V(0), x); }
};

struct Floor : Operation {
  PLEAT_APPLY("floor", V x) {
    if constexpr (Floating<T>) return floor(x);
    return x;
  }
};

struct Ceil : Operation {
  PLEAT_APPLY("ceil", V x) {
    if constexpr (Floating<T>) return ceil(x);
    return x;
  }
};

struct Round : Operation {
  PLEAT_APPLY("round", V x) {
    if constexpr (Floating<T>) return nearbyint(x);
    return x;
  }
};

struct IsNan : Predicate {
  PLEAT_APPLY("isnan", V x) { return Ne::apply<T>(x, x); }
};

struct IsInf : Predicate {
  PLEAT_APPLY("isinf", V x) {
    if constexpr (Floating<T>) return truth<V>(abs(x) == V(inf));
    return V(0);
  }
};

struct Reciprocal : Real {
  PLEAT_APPLY("reciprocal", V x) { return V(1) / x; }
};

struct Sqrt : Real {
  PLEAT_APPLY("sqrt", V x) { return sqrt(x); }
};

struct Rsqrt : Real {
  PLEAT_APPLY("rsqrt", V x) { return V(1) / sqrt(x); }
};

struct Exp : Real {
  PLEAT_APPLY("exp", V x) { return exp(x); }
};

struct Expm1 : Real {
  PLEAT_APPLY("expm1", V x) { return expm1(x); }
};

struct Log : Real {
  PLEAT_APPLY("log", V x) { return log(x); }
};

struct Log1p : Real {
  PLEAT_APPLY("log1p", V x) { return log1p(x); }
};

struct Log2 : Real {
  PLEAT_APPLY("log2", V x) { return log2(x); }
};

struct Sin : Real {
  PLEAT_APPLY("sin", V x) { return sin(x); }
};

struct Cos : Real {
  PLEAT_APPLY("cos", V x) { return cos(x); }
};

struct Tanh : Real {
  PLEAT_APPLY("tanh", V x) { return tanh(x); }
};

struct Erf : Real {
  PLEAT_APPLY("erf", V x) { return erf(x); }
};

struct Sigmoid : Real {
  PLEAT_APPLY("sigmoid", V x) { return V(1) / (V(1) + exp(-x)); }
};

#undef PLEAT_APPLY

}  // namespace op
}  // namespace pleat::detail

// Each of these becomes a method and a free function.
// clang-format off
#define PLEAT_UNARY_OPERATIONS(X)                                                                                     \
  X(neg, Neg) X(abs, Abs) X(sign, Sign) X(square, Square) X(relu, Relu) X(floor, Floor) X(ceil, Ceil) X(round, Round) \
  X(isnan, IsNan) X(isinf, IsInf) X(bitwise_not, Not) X(reciprocal, Reciprocal) X(sqrt, Sqrt) X(rsqrt, Rsqrt)         \
  X(exp, Exp) X(expm1, Expm1) X(log, Log) X(log1p, Log1p) X(log2, Log2) X(sin, Sin) X(cos, Cos) X(tanh, Tanh)         \
  X(erf, Erf) X(sigmoid, Sigmoid)

#define PLEAT_BINARY_OPERATIONS(X)                                                                          \
  X(add, Add) X(sub, Sub) X(mul, Mul) X(div, Div) X(floor_divide, FloorDivide) X(trunc_divide, TruncDivide) \
  X(remainder, Remainder) X(fmod, Fmod) X(pow, Pow) X(atan2, Atan2) X(maximum, Maximum) X(minimum, Minimum) \
  X(eq, Eq) X(ne, Ne) X(lt, Lt) X(le, Le) X(gt, Gt) X(ge, Ge) X(bitwise_and, And) X(bitwise_or, Or)         \
  X(bitwise_xor, Xor)
// clang-format on
