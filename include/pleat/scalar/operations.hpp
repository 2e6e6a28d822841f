// The scalar operations, each defined once, here or in real_functions.hpp. To add one, write its struct and put it in a
// list at the end.
//
// `apply<T>` gets the operands after promotion to the element type `T`, widened to `Compute<T>`, in a vector type `V`.
// It is written with operators, `select` and the C library's names alone, so that any machine can run it. A product
// that is its result is written `times`, which keeps it from being fused into the next operation.
//
// A derivative gets the result's gradient `g`, the result and the operands, and gives one operand's gradient. It is
// written as a generic lambda would be, and follows PyTorch at kinks and ties.
#pragma once

#include <pleat/core/element.hpp>
#include <pleat/scalar/division.hpp>
#include <pleat/scalar/intrinsics.hpp>
#include <pleat/scalar/operation.hpp>
#include <pleat/scalar/powers.hpp>
#include <pleat/scalar/real_functions.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL::op {

template <class To>
struct Cast : Operation {
  template <class Promoted>
  using OperandType = To;
  PLEAT_APPLY("cast", V x) { return x; }
  PLEAT_DERIVATIVE(0, V g, Unused, Unused) { return g; }
};

struct Add : Operation {
  static constexpr bool wide_scalars = true;
  PLEAT_APPLY("add", V a, V b) { return plus(a, b); }
  PLEAT_DERIVATIVE(0, V g, Unused, Unused, Unused) { return g; }
  PLEAT_DERIVATIVE(1, V g, Unused, Unused, Unused) { return g; }
};

struct Sub : Operation {
  static constexpr bool wide_scalars = true;
  PLEAT_APPLY("sub", V a, V b) { return a - b; }
  PLEAT_DERIVATIVE(0, V g, Unused, Unused, Unused) { return g; }
  PLEAT_DERIVATIVE(1, V g, Unused, Unused, Unused) { return -g; }
};

struct Mul : Operation {
  static constexpr bool wide_scalars = true;
  PLEAT_APPLY("mul", V a, V b) { return times(a, b); }
  PLEAT_DERIVATIVE(0, V g, Unused, Unused, V b) { return g * b; }
  PLEAT_DERIVATIVE(1, V g, Unused, V a, Unused) { return g * a; }
};

/// The step of a sum of products, or of squares, which rounds once.
struct MulAdd : Operation {
  PLEAT_APPLY("fma", V a, V b, V total) { return fma(a, b, total); }
  template <class T, class V>
  PLEAT_INLINE static V apply(V x, V total) {
    return fma(x, x, total);
  }
};

// Sums and products as reductions.
struct Sum : Add {
  static constexpr const char* name = "sum";
};

struct Prod : Mul {
  static constexpr const char* name = "prod";
};

struct Div : Real {
  static constexpr int cost = 6;
  static constexpr bool wide_scalars = true;
  PLEAT_APPLY("div", V a, V b) { return over(a, b); }
  PLEAT_DERIVATIVE(0, V g, Unused, Unused, V b) { return g / b; }
  PLEAT_DERIVATIVE(1, V g, V y, Unused, V b) { return -g * (y / b); }
};

struct Fmod : Division {
  static constexpr bool wide_scalars = false;
  PLEAT_APPLY("fmod", V a, V b) { return modulo(a, b); }
  PLEAT_DERIVATIVE(0, V g, Unused, Unused, Unused) { return g; }
  PLEAT_DERIVATIVE(1, V g, Unused, V a, V b) { return -g * a.trunc_divide(b); }
};

/// Whether `rest`, left by a division that rounds toward zero, has the wrong sign for one that rounds down.
template <class V>
PLEAT_INLINE auto overshoots(V rest, V divisor) {
  return ((rest < V(0)) & (divisor > V(0))) | ((rest > V(0)) & (divisor < V(0)));
}

struct Remainder : Division {
  static constexpr bool wide_scalars = false;
  PLEAT_APPLY("remainder", V a, V b) {
    const V rest = modulo(a, b);
    return select(overshoots(rest, b), rest + b, rest);
  }
  PLEAT_DERIVATIVE(0, V g, Unused, Unused, Unused) { return g; }
  PLEAT_DERIVATIVE(1, V g, Unused, V a, V b) { return -g * a.floor_divide(b); }
};

