// Max, average and power pooling.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <pleat/nn/windows.hpp>
#include <pleat/ops/extremes.hpp>
#include <pleat/ops/subscripts.hpp>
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

template <int N>
struct LpPoolOptions {
  PerAxis<N> kernel = 0;
  OptionalPerAxis<N> stride{};
  bool ceil_mode = false;
};

}  // namespace nn

namespace PLEAT_DETAIL {

template <int N, Expression E>
void check_pool(const char* operation, const E& x, const nn::WindowOptions<N>& options, bool ceil_mode) {
  static_assert(E::rank == N + 1 || E::rank == N + 2,
                "pleat: a pool needs the axes [batch,] channels, and one for each of the kernel's");
  const Shape<N> extents = last_extents<N>(x.shape());
  if (product(extents) == 0) fail(operation, ": shape ", x.shape(), " has no elements to pool");
  window_counts(operation, extents, options, ceil_mode);
  for (int i = 0; i < N; ++i) {
    if (options.padding[i] > options.kernel[i] / 2) {
      fail(operation, ": padding ", options.padding, " is more than half of kernel ", options.kernel);
    }
  }
}

template <int N, Expression E>
auto pool_windows(const char* operation, const E& x, const nn::WindowOptions<N>& options, bool ceil_mode,
                  typename E::value_type border) {
  return padded_windows(operation, x, options, window_counts(operation, last_extents<N>(x.shape()), options, ceil_mode),
                        border);
}

template <int N>
nn::WindowOptions<N> geometry_of(const nn::MaxPoolOptions<N>& options) {
  return {options.kernel, options.stride.given.value_or(options.kernel), options.padding, options.dilation};
}

template <int N, Expression E>
auto max_pool_windows(const E& x, const nn::MaxPoolOptions<N>& options, typename E::value_type border) {
  return pool_windows("max_pool", x, geometry_of(options), options.ceil_mode, border);
}

/// Winners are told by `int32_t` labels.
inline void check_labels(const Dims& extents) {
  if (product(extents) >= highest<int32_t>())
    fail("max_pool: extents ", extents, " are past the limit of 2^31 positions");
}

/// For each tap of each window, its position in the flattened last `N` axes. The border's is the highest `int32_t`.
template <int N, Expression E>
auto tap_positions(const E& x, const nn::MaxPoolOptions<N>& options) {
  const Shape<N> extents = last_extents<N>(x.shape());
  check_labels(Dims(extents));
  return max_pool_windows(cast<int32_t>(numbered(list_of(uniform_shape<E::rank - N>(1), extents))), options,
                          highest<int32_t>());
}

/// The label of each window's largest element, if labels grow with the taps. As in PyTorch, that is the first of
/// equals, but the last NaN.
template <int N>
auto winning_labels(const Expression auto& windows, const Expression auto& labels) {
  const auto candidates = where(windows == windows.amax(axis_run<N>(-N), keepdim), labels, highest<int32_t>());
  const auto first = where(windows.isnan(), ~labels, candidates).amin(axis_run<N>(-N), keepdim);
  return where(first < 0, ~first, first);
}

template <int N, Expression E>
auto winning_positions(const E& x, const nn::MaxPoolOptions<N>& options) {
  const auto windows = max_pool_windows(x, options, lowest<typename E::value_type>());
  return own_stage(winning_labels<N>(windows, tap_positions(x, options)));
}

/// For each window, the number of its first tap that is past the padding. `kept` has the windows, and then 1s.
template <int N>
auto first_taps_inside(const Shape<2 * N>& kept, const nn::MaxPoolOptions<N>& options) {
  const nn::WindowOptions<N> geometry = geometry_of(options);
  const auto numbers = combined_over_axes<N>(op::Add{}, [&](int axis) {
    const auto outside = (geometry.padding[axis] - indices(kept[axis]) * geometry.stride[axis]).clamp_min(0);
    const auto skipped = (outside + (geometry.dilation[axis] - 1)).trunc_divide(geometry.dilation[axis]);
    return cast<int32_t>(skipped * product(DimsRef(geometry.kernel).subspan(axis + 1)));
  });
  return reshaped(numbers, kept);
}

/// A max pool whose gradient goes to the winner of each window.
template <int N, Expression E>
auto max_pool_of_winners(const E& x, const nn::MaxPoolOptions<N>& options) {
  const auto windows = max_pool_windows(x, options, lowest<typename E::value_type>());
  check_labels(Dims(options.kernel));
  // Unlike positions, the numbers of taps are the same for all windows. The border must not win a tie.
  const auto taps = own_stage(cast<int32_t>(numbered(last_extents<N>(windows.shape()))));
  const auto first = winning_labels<N>(windows.detach(), taps);
  const auto winners = options.padding == Shape<N>{}
                           ? sealed(first)
                           : sealed(first.maximum(first_taps_inside(last_extents<2 * N>(first.shape()), options)));
  return chosen_from(windows, taps == winners, windows.detach().amax(axis_run<N>(-N)), winners.shape());
}

/// A long window that moves by one element, as windows of groups of `size` taps. Those lie `spacing` apart, and may
/// overlap.
struct PoolGroups {
  int64_t size;
  int64_t count = 1;
  int64_t spacing = 1;

