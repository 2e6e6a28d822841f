// The transcendental functions of batches that come from xsimd, mended at the ends of their range.
#pragma once

#include <concepts>
#include <limits>
#include <numbers>
#include <pleat/scalar/intrinsics.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL::op {

/// The magnitude of `x`, but at most `limit`. It keeps a NaN.
template <class C>
PLEAT_INLINE Batch<C> size_up_to(Batch<C> x, std::type_identity_t<C> limit) {
  return select(abs(x) > Batch<C>(limit), Batch<C>(limit), abs(x));
}

/// One of xsimd's functions. The compiler fuses their products as it likes, so there must be only one copy of each.
template <class C, class F>
[[gnu::noinline, gnu::flatten]] Batch<C> out_of_line(Batch<C> x, F function) {
  return function(x);
}

/// `result` in the lanes that are `ordinary`, and what a slower function makes of `x` in the others.
template <class C>
PLEAT_INLINE Batch<C> or_else(xsimd::batch_bool<C> ordinary, Batch<C> result, Batch<C> x, const auto& function) {
  if (xsimd::all(ordinary)) [[likely]]
    return result;
  return select(ordinary, result, out_of_line(x, function));
}

/// A logarithm of xsimd's, which are wrong for subnormal `double`s. `octave` is the logarithm of 2.
template <class C>
PLEAT_INLINE Batch<C> logarithm(Batch<C> x, C octave, const auto& function) {
  using V = Batch<C>;
  const auto subnormal = x < V(std::numeric_limits<C>::min());
  return function(select(subnormal, x * V(0x1p64), x)) - select(subnormal, V(64 * octave), V(0));
}

template <class C>
PLEAT_INLINE Batch<C> log10(Batch<C> x) {
  constexpr C octave = std::numbers::ln2 / std::numbers::ln10;
  return out_of_line(x, [](Batch<C> y) { return logarithm(y, octave, [](Batch<C> z) { return xsimd::log10(z); }); });
}

/// In two factors, because xsimd's own stops short of the largest and the subnormal numbers.
template <class C>
PLEAT_INLINE Batch<C> exp2(Batch<C> x) {
  return out_of_line(x, [](Batch<C> y) {
    const Batch<C> bounded = copysign(size_up_to(y, 1.5 * std::numeric_limits<C>::max_exponent), y);
    const Batch<C> whole = trunc(bounded * Batch<C>(0.5));
    return select(isnan(y), y, xsimd::exp2(whole) * xsimd::exp2(bounded - whole));
  });
}

/// xsimd's own overflows inside, far beyond where it reaches 1.
template <std::same_as<double> C>
PLEAT_INLINE Batch<C> erf(Batch<C> x) {
  return out_of_line(x, [](Batch<C> y) { return copysign(xsimd::erf(size_up_to(y, 6)), y); });
}

}  // namespace pleat::PLEAT_DETAIL::op