struct FloorDivide : Stepped<Division> {
  PLEAT_APPLY("floor_divide", V a, V b) {
    if constexpr (Floating<T>) {
      const V rest = modulo(a, b);
      const V whole = nearbyint(over(a - rest, b) - truth<V>(overshoots(rest, b)));
      return select(b == V(0), over(a, b), select(whole == V(0), times(over(a, b), V(0)), whole));
    } else {
      const V whole = quotient(a, b);
      return whole - truth<V>(overshoots(a - times(whole, b), b));
    }
  }
};

struct TruncDivide : Stepped<Division> {
  PLEAT_APPLY("trunc_divide", V a, V b) {
    if constexpr (Floating<T>) {
      return trunc(over(a, b));
    } else {
      return quotient(a, b);
    }
  }
};

struct Pow : Operation {
  static constexpr int cost = 100;
  static constexpr Misfit misfit = Misfit::kept;
  PLEAT_APPLY("pow", V a, V b) { return power(a, b); }
  PLEAT_DERIVATIVE(0, V g, Unused, V a, V b) { return where(b == 0, 0, g * (b * a.pow(b - 1))); }
  PLEAT_DERIVATIVE(1, V g, V y, V a, V b) { return g * where((a == 0) & (b >= 0), 0, y * a.log()); }
};

// Both give NaN if either operand is NaN.
struct Maximum : Operation {
  static constexpr bool fits = true;
  static constexpr Misfit misfit = Misfit::lower_bound;
  PLEAT_APPLY("maximum", V a, V b) { return larger(a, b); }
  PLEAT_DERIVATIVE(0, V g, Unused, V a, V b) { return where(a == b, g * 0.5, where(a < b, 0, g)); }
  PLEAT_DERIVATIVE(1, V g, Unused, V a, V b) { return where(a == b, g * 0.5, where(b < a, 0, g)); }
};

struct Minimum : Operation {
  static constexpr bool fits = true;
  static constexpr Misfit misfit = Misfit::upper_bound;
  PLEAT_APPLY("minimum", V a, V b) { return smaller(a, b); }
  PLEAT_DERIVATIVE(0, V g, Unused, V a, V b) { return where(a == b, g * 0.5, where(b < a, 0, g)); }
  PLEAT_DERIVATIVE(1, V g, Unused, V a, V b) { return where(a == b, g * 0.5, where(a < b, 0, g)); }
};

// The same with a scalar bound, at which `x` has no gradient.
struct ClampMin : Maximum {
  static constexpr const char* name = "clamp";
  PLEAT_DERIVATIVE(0, V g, Unused, V x, V low) { return where(x > low, g, 0); }
  PLEAT_DERIVATIVE(1, V g, Unused, V x, V low) { return where(x > low, 0, g); }
};

struct ClampMax : Minimum {
  static constexpr const char* name = "clamp";
  PLEAT_DERIVATIVE(0, V g, Unused, V x, V high) { return where(x < high, g, 0); }
  PLEAT_DERIVATIVE(1, V g, Unused, V x, V high) { return where(x < high, 0, g); }
};

/// Between two tensors. `x` shares the gradient with a bound that it meets, and keeps it if it meets both.
struct Clamp : Operation {
  static constexpr bool fits = true;
  PLEAT_APPLY("clamp", V x, V low, V high) { return smaller(larger(x, low), high); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x, V low, V high) {
    return where((x < low) | (x > high), 0, where(((x == low) | (x == high)) & (low < high), g * 0.5, g));
  }
  PLEAT_DERIVATIVE(1, V g, Unused, V x, V low, V high) {
    return where((x < low) & (low <= high), g, where((x == low) & (low < high), g * 0.5, 0));
  }
  PLEAT_DERIVATIVE(2, V g, Unused, V x, V low, V high) {
    return where(((x > high) & (low <= high)) | (high < low), g, where((x == high) & (low < high), g * 0.5, 0));
  }
};