  /// The groups with the least work for so many `windows`. A second pool costs as much as `boundary` taps.
  static PoolGroups of(int64_t taps, int64_t windows, int64_t boundary) {
    PoolGroups best{taps};
    auto least = static_cast<double>(taps);
    for (int64_t count = 2; count * count <= 2 * taps; ++count) {
      const int64_t size = taps - (count - 1) * (taps / count);
      const double groups_per_window = static_cast<double>(windows + taps - size) / static_cast<double>(windows);
      const double work = groups_per_window * static_cast<double>(size + boundary) + static_cast<double>(count);
      if (work >= least) continue;
      least = work;
      best = {size, count, taps / count};
    }
    return best;
  }
};

/// Pools of a box of `extents` that have the same winners when one follows another. Windows that overlap much are
/// pooled along one axis at a time, from the last, so that neighbours share the winners of their rows, and of the
/// groups in long ones.
template <int N>
SmallVector<nn::MaxPoolOptions<N>, 2 * N> pools_in_turn(const nn::MaxPoolOptions<N>& whole, Shape<N> extents) {
  const nn::PerAxis<N> stride = geometry_of(whole).stride;
  const Shape<N> counts = window_counts("max_pool", extents, geometry_of(whole), whole.ceil_mode);
  const auto work = [](int64_t taps, const Shape<N>& results) {
    return (static_cast<double>(taps) + 4) * static_cast<double>(product(results));
  };
  SmallVector<nn::MaxPoolOptions<N>, 2 * N> pools;
  double separately = 0;
  for (int64_t axis = N - 1; axis >= 0; --axis) {
    const auto along = [&](int64_t given, int64_t elsewhere) {
      Shape<N> own = uniform_shape<N>(elsewhere);
      own[axis] = given;
      return nn::PerAxis<N>(own);
    };
    const auto add = [&](int64_t taps, int64_t padding, int64_t dilation) {
      pools.push_back({along(taps, 1), along(stride[axis], 1), along(padding, 0), along(dilation, 1), whole.ceil_mode});
      extents = window_counts("max_pool", extents, geometry_of(pools.back()), whole.ceil_mode);
      separately += work(taps, extents);
    };
    const bool slides = stride[axis] == 1 && whole.dilation[axis] == 1;
    const auto [size, count, spacing] =
        slides ? PoolGroups::of(whole.kernel[axis], counts[axis], int64_t{10} * N) : PoolGroups{whole.kernel[axis]};
    // No group may lie wholly in the border, which must not win a tie.
    const int64_t padding = std::min(whole.padding[axis], size - 1);
    add(size, padding, whole.dilation[axis]);
    if (count > 1) add(count, whole.padding[axis] - padding, spacing);
  }
  if (separately < work(product(whole.kernel), counts)) return pools;
  return {whole};
}

template <int N, Expression E>
auto max_pool(const E& x, const nn::MaxPoolOptions<N>& options) {
  check_pool("max_pool", x, geometry_of(options), options.ceil_mode);
  if constexpr (MayVary<E>) {
    auto pooled = sealed(x);
    for (const auto& pool : pools_in_turn(options, last_extents<N>(x.shape())))
      pooled = sealed(max_pool_of_winners(pooled, pool));
    return pooled;
  } else {
    return max_pool_windows(x, options, lowest<typename E::value_type>()).amax(axis_run<N>(-N));
  }
}

template <int N>
auto max_pool_with_indices(const Expression auto& x, const nn::MaxPoolOptions<N>& options) {
  auto values = max_pool(x, options);
  auto indices = reshaped(cast<int64_t>(winning_positions(x.detach(), options)), values.shape());
  return ValuesAndIndices<decltype(values), decltype(indices)>{values, indices};
}

/// The product over the axes of how many taps of each window count.
template <class T, int N>
auto counted_taps(const Shape<N>& extents, const Shape<N>& counts, const nn::WindowOptions<N>& options,
                  bool include_pad) {
  return combined_over_axes<N>(op::Mul{}, [&](int axis) {
    const int64_t border = include_pad ? options.padding[axis] : 0;
    const auto start = indices(counts[axis]) * options.stride[axis] - options.padding[axis];
    return as<T>((start + options.kernel[axis]).clamp_max(extents[axis] + border) - start.clamp_min(-border));
  });
}

template <int N, Expression E>
auto avg_pool(const E& x, const nn::AvgPoolOptions<N>& options) {
  using T = typename E::value_type;
  const nn::WindowOptions<N> geometry{options.kernel, options.stride.given.value_or(options.kernel), options.padding};
  check_pool("avg_pool", x, geometry, options.ceil_mode);
  const auto sums = widened(pool_windows("avg_pool", x, geometry, options.ceil_mode, {})).sum(axis_run<N>(-N));
  const auto taps = counted_taps<Accumulator<T>>(last_extents<N>(x.shape()), last_extents<N>(sums.shape()), geometry,
                                                 options.count_include_pad);
  if constexpr (Floating<T>) {
    return as<T>(sums / taps);
  } else {
    return as<T>(sums.trunc_divide(taps));
  }
}

}  // namespace PLEAT_DETAIL

