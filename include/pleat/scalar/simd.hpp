// The machine on which the CPU runs formulas: the same number of lanes for every element type, held in xsimd batches.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <pleat/core/element.hpp>
#include <pleat/core/error.hpp>
#include <pleat/scalar/resizing.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL {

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
      return {batch<To>(converted_lanes<To>(vector(from.part[0])))};
    } else {
      return {batch<To>(converted_lanes<To>(vector(from.part[0]))),
              batch<To>(converted_lanes<To>(vector(from.part[1])))};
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
      return {batch<float>(decoded_lanes<T>(to_halves(vector(wide.part[0]))))};
    } else if constexpr (Reduced16<T>) {
      return {batch<float>(T::Format::template decode<Vector<float>>(encoded_lanes<T>(vector(wide.part[0]))))};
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
    } else if constexpr (std::is_same_v<T, float>) {
      return {xsimd::load_unaligned(reinterpret_cast<const T*>(from))};
    } else {
      Vector<Stored<T>> stored;
      std::memcpy(&stored, from, sizeof stored);
      if constexpr (Reduced16<T>) {
        return {batch<float>(decoded_lanes<T>(stored))};
      } else if constexpr (sizeof(T) == 4) {
        return {batch<T>(stored)};
      } else {
        return {batch<int32_t>(extended_lanes<Stored<T>>(stored))};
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
        stored = to_halves(vector(pack.part[0]));
      } else if constexpr (std::is_same_v<T, BFloat16>) {
        stored = truncated_lanes<uint16_t>(std::bit_cast<Vector<int32_t>>(pack.part[0]) >> 16);
      } else {
        stored = truncated_lanes<Stored<T>>(vector(pack.part[0]));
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
    return {batch<To>(
        shuffled<I...>(converted_lanes<To>(vector(from.part[0])), converted_lanes<To>(vector(from.part[1]))))};
  }
};

}  // namespace pleat::PLEAT_DETAIL