struct Where : Operation {
  static constexpr Misfit misfit = Misfit::refused;
  static constexpr bool fits = true;
  static constexpr int conditions = 1;
  PLEAT_APPLY("where", V condition, V a, V b) { return select(condition == V(0), b, a); }
  PLEAT_DERIVATIVE(1, V g, Unused, Condition auto condition, Unused, Unused) {
    return where(cast<bool>(condition), g, 0);
  }
  PLEAT_DERIVATIVE(2, V g, Unused, Condition auto condition, Unused, Unused) {
    return where(cast<bool>(condition), 0, g);
  }
};

struct Eq : Predicate {
  PLEAT_HOLDS("eq", V a, V b) { return a == b; }
};

struct Ne : Predicate {
  PLEAT_APPLY("ne", V a, V b) { return select(a == b, V(0), V(1)); }
  template <class V>
  PLEAT_INLINE static auto holds(V a, V b) {
    return ~(a == b);
  }
};

struct Lt : Predicate {
  PLEAT_HOLDS("lt", V a, V b) { return a < b; }
};

struct Le : Predicate {
  PLEAT_HOLDS("le", V a, V b) { return a <= b; }
};

struct Gt : Predicate {
  PLEAT_HOLDS("gt", V a, V b) { return b < a; }
};

struct Ge : Predicate {
  PLEAT_HOLDS("ge", V a, V b) { return b <= a; }
};

struct LogicalAnd : Predicate {
  PLEAT_APPLY("logical_and", V a, V b) { return select((a == V(0)) | (b == V(0)), V(0), V(1)); }
};

struct LogicalOr : Predicate {
  PLEAT_APPLY("logical_or", V a, V b) { return select((a == V(0)) & (b == V(0)), V(0), V(1)); }
};

struct LogicalNot : Predicate {
  PLEAT_HOLDS("logical_not", V x) { return x == V(0); }
};

struct Bitwise : Operation {};

/// As in PyTorch, a count that is negative or too large shifts all bits out.
struct Shift : Bitwise {
  static constexpr Misfit misfit = Misfit::kept;
  template <class T>
  static constexpr int last_bit = 8 * sizeof(Compute<T>) - 1;
};

struct ShiftLeft : Shift {
  PLEAT_APPLY("bitwise_left_shift", V x, V count) {
    const V within = count & V(last_bit<T>);
    return select(within == count, shifted_left(x, within), V(0));
  }
};

struct ShiftRight : Shift {
  static constexpr bool fits = true;
  PLEAT_APPLY("bitwise_right_shift", V x, V count) {
    return shifted_right(x, select((count & V(last_bit<T>)) == count, count, V(last_bit<T>)));
  }
};

struct And : Bitwise {
  static constexpr bool fits = true;
  PLEAT_APPLY("bitwise_and", V a, V b) { return a & b; }
};

struct Or : Bitwise {
  static constexpr bool fits = true;
  PLEAT_APPLY("bitwise_or", V a, V b) { return a | b; }
};

struct Xor : Bitwise {
  static constexpr bool fits = true;
  PLEAT_APPLY("bitwise_xor", V a, V b) { return a ^ b; }
};

struct Not : Bitwise {
  PLEAT_APPLY("bitwise_not", V x) { return x ^ V(std::is_same_v<T, bool> ? 1 : -1); }
};

struct Neg : Operation {
  PLEAT_APPLY("neg", V x) {
    if constexpr (Floating<T>) return -x;
    return times(x, V(-1));
  }
  PLEAT_DERIVATIVE(0, V g, Unused, Unused) { return -g; }
};

struct Abs : Operation {
  PLEAT_APPLY("abs", V x) {
    if constexpr (std::is_same_v<T, int64_t>) return select(x < V(0), V(0) - x, x);  // xsimd 8 takes 14 instructions
    return abs(x);
  }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return g * x.sign(); }
};

struct Sign : Stepped<> {
  PLEAT_APPLY("sign", V x) { return truth<V>(x > V(0)) - truth<V>(x < V(0)); }
};

struct Square : Operation {
  template <class Promoted>
  using OperandType = std::conditional_t<std::is_same_v<Promoted, bool>, int64_t, Promoted>;
  PLEAT_APPLY("square", V x) { return times(x, x); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return g * (x + x); }
};

