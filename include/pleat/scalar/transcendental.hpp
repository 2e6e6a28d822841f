// The transcendental functions of batches for which xsimd's are slow, or miss C's special cases.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <numbers>
#include <pleat/scalar/intrinsics.hpp>
#include <type_traits>

namespace pleat::detail::op {

/// Within about one unit in the last place, and a third faster than xsimd's. Results below 2^-125 are zero.
PLEAT_INLINE Batch<float> exp(Batch<float> x) {
  using V = Batch<float>;
  // x = n ln 2 + r. Adding this rounds n, and leaves the exponent of 2^(n - 1) in the lowest bits.
  const V rounder(0x1.8p23F + 126);
  // Only n is bounded. A NaN, or what is too large, reaches the result through r.
  const V shifted = fma(min(x, V(89)), V(std::numbers::log2e_v<float>), rounder);
  const V n = shifted - rounder;
  const V r = fma(n, V(-1.42860677e-6F), fma(n, V(-0.693145752F), x));
  const V r2 = r * r;
  const V high = fma(V(0.00275027775F), r2, fma(V(0.0167378485F), r, V(0.0833390653F)));
  const V twice = fma(fma(high, r2, fma(V(0.333330363F), r, V(0.999999762F))), r2, r + r) + V(2);
  const V half_scale = std::bit_cast<V::register_type>(std::bit_cast<Vector<uint32_t>>(shifted) << 23);
  const auto result = std::bit_cast<Vector<float>>(twice * half_scale);
  return std::bit_cast<V::register_type>(std::bit_cast<Vector<float>>(x) < -86.6F ? 0 : result);
}

/// The coefficients begin with the highest power's.
template <class C, class... Lower>
PLEAT_INLINE Batch<C> polynomial(Batch<C> x, C highest, Lower... lower) {
  Batch<C> total(highest);
  return ((total = fma(total, x, Batch<C>(lower))), ...);
}

/// Within two units in the last place. Both polynomials are minimax fits; the second is of log(1 - erf) from 1 to 4.
PLEAT_INLINE Batch<float> erf(Batch<float> x) {
  using V = Batch<float>;
  const V size = abs(x);
  const V near = polynomial(x * x, 7.85381053e-5F, -8.01017974e-4F, 0.00518832635F, -0.026853811F, 0.112835854F,
                            -0.37612626F, 0.128379166F);
  const V far = polynomial(min(size, V(4)) - V(1), 1.85575729e-4F, -0.0018261706F, 0.00989090279F, -0.041500695F,
                           -0.84311831F, -2.6389668F, -1.84960556F);
  return select(size >= V(1), copysign(V(1) - exp(far), x), fma(near, x, x));
}

template <class C>
C integer_power(C base, C exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  auto factor = static_cast<uint64_t>(base);
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1, factor *= factor) {
    if ((bits & 1) != 0) result *= factor;
  }
  return static_cast<C>(result);
}

/// e^(exponent log base) for `float`s, to 30 bits. Half as many terms as in `double`'s own functions give those.
PLEAT_INLINE Batch<double> rough_power(Batch<double> base, Batch<double> exponent) {
  using V = Batch<double>;
  using Bits = Vector<uint64_t, V::size>;
  const auto number = [](Bits bits) { return V(std::bit_cast<V::register_type>(bits)); };
  // base = m 2^e, with m from sqrt(1/2) to sqrt(2).
  const Bits biased =
      (std::bit_cast<Bits>(base) + (std::bit_cast<uint64_t>(1.0) - std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2))) >>
      52;
  const V e = number(biased | std::bit_cast<uint64_t>(0x1p52)) - V(0x1p52 + 1023);
  const V m = number(std::bit_cast<Bits>(base) - ((biased - 1023) << 52));
  const V s = over(m - V(1), m + V(1));
  const V finite =
      fma(e, V(std::numbers::ln2), s * polynomial(s * s, 2. / 13, 2. / 11, 2. / 9, 2. / 7, 2. / 5, 2. / 3, 2.));
  const V infinity(std::numeric_limits<double>::infinity());
  const V t = exponent * select(base == V(0), -infinity, select(base < infinity, finite, base));

  const V bounded = select(abs(t) > V(200), copysign(V(200), t), t);
  const V rounder(0x1.8p52 + 1023);
  const V shifted = fma(bounded, V(std::numbers::log2e), rounder);
  const V r = fma(rounder - shifted, V(std::numbers::ln2), bounded);
  return polynomial(r, 1. / 40320, 1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, 0.5, 1., 1.) *
         number(std::bit_cast<Bits>(shifted) << 52);
}

/// For a base that is not negative, and an exponent that is the same in all lanes.
PLEAT_INLINE Batch<double> power_of_halves(Batch<double> base, int halves) {
  Batch<double> result = halves % 2 == 0 ? Batch<double>(1) : root(base);
  for (int i = std::abs(halves); i >= 2; i -= 2) result *= base;
  return halves < 0 ? over(Batch<double>(1), result) : result;
}

/// C's `pow`. A `float` goes through `double`, unless that leaves a NaN, as 0^0 does.
template <class C>
[[gnu::noinline, gnu::flatten]] Batch<C> real_power(Batch<C> base, Batch<C> exponent) {
  using V = Batch<C>;
  if (xsimd::all(exponent == V(-1))) return over(V(1), base);
  if (xsimd::all((exponent == V(0.5)) & (base >= V(0)))) return root(abs(base));
  if constexpr (std::is_same_v<C, float>) {
    const auto is_whole = [](V x) { return trunc(x) == x; };
    const float first = exponent.get(0);
    const bool simple = xsimd::all((exponent == V(first)) & is_whole(exponent + exponent) & (abs(exponent) <= V(7)));
    const V size = in_doubles(abs(base), exponent, [&](auto x, auto y) {
      return simple ? power_of_halves(x, static_cast<int>(2 * first)) : rough_power(x, y);
    });
    if (!xsimd::any(isnan(size) | ((base < V(0)) & ~is_whole(exponent))))
      return select(is_whole(exponent) & ~is_whole(exponent * V(0.5)), copysign(size, base), size);
  }
  return per_lane(base, exponent, [](C x, C y) { return std::pow(x, y); });
}

template <class C>
PLEAT_INLINE Batch<C> power(Batch<C> base, Batch<C> exponent) {
  if (xsimd::all(exponent == Batch<C>(2))) return times(base, base);
  if (xsimd::all(exponent == Batch<C>(1))) return base;
  if (xsimd::all(exponent == Batch<C>(3))) return times(times(base, base), base);
  if constexpr (std::is_integral_v<C>) {
    return per_lane(base, exponent, integer_power<C>);
  } else {
    return real_power(base, exponent);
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

}  // namespace pleat::detail::op
