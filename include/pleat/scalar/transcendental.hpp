// The transcendental functions of batches for which xsimd's are slow. The polynomials are minimax fits.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <numbers>
#include <pleat/scalar/from_xsimd.hpp>
#include <pleat/scalar/intrinsics.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL::op {

template <class C>
using BitsOf = Vector<std::conditional_t<sizeof(C) == 4, uint32_t, uint64_t>, Batch<C>::size>;

template <class C>
PLEAT_INLINE BitsOf<C> bits_of(Batch<C> x) {
  return std::bit_cast<BitsOf<C>>(x);
}

template <class C>
PLEAT_INLINE Batch<C> from_bits(BitsOf<C> bits) {
  return std::bit_cast<typename Batch<C>::register_type>(bits);
}

/// The coefficients begin with the constant. They are paired off, because one long chain would keep a loop waiting.
template <class C, class... Higher>
PLEAT_INLINE Batch<C> polynomial(Batch<C> x, C constant, C linear, Higher... higher) {
  const Batch<C> pair = fma(Batch<C>(linear), x, Batch<C>(constant));
  if constexpr (sizeof...(Higher) == 0) {
    return pair;
  } else if constexpr (sizeof...(Higher) == 1) {
    return fma(Batch<C>(higher...), x * x, pair);
  } else {
    return fma(polynomial(x, higher...), x * x, pair);
  }
}

/// x = n ln 2 + `rest`.
template <class C, int Offset>
class Octaves {
 public:
  /// Only n comes from `bounded`. A NaN, or what is too large, reaches the result through the rest.
  PLEAT_INLINE Octaves(Batch<C> x, Batch<C> bounded) {
    using V = Batch<C>;
    constexpr bool single = sizeof(C) == 4;
    // Adding this rounds n, and leaves its biased exponent in the lowest bits.
    const V rounder(C{1.5} / Limits::epsilon() + (Limits::max_exponent - 1 + Offset));
    const V shifted = fma(bounded, V(std::numbers::log2e_v<C>), rounder);
    n_ = shifted - rounder;
    rest = fma(n_, V(single ? -1.42860677e-6F : 0x1.8432a1b0e2634p-43),
               fma(n_, V(single ? -0.693145752F : -0x1.62e42fefa4p-1), x));
    exponent_ = bits_of(shifted);
  }

  PLEAT_INLINE Batch<C> count() const { return n_; }

  /// 2^(n + Offset).
  PLEAT_INLINE Batch<C> scale() const { return from_bits<C>(exponent_ << (Limits::digits - 1)); }

  /// `1 + x` times 2^n, if `Offset` is the exponent's bias. Taken in two halves, that power may lie outside the normal
  /// numbers.
  PLEAT_INLINE Batch<C> scaled_one_plus(Batch<C> x) const {
#ifdef __AVX512F__
    if constexpr (sizeof(C) == 4) return _mm512_maskz_scalef_ps(0xffff, x + Batch<C>(1), n_);
    if constexpr (sizeof(C) == 8) return _mm512_maskz_scalef_pd(0xff, x + Batch<C>(1), n_);
#endif
    const Batch<C> half = from_bits<C>(exponent_ >> 1 << (Limits::digits - 1));
    return fma(x, half, half) * from_bits<C>(bits_of(scale()) - bits_of(half));
  }

  Batch<C> rest;

 private:
  using Limits = std::numeric_limits<C>;

  Batch<C> n_;
  BitsOf<C> exponent_;
};

// e^x - 1, within half of ln 2 from zero.
PLEAT_INLINE Batch<float> small_expm1(Batch<float> x) {
  return fma(polynomial(x, 0.49999997F, 0.166665435F, 0.0416675098F, 0.00836653821F, 0.00138638692F), x * x, x);
}

PLEAT_INLINE Batch<double> small_expm1(Batch<double> x) {
  return fma(polynomial(x, 0.5, 0.16666666666666677, 0.04166666666666664, 0.008333333333321483, 0.0013888888888907952,
                        1.9841269886410927e-4, 2.480158726898178e-5, 2.7557243976753983e-6, 2.755732670600376e-7,
                        2.5109105753500456e-8, 2.089731906678222e-9),
             x * x, x);
}

/// Within about one unit in the last place.
template <class C>
PLEAT_INLINE Batch<C> exp(Batch<C> x) {
  using V = Batch<C>;
  constexpr bool single = sizeof(C) == 4;
  // What rounds to zero is kept out of the products, which are slow where they underflow.
  const auto zero_if_tiny = [&](V value) PLEAT_INLINE_LAMBDA -> V {
    using Lanes = Vector<C, V::size>;
    const auto tiny = std::bit_cast<Lanes>(x.data) < C(single ? -104 : -746);
    return std::bit_cast<typename V::register_type>(tiny ? 0 : std::bit_cast<Lanes>(value.data));
  };
  const Octaves<C, std::numeric_limits<C>::max_exponent - 1> octaves(x, zero_if_tiny(min(x, V(single ? 89 : 710))));
  const V r = octaves.rest;
  if constexpr (single) {
    const V bend = polynomial(r, 0.499999881F, 0.166665182F, 0.0416695327F, 0.00836892426F, 0.00137513888F);
    return zero_if_tiny(octaves.scaled_one_plus(fma(bend, r * r, r)));
  } else {
    return zero_if_tiny(octaves.scaled_one_plus(small_expm1(r)));
  }
}

