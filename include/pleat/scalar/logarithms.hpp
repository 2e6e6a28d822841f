// The logarithms of batches for which xsimd's are slow. The polynomials are minimax fits.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <numbers>
#include <pleat/scalar/from_xsimd.hpp>
#include <pleat/scalar/transcendental.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL::op {

template <class C>
PLEAT_INLINE auto is_positive_and_normal(Batch<C> x) {
  return (x >= Batch<C>(std::numeric_limits<C>::min())) & (x <= Batch<C>(std::numeric_limits<C>::max()));
}

/// x = (1 + r) 2^n, with 1 + r from 2/3 to 4/3.
class Logarithm {
 public:
  using V = Batch<float>;

  PLEAT_INLINE explicit Logarithm(V x) : exponent_((bits_of(x) - std::bit_cast<uint32_t>(2.F / 3)) & 0xff80'0000) {}

  /// `y / 2^n`.
  PLEAT_INLINE V scaled(V y) const { return from_bits<float>(bits_of(y) - exponent_); }

  /// `n ln 2 + y`.
  PLEAT_INLINE V plus_octaves(V y) const {
    const V n = xsimd::to_float(Batch<int32_t>(std::bit_cast<Batch<int32_t>::register_type>(exponent_)));
    return fma(n, V(std::numbers::ln2_v<float> * 0x1p-23F), y);
  }

  /// `log(1 + r) - r + y`.
  PLEAT_INLINE static V plus_bend(V r, V y) {
    return fma(polynomial(r, -0.499999374F, 0.333331943F, -0.250077486F, 0.200113446F, -0.164170295F, 0.139933795F,
                          -0.153835982F, 0.140368432F),
               r * r, y);
  }

 private:
  BitsOf<float> exponent_;
};

/// Within about one unit in the last place.
template <std::same_as<float> C>
PLEAT_INLINE Batch<C> log(Batch<C> x) {
  using V = Batch<C>;
  const Logarithm parts(x);
  const V r = parts.scaled(x) - V(1);
  const V result = parts.plus_octaves(Logarithm::plus_bend(r, r));
  return or_else(is_positive_and_normal(x), result, x, [](V y) { return xsimd::log(y); });
}

/// Within one and a half units in the last place. Only n comes from the rounded `1 + x`, and what r loses in its
/// rounding is added back.
template <std::same_as<float> C>
PLEAT_INLINE Batch<C> log1p(Batch<C> x) {
  using V = Batch<C>;
  const Logarithm parts(x + V(1));
  const V scale = parts.scaled(V(1));
  const V r = fma(x, scale, scale - V(1));
  const V lost = fma(x, scale, scale - V(1) - r);
  const V result = copysign(parts.plus_octaves(r + Logarithm::plus_bend(r, fma(lost, -r, lost))), x);
  return or_else((x > V(-1)) & (x < V(0x1p100F)), result, x, [](V y) { return xsimd::log1p(y); });
}

/// m and e of `x = m 2^e`, with m from sqrt(1/2) to sqrt(2).
template <std::same_as<Batch<double>> V>
PLEAT_INLINE std::pair<V, V> mantissa_and_exponent(V x) {
  const auto biased =
      (bits_of(x) + (std::bit_cast<uint64_t>(1.0) - std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2))) >> 52;
  return {from_bits<double>(bits_of(x) - ((biased - 1023) << 52)),
          from_bits<double>(biased | std::bit_cast<uint64_t>(0x1p52)) - V(0x1p52 + 1023)};
}

/// The logarithm of a normal `double`, in parts: `octaves` times ln 2, `line`, which is exact, and the smaller `bend`.
struct WideLogarithm {
  using V = Batch<double>;

  PLEAT_INLINE explicit WideLogarithm(V x) {
    const auto [m, e] = mantissa_and_exponent(x);
    octaves = e;
    line = m - V(1);
    // log m = 2 s + 2 s^3 / 3 + 2 s^5 / 5 + ..., and 2 s = line - s line.
    const V s = over(line, m + V(1));
    const V z = times(s, s);
    const V later = polynomial(z, 0.6666666666666734, 0.3999999999941355, 0.28571428742663757, 0.2222219854249655,
                               0.18183566036131898, 0.1531400400345527, 0.14796442230390655);
    const V half_square = times(line, line * V(0.5));
    bend = fma(s, fma(z, later, half_square), -half_square);
  }

  /// The natural logarithm, with a small term added before it is rounded.
  PLEAT_INLINE V plus(V term) const {
    return fma(octaves, V(0x1.62e42fefa4p-1), line + (bend + fma(octaves, V(-0x1.8432a1b0e2634p-43), term)));
  }

  V octaves;
  V line;
  V bend;
};

template <std::same_as<double> C>
PLEAT_INLINE Batch<C> log(Batch<C> x) {
  return or_else(is_positive_and_normal(x), WideLogarithm(x).plus(Batch<C>(0)), x,
                 [](Batch<C> y) { return logarithm(y, std::numbers::ln2, [](Batch<C> z) { return xsimd::log(z); }); });
}

/// What `1 + x` loses in its rounding is added back.
template <std::same_as<double> C>
PLEAT_INLINE Batch<C> log1p(Batch<C> x) {
  using V = Batch<C>;
  const V sum = x + V(1);
  const V result = copysign(WideLogarithm(sum).plus(over(x - (sum - V(1)), sum)), x);
  return or_else(is_positive_and_normal(sum), result, x, [](V y) { return xsimd::log1p(y); });
}

template <class C>
PLEAT_INLINE Batch<C> log2(Batch<C> x) {
  using V = Batch<C>;
  const auto of_any = [](V y) { return logarithm(y, C{1}, [](V z) { return xsimd::log2(z); }); };
  if constexpr (std::is_same_v<C, double>) {
    const WideLogarithm parts(x);
    const V unit(std::numbers::log2e);
    const V small = fma(parts.bend, unit, times(parts.line, V(2.0355273740931033e-17)));
    return or_else(is_positive_and_normal(x), parts.octaves + fma(parts.line, unit, small), x, of_any);
  } else {
    return out_of_line(x, of_any);
  }
}

}  // namespace pleat::PLEAT_DETAIL::op
