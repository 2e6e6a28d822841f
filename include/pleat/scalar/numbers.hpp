// How a C++ number becomes an element, or an operand beside elements, above all if their type cannot hold it.
#pragma once

#include <cstdint>
#include <pleat/core/element.hpp>
#include <pleat/core/error.hpp>
#include <pleat/scalar/operation.hpp>
#include <type_traits>
#include <utility>

namespace pleat::PLEAT_DETAIL {

template <class T>
concept Integral = std::is_integral_v<T> && !std::is_same_v<T, bool>;

template <class T>
[[noreturn]] void fail_to_fit(const char* operation, long double number) {
  fail<Error>(operation, ": ", number, " does not fit the element type ", name_of(dtype_of<T>));
}

/// Converts a scalar that is to be an element. As in PyTorch, an unsigned type takes small negative numbers.
template <class T, Scalar S>
PLEAT_INLINE T fitted(const char* operation, S scalar) {
  if constexpr (Integral<T>) {
    constexpr int64_t low = std::is_signed_v<T> ? lowest<T>() : -highest<T>();
    if constexpr (std::is_integral_v<S>) {
      if (std::cmp_less(+scalar, low) || std::cmp_greater(+scalar, highest<T>())) fail_to_fit<T>(operation, scalar);
    } else if (const auto wide = static_cast<long double>(scalar); !(wide >= low && wide <= highest<T>())) {
      fail_to_fit<T>(operation, wide);
    }
    return static_cast<T>(static_cast<int64_t>(scalar));
  } else {
    return static_cast<T>(scalar);
  }
}

/// The nearest integer that `T` holds.
template <Integral T>
PLEAT_INLINE T saturated(Integral auto number) {
  return std::cmp_less(+number, lowest<T>())       ? lowest<T>()
         : std::cmp_greater(+number, highest<T>()) ? highest<T>()
                                                   : static_cast<T>(number);
}

/// A C++ scalar as `Op` sees it beside operands of type `T`.
template <class Op, class T, Scalar S>
PLEAT_INLINE Compute<T> scalar_operand(S scalar) {
  if constexpr (Reduced16<T> && Op::wide_scalars) {
    return static_cast<float>(scalar);
  } else if constexpr (!Integral<T> || !Integral<S> || Op::misfit == Misfit::wrapped) {
    return static_cast<T>(scalar);
  } else if constexpr (Op::misfit == Misfit::kept) {
    if (!std::in_range<Compute<T>>(+scalar)) fail_to_fit<T>(Op::name, scalar);
    return static_cast<Compute<T>>(scalar);
  } else if constexpr (Op::misfit == Misfit::compared) {
    return saturated<Compute<T>>(scalar);
  } else if constexpr (Op::misfit == Misfit::refused) {
    return fitted<T>(Op::name, scalar);
  } else {
    const T bound = saturated<T>(scalar);
    if (Op::misfit == Misfit::lower_bound ? std::cmp_less(bound, +scalar) : std::cmp_greater(bound, +scalar))
      fail_to_fit<T>(Op::name, scalar);
    return bound;
  }
}

}  // namespace pleat::PLEAT_DETAIL
