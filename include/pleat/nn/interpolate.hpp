// `nn::interpolate`. It resizes one axis after another. Along an axis, each result gathers a few neighbouring elements,
// its taps, and sums them with weights that all lines share.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <pleat/expr/lines.hpp>
#include <pleat/nn/adaptive_pool.hpp>
#include <pleat/nn/interpolation.hpp>
#include <pleat/ops/conversions.hpp>
#include <pleat/tensor/lazy.hpp>

namespace pleat {
namespace nn {

struct InterpolateOptions {
  Interpolation mode = Interpolation::nearest;
  /// Whether the first and last elements keep their centres, and not their outer edges.
  bool align_corners = false;
  /// Whether the filter widens where the result is smaller, so that every element counts.
  bool antialias = false;
};

}  // namespace nn

namespace detail {

/// The element that each of `count` results takes from an axis of `extent`. As in PyTorch, the step is a `float`.
template <class Later>
auto nearest_taps(int64_t extent, int64_t count, bool by_centres) {
  const float step = static_cast<float>(extent) / static_cast<float>(count);
  const auto positions = (cast<float>(indices(later<Later>(count))) + (by_centres ? 0.5 : 0)) * step;
  return sealed(materialize(cast<int64_t>(positions).clamp_max(extent - 1)));
}

/// The places and the weights, both `[taps, count]`, with which `count` results read an axis of `extent`.
template <class Real>
auto filter_taps(int64_t extent, int64_t count, const nn::InterpolateOptions& options) {
  const auto [mode, align_corners, antialias] = options;
  const int ends = align_corners ? 1 : 0;
  const Real step = count == ends ? 0 : static_cast<Real>(extent - ends) / static_cast<Real>(count - ends);
  const Real width = antialias ? std::max<Real>(step, 1) : 1;
  const Real reach = mode == Interpolation::bicubic ? 2 * width : width;
  const Real half = align_corners && !antialias ? 0 : 0.5;

  const auto centres = own_stage((cast<Real>(indices(later<Real>(count))) + half) * step - half);
  const auto taps = own_stage((centres - reach).floor() + 1 +
                              cast<Real>(indices<1>(later<Real>(static_cast<int64_t>(std::ceil(2 * reach))))));
  const auto distances = (taps - centres).abs() * (1 / width);
  auto weights = mode == Interpolation::bicubic
                     ? sealed(elementwise(op::CubicFilter{}, distances, cubic_slope(antialias)))
                     : sealed((1 - distances).relu());
  if (antialias) {
    // Otherwise the taps beyond an end repeat the element there.
    const auto inside = sealed(where((taps >= 0) & (taps < extent), weights, 0));
    weights = sealed(inside / inside.sum(0));
  }
  return std::pair{sealed(materialize(cast<int64_t>(taps).clamp(0, extent - 1))), sealed(materialize(weights))};
}

/// `x` with `count` elements along `axis`, as `Real`.
template <class Real, Expression E>
auto filtered_along(const E& x, int axis, int64_t count, const nn::InterpolateOptions& options) {
  const auto [places, weights] = filter_taps<Real>(x.size(axis), count, options);
  auto table = uniform_shape<1 + E::rank>(1);
  table[0] = weights.size(0);
  table[1 + axis] = count;
  const auto taps = gathered("interpolate", x.unsqueeze(0), 1 + axis, reshaped(places, table));
  return sealed((as<Real>(taps) * reshaped(weights, table)).sum(0));
}

/// The axes that change, in the order that leaves the least work for the last one, whose elements are gathered singly.
inline Dims resizing_order(DimsRef from, DimsRef to) {
  const int last = length(from) - 1;
  Dims axes;
  for (int axis = 0; axis <= last; ++axis) {
    if (from[axis] != to[axis]) axes.push_back(axis);
  }
  axes.sort_by([&](int64_t axis) { return axis == last ? 1 : to[axis] < from[axis] ? 0 : 2; });
  return axes;
}

inline void check_resize(DimsRef from, DimsRef extents, const nn::InterpolateOptions& options) {
  if (std::ranges::min(extents) < 1 || product(from.subspan(2)) == 0)
    fail("interpolate: shape ", Dims(from), " cannot be resized to extents ", Dims(extents));
  if (options.mode == Interpolation::bicubic && extents.size() != 2)
    fail("interpolate: the bicubic mode needs two extents, not ", Dims(extents));
  const bool filters = options.mode == Interpolation::linear || options.mode == Interpolation::bicubic;
  if (!filters && (options.align_corners || options.antialias))
    fail<Error>("interpolate: align_corners and antialias need the linear or the bicubic mode");
}

}  // namespace detail

namespace nn {

/// Resizes `[batch, channels, ...]` to `extents`. Integers are computed in floating point, and then saturated.
template <Expression E, int N>
auto interpolate(const E& x, const Shape<N>& extents, const InterpolateOptions& options = {}) {
  using namespace detail;
  using T = typename E::value_type;
  using Real = std::conditional_t<sizeof(T) == 8 || std::is_same_v<T, int32_t>, double, float>;
  static_assert(N > 0 && E::rank == N + 2,
                "pleat: interpolate needs the axes batch, channels, and one for each extent");
  check_resize(x.shape(), extents, options);
  const auto shape = list_of(to_shape<2>(x.shape()), extents);
  check_shape("interpolate", shape);
  const Dims axes = resizing_order(x.shape(), shape);
  const auto narrowed = [](const auto& wide) {
    if constexpr (Floating<T>) {
      return sealed(as<T>(wide));
    } else {
      return sealed(saturate_cast<T>(wide));
    }
  };

  auto result = sealed(x);
  if (axes.size() == 0) return result;
  if (options.mode == Interpolation::area) return narrowed(adaptive_means("interpolate", as<Real>(result), extents));
  if (options.mode == Interpolation::nearest || options.mode == Interpolation::nearest_exact) {
    for (const int axis : axes) {
      const auto places = nearest_taps<E>(x.size(axis), shape[axis], options.mode == Interpolation::nearest_exact);
      result = sealed(gathered("interpolate", result, axis, along_axis<E::rank>(places, axis)));
    }
    return result;
  }
  auto wide = filtered_along<Real>(result, axes[0], shape[axes[0]], options);
  for (const int axis : axes.from(1)) wide = filtered_along<Real>(wide, axis, shape[axis], options);
  return narrowed(wide);
}

template <Expression E, size_t N>
auto interpolate(const E& x, detail::Braced<N> extents, const InterpolateOptions& options = {}) {
  return interpolate(x, detail::to_shape<N>(extents), options);
}

}  // namespace nn
}  // namespace pleat
