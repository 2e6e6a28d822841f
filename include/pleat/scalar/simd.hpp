// The machine on which the CPU runs formulas: the same number of lanes for every element type, held in xsimd batches.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <pleat/core/element.hpp>
#include <pleat/core/error.hpp>
#include <pleat/scalar/ieee.hpp>
#include <type_traits>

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

/// `lanes` values of a 32-bit type in one batch, or of a 64-bit type in two.
template <class C>
struct Pack {
  static constexpr int parts = 1;
  std::array<xsimd::batch<C>, parts> part;
};

/// It copies batch by batch. g++ 12 would copy the whole through memory, in pieces for which the next load has to wait.
template <class C>
requires(sizeof(C) == 8) struct Pack<C> {
  static constexpr int parts = 2;

  Pack() = default;
  PLEAT_INLINE Pack(xsimd::batch<C> low, xsimd::batch<C> high) : part{low, high} {}
  PLEAT_INLINE Pack(const Pack& other) : Pack(other.part[0], other.part[1]) {}
  PLEAT_INLINE Pack& operator=(const Pack& other) {
    part[0] = other.part[0];
    part[1] = other.part[1];
    return *this;
  }

  std::array<xsimd::batch<C>, parts> part;
};

struct Simd {
  template <class C>
  using Register = Pack<C>;
  static constexpr int width = lanes;

  template <class C>
  PLEAT_INLINE static Pack<C> splat(C value) {
    if constexpr (Pack<C>::parts == 1) {
      return {xsimd::batch<C>(value)};
    } else {
      return {xsimd::batch<C>(value), xsimd::batch<C>(value)};
    }
  }

  /// Applies `Op` for element type `T`.
  template <class Op, class T, class... Cs>
  PLEAT_INLINE static Pack<Compute<T>> apply(const Pack<Cs>&... operands) {
    if constexpr (Pack<Compute<T>>::parts == 1) {
      return {Op::template apply<T>(operands.part[0]...)};
    } else {
      return {Op::template apply<T>(operands.part[0]...), Op::template apply<T>(operands.part[1]...)};
    }
  }

  /// Converts as `static_cast` does.
  template <class To, class From>
  PLEAT_INLINE static Pack<To> convert(const Pack<From>& from) {
#if defined(__SSE2__) && !defined(__AVX512DQ__)
    // Here a real gets to 64 bits one lane at a time. Nearly all such numbers are indices, and fit 32.
    if constexpr (std::is_floating_point_v<From> && std::is_same_v<To, int64_t>) {
      const auto fits = [&](int part) { return abs(from.part[part]) < xsimd::batch<From>(0x1p31 - 128); };
      if (xsimd::all(fits(0) & fits(Pack<From>::parts - 1))) [[likely]]
        return convert<To>(convert<int32_t>(from));
    }
#endif
    if constexpr (std::is_same_v<To, From>) {
      return from;
    } else if constexpr (sizeof(To) > sizeof(From)) {
      return widened<To>(from);
    } else if constexpr (sizeof(To) < sizeof(From)) {
      return join<To>(from, std::make_index_sequence<lanes>{});
    } else if constexpr (sizeof(To) == 4) {
      return {batch<To>(resized<To>(vector(from.part[0])))};
    } else {
      return {batch<To>(resized<To>(vector(from.part[0]))), batch<To>(resized<To>(vector(from.part[1])))};
    }
  }

  template <class C>
  PLEAT_INLINE static Pack<C> every_other(const Pack<C>& low, const Pack<C>& high) {
    return {batch<C>(every_other_of(vector(low.part[0]), vector(high.part[0]), std::make_index_sequence<lanes>{}))};
  }

  template <class C>
  PLEAT_INLINE static C first_lane(const Pack<C>& pack) {
    return vector(pack.part[0])[0];
  }

  template <class To, class From>
  PLEAT_INLINE static Pack<To> bit_cast(const Pack<From>& from) {
    Pack<To> to;
    for (int i = 0; i < Pack<To>::parts; ++i) to.part[i] = batch<To>(vector(from.part[i]));
    return to;
  }

  /// Rounds or wraps each lane to a value that the narrow type `T` can hold.
  template <class T>
  PLEAT_INLINE static Pack<Compute<T>> narrow(const Pack<Compute<T>>& wide) {
    if constexpr (std::is_same_v<T, Half>) {
      return decode<T>(encode<T>(wide));
    } else if constexpr (Reduced16<T>) {
      return from_bits<T>(to_bits<T>(wide));
    } else {
      constexpr int spare = 32 - 8 * sizeof(T);
      const auto high = std::bit_cast<Vector<uint32_t>>(wide.part[0]) << spare;
      using Word = std::conditional_t<std::is_signed_v<T>, int32_t, uint32_t>;
      return {batch<int32_t>(std::bit_cast<Vector<Word>>(high) >> spare)};
    }
  }

  template <class T>
  PLEAT_INLINE static Pack<Compute<T>> load(const std::byte* from) {
    if constexpr (sizeof(T) == 8) {
      const T* typed = reinterpret_cast<const T*>(from);
      return {xsimd::load_unaligned(typed), xsimd::load_unaligned(typed + lanes / 2)};
    } else if constexpr (sizeof(T) == 4) {
      return {xsimd::load_unaligned(reinterpret_cast<const T*>(from))};
    } else {
      Vector<Stored<T>> stored;
      std::memcpy(&stored, from, sizeof stored);
      if constexpr (Reduced16<T>) {
        return decode<T>(stored);
      } else {
        return {batch<int32_t>(extended<Stored<T>>(stored))};
      }
    }
  }

  template <class C>
  PLEAT_INLINE static void stream(std::byte* to, const Pack<C>& pack) {
    for (int i = 0; i < Pack<C>::parts; ++i)
      detail::stream(to + i * vector_bytes, std::bit_cast<Vector<int32_t>>(pack.part[i]));
  }

