// The scalar operations that only reals have. They are written as those of operations.hpp are, which lists them.
#pragma once

#include <numbers>
#include <pleat/scalar/intrinsics.hpp>
#include <pleat/scalar/operation.hpp>
#include <pleat/scalar/powers.hpp>
#include <pleat/scalar/transcendental.hpp>

namespace pleat::PLEAT_DETAIL::op {

struct Reciprocal : Real {
  PLEAT_APPLY("reciprocal", V x) { return over(V(1), x); }
  PLEAT_DERIVATIVE(0, V g, V y, Unused) { return -g * y * y; }
};

struct Sqrt : Real {
  PLEAT_APPLY("sqrt", V x) { return root(x); }
  PLEAT_DERIVATIVE(0, V g, V y, Unused) { return g / (y + y); }
};

struct Rsqrt : Real {
  PLEAT_APPLY("rsqrt", V x) { return inverse_root(x); }
  PLEAT_DERIVATIVE(0, V g, V y, Unused) { return -0.5 * g * y * y * y; }
};

struct Exp : Real {
  PLEAT_APPLY("exp", V x) { return exp(x); }
  PLEAT_DERIVATIVE(0, V g, V y, Unused) { return g * y; }
};

struct Exp2 : Real {
  PLEAT_APPLY("exp2", V x) { return exp2(x); }
  PLEAT_DERIVATIVE(0, V g, V y, Unused) { return g * y * std::numbers::ln2; }
};

struct Expm1 : Real {
  PLEAT_APPLY("expm1", V x) { return expm1(x); }
  PLEAT_DERIVATIVE(0, V g, V y, Unused) { return g * (y + 1); }
};

struct Log : Real {
  PLEAT_APPLY("log", V x) { return log(x); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return g / x; }
};

struct Log1p : Real {
  PLEAT_APPLY("log1p", V x) { return log1p(x); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return g / (x + 1); }
};

struct Log2 : Real {
  PLEAT_APPLY("log2", V x) { return log2(x); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return g / (x * std::numbers::ln2); }
};

struct Log10 : Real {
  PLEAT_APPLY("log10", V x) { return log10(x); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return g / (x * std::numbers::ln10); }
};

struct Sin : Real {
  PLEAT_APPLY("sin", V x) { return sin(x); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return g * x.cos(); }
};

struct Cos : Real {
  PLEAT_APPLY("cos", V x) { return cos(x); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return -g * x.sin(); }
};

struct Tan : Real {
  PLEAT_APPLY("tan", V x) { return over(sin(x), cos(x)); }
  PLEAT_DERIVATIVE(0, V g, V y, Unused) { return g * (1 + y * y); }
};

struct Asin : Real {
  PLEAT_APPLY("asin", V x) { return angle(x, root((V(1) - x) * (V(1) + x))); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return g * ((1 - x) * (1 + x)).rsqrt(); }
};

struct Acos : Real {
  PLEAT_APPLY("acos", V x) { return angle(root((V(1) - x) * (V(1) + x)), x); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return -g * ((1 - x) * (1 + x)).rsqrt(); }
};

struct Atan : Real {
  PLEAT_APPLY("atan", V x) { return angle(x, V(1)); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return g / (1 + x * x); }
};

// Both start from half of `x`, because `exp(x)` overflows before they do.
struct Sinh : Real {
  PLEAT_APPLY("sinh", V x) {
    const V t = expm1(abs(x) * V(0.5));
    const V factor = times(fma(t, V(0.5), V(1)), V(1) + over(V(1), (t + V(1)) * (t + V(1))));
    return select(abs(x) < V(0x1p-30), x, times(select(x < V(0), -t, t), factor));
  }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return g * x.cosh(); }
};

struct Cosh : Real {
  PLEAT_APPLY("cosh", V x) {
    const V half = exp(abs(x) * V(0.5));
    return fma(half * V(0.5), half, over(V(0.5), half * half));
  }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return g * x.sinh(); }
};

struct Tanh : Real {
  PLEAT_APPLY("tanh", V x) { return tanh(x); }
  PLEAT_DERIVATIVE(0, V g, V y, Unused) { return g * (1 - y * y); }
};

