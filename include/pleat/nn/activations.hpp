// Activation functions.
#pragma once

#include <pleat/scalar/activations.hpp>
#include <pleat/tensor/tensor.hpp>

namespace pleat {

/// `Approximate::tanh` is PyTorch's `approximate="tanh"`.
struct Approximate {
  static constexpr struct Tanh { } tanh{}; };

namespace nn {

using pleat::log_softmax;
using pleat::relu;
using pleat::sigmoid;
using pleat::softmax;
using pleat::tanh;

auto gelu(const Expression auto& x) { return detail::elementwise(detail::op::Gelu{}, x); }
auto gelu(const Expression auto& x, Approximate::Tanh /*by*/) {
  return detail::elementwise(detail::op::GeluByTanh{}, x);
}
auto silu(const Expression auto& x) { return detail::elementwise(detail::op::Silu{}, x); }
auto mish(const Expression auto& x) { return detail::elementwise(detail::op::Mish{}, x); }
auto hardsigmoid(const Expression auto& x) { return detail::elementwise(detail::op::Hardsigmoid{}, x); }
auto hardswish(const Expression auto& x) { return detail::elementwise(detail::op::Hardswish{}, x); }
auto softsign(const Expression auto& x) { return detail::elementwise(detail::op::Softsign{}, x); }
auto logsigmoid(const Expression auto& x) { return detail::elementwise(detail::op::LogSigmoid{}, x); }

auto leaky_relu(const Expression auto& x, double negative_slope = 0.01) {
  return detail::elementwise(detail::op::LeakyRelu{}, x, negative_slope);
}

/// `weight` has one slope, or one for each channel of `[batch, channels, ...]`.
template <Expression X, Expression W>
auto prelu(const X& x, const W& weight) {
  static_assert(W::rank <= 1, "pleat: prelu's weight is a list, with one element or one for each channel");
  detail::check_same_elements<X, W>();
  auto shape = detail::uniform_shape<X::rank>(1);
  if constexpr (X::rank > 1) shape[1] = weight.numel() == 1 ? 1 : x.size(1);
  if (weight.numel() != detail::product(shape))
    detail::fail("prelu: a weight of shape ", weight.shape(), " does not fit the channels of shape ", x.shape());
  return detail::elementwise(detail::op::LeakyRelu{}, x, detail::reshaped(weight, shape));
}

auto elu(const Expression auto& x, double alpha = 1) { return detail::elementwise(detail::op::Elu{}, x, alpha, 1); }

auto selu(const Expression auto& x) {
  constexpr double alpha = 1.6732632423543772;
  constexpr double scale = 1.0507009873554805;
  return detail::elementwise(detail::op::Elu{}, x, alpha * scale, scale);
}

template <detail::Scalar Low = int, detail::Scalar High = int>
auto hardtanh(const Expression auto& x, Low min_val = -1, High max_val = 1) {
  if (min_val > max_val) detail::fail<Error>("hardtanh: the lower bound ", min_val, " is above the upper, ", max_val);
  return x.clamp(min_val, max_val);
}

auto relu6(const Expression auto& x) { return x.clamp(0, 6); }

/// `log(1 + exp(beta x)) / beta`, or `x` where `beta x` is above `threshold`.
auto softplus(const Expression auto& x, double beta = 1, double threshold = 20) {
  return detail::elementwise(detail::op::Softplus{}, x, beta, threshold);
}

/// The first half along `dim`, times the sigmoid of the second.
auto glu(const Expression auto& x, detail::Integer dim = -1) {
  const int64_t half = x.size(dim) / 2;
  if (x.size(dim) % 2 != 0) detail::fail("glu: axis ", dim.value, " of shape ", x.shape(), " has no two equal halves");
  return x.narrow(dim, 0, half) * x.narrow(dim, half, half).sigmoid();
}

}  // namespace nn
}  // namespace pleat
