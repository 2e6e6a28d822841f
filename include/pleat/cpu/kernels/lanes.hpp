// Brings the lanes of one vector together.
#pragma once

#include <array>
#include <bit>
#include <pleat/scalar/simd.hpp>

namespace pleat::PLEAT_DETAIL {

/// Combines the two halves of a vector, again and again. `combine` takes vectors of any size, and elements.
template <class T, int Size>
PLEAT_INLINE T fold_lanes(Vector<T, Size> x, const auto& combine) {
  if constexpr (Size == 2) {
    return combine(T{x[0]}, T{x[1]});
  } else {
    const auto [low, high] = std::bit_cast<std::array<Vector<T, Size / 2>, 2>>(x);
    return fold_lanes<T, Size / 2>(combine(low, high), combine);
  }
}

template <class T>
PLEAT_INLINE T fold_lanes(xsimd::batch<T> x, const auto& combine) {
  constexpr int size = xsimd::batch<T>::size;
  return fold_lanes<T, size>(std::bit_cast<Vector<T, size>>(x.data), combine);
}

}  // namespace pleat::PLEAT_DETAIL
