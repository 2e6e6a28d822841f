// Transposed convolutions, which are the adjoints of convolutions: each element of the input adds its multiple of the
// weights to one window of the result. That is a fold of a matrix product, whose columns the planner does not store.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/nn/optional.hpp>
#include <pleat/nn/unfold.hpp>
#include <pleat/nn/windows.hpp>
#include <pleat/ops/products.hpp>

namespace pleat {
namespace nn {

/// `padding` is taken off both ends of each axis of the result, and `output_padding` is added to its far end.
template <int N>
struct ConvTransposeOptions {
  PerAxis<N> stride = 1;
  PerAxis<N> padding = 0;
  PerAxis<N> output_padding = 0;
  int64_t groups = 1;
  PerAxis<N> dilation = 1;
};

}  // namespace nn

namespace PLEAT_DETAIL {

/// The extents that the windows of a transposed convolution cover, and those of its result.
template <int N>
std::pair<Shape<N>, Shape<N>> transposed_extents(const Shape<N>& counts, const Shape<N>& kernel,
                                                 const nn::ConvTransposeOptions<N>& options) {
  const char* operation = "conv_transpose";
  Shape<N> covered;
  Shape<N> extents;
  for (int i = 0; i < N; ++i) {
    check_positive(operation, "extent of the input", counts[i]);
    check_positive(operation, "kernel", kernel[i]);
    check_positive(operation, "stride", options.stride[i]);
    check_positive(operation, "dilation", options.dilation[i]);
    if (options.padding[i] < 0) fail(operation, ": the padding must not be negative, but is ", options.padding);
    const int64_t more = options.output_padding[i];
    if (more < 0 || more >= std::max(options.stride[i], options.dilation[i])) {
      fail(operation, ": output padding ", options.output_padding, " must be from 0 up to stride ", options.stride,
           " or dilation ", options.dilation);
    }
    covered[i] = checked_product(operation, counts[i] - 1, options.stride[i]) +
                 window_span(operation, kernel[i], options.dilation[i]);
    extents[i] = covered[i] + more - checked_product(operation, 2, options.padding[i]);
    if (extents[i] < 1)
      fail(operation, ": padding ", options.padding, " leaves nothing of an extent of ", covered[i] + more);
  }
  return {covered, extents};
}

template <int N, Expression X, Expression W, Optional B>
auto transposed_convolution(const X& x, const W& weight, const B& bias, const nn::ConvTransposeOptions<N>& options) {
  constexpr int batch = X::rank - N - 1;
  static_assert((batch == 0 || batch == 1) && W::rank == N + 2,
                "pleat: a transposed convolution needs [batch,] channels, extents..., and weights [in, out / groups, "
                "kernel...]");
  check_same_elements<X, W>();
  const char* operation = "conv_transpose";
  const int64_t groups = options.groups;
  check_positive(operation, "number of groups", groups);
  if (weight.size(0) % groups != 0 || x.size(batch) != weight.size(0))
    fail(operation, ": weights of shape ", weight.shape(), " do not fit shape ", x.shape(), " with groups = ", groups);
  const auto items = to_shape<batch>(x.shape());
  const int64_t inputs = weight.size(0) / groups;
  const int64_t outputs = weight.size(1);
  const Shape<N> counts = last_extents<N>(x.shape());
  const Shape<N> kernel = last_extents<N>(weight.shape());
  const auto [covered, extents] = transposed_extents(counts, kernel, options);

  const auto filters = reshaped(weight, Shape{groups, inputs, outputs * product(kernel)});
  const auto signals = reshaped(x, list_of(items, groups, inputs, product(counts)));
  // With one channel in each group there is nothing to sum, and the fold computes the products itself.
  const auto products = inputs == 1 ? sealed(factor(signals) * factor(filters).mT())
                                    : sealed(wide_matmul(operation, filters.mT(), signals));
  const auto columns = reshaped(products, list_of(items, groups * outputs * product(kernel), product(counts)));
  const auto sums = sum_columns<N>(columns, covered, {kernel, options.stride, 0, options.dilation});
  const auto shape = list_of(items, groups * outputs, extents);
  const auto before = list_of(Shape<batch + 1>{}, to_shape<N>(scaled(DimsRef(options.padding), -1)));
  return as<typename X::value_type>(plus_if_given(padded(operation, sums, before, shape, PadMode::constant),
                                                  per_channel(operation, "bias", bias, shape, batch)));
}

}  // namespace PLEAT_DETAIL

namespace nn {

// Each takes `[batch, in, ...]` and weights `[in, out / groups, ...]`. The batch axis may be left out.
#define PLEAT_CONVOLUTION(name, N)                                                                                  \
  auto name(const Expression auto& x, const Expression auto& weight, const ConvTransposeOptions<N>& options = {}) { \
    return detail::transposed_convolution(x, weight, detail::Absent{}, options);                                    \
  }                                                                                                                 \
  auto name(const Expression auto& x, const Expression auto& weight, const Expression auto& bias,                   \
            const ConvTransposeOptions<N>& options = {}) {                                                          \
    return detail::transposed_convolution(x, weight, bias, options);                                                \
  }
PLEAT_CONVOLUTION(conv_transpose1d, 1)
PLEAT_CONVOLUTION(conv_transpose2d, 2)
PLEAT_CONVOLUTION(conv_transpose3d, 3)
#undef PLEAT_CONVOLUTION

}  // namespace nn
}  // namespace pleat
