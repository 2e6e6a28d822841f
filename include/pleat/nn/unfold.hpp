// Patches as the columns of a matrix, and back.
#pragma once

#include <cstdint>
#include <pleat/nn/windows.hpp>
#include <pleat/tensor/tensor.hpp>

namespace pleat {
namespace PLEAT_DETAIL {

template <int N, Expression E>
auto to_columns(const E& x, const nn::WindowOptions<N>& options) {
  constexpr int batch = E::rank - N - 1;
  static_assert(batch == 0 || batch == 1,
                "pleat: nn::unfold needs the axes [batch,] channels, and one for each of the kernel's");
  const Shape<N> counts = window_counts("unfold", last_extents<N>(x.shape()), options);
  const auto windows = padded_windows("unfold", x, options, counts, {});
  const auto taps_first = windows.permute(axis_run<batch + 1>(0), axis_run<N>(-N), axis_run<N>(-2 * N));
  return reshaped(taps_first,
                  list_of(to_shape<batch>(x.shape()), x.size(batch) * product(options.kernel), product(counts)));
}

/// Folds `[..., windows..., taps in reverse...]` along each spatial axis in turn, and takes off its padding.
template <int N, int Next = 0>
auto fold_last_axes(const Expression auto& x, const Shape<N>& extents, const nn::WindowOptions<N>& options) {
  if constexpr (Next == N) {
    return x;
  } else {
    constexpr int dim = -2 * (N - Next) + 1;
    const int64_t padding = options.padding[Next];
    const auto whole = x.fold(dim, extents[Next] + 2 * padding, options.stride[Next], options.dilation[Next]);
    return fold_last_axes<N, Next + 1>(whole.narrow(dim, padding, extents[Next]), extents, options);
  }
}

/// The sums are in the element type of `columns`.
template <int N, Expression E>
auto sum_columns(const E& columns, const Shape<N>& extents, const nn::WindowOptions<N>& options) {
  constexpr int batch = E::rank - 2;
  static_assert(batch == 0 || batch == 1, "pleat: nn::fold needs the axes [batch,] channels times taps, and windows");
  check_shape("fold", extents);
  const Shape<N> counts = window_counts("fold", extents, options);
  check_shape("fold", list_of(counts, Shape<N>(options.kernel)));
  const int64_t taps = product(options.kernel);
  if (columns.size(-2) % taps != 0 || columns.size(-1) != product(counts)) {
    fail("fold: extents ", extents, " and kernel ", options.kernel, " need ", product(counts),
         " columns of a multiple of ", taps, " rows, but the shape is ", columns.shape());
  }
  const auto split = reshaped(
      columns, list_of(to_shape<batch>(columns.shape()), columns.size(-2) / taps, Shape<N>(options.kernel), counts));
  return fold_last_axes(split.permute(axis_run<batch + 1>(0), axis_run<N>(-N), axis_run<N>(-N - 1, -1)), extents,
                        options);
}

/// The product over the axes of how many windows cover each position.
template <class T, int N>
auto coverage_of(const Shape<N>& extents, const nn::WindowOptions<N>& options) {
  return combined_over_axes<N>(op::Mul{}, [&](int axis) {
    const int64_t padding = options.padding[axis];
    return coverage<T>(extents[axis] + 2 * padding, options.kernel[axis], options.stride[axis], options.dilation[axis])
        .narrow(0, padding, extents[axis]);
  });
}

template <int N, Expression E>
auto from_columns(const E& columns, const Shape<N>& extents, const nn::WindowOptions<N>& options) {
  return as<typename E::value_type>(sum_columns(widened(columns), extents, options));
}

template <int N, Expression E>
auto average_columns(const E& columns, const Shape<N>& extents, const nn::WindowOptions<N>& options) {
  using Result = RealType<typename E::value_type>;
  const auto total = sum_columns(as<Compute<Result>>(columns), extents, options);
  return as<Result>(total / coverage_of<Compute<Result>>(extents, options));
}

}  // namespace PLEAT_DETAIL

namespace nn {

/// `[batch, channels, ...]` to `[batch, channels * taps, windows]`, lazily. The batch axis may be left out.
auto unfold1d(const Expression auto& x, const WindowOptions<1>& options) { return detail::to_columns(x, options); }
auto unfold(const Expression auto& x, const WindowOptions<2>& options) { return detail::to_columns(x, options); }
auto unfold3d(const Expression auto& x, const WindowOptions<3>& options) { return detail::to_columns(x, options); }

/// The adjoint of `unfold`: puts each column back into an image of `extents`. Overlaps add up.
auto fold1d(const Expression auto& columns, PerAxis<1> extents, const WindowOptions<1>& options) {
  return detail::from_columns(columns, extents, options);
}
auto fold(const Expression auto& columns, PerAxis<2> extents, const WindowOptions<2>& options) {
  return detail::from_columns(columns, extents, options);
}
auto fold3d(const Expression auto& columns, PerAxis<3> extents, const WindowOptions<3>& options) {
  return detail::from_columns(columns, extents, options);
}

/// As `fold`, but overlaps are averaged. What no window covers is 0. Integers give `float`.
auto fold_mean1d(const Expression auto& columns, PerAxis<1> extents, const WindowOptions<1>& options) {
  return detail::average_columns(columns, extents, options);
}
auto fold_mean(const Expression auto& columns, PerAxis<2> extents, const WindowOptions<2>& options) {
  return detail::average_columns(columns, extents, options);
}
auto fold_mean3d(const Expression auto& columns, PerAxis<3> extents, const WindowOptions<3>& options) {
  return detail::average_columns(columns, extents, options);
}

}  // namespace nn
}  // namespace pleat
