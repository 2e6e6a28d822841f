// The scalar operations behind nn/activations.hpp. Composed of others, each would take several loops, or have another
// gradient than PyTorch's at its kinks. An operand without a derivative here is a constant.
#pragma once

#include <numbers>
#include <pleat/scalar/operations.hpp>

namespace pleat::PLEAT_DETAIL::op {

struct Activation : Real {
  static constexpr bool wide_scalars = true;
};

struct LeakyRelu : Activation {
  static constexpr int cost = 2;
  PLEAT_APPLY("leaky_relu", V x, V slope) { return select(x > V(0), x, times(x, slope)); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x, V slope) { return where(x > 0, g, g * slope); }
  PLEAT_DERIVATIVE(1, V g, Unused, V x, Unused) { return where(x > 0, 0, g * x); }
};

/// It tends to `-depth` below zero, and has the slope `scale` above.
struct Elu : Activation {
  PLEAT_APPLY("elu", V x, V depth, V scale) { return select(x > V(0), times(x, scale), times(expm1(x), depth)); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x, V depth, V scale) { return g * where(x > 0, scale, depth * x.exp()); }
};

struct Hardsigmoid : Activation {
  static constexpr int cost = 6;
  PLEAT_APPLY("hardsigmoid", V x) { return over(smaller(larger(x + V(3), V(0)), V(6)), V(6)); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return where(x.abs() < 3, g / 6, 0); }
};

struct Hardswish : Activation {
  static constexpr int cost = 7;
  PLEAT_APPLY("hardswish", V x) { return times(x, Hardsigmoid::apply<T>(x)); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return where(x <= -3, 0, where(x < 3, g * (x / 3 + 0.5), g)); }
};

struct Softsign : Activation {
  static constexpr int cost = 7;
  PLEAT_APPLY("softsign", V x) { return over(x, V(1) + abs(x)); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return g / (1 + x.abs()).square(); }
};

struct LogSigmoid : Activation {
  PLEAT_APPLY("logsigmoid", V x) { return smaller(x, V(0)) - log1p(exp(-abs(x))); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) { return g * (-x).sigmoid(); }
};

struct Softplus : Activation {
  PLEAT_APPLY("softplus", V x, V beta, V threshold) {
    const V scaled = times(x, beta);
    return select(scaled > threshold, x, over(-LogSigmoid::apply<T>(-scaled), beta));
  }
  PLEAT_DERIVATIVE(0, V g, Unused, V x, V beta, V threshold) {
    return where(x * beta > threshold, g, g * (x * beta).sigmoid());
  }
};

/// `x tanh(log(1 + e))`, for `e = exp(x)`. The second factor is `n / (n + 2)`, for `n = e (e + 2)`, and is 1 past 20.
struct Mish : Activation {
  PLEAT_APPLY("mish", V x) {
    const V e = exp(smaller(x, V(20)));
    const V n = times(e, e + V(2));
    return times(x, over(n, n + V(2)));
  }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) {
    const V bounded = x.clamp_max(20);
    const V e = bounded.exp();
    const V n = e * (e + 2);
    return g * (n + 4 * bounded * (e * (e + 1) / (n + 2))) / (n + 2);
  }
};

/// `x (1 + tanh(u)) / 2` for a cubic `u`, which is `x sigmoid(2 u)`.
struct GeluByTanh : Activation {
  static constexpr double linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static constexpr double cubic = 0.044715 * linear;

  PLEAT_APPLY("gelu_tanh", V x) { return logistic(x, times(x, fma(times(x, x), V(cubic), V(linear)))); }
  PLEAT_DERIVATIVE(0, V g, Unused, V x) {
    const V share = (x * (x * x * cubic + linear)).sigmoid();
    return g * share * (1 + x * (1 - share) * (x * x * (3 * cubic) + linear));
  }
};

}  // namespace pleat::PLEAT_DETAIL::op
