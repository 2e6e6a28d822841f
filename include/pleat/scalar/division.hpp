// Exact quotients and remainders of batches. What `double` cannot hold exactly goes a lane at a time.
#pragma once

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <pleat/core/error.hpp>
#include <pleat/scalar/intrinsics.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL::op {

template <class C>
C checked_divisor(C divisor) {
  if (divisor == 0) fail<Error>("integer division by zero");
  return divisor;
}

/// C's integer `/`, with an `Error` or a wrapped result where that would raise a signal.
template <class C>
[[gnu::noinline]] Batch<C> quotient(Batch<C> a, Batch<C> b) {
  if constexpr (sizeof(C) == 4) {
    if (!xsimd::any((b == Batch<C>(0)) | (b == Batch<C>(-1))))
      return in_doubles(a, b, [](auto x, auto y) { return over(x, y); });
  } else {
    // Few processors convert between these two. The bits of the reals around this one count as the integers do.
    const Batch<double> middle(0x1.8p52);
    const auto zero = std::bit_cast<Batch<C>>(middle);
    const auto real = [&](Batch<C> x) { return std::bit_cast<Batch<double>>(x + zero) - middle; };
    const Batch<C> limit(C{1} << 51);
    if (xsimd::all((a < limit) & (a > -limit) & (b < limit) & (b > -limit) & (b != Batch<C>(0))))
      return std::bit_cast<Batch<C>>(trunc(over(real(a), real(b))) + middle) - zero;
  }
  return per_lane(
      a, b, [](C x, C y) { return y == -1 ? static_cast<C>(-static_cast<uint64_t>(x)) : x / checked_divisor(y); });
}

/// C's `%`.
template <std::integral C>
PLEAT_INLINE Batch<C> modulo(Batch<C> a, Batch<C> b) {
  return a - times(quotient(a, b), b);
}

/// C's `fmod`.
template <std::floating_point C>
[[gnu::noinline]] Batch<C> modulo(Batch<C> a, Batch<C> b) {
  using V = Batch<C>;
  using Limits = std::numeric_limits<C>;
  if (!xsimd::any((abs(a) >= abs(b) * V(1 / Limits::epsilon())) | (abs(b) == V(Limits::infinity())))) {
    if constexpr (has_fma) {
      // The quotient may have rounded up to the next whole number. The rest is exact either way.
      const V rest = fma(-trunc(over(abs(a), abs(b))), abs(b), abs(a));
      return copysign(select(rest < V(0), rest + abs(b), rest), a);
    } else if constexpr (std::is_same_v<C, float>) {
      // The product has at most 47 bits, so nothing is rounded.
      return copysign(in_doubles(a, b, [](auto x, auto y) { return x - trunc(over(x, y)) * y; }), a);
    }
  }
  if constexpr (has_fma && std::is_same_v<C, float>)
    return in_doubles(a, b, [](auto x, auto y) { return modulo(x, y); });
  return per_lane(a, b, [](C x, C y) { return std::fmod(x, y); });
}

}  // namespace pleat::PLEAT_DETAIL::op
