// The ways to read between elements, and the weight that each gives to an element at some distance.
#pragma once

#include <pleat/scalar/operations.hpp>
#include <type_traits>

namespace pleat {

enum class Interpolation {
  nearest,
  nearest_exact,  // nearest, by the centres of the elements
  linear,         // along any number of axes
  bicubic,
  area,
};

namespace PLEAT_DETAIL {

/// The real type in which elements of `T` are weighed.
template <class T>
using ResampledAs = std::conditional_t<sizeof(T) == 8 || std::is_same_v<T, int32_t>, double, float>;

/// The slope of the cubic filter at a distance of 1. As in PyTorch, it is Pillow's when antialiasing.
constexpr double cubic_slope(bool antialias = false) { return antialias ? -0.5 : -0.75; }

namespace op {

/// Keys' cubic convolution filter, at a distance that is not negative. Its slope is a constant.
struct CubicFilter : Real {
  PLEAT_APPLY("cubic", V d, V slope) {
    const V near = fma(fma(slope + V(2), d, -(slope + V(3))), times(d, d), V(1));
    const V far = times(times(slope, d - V(1)), times(d - V(2), d - V(2)));
    return select(d > V(2), V(0), select(d > V(1), far, near));
  }
  PLEAT_DERIVATIVE(0, V g, Unused, V d, V slope) {
    const V near = (3 * (slope + 2) * d - 2 * (slope + 3)) * d;
    return g * where(d > 2, 0, where(d > 1, slope * (d - 2) * (3 * d - 4), near));
  }
};

}  // namespace op
}  // namespace PLEAT_DETAIL
}  // namespace pleat