namespace nn {

/// The largest element of each window of `[batch, channels, ...]`. The batch axis may be left out.
auto max_pool1d(const Expression auto& x, const MaxPoolOptions<1>& options) { return detail::max_pool(x, options); }
auto max_pool2d(const Expression auto& x, const MaxPoolOptions<2>& options) { return detail::max_pool(x, options); }
auto max_pool3d(const Expression auto& x, const MaxPoolOptions<3>& options) { return detail::max_pool(x, options); }

/// The same, with the position of each in its flattened plane.
auto max_pool1d_with_indices(const Expression auto& x, const MaxPoolOptions<1>& options) {
  return detail::max_pool_with_indices(x, options);
}
auto max_pool2d_with_indices(const Expression auto& x, const MaxPoolOptions<2>& options) {
  return detail::max_pool_with_indices(x, options);
}
auto max_pool3d_with_indices(const Expression auto& x, const MaxPoolOptions<3>& options) {
  return detail::max_pool_with_indices(x, options);
}

/// The mean of each window. As in PyTorch, integers keep their type, and round toward zero.
auto avg_pool1d(const Expression auto& x, const AvgPoolOptions<1>& options) { return detail::avg_pool(x, options); }
auto avg_pool2d(const Expression auto& x, const AvgPoolOptions<2>& options) { return detail::avg_pool(x, options); }
auto avg_pool3d(const Expression auto& x, const AvgPoolOptions<3>& options) { return detail::avg_pool(x, options); }

/// The `p`-th root of the sum of each window's `p`-th powers. An infinite `p` gives an extreme of the magnitudes.
template <Expression E>
auto lp_pool2d(const E& x, double p, const LpPoolOptions<2>& options) {
  static_assert(detail::Floating<typename E::value_type>, "pleat: lp_pool2d needs floating-point elements");
  if (p == 0) detail::fail<Error>("lp_pool2d: the power must not be 0");
  const auto& [kernel, stride, ceil_mode] = options;
  if (const double sign = p < 0 ? -1 : 1; std::isinf(p))
    return detail::sealed(max_pool2d(x.abs() * sign, {.kernel = kernel, .stride = stride, .ceil_mode = ceil_mode}) *
                          sign);
  const auto means =
      avg_pool2d(detail::widened(x).pow(p), {.kernel = kernel, .stride = stride, .ceil_mode = ceil_mode});
  // The choice keeps the root's infinite slope at 0 from the gradient.
  const auto sums = where(means == 0, 0, means * detail::product(kernel));
  return detail::sealed(detail::as<typename E::value_type>(sums.pow(1 / p)));
}

}  // namespace nn
}  // namespace pleat
