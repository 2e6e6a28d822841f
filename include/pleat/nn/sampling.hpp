// Reading images at positions between their elements, for `grid_sample` and `deform_conv2d`. Each position gathers the
// box of elements around it, its taps, and sums them with weights that all channels share.
#pragma once

#include <array>
#include <cstdint>
#include <pleat/expr/lines.hpp>
#include <pleat/nn/interpolation.hpp>
#include <pleat/tensor/tensor.hpp>

namespace pleat {
namespace nn {

struct GridSampleOptions {
  /// `linear`, `nearest` or `bicubic`.
  Interpolation mode = Interpolation::linear;
  /// `constant` for zeros, `replicate` or `reflect`.
  PadMode padding_mode = PadMode::constant;
  /// Whether -1 and 1 are the centres of the first and last elements, and not their outer edges.
  bool align_corners = false;
};

}  // namespace nn

namespace detail {

/// Positions along an axis of `extent`, moved to where the border has its elements from.
template <Expression E>
auto within_border(const E& positions, int64_t extent, const nn::GridSampleOptions& options) {
  if (options.padding_mode == PadMode::constant) return sealed(positions);
  auto inside = sealed(positions);
  if (options.padding_mode == PadMode::reflect && extent > 1) {
    const double mirror = options.align_corners ? 0 : -0.5;
    const double period = 2 * (static_cast<double>(extent - 1) - 2 * mirror);
    const auto beyond = inside - mirror;
    inside = sealed((beyond - (beyond.detach() / period).round() * period).abs() + mirror);
  }
  return sealed(inside.clamp(0, extent - 1));
}

/// The taps around positions, in a box of the axes so far.
template <class Places, class Inside, class Weights>
struct Taps {
  Places places;  // in row-major order. That of a tap outside is 0.
  Inside inside;
  Weights weights;
};
template <class... Parts>
Taps(Parts...) -> Taps<Parts...>;

/// The taps along one axis of `extent`. `positions` has an extent of 1 along `tap_axis`, where the results count them.
template <Expression E>
auto taps_around(const E& positions, int tap_axis, int64_t extent, const nn::GridSampleOptions& options) {
  using Real = typename E::value_type;
  const bool cubic = options.mode == Interpolation::bicubic;
  const bool nearest = options.mode == Interpolation::nearest;
  const auto centres = cubic ? sealed(positions) : within_border(positions, extent, options);
  const auto counted = indices(later<E>(cubic ? 4 : nearest ? 1 : 2));
  const auto steps = along_axis<E::rank>(cast<Real>(counted) - (cubic ? 1 : 0), tap_axis);
  auto taps = nearest ? sealed(centres.detach().round()) : sealed(centres.detach().floor() + steps);
  // With `abs`, a position right on a tap would have no gradient.
  const auto distances = (centres - taps) * own_stage(as<Real>(where(steps > 0, -1, 1)));
  const auto weights = cubic ? sealed(elementwise(op::CubicFilter{}, distances, cubic_slope()))
                             : sealed(1 - distances * (nearest ? 0 : 1));
  if (cubic) taps = within_border(taps, extent, options);
  const auto inside = sealed((taps >= 0) & (taps < extent));
  return Taps{sealed(cast<int64_t>(where(inside, taps, 0))), inside, weights};
}

/// `[images, channels, groups, points]`, from `[images, channels, extents...]` and, for each of those extents,
/// positions of `[images, groups, points]` that count elements.
template <Expression X, Expression Positions, size_t N>
auto sampled(const char* operation, const X& x, const std::array<Positions, N>& positions,
             const nn::GridSampleOptions& options) {
  constexpr int axes = N;
  const auto [images, groups, points] = positions[0].shape();
  const auto along = [&, layout = list_of(images, 1, groups, uniform_shape<axes>(1), points)](int axis) {
    return taps_around(sealed(reshaped(positions[axis], layout)), 3 + axis, x.size(2 + axis), options);
  };
  auto [places, inside, weights] = along(0);
  for (int axis = 1; axis < axes; ++axis) {
    const auto next = along(axis);
    places = sealed(places * x.size(2 + axis) + next.places);
    inside = sealed(inside & next.inside);
    weights = sealed(weights * next.weights);
  }
  const auto planes = x.reshape(images, x.size(1), uniform_shape<1 + axes>(1), product(last_extents<axes>(x.shape())));
  const auto elements = as<typename Positions::value_type>(gathered(operation, planes, 3 + axes, places));
  return (where(inside, elements, 0) * weights).sum(axis_run<axes>(3));
}

}  // namespace detail
}  // namespace pleat
