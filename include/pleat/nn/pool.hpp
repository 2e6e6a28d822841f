// Max and average pooling.
#pragma once

#include <cstdint>
#include <pleat/nn/windows.hpp>
#include <pleat/tensor/tensor.hpp>

namespace pleat {
namespace nn {

/// The stride defaults to the kernel. With `ceil_mode`, the last window along an axis may stick out.
template <int N>
struct MaxPoolOptions {
  PerAxis<N> kernel = 0;
  OptionalPerAxis<N> stride{};
  PerAxis<N> padding = 0;
  PerAxis<N> dilation = 1;
  bool ceil_mode = false;
};

template <int N>
struct AvgPoolOptions {
  PerAxis<N> kernel = 0;
  OptionalPerAxis<N> stride{};
  PerAxis<N> padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
};

}  // namespace nn

namespace detail {

template <int N, Expression E>
auto pool_windows(const char* operation, const E& x, const nn::WindowOptions<N>& options, bool ceil_mode,
                  typename E::value_type border) {
  static_assert(E::rank == N + 1 || E::rank == N + 2,
                "pleat: a pool needs the axes [batch,] channels, and one for each of the kernel's");
  const Shape<N> extents = last_extents<N>(x.shape());
  if (product(extents) == 0) fail(operation, ": shape ", x.shape(), " has no elements to pool");
  const Shape<N> counts = window_counts(operation, extents, options, ceil_mode);
  for (int i = 0; i < N; ++i) {
    if (options.padding[i] > options.kernel[i] / 2) {
      fail(operation, ": padding ", options.padding, " is more than half of kernel ", options.kernel);
    }
  }
  return padded_windows(operation, x, options, counts, border);
}

template <int N, Expression E>
auto max_pool(const E& x, const nn::MaxPoolOptions<N>& options) {
  const nn::WindowOptions<N> geometry{options.kernel, options.stride.given.value_or(options.kernel), options.padding,
                                      options.dilation};
  return pool_windows("max_pool", x, geometry, options.ceil_mode, lowest<typename E::value_type>())
      .amax(axis_run<N>(-N));
}

/// The product over the axes of how many taps of each window count.
template <class T, int N, int Next = 0>
auto counted_taps(const Shape<N>& extents, const Shape<N>& counts, const nn::WindowOptions<N>& options,
                  bool include_pad) {
  const int64_t border = include_pad ? options.padding[Next] : 0;
  const auto start = indices(counts[Next]) * options.stride[Next] - options.padding[Next];
  const auto taps = (start + options.kernel[Next]).clamp_max(extents[Next] + border) - start.clamp_min(-border);
  const auto own = along_axis<N>(as<T>(taps), Next);
  if constexpr (Next + 1 == N) {
    return own;
  } else {
    return own * counted_taps<T, N, Next + 1>(extents, counts, options, include_pad);
  }
}

template <int N, Expression E>
auto avg_pool(const E& x, const nn::AvgPoolOptions<N>& options) {
  using T = typename E::value_type;
  const nn::WindowOptions<N> geometry{options.kernel, options.stride.given.value_or(options.kernel), options.padding};
  const auto sums = widened(pool_windows("avg_pool", x, geometry, options.ceil_mode, {})).sum(axis_run<N>(-N));
  const auto taps = counted_taps<Accumulator<T>>(last_extents<N>(x.shape()), last_extents<N>(sums.shape()), geometry,
                                                 options.count_include_pad);
  if constexpr (Floating<T>) {
    return as<T>(sums / taps);
  } else {
    return as<T>(sums.trunc_divide(taps));
  }
}

}  // namespace detail

namespace nn {

/// The largest element of each window of `[batch, channels, ...]`. The batch axis may be left out.
auto max_pool1d(const Expression auto& x, const MaxPoolOptions<1>& options) { return detail::max_pool(x, options); }
auto max_pool2d(const Expression auto& x, const MaxPoolOptions<2>& options) { return detail::max_pool(x, options); }
auto max_pool3d(const Expression auto& x, const MaxPoolOptions<3>& options) { return detail::max_pool(x, options); }

/// The mean of each window. As in PyTorch, integers keep their type, and round toward zero.
auto avg_pool1d(const Expression auto& x, const AvgPoolOptions<1>& options) { return detail::avg_pool(x, options); }
auto avg_pool2d(const Expression auto& x, const AvgPoolOptions<2>& options) { return detail::avg_pool(x, options); }
auto avg_pool3d(const Expression auto& x, const AvgPoolOptions<3>& options) { return detail::avg_pool(x, options); }

}  // namespace nn
}  // namespace pleat
