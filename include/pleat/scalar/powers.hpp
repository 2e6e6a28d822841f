// `pow` and `atan2` of batches, with C's special cases.
#pragma once

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <numbers>
#include <pleat/scalar/transcendental.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL::op {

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
template <std::same_as<Batch<double>> V>
PLEAT_INLINE V rough_power(V base, V exponent) {
  // base = m 2^e, with m from sqrt(1/2) to sqrt(2).
  const auto biased =
      (bits_of(base) + (std::bit_cast<uint64_t>(1.0) - std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2))) >> 52;
  const V e = from_bits<double>(biased | std::bit_cast<uint64_t>(0x1p52)) - V(0x1p52 + 1023);
  const V m = from_bits<double>(bits_of(base) - ((biased - 1023) << 52));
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

/// For a base that is not negative, and an exponent that is the same in all lanes.
template <class V>
PLEAT_INLINE V power_of_halves(V base, int halves) {
  V result = halves % 2 == 0 ? V(1) : root(base);
  for (int i = std::abs(halves); i >= 2; i -= 2) result *= base;
  return halves < 0 ? over(V(1), result) : result;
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

}  // namespace pleat::PLEAT_DETAIL::op
