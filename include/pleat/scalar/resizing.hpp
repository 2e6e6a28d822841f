// Conversions of a vector between 32-bit lanes and the narrower elements that memory holds.
#pragma once

#include <bit>
#include <cstdint>
#include <pleat/core/half.hpp>
#include <pleat/scalar/vector.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL {

/// Converts each lane as `static_cast` does.
template <class To, class V>
PLEAT_INLINE auto converted_lanes(V from) {
  return __builtin_convertvector(from, Vector<To, sizeof(V) / sizeof(from[0])>);
}

/// g++ 12 takes six instructions for what x86 does in one, and converts bytes to 32 bits a lane at a time.
template <class Narrow>
PLEAT_INLINE Vector<int32_t> extended_lanes(Vector<Narrow> from) {
#ifdef __AVX512F__
  if constexpr (sizeof(Narrow) == 1) {
    const auto bytes = std::bit_cast<__m128i>(from);
    return std::bit_cast<Vector<int32_t>>(std::is_signed_v<Narrow> ? _mm512_cvtepi8_epi32(bytes)
                                                                   : _mm512_cvtepu8_epi32(bytes));
  } else {
    const auto halves = std::bit_cast<__m256i>(from);
    return std::bit_cast<Vector<int32_t>>(std::is_signed_v<Narrow> ? _mm512_cvtepi16_epi32(halves)
                                                                   : _mm512_cvtepu16_epi32(halves));
  }
#elif defined(__AVX2__)
  if constexpr (sizeof(Narrow) == 1) {
    const __m128i bytes = _mm_cvtsi64_si128(std::bit_cast<int64_t>(from));
    return std::bit_cast<Vector<int32_t>>(std::is_signed_v<Narrow> ? _mm256_cvtepi8_epi32(bytes)
                                                                   : _mm256_cvtepu8_epi32(bytes));
  } else {
    const auto halves = std::bit_cast<__m128i>(from);
    return std::bit_cast<Vector<int32_t>>(std::is_signed_v<Narrow> ? _mm256_cvtepi16_epi32(halves)
                                                                   : _mm256_cvtepu16_epi32(halves));
  }
#elif defined(__SSE2__) && !defined(__AVX__)
  // Each element is doubled until it fills its lane, and then shifted down.
  __m128i copies;
  if constexpr (sizeof(Narrow) == 1) {
    copies = _mm_cvtsi32_si128(std::bit_cast<int32_t>(from));
    copies = _mm_unpacklo_epi8(copies, copies);
  } else {
    copies = _mm_set_epi64x(0, std::bit_cast<int64_t>(from));
  }
  using Words = Vector<std::conditional_t<std::is_signed_v<Narrow>, int32_t, uint32_t>>;
  return std::bit_cast<Vector<int32_t>>(std::bit_cast<Words>(_mm_unpacklo_epi16(copies, copies)) >>
                                        (32 - 8 * sizeof(Narrow)));
#else
  return converted_lanes<int32_t>(converted_lanes<std::conditional_t<sizeof(Narrow) == 1, int16_t, Narrow>>(from));
#endif
}

template <class Narrow>
PLEAT_INLINE Vector<Narrow> truncated_lanes(Vector<int32_t> from) {
#ifdef __AVX512F__
  if constexpr (sizeof(Narrow) == 1)
    return std::bit_cast<Vector<Narrow>>(_mm512_maskz_cvtepi32_epi8(0xffff, std::bit_cast<__m512i>(from)));
#elif defined(__AVX2__)
  // g++ 12 would mask, pack and permute for each halving.
  const __m128i lows = sizeof(Narrow) == 1 ? _mm_set1_epi32(0x0c080400) : _mm_set1_epi64x(0x0d0c090805040100);
  const __m256i halves = _mm256_shuffle_epi8(std::bit_cast<__m256i>(from), _mm256_set_m128i(lows, lows));
  const __m128i first = _mm256_castsi256_si128(halves);
  const __m128i second = _mm256_extracti128_si256(halves, 1);
  if constexpr (sizeof(Narrow) == 1) {
    return std::bit_cast<Vector<Narrow>>(_mm_cvtsi128_si64(_mm_unpacklo_epi32(first, second)));
  } else {
    return std::bit_cast<Vector<Narrow>>(_mm_unpacklo_epi64(first, second));
  }
#elif defined(__SSE2__) && !defined(__AVX__)
  if constexpr (sizeof(Narrow) == 1) {
    const auto bytes = std::bit_cast<__m128i>(from & 0xff);
    const __m128i halves = _mm_packs_epi32(bytes, bytes);
    return std::bit_cast<Vector<Narrow>>(_mm_cvtsi128_si32(_mm_packus_epi16(halves, halves)));
  }
#endif
  return converted_lanes<Narrow>(converted_lanes<int16_t>(from));
}

/// Rounds to the 16-bit float `T`, and gives its bits.
template <class T>
PLEAT_INLINE Vector<uint32_t> encoded_lanes(Vector<float> from) {
  return T::Format::template encode<Vector<float>>(std::bit_cast<Vector<uint32_t>>(from));
}

PLEAT_INLINE Vector<uint16_t> to_halves(Vector<float> from) {
#ifdef __AVX512F__
  return std::bit_cast<Vector<uint16_t>>(_mm512_maskz_cvtps_ph(0xffff, from, 0));
#elif defined(__F16C__)
  return std::bit_cast<Vector<uint16_t>>(_mm256_cvtps_ph(from, 0));
#else
  return converted_lanes<uint16_t>(encoded_lanes<Half>(from));
#endif
}

/// The values of 16-bit floats, given their bits.
template <class T>
PLEAT_INLINE Vector<float> decoded_lanes(Vector<uint16_t> bits) {
#ifdef __AVX512F__
  if constexpr (std::is_same_v<T, Half>) return _mm512_maskz_cvtph_ps(0xffff, std::bit_cast<__m256i>(bits));
#elif defined(__F16C__)
  if constexpr (std::is_same_v<T, Half>) return _mm256_cvtph_ps(std::bit_cast<__m128i>(bits));
#endif
  const auto words = std::bit_cast<Vector<uint32_t>>(extended_lanes<uint16_t>(bits));
  return std::bit_cast<Vector<float>>(T::Format::template decode<Vector<float>>(words));
}

/// Converts one element as `static_cast` does, in one instruction where the processor has it.
template <class To, class From>
PLEAT_INLINE To converted_element(From from) {
#ifdef __F16C__
  if constexpr (std::is_same_v<From, Half>) return _cvtsh_ss(std::bit_cast<uint16_t>(from));
  if constexpr (std::is_same_v<To, Half>) return std::bit_cast<Half>(_cvtss_sh(from, 0));
#endif
  return static_cast<To>(from);
}

}  // namespace pleat::PLEAT_DETAIL
