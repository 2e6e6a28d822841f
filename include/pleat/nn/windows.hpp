// What the windowed layers share: options with a value for each axis, and windows over the last few axes.
#pragma once

#include <cstdint>
#include <optional>
#include <pleat/nn/pad.hpp>
#include <pleat/tensor/tensor.hpp>

namespace pleat {
namespace nn {

/// An option that takes one integer for all of `N` axes, or one for each: `3` or `{3, 5}`.
template <int N>
struct PerAxis : Shape<N> {
  constexpr PerAxis(detail::Number auto all) : Shape<N>(detail::uniform_shape<N>(detail::Integer(all))) {}
  template <detail::Number... Ts>
  requires(sizeof...(Ts) == N && N > 1) constexpr PerAxis(Ts... each) : Shape<N>(each...) {}
  constexpr PerAxis(const Shape<N>& each) : Shape<N>(each) {}
};

/// A `PerAxis` that may be left out.
template <int N>
struct OptionalPerAxis {
  constexpr OptionalPerAxis() = default;
  template <class... Ts>
  requires(sizeof...(Ts) > 0 &&
           std::constructible_from<PerAxis<N>, Ts...>) constexpr OptionalPerAxis(const Ts&... values)
      : given(PerAxis<N>(values...)) {}

  std::optional<PerAxis<N>> given;
};

/// The geometry of `unfold` and `fold`.
template <int N>
struct WindowOptions {
  PerAxis<N> kernel = 0;
  PerAxis<N> stride = 1;
  PerAxis<N> padding = 0;
  PerAxis<N> dilation = 1;
};

}  // namespace nn

namespace PLEAT_DETAIL {

/// How many windows lie along each axis of `extents`. With `ceil_mode`, a last one may stick out.
template <int N>
Shape<N> window_counts(const char* operation, const Shape<N>& extents, const nn::WindowOptions<N>& options,
                       bool ceil_mode = false) {
  Shape<N> counts;
  for (int i = 0; i < N; ++i) {
    const int64_t padding = options.padding[i];
    const int64_t stride = options.stride[i];
    check_positive(operation, "kernel", options.kernel[i]);
    check_positive(operation, "stride", stride);
    check_positive(operation, "dilation", options.dilation[i]);
    if (padding < 0) fail(operation, ": the padding must not be negative, but is ", padding);
    const int64_t room = extents[i] + checked_product(operation, 2, padding) -
                         window_span(operation, options.kernel[i], options.dilation[i]);
    counts[i] = (ceil_mode ? ceil_div(room, stride) : floor_div(room, stride)) + 1;
    if (counts[i] < 1) {
      fail(operation, ": kernel ", options.kernel, " with dilation ", options.dilation, " does not fit extents ",
           extents, " with padding ", options.padding);
    }
    // No window may start in the padding after the data.
    if (ceil_mode && checked_product(operation, counts[i] - 1, stride) >= extents[i] + padding) --counts[i];
  }
  return counts;
}

template <int N, int Next = 0>
auto unfold_last_axes(const Expression auto& x, const nn::WindowOptions<N>& options) {
  if constexpr (Next == N) {
    return x;
  } else {
    // Each unfold adds an axis at the end, so the next one to unfold is again N from the end.
    return unfold_last_axes<N, Next + 1>(
        x.unfold(-N, options.kernel[Next], options.stride[Next], options.dilation[Next]), options);
  }
}

/// `[..., windows..., taps...]`: `counts` windows along each of the last `N` axes, over a border of `constant`.
template <int N, Expression E>
auto padded_windows(const char* operation, const E& x, const nn::WindowOptions<N>& options, const Shape<N>& counts,
                    typename E::value_type constant) {
  Shape<E::rank> before;
  Shape<E::rank> shape = x.shape();
  for (int i = 0, axis = E::rank - N; i < N; ++i, ++axis) {
    const int64_t reach =
        (counts[i] - 1) * options.stride[i] + window_span(operation, options.kernel[i], options.dilation[i]);
    before[axis] = options.padding[i];
    shape[axis] = std::max(shape[axis] + before[axis], reach);
  }
  return unfold_last_axes(padded(operation, x, before, shape, PadMode::constant, constant), options);
}

/// The lists `list_for(axis)`, each laid along its axis, and combined by `op`.
template <int N, int Next = 0>
auto combined_over_axes(auto op, const auto& list_for) {
  const auto own = along_axis<N>(list_for(Next), Next);
  if constexpr (Next + 1 == N) {
    return own;
  } else {
    return elementwise(op, own, combined_over_axes<N, Next + 1>(op, list_for));
  }
}

}  // namespace PLEAT_DETAIL
}  // namespace pleat
