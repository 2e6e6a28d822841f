// The functions on batches that scalar operations need, and that xsimd lacks or does not compute exactly.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <pleat/core/error.hpp>
#include <pleat/scalar/simd.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL::op {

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

/// Applies `function` to operands of 32 bits as `double`, and converts its result back.
template <class C>
PLEAT_INLINE Batch<C> in_doubles(Batch<C> a, Batch<C> b, const auto& function) {
  const Pack<double> left = Simd::convert<double>(Pack<C>{a});
  const Pack<double> right = Simd::convert<double>(Pack<C>{b});
  const Pack<double> result{function(left.part[0], right.part[0]), function(left.part[1], right.part[1])};
  return Simd::convert<C>(result).part[0];
}

/// Whether the sign bit is set, as it is in -0.
template <class C>
PLEAT_INLINE auto has_sign(Batch<C> x) {
  return copysign(Batch<C>(1), x) < Batch<C>(0);
}

// Without an instruction for it, xsimd rounds by way of integers, which have no -0.
#ifndef __SSE4_1__
template <class C>
PLEAT_INLINE Batch<C> floor(Batch<C> x) {
  return copysign(xsimd::floor(x), x);
}

template <class C>
PLEAT_INLINE Batch<C> ceil(Batch<C> x) {
  return copysign(xsimd::ceil(x), x);
}

template <class C>
PLEAT_INLINE Batch<C> trunc(Batch<C> x) {
  return copysign(xsimd::trunc(x), x);
}
#endif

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

/// The compiler's own type for arithmetic on a batch. Integers wrap, which xsimd's stand-ins do not promise.
template <class C>
using Native =
    Vector<typename std::conditional_t<std::is_integral_v<C>, std::make_unsigned<C>, std::type_identity<C>>::type,
           Batch<C>::size>;

template <class C>
PLEAT_INLINE Batch<C> plus(Batch<C> a, Batch<C> b) {
  return std::bit_cast<typename Batch<C>::register_type>(std::bit_cast<Native<C>>(a.data) +
                                                         std::bit_cast<Native<C>>(b.data));
}

// The count of a shift is from 0 up to the width of `C`. One to the right keeps the sign.
template <class C>
PLEAT_INLINE Batch<C> shifted_left(Batch<C> x, Batch<C> count) {
  return std::bit_cast<typename Batch<C>::register_type>(std::bit_cast<Native<C>>(x.data)
                                                         << std::bit_cast<Native<C>>(count.data));
}

template <class C>
PLEAT_INLINE Batch<C> shifted_right(Batch<C> x, Batch<C> count) {
  using Signed = Vector<C, Batch<C>::size>;
  return std::bit_cast<typename Batch<C>::register_type>(std::bit_cast<Signed>(x.data) >>
                                                         std::bit_cast<Signed>(count.data));
}

/// The upper 32 bits, without a sign.
template <std::same_as<int64_t> C>
PLEAT_INLINE Batch<C> upper_half(Batch<C> x) {
  return std::bit_cast<typename Batch<C>::register_type>(std::bit_cast<Native<C>>(x.data) >> 32);
}

/// The product of the lower 32 bits of each, without signs.
template <std::same_as<int64_t> C>
PLEAT_INLINE Batch<C> times_lower_halves(Batch<C> a, Batch<C> b) {
#ifdef __AVX512F__
  return _mm512_maskz_mul_epu32(0xff, a, b);
#elif defined(__AVX2__)
  return _mm256_mul_epu32(a, b);
#else
  return std::bit_cast<typename Batch<C>::register_type>((std::bit_cast<Native<C>>(a.data) & 0xffff'ffff) *
                                                         (std::bit_cast<Native<C>>(b.data) & 0xffff'ffff));
#endif
}

/// A rounded product. A compiler would fuse a plain one into the sum that follows it, in some places and not in others,
/// and `x * s - amax(x * s)` would not be zero at the maximum. The empty `asm` hides where the value came from.
template <class C>
PLEAT_INLINE Batch<C> times(Batch<C> a, Batch<C> b) {
  Native<C> product = std::bit_cast<Native<C>>(a.data) * std::bit_cast<Native<C>>(b.data);
  if constexpr (std::is_floating_point_v<C>) {
#ifdef __SSE2__
    asm("" : "+v"(product));
#elif defined(__aarch64__)
    asm("" : "+w"(product));
#else
    asm("" : "+m"(product));
#endif
  }
  return std::bit_cast<typename Batch<C>::register_type>(product);
}

#if defined(__FMA__) || defined(__AVX512F__) || XSIMD_WITH_NEON64
inline constexpr bool has_fma = true;
#else
inline constexpr bool has_fma = false;
#endif

/// `a * b + c`, rounded once if the processor `has_fma`. xsimd 8 would leave that to the compiler's flags.
template <class C>
PLEAT_INLINE Batch<C> fma(Batch<C> a, Batch<C> b, Batch<C> c) {
#ifdef __AVX512F__
  if constexpr (std::is_same_v<C, float>) return _mm512_fmadd_ps(a, b, c);
  if constexpr (std::is_same_v<C, double>) return _mm512_fmadd_pd(a, b, c);
#elif defined(__FMA__)
  if constexpr (std::is_same_v<C, float>) return _mm256_fmadd_ps(a, b, c);
  if constexpr (std::is_same_v<C, double>) return _mm256_fmadd_pd(a, b, c);
#elif XSIMD_WITH_NEON64
  if constexpr (std::is_same_v<C, float> && Batch<C>::size == 4) return vfmaq_f32(c, a, b);
  if constexpr (std::is_same_v<C, double> && Batch<C>::size == 2) return vfmaq_f64(c, a, b);
#endif
  return plus(times(a, b), c);
}

// For NEON, xsimd only estimates a float's quotient and square root, so that x / x may be less than 1.
template <class C>
PLEAT_INLINE Batch<C> over(Batch<C> a, Batch<C> b) {
  static_assert(std::is_floating_point_v<C>);
  return std::bit_cast<typename Batch<C>::register_type>(std::bit_cast<Native<C>>(a.data) /
                                                         std::bit_cast<Native<C>>(b.data));
}

template <class C>
PLEAT_INLINE Batch<C> root(Batch<C> x) {
#if XSIMD_WITH_NEON64
  if constexpr (std::is_same_v<C, float> && Batch<C>::size == 4) return vsqrtq_f32(x);
#endif
  return sqrt(x);
}

template <class C>
PLEAT_INLINE Batch<C> inverse_root(Batch<C> x) {
  return over(Batch<C>(1), root(x));
}

/// `x`, brought between two numbers. NaN becomes `low`. x86 has an instruction for each of these two choices.
template <class C>
PLEAT_INLINE Batch<C> confined(Batch<C> x, Batch<C> low, Batch<C> high) {
#ifdef __SSE2__
  return xsimd::min(xsimd::max(x, low), high);
#else
  return select(x > low, select(x < high, x, high), low);
#endif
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

}  // namespace pleat::PLEAT_DETAIL::op