struct Relu : Operation {
  static constexpr bool fits = true;
  PLEAT_APPLY("relu", V x) { return select(x < V(0), V(0), x); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return where(x <= 0, 0, g); }
};

struct Floor : Stepped<> {
  PLEAT_APPLY("floor", V x) {
    if constexpr (Floating<T>) return floor(x);
    return x;
  }
};

struct Ceil : Stepped<> {
  PLEAT_APPLY("ceil", V x) {
    if constexpr (Floating<T>) return ceil(x);
    return x;
  }
};

struct Round : Stepped<> {
  PLEAT_APPLY("round", V x) {
    if constexpr (Floating<T>) return nearbyint(x);
    return x;
  }
};

struct Trunc : Stepped<> {
  PLEAT_APPLY("trunc", V x) {
    if constexpr (Floating<T>) return trunc(x);
    return x;
  }
};

struct IsNan : Predicate {
  PLEAT_APPLY("isnan", V x) { return Ne::apply<T>(x, x); }
  template <class V>
  PLEAT_INLINE static auto holds(V x) {
    return Ne::holds(x, x);
  }
};

struct IsInf : Predicate {
  PLEAT_APPLY("isinf", V x) {
    if constexpr (Floating<T>) return truth<V>(abs(x) == V(inf));
    return V(0);
  }
};

struct IsFinite : Predicate {
  PLEAT_APPLY("isfinite", V x) {
    if constexpr (Floating<T>) return truth<V>(abs(x) < V(inf));
    return V(1);
  }
};

/// Its last three operands are constants.
struct NanToNum : Operation {
  static constexpr bool fits = true;
  PLEAT_APPLY("nan_to_num", V x, V nan, V high, V low) {
    return select(x == V(inf), high, select(x == V(-inf), low, select(abs(x) < V(inf), x, nan)));
  }
  template <int Position, class V>
  PLEAT_INLINE static V derivative(Wrt<Position> /*operand*/, V g, Unused, V x, Unused, Unused, Unused) {
    return where(x.isfinite() & (Position == 0), g, 0);
  }
};

}  // namespace pleat::PLEAT_DETAIL::op

// Each of these becomes a method and a free function.
// clang-format off
#define PLEAT_UNARY_OPERATIONS(X)                                                                                     \
  X(neg, Neg) X(abs, Abs) X(sign, Sign) X(square, Square) X(relu, Relu) X(floor, Floor) X(ceil, Ceil) X(round, Round) \
  X(isnan, IsNan) X(isinf, IsInf) X(bitwise_not, Not) X(reciprocal, Reciprocal) X(sqrt, Sqrt) X(rsqrt, Rsqrt)         \
  X(exp, Exp) X(expm1, Expm1) X(log, Log) X(log1p, Log1p) X(log2, Log2) X(sin, Sin) X(cos, Cos) X(tanh, Tanh)         \
  X(erf, Erf) X(sigmoid, Sigmoid) X(trunc, Trunc) X(isfinite, IsFinite) X(logical_not, LogicalNot) X(exp2, Exp2)      \
  X(log10, Log10) X(tan, Tan) X(asin, Asin) X(acos, Acos) X(atan, Atan) X(sinh, Sinh) X(cosh, Cosh)

#define PLEAT_BINARY_OPERATIONS(X)                                                                          \
  X(add, Add) X(sub, Sub) X(mul, Mul) X(div, Div) X(floor_divide, FloorDivide) X(trunc_divide, TruncDivide) \
  X(remainder, Remainder) X(fmod, Fmod) X(pow, Pow) X(atan2, Atan2) X(maximum, Maximum) X(minimum, Minimum) \
  X(eq, Eq) X(ne, Ne) X(lt, Lt) X(le, Le) X(gt, Gt) X(ge, Ge) X(bitwise_and, And) X(bitwise_or, Or)         \
  X(bitwise_xor, Xor) X(bitwise_left_shift, ShiftLeft) X(bitwise_right_shift, ShiftRight)                   \
  X(logical_and, LogicalAnd) X(logical_or, LogicalOr) X(hypot, Hypot) X(logaddexp, LogAddExp)
// clang-format on
