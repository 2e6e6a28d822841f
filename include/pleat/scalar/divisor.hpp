// Division of a vector by one positive integer, as a product and two shifts. The method is Granlund and Montgomery's.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <pleat/scalar/intrinsics.hpp>
#include <pleat/scalar/narrow_simd.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL {

/// The upper halves of the products.
PLEAT_INLINE op::NarrowBatch<uint16_t>::Bits upper_products(op::NarrowBatch<uint16_t>::Bits x, uint16_t factor) {
  using Batch = op::NarrowBatch<uint16_t>;
  [[maybe_unused]] const auto bits = static_cast<int16_t>(factor);
#if defined(__AVX512BW__)
  return std::bit_cast<Batch::Bits>(_mm512_mulhi_epu16(std::bit_cast<__m512i>(x), _mm512_set1_epi16(bits)));
#elif defined(__AVX2__)
  return std::bit_cast<Batch::Bits>(_mm256_mulhi_epu16(std::bit_cast<__m256i>(x), _mm256_set1_epi16(bits)));
#elif defined(__SSE2__)
  return std::bit_cast<Batch::Bits>(_mm_mulhi_epu16(std::bit_cast<__m128i>(x), _mm_set1_epi16(bits)));
#else
  return __builtin_convertvector(__builtin_convertvector(x, Vector<uint32_t, Batch::size>) * factor >> 16, Batch::Bits);
#endif
}

PLEAT_INLINE Vector<uint32_t> upper_products(Vector<uint32_t> x, uint32_t factor) {
  using Pairs = Vector<uint64_t, lanes / 2>;
  const auto times_factor = [factor](Pairs pairs) PLEAT_INLINE_LAMBDA {
    using Batch = op::Batch<int64_t>;
    return std::bit_cast<Pairs>(
        op::times_lower_halves(Batch(std::bit_cast<Batch::register_type>(pairs)), Batch(factor)));
  };
  const auto pairs = std::bit_cast<Pairs>(x);
  return std::bit_cast<Vector<uint32_t>>(times_factor(pairs) >> 32 |
                                         (times_factor(pairs >> 32) & 0xffff'ffff'0000'0000));
}

/// Its functions take and give the bits of vectors of `Lane`, which has 16 or 32.
template <class Lane>
class Divisor {
 public:
  using Bits = std::make_unsigned_t<Lane>;

  Divisor() = default;
  /// Any number is safe to give here, but only a positive one to divide by.
  PLEAT_INLINE explicit Divisor(Bits divisor) {
    const uint64_t wide = std::max<uint64_t>(divisor, 1);
    const auto log = static_cast<int>(std::bit_width(wide - 1));
    factor_ = static_cast<Bits>((((uint64_t{1} << log) - wide) << bits) / wide + 1);
    first_shift_ = std::min(log, 1);
    second_shift_ = log - first_shift_;
  }

  template <class V>
  PLEAT_INLINE V rounded_down(V x) const {
    const V sign = signs(x);
    return of_magnitude(x ^ sign) ^ sign;
  }

  template <class V>
  PLEAT_INLINE V rounded_to_zero(V x) const {
    const V sign = signs(x);
    return (of_magnitude((x ^ sign) - sign) ^ sign) - sign;
  }

 private:
  static constexpr int bits = 8 * sizeof(Lane);

  /// All ones where `x` is negative.
  template <class V>
  PLEAT_INLINE static V signs(V x) {
    return std::is_signed_v<Lane> ? -(x >> (bits - 1)) : V{};
  }

  template <class V>
  PLEAT_INLINE V of_magnitude(V x) const {
    const V estimate = upper_products(x, factor_);
    return (estimate + ((x - estimate) >> first_shift_)) >> second_shift_;
  }

  Bits factor_;
  int first_shift_;
  int second_shift_;
};

}  // namespace pleat::PLEAT_DETAIL
