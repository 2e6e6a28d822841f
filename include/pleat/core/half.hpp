// The two 16-bit floating-point types. They are for storage: arithmetic on them is done in `float`.
#pragma once

#include <bit>
#include <cstdint>
#include <pleat/core/linkage.hpp>

namespace pleat {
namespace common_detail {

// A format converts between its own bits and those of a `float`, rounding to nearest and even. The code has no branch,
// so that `Bits` and `Real` can be `uint32_t` and `float`, or vectors of them.

struct HalfFormat {
  template <class Real, class Bits>
  [[gnu::always_inline]] static constexpr Bits encode(Bits bits) {
    const Bits magnitude = bits & 0x7fffffffU;
    const Bits normal = (magnitude - (112U << 23) + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    // Adding one half leaves a subnormal's digits, rounded, at the bottom of the sum.
    const Bits subnormal = std::bit_cast<Bits>(std::bit_cast<Real>(magnitude) + 0.5F) - (126U << 23);
    Bits result = magnitude < (113U << 23) ? subnormal : normal;
    result = magnitude >= (143U << 23) ? Bits{} + 0x7c00U : result;
    result = magnitude > (255U << 23) ? Bits{} + 0x7e00U : result;
    return result | ((bits >> 16) & 0x8000U);
  }

  template <class Real, class Bits>
  [[gnu::always_inline]] static constexpr Bits decode(Bits bits) {
    const Bits magnitude = (bits & 0x7fffU) << 13;
    const Bits subnormal = std::bit_cast<Bits>(std::bit_cast<Real>(magnitude + (113U << 23)) - 0x1p-14F);
    Bits result = magnitude < (1U << 23) ? subnormal : magnitude + (112U << 23);
    result = magnitude >= (31U << 23) ? magnitude + (224U << 23) : result;
    return result | ((bits & 0x8000U) << 16);
  }
};

struct BFloat16Format {
  template <class Real, class Bits>
  [[gnu::always_inline]] static constexpr Bits encode(Bits bits) {
    const Bits rounded = (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16;
    return (bits & 0x7fffffffU) > (255U << 23) ? Bits{} + 0x7fc0U : rounded;
  }

  template <class Real, class Bits>
  [[gnu::always_inline]] static constexpr Bits decode(Bits bits) {
    return bits << 16;
  }
};

template <class F>
class Float16 {
 public:
  using Format = F;

  Float16() = default;
  constexpr Float16(float value) : bits_(Format::template encode<float>(std::bit_cast<uint32_t>(value))) {}
  constexpr operator float() const { return std::bit_cast<float>(Format::template decode<float>(uint32_t{bits_})); }

 private:
  uint16_t bits_;
};

}  // namespace common_detail

/// IEEE 754's binary16. It converts to and from `float`.
using Half = common_detail::Float16<common_detail::HalfFormat>;

/// The upper half of a `float`. It converts to and from `float`.
using BFloat16 = common_detail::Float16<common_detail::BFloat16Format>;

}  // namespace pleat
