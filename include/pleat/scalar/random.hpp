// Random numbers as scalar operations of an element's place. Each element is computed alone, so a draw is the same on
// any number of threads and on any device, and it can be computed again where it would otherwise be stored.
//
// The bits are those of Philox 2x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
#pragma once

#include <cstdint>
#include <numbers>
#include <pleat/scalar/formula.hpp>

namespace pleat::PLEAT_DETAIL::op {

/// 64 random bits for a counter. A key of 32 bits picks the stream, in which no two counters have the same bits.
struct Philox : Operation {
  PLEAT_APPLY("philox", V counter, V key) {
    // Only the lower halves of these two and of the key count.
    V left = counter;
    V right = upper_half(counter);
    PLEAT_UNROLL
    for (int round = 0; round < 10; ++round) {
      const V product = times_lower_halves(left, V(0xd256'd193));
      left = upper_half(product) ^ key ^ right;
      right = product;
      key = plus(key, V(0x9e37'79b9));
    }
    return shifted_left(right, V(32)) | (left & V(0xffff'ffff));
  }
};

/// The upper 64 bits of the product of two integers without signs.
struct UpperProduct : Operation {
  PLEAT_APPLY("upper_product", V a, V b) {
    const V low = plus(times_lower_halves(upper_half(a), b), upper_half(times_lower_halves(a, b)));
    const V middle = plus(times_lower_halves(a, upper_half(b)), low & V(0xffff'ffff));
    return plus(times_lower_halves(upper_half(a), upper_half(b)), plus(upper_half(low), upper_half(middle)));
  }
};

/// A draw of `T`. Its operands are the element's counter, the key, and any parameters. It counts as cheap, so that it
/// joins the formula that reads it, and that formula's gradient reads the counter and no stored draw.
template <class T>
struct Draw : Composite {
  template <class>
  using Result = T;
  static constexpr int cost = costly - 1;

  PLEAT_INLINE static auto bits(const auto& counter, const auto& key) { return compute<Philox, int64_t>(counter, key); }

  /// The lowest `Digits` of `bits`, as a fraction from 0 up to 1.
  template <int Digits>
  PLEAT_INLINE static auto fraction(const auto& bits) {
    using Whole = std::conditional_t<(Digits < 32), int32_t, int64_t>;
    constexpr int64_t count = int64_t{1} << Digits;
    return cast<Compute<T>>(cast<Whole>(bits) & (count - 1)) * (1.0 / count);
  }
};

/// With no more digits than `T` has, no value rounds up to 1.
template <class T>
struct Uniform : Draw<T> {
  static constexpr const char* name = "rand";

  PLEAT_INLINE static auto of(const auto& counter, const auto& key) {
    return cast<T>(Uniform::template fraction<digits_of<T>>(Uniform::bits(counter, key)));
  }
};

/// By the method of Box and Muller. A `float` takes its radius and its angle from one counter, and a `double` from two.
template <class T>
struct Normal : Draw<T> {
  static constexpr const char* name = "randn";
  static constexpr int cost = 50;

  PLEAT_INLINE static auto of(const auto& counter, const auto& key) {
    constexpr bool wide = sizeof(T) == 8;
    constexpr int digits = wide ? 53 : 31;
    const auto first = Normal::bits(counter, key);
    const auto second = wide ? Normal::bits(counter ^ (int64_t{1} << 62), key) : first >> 32;
    const auto radius = (-2 * (Normal::template fraction<digits>(first) + 0.5 / (int64_t{1} << digits)).log()).sqrt();
    return cast<T>(radius * (Normal::template fraction<digits>(second) * (2 * std::numbers::pi)).cos());
  }
};

/// One of `count` integers from `low` on. The count has no sign.
template <class T>
struct UniformInteger : Draw<T> {
  static constexpr const char* name = "randint";

  PLEAT_INLINE static auto of(const auto& counter, const auto& key, const auto& low, const auto& count) {
    return cast<T>(low + compute<UpperProduct, int64_t>(UniformInteger::bits(counter, key), count));
  }
};

/// A product that ends its formula, so that what reads it does not draw the factors again.
struct Dropout : Mul {
  static constexpr const char* name = "dropout";
  static constexpr int cost = 20;
};

}  // namespace pleat::PLEAT_DETAIL::op