struct Erf : Real {
  PLEAT_APPLY("erf", V x) { return erf(x); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return g * (2 * std::numbers::inv_sqrtpi) * (-x * x).exp(); }
};

/// `gain / (1 + exp(-x))`, with no exponential that overflows.
template <class V>
PLEAT_INLINE V logistic(V gain, V x) {
  const V small = exp(-abs(x));
  return over(select(x < V(0), gain * small, gain), V(1) + small);
}

struct Sigmoid : Real {
  PLEAT_APPLY("sigmoid", V x) { return logistic(V(1), x); }
  PLEAT_DERIVATIVE(0, V g, V y, Unused) { return g * (1 - y) * y; }
};

// Composed of the others, these two would each take two loops.
struct Gelu : Real {
  PLEAT_APPLY("gelu", V x) { return times(x * V(0.5), V(1) + erf(x * V(std::numbers::sqrt2 / 2))); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) {
    const V z = x * (std::numbers::sqrt2 / 2);
    return g * (0.5 * (1 + z.erf()) + std::numbers::inv_sqrtpi * z * (-z * z).exp());
  }
};

struct Silu : Real {
  PLEAT_APPLY("silu", V x) { return logistic(x, x); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) {
    const V share = x.sigmoid();
    return g * share * (1 + x * (1 - share));
  }
};

struct Atan2 : Real {
  PLEAT_APPLY("atan2", V y, V x) { return angle(y, x); }
  PLEAT_DERIVATIVE(0, V g, Unused, V y, V x) { return g * over_squares(x, y); }
  PLEAT_DERIVATIVE(1, V g, Unused, V y, V x) { return -g * over_squares(y, x); }

  /// `a / (a^2 + b^2)`, with no square out of range. It is 0 at the origin.
  template <class V>
  PLEAT_INLINE static V over_squares(V a, V b) {
    const V size = a.abs().maximum(b.abs());
    const V unit = where(size.isinf(), 1, size);
    return where(size == 0, 0, a / unit / ((a / unit).square() + (b / unit).square()) / unit);
  }
};

struct Hypot : Real {
  PLEAT_APPLY("hypot", V a, V b) {
    // A power of two brings the squares into range, and rounds nothing.
    constexpr double far = sizeof(T) == 8 ? 0x1p500 : 0x1p50;
    constexpr double shift = sizeof(T) == 8 ? 0x1p600 : 0x1p90;
    const V size = larger(abs(a), abs(b));
    const V scale = select(size > V(far), V(1 / shift), select(size < V(1 / far), V(shift), V(1)));
    const V length = over(root(fma(a * scale, a * scale, times(b * scale, b * scale))), scale);
    return select((abs(a) == V(inf)) | (abs(b) == V(inf)), V(inf), length);
  }
  PLEAT_DERIVATIVE(0, V g, V y, V a, Unused) { return g * (a / y); }
  PLEAT_DERIVATIVE(1, V g, V y, Unused, V b) { return g * (b / y); }
};

struct LogAddExp : Real {
  PLEAT_APPLY("logaddexp", V a, V b) { return larger(a, b) + log1p(exp(select(a == b, V(0), -abs(a - b)))); }
  PLEAT_DERIVATIVE(0, V g, Unused, V a, V b) { return g * (a - b).sigmoid(); }
  PLEAT_DERIVATIVE(1, V g, Unused, V a, V b) { return g * (b - a).sigmoid(); }
};

/// It measures from the nearer end, so that both ends are exact.
struct Lerp : Real {
  static constexpr int cost = 4;
  static constexpr bool wide_scalars = true;
  PLEAT_APPLY("lerp", V start, V end, V weight) {
    const auto early = abs(weight) < V(0.5);
    return fma(select(early, weight, weight - V(1)), end - start, select(early, start, end));
  }
  PLEAT_DERIVATIVE(0, V g, Unused, Unused, Unused, V weight) { return g * (1 - weight); }
  PLEAT_DERIVATIVE(1, V g, Unused, Unused, Unused, V weight) { return g * weight; }
  PLEAT_DERIVATIVE(2, V g, Unused, V start, V end, Unused) { return g * (end - start); }
};

}  // namespace pleat::PLEAT_DETAIL::op
