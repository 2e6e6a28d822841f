// Convolutions: windows times weights, summed. The planner makes a matrix product of that where it pays.
#pragma once

#include <cstdint>
#include <pleat/nn/windows.hpp>
#include <pleat/ops/products.hpp>

namespace pleat {

/// As a convolution's padding: as much as keeps the extents. An odd element of it goes at the end.
inline constexpr struct Same {
} same;

namespace nn {

/// `same`, or what `PerAxis` takes.
template <int N>
struct ConvPadding : OptionalPerAxis<N> {
  using OptionalPerAxis<N>::OptionalPerAxis;
  constexpr ConvPadding(Same /*same*/) {}
};

template <int N>
struct ConvOptions {
  PerAxis<N> stride = 1;
  ConvPadding<N> padding = 0;
  PerAxis<N> dilation = 1;
  int64_t groups = 1;
};

}  // namespace nn

namespace PLEAT_DETAIL {

/// The windows of a convolution, and how many there are along each axis.
template <int N>
std::pair<nn::WindowOptions<N>, Shape<N>> conv_geometry(const Shape<N>& extents, const Shape<N>& kernel,
                                                        const nn::ConvOptions<N>& options) {
  nn::WindowOptions<N> geometry{kernel, options.stride, options.padding.given.value_or(0), options.dilation};
  if (options.padding.given) return {geometry, window_counts("conv", extents, geometry)};
  for (int i = 0; i < N; ++i) {
    if (options.stride[i] != 1) fail("conv: padding `same` needs a stride of 1, not ", options.stride);
    check_positive("conv", "kernel", kernel[i]);
    check_positive("conv", "dilation", options.dilation[i]);
    geometry.padding[i] = (window_span("conv", kernel[i], options.dilation[i]) - 1) / 2;
  }
  return {geometry, extents};
}

/// Without a bias, and not yet narrowed to the operands' type.
template <int N, Expression X, Expression W>
auto wide_convolution(const X& x, const W& weight, const nn::ConvOptions<N>& options) {
  constexpr int batch = X::rank - N - 1;
  static_assert((batch == 0 || batch == 1) && W::rank == N + 2,
                "pleat: a convolution needs [batch,] channels, extents..., and weights [out, in / groups, kernel...]");
  check_same_elements<X, W>();
  const int64_t groups = options.groups;
  const int64_t outputs = weight.size(0);
  const int64_t inputs = weight.size(1);
  check_positive("conv", "number of groups", groups);
  if (outputs % groups != 0 || x.size(batch) != checked_product("conv", inputs, groups)) {
    fail("conv: weights of shape ", weight.shape(), " do not fit shape ", x.shape(), " with groups = ", groups);
  }
  const Shape<N> kernel = last_extents<N>(weight.shape());
  const auto [geometry, counts] = conv_geometry(last_extents<N>(x.shape()), kernel, options);

  // Both become [batch,] groups, outputs of a group, windows..., inputs of a group, taps...
  const auto windows = padded_windows("conv", factor(x), geometry, counts, {})
                           .unflatten(batch, groups, 1, inputs)
                           .movedim(batch + 2, -N - 1);
  const auto filters = reshaped(factor(weight), list_of(groups, outputs / groups, uniform_shape<N>(1), inputs, kernel));
  return reshaped(sum_of_last<N + 1>(filters * windows), list_of(to_shape<batch>(x.shape()), outputs, counts));
}

template <int N, Expression X>
auto convolution(const X& x, const Expression auto& weight, const nn::ConvOptions<N>& options) {
  return as<typename X::value_type>(wide_convolution(x, weight, options));
}

template <int N, Expression X, Expression B>
auto convolution(const X& x, const Expression auto& weight, const B& bias, const nn::ConvOptions<N>& options) {
  static_assert(B::rank == 1, "pleat: a convolution's bias is a list, with one element for each output channel");
  check_same_elements<X, B>();
  const auto sums = wide_convolution(x, weight, options);
  if (bias.size(0) != weight.size(0))
    fail("conv: a bias of shape ", bias.shape(), " does not fit weights of shape ", weight.shape());
  return as<typename X::value_type>(sums + along_axis<N + 1>(factor(bias), 0));
}

}  // namespace PLEAT_DETAIL

namespace nn {

// Each correlates `[batch, in, ...]` with weights `[out, in / groups, ...]`. The batch axis may be left out.
#define PLEAT_CONVOLUTION(name, N)                                                                         \
  auto name(const Expression auto& x, const Expression auto& weight, const ConvOptions<N>& options = {}) { \
    return detail::convolution(x, weight, options);                                                        \
  }                                                                                                        \
  auto name(const Expression auto& x, const Expression auto& weight, const Expression auto& bias,          \
            const ConvOptions<N>& options = {}) {                                                          \
    return detail::convolution(x, weight, bias, options);                                                  \
  }
PLEAT_CONVOLUTION(conv1d, 1)
PLEAT_CONVOLUTION(conv2d, 2)
PLEAT_CONVOLUTION(conv3d, 3)
#undef PLEAT_CONVOLUTION

}  // namespace nn
}  // namespace pleat