/// e^x - 1, from -80 to 0.
template <class C>
PLEAT_INLINE Batch<C> falling_expm1(Batch<C> x) {
  const Octaves<C, 0> octaves(x, x);
  return fma(small_expm1(octaves.rest), octaves.scale(), octaves.scale() - Batch<C>(1));
}

/// Within about two units in the last place.
template <class C>
PLEAT_INLINE Batch<C> expm1(Batch<C> x) {
  using V = Batch<C>;
  const V highest(sizeof(C) == 4 ? 89 : 710);
  const V bounded = select(x < V(-40), V(-40), select(x > highest, highest, x));
  // The largest results have an n whose own power would overflow, so it makes half of the result.
  const Octaves<C, -1> octaves(bounded, bounded);
  const V small = small_expm1(octaves.rest);
  const V half = fma(small, octaves.scale(), octaves.scale() - V(0.5));
  return copysign(select(abs(x) < V(0.25), small, half + half), x);
}

/// Within three units in the last place.
template <class C>
PLEAT_INLINE Batch<C> tanh(Batch<C> x) {
  using V = Batch<C>;
  const V t = falling_expm1(V(-2) * size_up_to(x, 20));
  return copysign(over(t, t + V(2)), x);
}

/// Within about two units in the last place. The polynomial is log(1 - erf x) / x + 1.
PLEAT_INLINE Batch<float> erf(Batch<float> x) {
  const Batch<float> size = size_up_to(x, 4);
  const Batch<float> slope = polynomial(size, -0.636619508F, -0.10277696F, 0.0191503782F, 1.64723373e-4F,
                                        -0.00167090714F, 6.34776312e-4F, -1.18144562e-4F, 9.30887018e-6F);
  return copysign(falling_expm1(fma(fma(slope, size, Batch<float>(-0.128379166F)), size, -size)), x);
}

/// `size - n pi / 2`. The products with the first three parts of pi / 2 are exact.
template <class C>
PLEAT_INLINE Batch<C> less_quarter_turns(Batch<C> size, Batch<C> n) {
  constexpr auto parts = sizeof(C) == 4
                             ? std::array{0x1.92p0, 0x1.fbp-12, 0x1.51p-22, 0x1.0b4612p-34}
                             : std::array{0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104};
  PLEAT_UNROLL
  for (const double part : parts) size = fma(n, Batch<C>(static_cast<C>(-part)), size);
  return size;
}

// The sine and the cosine, within an eighth of a turn from zero.
PLEAT_INLINE std::array<Batch<float>, 2> small_waves(Batch<float> r) {
  const Batch<float> r2 = r * r;
  return {fma(polynomial(r2, -0.166666552F, 0.00833218358F, -0.000195169952F), r2 * r, r),
          fma(polynomial(r2, -0.5F, 0.0416666456F, -0.00138873071F, 2.44317998e-05F), r2, Batch<float>(1))};
}

PLEAT_INLINE std::array<Batch<double>, 2> small_waves(Batch<double> r) {
  const Batch<double> r2 = r * r;
  return {fma(polynomial(r2, -0.16666666666666632, 0.00833333333332241, -0.00019841269829805116, 2.7557313690943047e-06,
                         -2.5050757956596714e-08, 1.5896786127882722e-10),
              r2 * r, r),
          fma(polynomial(r2, -0.5, 0.0416666666666666, -0.001388888888887412, 2.480158728947929e-05,
                         -2.755731435146024e-07, 2.087572314990061e-09, -1.135964118689768e-11),
              r2, Batch<double>(1))};
}

/// The sine or the cosine, within about two units in the last place.
template <bool Cosine, class C>
PLEAT_INLINE Batch<C> wave(Batch<C> x) {
  using V = Batch<C>;
  // |x| = n pi / 2 + r. The lowest bits of `shifted` count n, and one more for the cosine.
  const V size = abs(x);
  const V rounder(C{1.5} / std::numeric_limits<C>::epsilon() + (Cosine ? 1 : 0));
  const V shifted = fma(size, V(2 * std::numbers::inv_pi_v<C>), rounder);
  const auto [sine, cosine] = small_waves(less_quarter_turns(size, shifted - rounder));
  const auto quarters = bits_of(shifted);
  const auto sign = (quarters >> 1 << (8 * sizeof(C) - 1)) ^ (Cosine ? BitsOf<C>{} : bits_of(x) ^ bits_of(size));
  const V result = from_bits<C>(((quarters & 1) == 0 ? bits_of(sine) : bits_of(cosine)) ^ sign);
  // A fused product need not be exact, and so serves far more turns.
  constexpr C longest = sizeof(C) == 4 ? 0x1p15 : has_fma ? 0x1p40 : 0x1p20;
  return or_else(~(size >= V(longest)), result, x, [](V y) {
    if constexpr (sizeof(C) == 4) {
      return in_doubles(y, y, [](auto wide, auto /*same*/) { return wave<Cosine>(wide); });
    } else {
      return Cosine ? xsimd::cos(y) : xsimd::sin(y);
    }
  });
}

template <class C>
PLEAT_INLINE Batch<C> sin(Batch<C> x) {
  return wave<false>(x);
}

template <class C>
PLEAT_INLINE Batch<C> cos(Batch<C> x) {
  return wave<true>(x);
}

}  // namespace pleat::PLEAT_DETAIL::op
