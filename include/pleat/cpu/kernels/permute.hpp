// Picks the lanes of a vector by indices that are known only at run time.
#pragma once

#include <bit>
#include <cstdint>
#include <pleat/scalar/simd.hpp>

namespace pleat::PLEAT_DETAIL {

#if defined(__AVX512F__) || defined(__AVX2__)
inline constexpr bool permutes_by_vector = true;
#else
inline constexpr bool permutes_by_vector = false;
#endif

/// The lanes of two vectors at `places`, counted through both.
template <class C>
PLEAT_INLINE Pack<C> permuted([[maybe_unused]] const Pack<C>& low, [[maybe_unused]] const Pack<C>& high,
                              [[maybe_unused]] const int32_t* places) {
  static_assert(sizeof(C) == 4 && permutes_by_vector);
  using Register = typename xsimd::batch<C>::register_type;
#ifdef __AVX512F__
  return {std::bit_cast<Register>(
      _mm512_permutex2var_ps(std::bit_cast<__m512>(low), _mm512_loadu_si512(places), std::bit_cast<__m512>(high)))};
#elif defined(__AVX2__)
  const __m256i at = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(places));
  return {std::bit_cast<Register>(_mm256_blendv_ps(_mm256_permutevar8x32_ps(std::bit_cast<__m256>(low), at),
                                                   _mm256_permutevar8x32_ps(std::bit_cast<__m256>(high), at),
                                                   std::bit_cast<__m256>(_mm256_slli_epi32(at, 28))))};
#else
  return {Register{}};
#endif
}

}  // namespace pleat::PLEAT_DETAIL
