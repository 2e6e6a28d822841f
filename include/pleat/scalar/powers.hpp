// `pow` and `atan2` of batches, with C's special cases.
#pragma once

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <numbers>
#include <pleat/scalar/double_double.hpp>
#include <pleat/scalar/logarithms.hpp>
#include <type_traits>
#include <utility>

namespace pleat::PLEAT_DETAIL::op {

/// `pow` of integers, by repeated squaring. It wraps.
template <class C>
[[gnu::noinline]] Batch<C> whole_power(Batch<C> base, Batch<C> exponent) {
  using V = Batch<C>;
  // Only 1 and -1 have reciprocals that are not truncated to 0, and their powers alternate.
  const auto is_negative = exponent < V(0);
  V result = select(is_negative & (base != V(1)) & (base != V(-1)), V(0), V(1));
  for (V bits = select(is_negative, exponent & V(1), exponent); xsimd::any(bits != V(0));
       bits = shifted_right(bits, V(1))) {
    result = select((bits & V(1)) == V(0), result, times(result, base));
    base = times(base, base);
  }
  return result;
}

/// e^(exponent log base) for `float`s, to 30 bits. Half as many terms as in `double`'s own functions give those.
template <std::same_as<Batch<double>> V>
PLEAT_INLINE V rough_power(V base, V exponent) {
  const auto [m, e] = mantissa_and_exponent(base);
  const V s = over(m - V(1), m + V(1));
  const V finite =
      fma(e, V(std::numbers::ln2), s * polynomial(s * s, 2., 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13));
  const V infinity(std::numeric_limits<double>::infinity());
  const V t = exponent * select(base == V(0), -infinity, select(base < infinity, finite, base));

  const V bounded = select(abs(t) > V(200), copysign(V(200), t), t);
  const Octaves<typename V::value_type, 0> octaves(bounded, bounded);
  return octaves.scale() *
         polynomial(octaves.rest, 1., 1., 0.5, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320);
}

/// e^(exponent log base) for `double`s, within one unit in the last place, and exact where it can be. It gives NaN
/// where the base or the result is not finite, or is near the ends of the range.
template <std::same_as<Batch<double>> V>
PLEAT_INLINE V fine_power(V base, V exponent) {
  using Wide = DoubleDouble;
  const Wide ln2{V(std::numbers::ln2), V(2.3190468138462996e-17)};
  // log m = 2 s + 2 s^3 / 3 + 2 s^5 / 5 + ...
  const auto [m, e] = mantissa_and_exponent(base);
  const Wide s = over(m - V(1), Wide::sum(m, V(1)));
  const Wide square = s * s;
  const V later = polynomial(square.high, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15, 2. / 17, 2. / 19, 2. / 21,
                             2. / 23, 2. / 25);
  const Wide factor = Wide::sum(V(2. / 3), fma(square.high, later, V(3.700743415417188e-17)));
  const Wide t = Wide{exponent} * (Wide{e} * ln2 + Wide{s.high + s.high, s.low + s.low} + s * square * factor);

  const Octaves<typename V::value_type, 0> octaves(t.high, t.high);
  const Wide r = t + Wide{-octaves.count()} * ln2;
  const V bend = polynomial(r.high, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880,
                            1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800);
  const Wide line = Wide::sum(V(1), r.high);
  const V curve = times(times(r.high, r.high), bend);
  const V result = times(octaves.scale(), line.high + (curve + fma(r.low, line.high + curve, line.low)));
  const V nan(std::numeric_limits<double>::quiet_NaN());
  const auto is_normal = (base >= V(std::numeric_limits<double>::min())) & (base <= V(0x1p1023));
  const auto vanishes = ((base == V(0)) & (exponent > V(0))) | (is_normal & (t.high < V(-746)));
  return select(is_normal & (abs(t.high) < V(700)), result, select(vanishes, V(0), nan));
}

/// C's `pow`. The lanes for which vectors may wrongly give NaN, as they do for 0^0, go to `std::pow`.
template <class C>
[[gnu::noinline, gnu::flatten]] Batch<C> real_power(Batch<C> base, Batch<C> exponent) {
  using V = Batch<C>;
  const auto by_lanes = [&] { return per_lane(base, exponent, [](C x, C y) { return std::pow(x, y); }); };
  const auto is_whole = [](V x) { return trunc(x) == x; };
  V size;
  if constexpr (std::is_same_v<C, float>) {
    size = in_doubles(abs(base), exponent, [](auto x, auto y) { return rough_power(x, y); });
  } else if constexpr (has_fma) {
    size = fine_power(abs(base), exponent);
  } else {
    return by_lanes();
  }
  const V result = select(is_whole(exponent) & ~is_whole(exponent * V(0.5)), copysign(size, base), size);
  const auto is_complex = (base < V(0)) & ~is_whole(exponent);
  const auto is_surely_nan = (isnan(base) & (exponent != V(0))) | (is_complex & ~isinf(base));
  const auto is_special = (isnan(size) | is_complex) & ~is_surely_nan;
  return select(is_surely_nan, V(std::numeric_limits<C>::quiet_NaN()),
                xsimd::any(is_special) ? select(is_special, by_lanes(), result) : result);
}

/// `base` to the power of `halves / 2`, by repeated squaring. A `Number` has more digits than the result keeps.
template <class Number>
PLEAT_INLINE Number power_by_squaring(Number base, int halves) {
  const Batch<double> one(1);
  Number result = halves % 2 == 0 ? Number{one} : root(base);
  for (int bits = std::abs(halves) / 2; bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result = result * base;
    if (bits > 1) base = base * base;
  }
  return halves < 0 ? over(one, result) : result;
}

/// `pow` for an exponent of `halves / 2` in all lanes. The lanes that meet NaN, or leave the range, go to `real_power`.
template <class C>
[[gnu::noinline, gnu::flatten]] Batch<C> power_of_halves(Batch<C> base, int halves) {
  using V = Batch<C>;
  const V x = halves % 2 == 0 ? base : base + V(0);  // The root of -0 would be -0.
  V result(std::numeric_limits<C>::quiet_NaN());
  if (halves == 1 || halves == -2) {
    result = halves == 1 ? root(x) : over(V(1), x);
  } else if constexpr (std::is_same_v<C, float>) {
    result = in_doubles(x, x, [&](auto wide, auto /*same*/) { return power_by_squaring(wide, halves); });
  } else if constexpr (has_fma) {
    const auto [high, low] = power_by_squaring(DoubleDouble{x}, halves);
    const auto has_all_digits = (min(abs(x), abs(high)) > V(0x1p-900)) & (abs(high) < V(0x1p900));
    result = select(has_all_digits, high + low, select(x == V(0), high, result));
  }
  if (!xsimd::any(isnan(result))) return result;
  return select(isnan(result), real_power(base, V(static_cast<C>(halves) / 2)), result);
}

/// `pow` for one exponent, which is a multiple of a half up to 32.
template <class C>
PLEAT_INLINE Batch<C> simple_power(Batch<C> base, C exponent) {
  if (exponent == 2) return times(base, base);
  if (exponent == 1) return base;
  if (exponent == 3) return times(times(base, base), base);
  return power_of_halves(base, static_cast<int>(2 * exponent));
}

/// `pow` for any exponents. Each lane takes the way that it would take alone, so its bits do not depend on the others.
template <class C>
[[gnu::noinline]] Batch<C> mixed_power(Batch<C> base, Batch<C> exponent) {
  using V = Batch<C>;
  auto is_waiting = (trunc(exponent + exponent) == exponent + exponent) & (abs(exponent) <= V(32));
  V result = xsimd::all(is_waiting) ? base : real_power(base, exponent);
  for (size_t lane = 0; xsimd::any(is_waiting); ++lane) {
    const C own = std::bit_cast<Vector<C, V::size>>(exponent)[lane];
    const auto is_alike = is_waiting & (exponent == V(own));
    if (xsimd::any(is_alike)) result = select(is_alike, simple_power(base, own), result);
    is_waiting = is_waiting & ~is_alike;
  }
  return result;
}

template <class C>
PLEAT_INLINE Batch<C> power(Batch<C> base, Batch<C> exponent) {
  if (xsimd::all(exponent == Batch<C>(2))) return times(base, base);
  if (xsimd::all(exponent == Batch<C>(1))) return base;
  if (xsimd::all(exponent == Batch<C>(3))) return times(times(base, base), base);
  if constexpr (std::is_integral_v<C>) {
    return whole_power(base, exponent);
  } else {
    return mixed_power(base, exponent);
  }
}

/// C's `atan2`, from the angle to the nearer axis.
template <class C>
[[gnu::noinline]] Batch<C> angle(Batch<C> y, Batch<C> x) {
  using V = Batch<C>;
  const V pi(std::numbers::pi_v<C>);
  const auto steep = abs(y) > abs(x);
  const V slope = abs(over(select(steep, x, y), select(steep, y, x)));
  // Two zeros or two infinities have no quotient.
  const V nearer = xsimd::atan(select(abs(y) == abs(x), select(y == V(0), V(0), V(1)), slope));
  const V acute = select(steep, pi * V(0.5) - nearer, nearer);
  return copysign(select(has_sign(x), pi - acute, acute), y);
}

}  // namespace pleat::PLEAT_DETAIL::op