  /// The lanes have values that `T` can hold.
  template <class T>
  PLEAT_INLINE static void store(std::byte* to, const Pack<Compute<T>>& pack) {
    if constexpr (sizeof(T) >= 4) {
      pack.part[0].store_unaligned(reinterpret_cast<T*>(to));
      if constexpr (sizeof(T) == 8) pack.part[1].store_unaligned(reinterpret_cast<T*>(to) + lanes / 2);
    } else {
      Vector<Stored<T>> stored;
      if constexpr (std::is_same_v<T, Half>) {
        stored = encode<T>(pack);
      } else if constexpr (std::is_same_v<T, BFloat16>) {
        stored = truncated<uint16_t>(std::bit_cast<Vector<int32_t>>(pack.part[0]) >> 16);
      } else {
        stored = truncated<Stored<T>>(vector(pack.part[0]));
      }
      std::memcpy(to, &stored, sizeof stored);
    }
  }

 private:
  template <class T>
  using Stored = std::conditional_t<Reduced16<T>, uint16_t, std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>>;

  template <class C>
  PLEAT_INLINE static Vector<C, xsimd::batch<C>::size> vector(xsimd::batch<C> from) {
    return std::bit_cast<Vector<C, xsimd::batch<C>::size>>(from.data);
  }
  template <class C, class V>
  PLEAT_INLINE static xsimd::batch<C> batch(V from) {
    return std::bit_cast<typename xsimd::batch<C>::register_type>(from);
  }
  template <class To, class V>
  PLEAT_INLINE static auto resized(V from) {
    return __builtin_convertvector(from, Vector<To, sizeof(V) / sizeof(from[0])>);
  }

  /// g++ 12 takes six instructions for what x86 does in one, and converts bytes to 32 bits a lane at a time.
  template <class Narrow>
  PLEAT_INLINE static Vector<int32_t> extended(Vector<Narrow> from) {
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
    return resized<int32_t>(resized<std::conditional_t<sizeof(Narrow) == 1, int16_t, Narrow>>(from));
#endif
  }

  template <class Narrow>
  PLEAT_INLINE static Vector<Narrow> truncated(Vector<int32_t> from) {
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
    return resized<Narrow>(resized<int16_t>(from));
  }

  /// From 32 bits to 64.
  template <class To, class From>
  PLEAT_INLINE static Pack<To> widened(const Pack<From>& from) {
#if defined(__AVX2__) && !defined(__AVX512F__)
    // g++ 12 may take the halves of the general form apart through memory.
    const auto bits = std::bit_cast<__m256i>(from);
    const __m128i low = _mm256_castsi256_si128(bits);
    const __m128i high = _mm256_extracti128_si256(bits, 1);
    if constexpr (std::is_same_v<From, int32_t> && std::is_same_v<To, int64_t>) {
      return {_mm256_cvtepi32_epi64(low), _mm256_cvtepi32_epi64(high)};
    } else if constexpr (std::is_same_v<From, int32_t>) {
      return {_mm256_cvtepi32_pd(low), _mm256_cvtepi32_pd(high)};
    } else if constexpr (std::is_same_v<To, double>) {
      return {_mm256_cvtps_pd(_mm_castsi128_ps(low)), _mm256_cvtps_pd(_mm_castsi128_ps(high))};
    }
#endif
    // g++ 12 would convert each half in quarters.
    const auto all = __builtin_convertvector(vector(from.part[0]), Vector<To>);
    const auto halves = __builtin_bit_cast(std::array<Vector<To, lanes / 2>, 2>, all);
    return {batch<To>(halves[0]), batch<To>(halves[1])};
  }

  template <class To, class From, size_t... I>
  PLEAT_INLINE static Pack<To> join(const Pack<From>& from, std::index_sequence<I...> /*all*/) {
    return {batch<To>(shuffled<I...>(resized<To>(vector(from.part[0])), resized<To>(vector(from.part[1]))))};
  }

  template <class T>
  PLEAT_INLINE static Vector<uint32_t> to_bits(const Pack<float>& pack) {
    return T::Format::template encode<Vector<float>>(std::bit_cast<Vector<uint32_t>>(pack.part[0]));
  }
  template <class T>
  PLEAT_INLINE static Pack<float> from_bits(Vector<uint32_t> bits) {
    return {batch<float>(T::Format::template decode<Vector<float>>(bits))};
  }

  template <class T>
  PLEAT_INLINE static Vector<uint16_t> encode(const Pack<float>& pack) {
#ifdef __AVX512F__
    if constexpr (std::is_same_v<T, Half>)
      return std::bit_cast<Vector<uint16_t>>(_mm512_maskz_cvtps_ph(0xffff, pack.part[0].data, 0));
#elif defined(__F16C__)
    if constexpr (std::is_same_v<T, Half>)
      return std::bit_cast<Vector<uint16_t>>(_mm256_cvtps_ph(pack.part[0].data, 0));
#endif
    return resized<uint16_t>(to_bits<T>(pack));
  }
  template <class T>
  PLEAT_INLINE static Pack<float> decode(Vector<uint16_t> bits) {
#ifdef __AVX512F__
    if constexpr (std::is_same_v<T, Half>) return {_mm512_maskz_cvtph_ps(0xffff, std::bit_cast<__m256i>(bits))};
#elif defined(__F16C__)
    if constexpr (std::is_same_v<T, Half>) return {_mm256_cvtph_ps(std::bit_cast<__m128i>(bits))};
#endif
    return from_bits<T>(std::bit_cast<Vector<uint32_t>>(extended<uint16_t>(bits)));
  }
};

}  // namespace pleat::PLEAT_DETAIL
