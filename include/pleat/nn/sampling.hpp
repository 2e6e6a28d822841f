// Reading images at positions between their elements, for `grid_sample` and `deform_conv2d`. Each position gathers the
// box of elements around it, its taps, and sums them with weights that all channels share.
#pragma once

#include <algorithm>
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

namespace PLEAT_DETAIL {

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

/// The taps around positions, in a box of some axes.
template <class Places, class Weights, class Touches>
struct Taps {
  Places places;  // in row-major order. A tap outside has that of the nearest element, and a weight of 0.
  Weights weights;
  Touches touches;  // whether any tap of a position is inside
};
template <class... Parts>
Taps(Parts...) -> Taps<Parts...>;

/// The taps along one axis of `extent`. `positions` has an extent of 1 along `tap_axis`, where the results count them.
template <Expression E>
auto taps_around(const E& positions, int tap_axis, int64_t extent, const nn::GridSampleOptions& options) {
  using Real = typename E::value_type;
  const bool cubic = options.mode == Interpolation::bicubic;
  const bool nearest = options.mode == Interpolation::nearest;
  const int count = cubic ? 4 : nearest ? 1 : 2;
  const auto centres = cubic ? sealed(positions) : within_border(positions, extent, options);
  const auto nearby = nearest ? sealed(centres.detach().round()) : sealed(centres.detach().floor());
  const auto steps = sealed(along_axis<E::rank>(cast<Real>(indices(later<E>(count))) - (cubic ? 1 : 0), tap_axis));
  // With `abs`, a position right on a tap would have no gradient.
  const auto distances = (centres - nearby - steps) * sealed(as<Real>(where(steps > 0, -1, 1)) * (nearest ? 0 : 1));

  const auto results = [&](const auto& taps, const auto& weights) {
    return Taps{sealed(cast<int32_t>(where(taps > 0, taps, 0).clamp_max(extent - 1))),
                sealed(where((taps >= 0) & (taps < extent), weights, 0)),
                sealed((nearby >= -(count / 2)) & (nearby < extent + (cubic ? 1 : 0)))};
  };
  if (!cubic) return results(nearby + steps, 1 - distances);
  return results(within_border(nearby + steps, extent, options),
                 elementwise(op::CubicFilter{}, distances, cubic_slope()));
}

/// `[images, channels, groups, points]`, from `[images, channels, extents...]` and, for each of those extents,
/// positions of `[images, groups, points]` that count elements.
template <Expression X, Expression Positions, size_t N>
auto sampled(const char* operation, const X& x, const std::array<Positions, N>& positions,
             const nn::GridSampleOptions& options) {
  using Real = typename Positions::value_type;
  constexpr int axes = N;
  const Shape<axes> extents = last_extents<axes>(x.shape());
  if (product(extents) > highest<int32_t>() || std::ranges::max(extents) > int64_t{1} << digits_of<Real>)
    fail(operation, ": extents ", extents,
         " are past the limit of 2^31 elements, or of what a position can tell apart");
  const auto layout = list_of(x.size(0), 1, positions[0].size(1), uniform_shape<axes>(1), positions[0].size(2));
  const auto along = [&](int axis) {
    return taps_around(sealed(reshaped(positions[axis], layout)), 3 + axis, extents[axis], options);
  };
  auto [places, weights, touches] = along(0);
  for (int axis = 1; axis < axes; ++axis) {
    const auto next = along(axis);
    places = sealed(places * extents[axis] + next.places);
    weights = sealed(weights * next.weights);
    touches = sealed(touches & next.touches);
  }
  // So that NaN at a border stays out of the gradient of a position that is wholly outside.
  if constexpr (MayVary<Positions>) {
    if (options.padding_mode == PadMode::constant) weights = sealed(where(touches, weights, 0));
  }
  const auto planes = x.reshape(x.size(0), x.size(1), uniform_shape<1 + axes>(1), product(extents));
  const auto elements = own_stage(as<Real>(gathered(operation, planes, 3 + axes, cast<int64_t>(places))));
  const auto sums = sealed((elements * weights).sum(axis_run<axes>(3)));
  // An infinite element times a weight of 0 would be NaN.
  return options.padding_mode == PadMode::constant ? sealed(where(touches.squeeze(axis_run<axes>(3)), sums, 0)) : sums;
}

}  // namespace PLEAT_DETAIL
}  // namespace pleat
