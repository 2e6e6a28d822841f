// The functions on batches that scalar operations need, and that xsimd lacks or does not compute exactly.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <pleat/core/error.hpp>
#include <pleat/scalar/simd.hpp>
#include <type_traits>

namespace pleat::detail::op {

template <class C>
using Batch = xsimd::batch<C>;

template <class C, class F>
[[gnu::noinline]] Batch<C> per_lane(Batch<C> a, Batch<C> b, F function) {
  std::array<C, Batch<C>::size> left{};
  std::array<C, Batch<C>::size> right{};
  a.store_unaligned(left.data());
  b.store_unaligned(right.data());
  for (size_t i = 0; i < left.size(); ++i) left[i] = function(left[i], right[i]);
  return xsimd::load_unaligned(left.data());
}

template <class C>
C checked_divisor(C divisor) {
  if (divisor == 0) fail<Error>("integer division by zero");
  return divisor;
}

[[noreturn]] inline void fail_index(const char* operation, int64_t index, int64_t extent) {
  fail<IndexError>(operation, ": index ", index, " is out of range for an extent of ", extent);
}

/// `index`, if it is from `low` up to, but without, `extent`. Those two are the same in all lanes.
template <class C>
PLEAT_INLINE Batch<C> in_range(const char* operation, Batch<C> index, Batch<C> low, Batch<C> extent) {
  if (xsimd::all((low <= index) & (index < extent))) return index;
  return per_lane(index, low, [operation, count = extent.get(0)](C given, C least) {
    if (given < least || given >= count) fail_index(operation, given, count);
    return given;
  });
}

/// The product. Integers wrap, which xsimd's stand-in for a missing instruction does not promise.
template <class C>
PLEAT_INLINE Batch<C> times(Batch<C> a, Batch<C> b) {
  if constexpr (std::is_integral_v<C>) {
    using Unsigned = Vector<std::make_unsigned_t<C>, Batch<C>::size>;
    return std::bit_cast<typename Batch<C>::register_type>(std::bit_cast<Unsigned>(a) * std::bit_cast<Unsigned>(b));
  } else {
    return a * b;
  }
}

// For NEON, xsimd only estimates a float's quotient and square root, so that x / x may be less than 1.
template <class C>
PLEAT_INLINE Batch<C> over(Batch<C> a, Batch<C> b) {
  using Native = Vector<C, Batch<C>::size>;
  return std::bit_cast<typename Batch<C>::register_type>(std::bit_cast<Native>(a) / std::bit_cast<Native>(b));
}

template <class C>
PLEAT_INLINE Batch<C> root(Batch<C> x) {
#if XSIMD_WITH_NEON64
  if constexpr (std::is_same_v<C, float> && Batch<C>::size == 4) return vsqrtq_f32(x);
#endif
  return sqrt(x);
}

// Both give NaN if either operand is NaN. x86's own instructions give their second operand then.
template <class C>
PLEAT_INLINE Batch<C> larger(Batch<C> a, Batch<C> b) {
#ifdef __AVX512F__
  if constexpr (std::is_same_v<C, float>) return _mm512_mask_max_ps(b, _mm512_cmp_ps_mask(b, b, _CMP_ORD_Q), b, a);
#elif defined(__AVX__)
  if constexpr (std::is_same_v<C, float>) return _mm256_or_ps(_mm256_max_ps(b, a), _mm256_cmp_ps(b, b, _CMP_UNORD_Q));
#endif
  if constexpr (std::is_floating_point_v<C>) return select((b > a) | isnan(b), b, a);
  return max(a, b);
}

template <class C>
PLEAT_INLINE Batch<C> smaller(Batch<C> a, Batch<C> b) {
#ifdef __AVX512F__
  if constexpr (std::is_same_v<C, float>) return _mm512_mask_min_ps(b, _mm512_cmp_ps_mask(b, b, _CMP_ORD_Q), b, a);
#elif defined(__AVX__)
  if constexpr (std::is_same_v<C, float>) return _mm256_or_ps(_mm256_min_ps(b, a), _mm256_cmp_ps(b, b, _CMP_UNORD_Q));
#endif
  if constexpr (std::is_floating_point_v<C>) return select((b < a) | isnan(b), b, a);
  return min(a, b);
}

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

/// C's integer `/`, with an `Error` or a wrapped result where that would raise a signal.
template <class C>
Batch<C> quotient(Batch<C> a, Batch<C> b) {
  return per_lane(
      a, b, [](C x, C y) { return y == -1 ? static_cast<C>(-static_cast<uint64_t>(x)) : x / checked_divisor(y); });
}

/// C's `%` or `fmod`.
template <class C>
Batch<C> modulo(Batch<C> a, Batch<C> b) {
  if constexpr (std::is_integral_v<C>) {
    return per_lane(a, b, [](C x, C y) { return y == -1 ? 0 : x % checked_divisor(y); });
  } else {
    return per_lane(a, b, [](C x, C y) { return std::fmod(x, y); });
  }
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

template <class C>
PLEAT_INLINE Batch<C> power(Batch<C> base, Batch<C> exponent) {
  if (xsimd::all(exponent == Batch<C>(2))) return times(base, base);
  if (xsimd::all(exponent == Batch<C>(1))) return base;
  if (xsimd::all(exponent == Batch<C>(3))) return times(times(base, base), base);
  if constexpr (std::is_integral_v<C>) {
    return per_lane(base, exponent, integer_power<C>);
  } else {
    return per_lane(base, exponent, [](C x, C y) { return std::pow(x, y); });
  }
}

template <class C>
Batch<C> angle(Batch<C> y, Batch<C> x) {
  return per_lane(y, x, [](C a, C b) { return std::atan2(a, b); });
}

}  // namespace pleat::detail::op
