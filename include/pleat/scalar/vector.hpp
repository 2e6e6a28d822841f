// The processor's vectors, as xsimd and the compiler have them, and what the compilers need to keep them in registers.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <pleat/core/linkage.hpp>
#include <pleat/scalar/ieee.hpp>
#include <type_traits>
#include <utility>

// g++ 12 warns about its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
// Without optimisation, g++ makes macros of these two intrinsics, with casts that xsimd 8's batches do not allow.
#if defined(__AVX512BW__) && !defined(__OPTIMIZE__) && !defined(__clang__)
#include <immintrin.h>
#undef _mm512_mask_blend_epi8
#undef _mm512_mask_blend_epi16
#define _mm512_mask_blend_epi8(mask, a, b) _mm512_mask_mov_epi8(a, mask, b)
#define _mm512_mask_blend_epi16(mask, a, b) _mm512_mask_mov_epi16(a, mask, b)
#endif
#include <xsimd/xsimd.hpp>
#pragma GCC diagnostic pop

// The pragma of core/debug_build.hpp passes over the friends of a class template, unless they are declared again.
#ifdef PLEAT_OPTIMISED_BY_PRAGMA
namespace xsimd {
#define PLEAT_FRIEND(T, name) batch<T> name(const batch<T>&, const batch<T>&) noexcept;
#define PLEAT_FRIENDS(T)                                                                          \
  static_assert(sizeof(batch<T>) > 0, "this instantiates the class, and so defines its friends"); \
  PLEAT_FRIEND(T, operator+)                                                                      \
  PLEAT_FRIEND(T, operator-)                                                                      \
  PLEAT_FRIEND(T, operator*)                                                                      \
  PLEAT_FRIEND(T, operator/)                                                                      \
  PLEAT_FRIEND(T, operator&)                                                                      \
  PLEAT_FRIEND(T, operator|)                                                                      \
  PLEAT_FRIEND(T, operator^)
PLEAT_FRIENDS(float)
PLEAT_FRIENDS(double)
PLEAT_FRIENDS(int32_t)
PLEAT_FRIENDS(int64_t)
#undef PLEAT_FRIENDS
#undef PLEAT_FRIEND
}  // namespace xsimd
#endif

// For the layers of a kernel, which are only fast as one function. A build without optimisation is spared the work.
#ifdef __OPTIMIZE__
#define PLEAT_INLINE [[gnu::always_inline]] inline
#else
#define PLEAT_INLINE inline
#endif
// g++ flattens a kernel's lambdas too, and clang has to be asked.
#ifdef __clang__
#define PLEAT_INLINE_LAMBDA __attribute__((always_inline))
#else
#define PLEAT_INLINE_LAMBDA
#endif
#define PLEAT_UNROLL _Pragma("GCC unroll 64")
#ifdef __NVCC__
#pragma nv_diag_suppress 1675  // it does not know that pragma, and hands it on
#endif

namespace pleat::PLEAT_DETAIL {

inline constexpr int lanes = xsimd::batch<float>::size;
inline constexpr int vector_bytes = lanes * sizeof(float);
#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int vector_registers = 32;
#else
inline constexpr int vector_registers = 16;
#endif

/// The compiler's own vector type. It converts and shuffles, which xsimd 8 cannot.
template <class T, int Size = lanes>
struct VectorOf {
  using type [[gnu::vector_size(Size * sizeof(T))]] = T;
};
template <class T, int Size = lanes>
using Vector = typename VectorOf<T, Size>::type;

/// The given lanes of two vectors, counted through both.
template <int... Lanes, class V>
PLEAT_INLINE auto shuffled(V a, V b) {
#ifdef __NVCC__  // it loses the `...` in a call of the built-in
  using T = std::remove_cvref_t<decltype(a[0])>;
  constexpr int size = sizeof(V) / sizeof(T);
  const std::array<T, sizeof...(Lanes)> picked{(Lanes < size ? a : b)[Lanes % size]...};
  return std::bit_cast<Vector<T, sizeof...(Lanes)>>(picked);
#else
  return __builtin_shufflevector(a, b, Lanes...);
#endif
}

/// Every other one of a run of elements, given its first and its last vector, which share one.
template <class V, size_t... I>
PLEAT_INLINE V every_other_of(V low, V high, std::index_sequence<I...> /*lanes*/) {
  return shuffled<(2 * I < sizeof...(I) ? 2 * I : 2 * I + 1)...>(low, high);
}

/// Stores an aligned vector without reading its cache line. Other processors notice by themselves when they can.
PLEAT_INLINE void stream(std::byte* to, Vector<int32_t> value) {
#ifdef __AVX512F__
  _mm512_stream_si512(reinterpret_cast<__m512i*>(to), std::bit_cast<__m512i>(value));
#elif defined(__AVX__)
  _mm256_stream_si256(reinterpret_cast<__m256i*>(to), std::bit_cast<__m256i>(value));
#elif defined(__SSE2__)
  _mm_stream_si128(reinterpret_cast<__m128i*>(to), std::bit_cast<__m128i>(value));
#else
  std::memcpy(to, &value, sizeof value);
#endif
  asm volatile("");  // Else clang merges it with a plain store in another branch.
}

/// Lets other threads see what this one has streamed.
inline void finish_streaming() {
#ifdef __SSE2__
  _mm_sfence();
#endif
}

}  // namespace pleat::PLEAT_DETAIL
