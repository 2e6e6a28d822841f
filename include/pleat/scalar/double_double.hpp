// Double-double arithmetic: a number as the sum of two `double`s, for about twice the digits. It needs `has_fma`.
#pragma once

#include <pleat/scalar/intrinsics.hpp>

namespace pleat::PLEAT_DETAIL::op {

struct DoubleDouble {
  using V = Batch<double>;

  /// `a + b`, exactly.
  PLEAT_INLINE static DoubleDouble sum(V a, V b) {
    const V rounded = a + b;
    const V of_b = rounded - a;
    return {rounded, (a - (rounded - of_b)) + (b - of_b)};
  }

  PLEAT_INLINE friend DoubleDouble operator+(DoubleDouble a, DoubleDouble b) {
    const DoubleDouble highs = sum(a.high, b.high);
    return {highs.high, highs.low + (a.low + b.low)};
  }

  PLEAT_INLINE friend DoubleDouble operator*(DoubleDouble a, DoubleDouble b) {
    const V rounded = times(a.high, b.high);
    return {rounded, fma(a.high, b.low, fma(a.low, b.high, fma(a.high, b.high, -rounded)))};
  }

  PLEAT_INLINE friend DoubleDouble over(V a, DoubleDouble b) {
    const V inverse = op::over(V(1), b.high);
    const V rounded = times(a, inverse);
    return {rounded, times(fma(-rounded, b.low, fma(-rounded, b.high, a)), inverse)};
  }

  PLEAT_INLINE friend DoubleDouble root(DoubleDouble a) {
    const V rounded = op::root(a.high);
    return {rounded, op::over(fma(-rounded, rounded, a.high) + a.low, rounded + rounded)};
  }

  V high;
  V low = V(0);
};

}  // namespace pleat::PLEAT_DETAIL::op
