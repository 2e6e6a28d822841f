// The machine on which the CPU runs formulas of small integers: every value has lanes of one 8- or 16-bit type, so a
// vector holds two or four times as many. Arithmetic wraps at that width.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <pleat/scalar/simd.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL {

#if defined(__AVX512BW__)
inline constexpr int narrow_vector_bytes = 64;
#elif defined(__AVX2__)
inline constexpr int narrow_vector_bytes = 32;
#else
inline constexpr int narrow_vector_bytes = 16;
#endif

namespace op {

/// It has all that the operations on integers use of a batch.
template <class Lane>
struct NarrowBatch {
  static constexpr int size = narrow_vector_bytes / sizeof(Lane);
  using Values = Vector<Lane, size>;
  using Bits = Vector<std::make_unsigned_t<Lane>, size>;  // whose overflow is defined

  NarrowBatch() = default;
  PLEAT_INLINE explicit NarrowBatch(int32_t value) : data(Values{} + static_cast<Lane>(value)) {}
  PLEAT_INLINE NarrowBatch(std::in_place_t /*tag*/, auto vector) : data(std::bit_cast<Values>(vector)) {}
  PLEAT_INLINE Bits bits() const { return std::bit_cast<Bits>(data); }

  Values data;
};

#define PLEAT_NARROW_FUNCTION(Result, name, ...)                                   \
  template <class Lane>                                                            \
  PLEAT_INLINE Result name(const NarrowBatch<Lane> a, const NarrowBatch<Lane> b) { \
    return __VA_ARGS__;                                                            \
  }
// clang-format off
PLEAT_NARROW_FUNCTION(NarrowBatch<Lane>, plus, {std::in_place, a.bits() + b.bits()})
PLEAT_NARROW_FUNCTION(NarrowBatch<Lane>, times, {std::in_place, a.bits() * b.bits()})
PLEAT_NARROW_FUNCTION(NarrowBatch<Lane>, operator-, {std::in_place, a.bits() - b.bits()})
PLEAT_NARROW_FUNCTION(NarrowBatch<Lane>, operator&, {std::in_place, a.data & b.data})
PLEAT_NARROW_FUNCTION(NarrowBatch<Lane>, operator|, {std::in_place, a.data | b.data})
PLEAT_NARROW_FUNCTION(NarrowBatch<Lane>, operator^, {std::in_place, a.data ^ b.data})
PLEAT_NARROW_FUNCTION(auto, operator==, a.data == b.data)
PLEAT_NARROW_FUNCTION(auto, operator<, a.data < b.data)
PLEAT_NARROW_FUNCTION(auto, operator<=, a.data <= b.data)
PLEAT_NARROW_FUNCTION(auto, operator>, a.data > b.data)
// clang-format on
#undef PLEAT_NARROW_FUNCTION

template <class Lane>
PLEAT_INLINE NarrowBatch<Lane> select(auto mask, NarrowBatch<Lane> a, NarrowBatch<Lane> b) {
  return {std::in_place, mask ? a.data : b.data};
}

template <class Lane>
PLEAT_INLINE NarrowBatch<Lane> larger(NarrowBatch<Lane> a, NarrowBatch<Lane> b) {
  const auto left = a.data;
  const auto right = b.data;
  return {std::in_place, left > right ? left : right};
}

template <class Lane>
PLEAT_INLINE NarrowBatch<Lane> smaller(NarrowBatch<Lane> a, NarrowBatch<Lane> b) {
  const auto left = a.data;
  const auto right = b.data;
  return {std::in_place, left < right ? left : right};
}

template <class Lane>
PLEAT_INLINE NarrowBatch<Lane> abs(NarrowBatch<Lane> x) {
  return std::is_signed_v<Lane> ? larger(x, NarrowBatch<Lane>(0) - x) : x;
}

}  // namespace op

/// It has the interface of `Simd`, for element types that are no wider than `Lane`.
template <class Lane>
struct NarrowSimd {
  using Batch = op::NarrowBatch<Lane>;
  template <class C>
  using Register = Batch;
  static constexpr int width = Batch::size;

  PLEAT_INLINE static Batch splat(int32_t value) { return Batch(value); }

  template <class Op, class T, class... Batches>
  PLEAT_INLINE static Batch apply(const Batches&... operands) {
    return Op::template apply<T>(operands...);
  }

  template <class To>
  PLEAT_INLINE static Batch convert(const Batch& from) {
    return from;
  }

  template <class T>
  PLEAT_INLINE static Batch narrow(const Batch& wide) {
    if constexpr (sizeof(T) == sizeof(Lane)) {
      return wide;
    } else if constexpr (std::is_unsigned_v<T>) {
      return wide & Batch(0xff);
    } else {
      return ((wide & Batch(0xff)) ^ Batch(0x80)) - Batch(0x80);
    }
  }

  template <class T>
  PLEAT_INLINE static Batch load(const std::byte* from) {
    Vector<Stored<T>, width> stored;
    std::memcpy(&stored, from, sizeof stored);
    if constexpr (sizeof(T) == sizeof(Lane)) {
      return {std::in_place, stored};
    } else {
      return extended<Stored<T>>(stored);
    }
  }

  template <class T>
  PLEAT_INLINE static void store(std::byte* to, const Batch& batch) {
    const auto stored = __builtin_convertvector(batch.data, Vector<Stored<T>, width>);
    std::memcpy(to, &stored, sizeof stored);
  }

 private:
  template <class T>
  using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

  /// g++ 12 would convert each half on its own.
  template <class Byte>
  PLEAT_INLINE static Batch extended(Vector<Byte, width> from) {
#if defined(__AVX512BW__)
    const auto bytes = std::bit_cast<__m256i>(from);
    return {std::in_place, std::is_signed_v<Byte> ? _mm512_cvtepi8_epi16(bytes) : _mm512_cvtepu8_epi16(bytes)};
#elif defined(__AVX2__)
    const auto bytes = std::bit_cast<__m128i>(from);
    return {std::in_place, std::is_signed_v<Byte> ? _mm256_cvtepi8_epi16(bytes) : _mm256_cvtepu8_epi16(bytes)};
#elif defined(__SSE2__)
    const __m128i bytes = _mm_set_epi64x(0, std::bit_cast<int64_t>(from));
    using Halves = Vector<std::conditional_t<std::is_signed_v<Byte>, int16_t, uint16_t>, width>;
    return {std::in_place, std::bit_cast<Halves>(_mm_unpacklo_epi8(bytes, bytes)) >> 8};
#else
    return {std::in_place, __builtin_convertvector(from, Vector<Lane, width>)};
#endif
  }
};

}  // namespace pleat::PLEAT_DETAIL
