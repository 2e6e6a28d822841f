// Operations whose caller names the element type of the result: `saturate_cast<T>` and `sum<T>`.
#pragma once

#include <limits>
#include <pleat/expr/expression.hpp>
#include <pleat/ops/axes.hpp>
#include <pleat/scalar/formula.hpp>
#include <utility>

namespace pleat {
namespace PLEAT_DETAIL::op {

/// The nearest whole number in the range of `To`, or 0 for NaN.
template <Integral To>
struct Saturate : Operation {
  PLEAT_APPLY("saturate", V x) {
    const V nearest = nearbyint(confined(x, V(static_cast<T>(lowest<To>())), V(static_cast<T>(highest<To>()))));
    return std::is_signed_v<To> ? select(x == x, nearest, V(0)) : nearest;  // NOLINT(misc-redundant-expression)
  }
};

/// Of a real.
template <Integral To>
struct SaturateCast : Composite {
  template <class>
  using Result = To;
  static constexpr const char* name = "saturate_cast";
  static constexpr int cost = 4;

  template <class T, class Machine>
  PLEAT_INLINE static auto of(const Value<T, Machine>& x) {
    const auto whole = compute<Saturate<To>, Compute<T>>(x);
    if constexpr (std::numeric_limits<To>::digits <= digits_of<Compute<T>>) {
      return Value<To, Machine>(std::in_place, Machine::template convert<Compute<To>>(whole.raw));
    } else {
      // The highest integer has rounded up as a real, and no longer fits.
      return where(whole >= highest<To>(), highest<To>(), cast<To>(whole));
    }
  }
};

}  // namespace PLEAT_DETAIL::op

/// The nearest value that the integer type `T` holds, as in OpenCV. Halves round to even, and NaN gives 0. For any
/// other `T` it is `cast`.
template <class T, detail::Lifted X>
PLEAT_INLINE auto saturate_cast(const X& x) {
  using From = typename X::value_type;
  if constexpr (!detail::Integral<T> || std::is_same_v<From, bool>) {
    return cast<T>(x);
  } else if constexpr (detail::Integral<From>) {
    return cast<T>(
        x.clamp(detail::saturated<From>(detail::lowest<T>()), detail::saturated<From>(detail::highest<T>())));
  } else if constexpr (Expression<X>) {
    return detail::lazy(detail::map_node<detail::op::SaturateCast<T>, From>(detail::Trees::of(x)));
  } else {
    return detail::op::SaturateCast<T>::of(x);
  }
}

/// PyTorch's `sum(x, dims, dtype=T)`: the elements are converted to `T`, and so is their sum. Integers wrap.
template <detail::Element T>
auto sum(const Expression auto& x, const detail::AxesPart auto&... parts) {
  using namespace detail;
  const auto axes = axes_of("sum", x.shape(), parts...);
  using Total = std::conditional_t<Integral<T>, T, Compute<T>>;
  return reshaped(as<T>(reduced<op::Sum>(as<Total>(as<T>(x)), 0, axes.kept)), axes.result);
}

template <detail::Element T, Expression E, size_t Count>
auto sum(const E& x, detail::Braced<Count> dims, std::same_as<KeepDim> auto... keep) {
  return sum<T>(x, detail::to_shape<Count>(dims), keep...);
}

}  // namespace pleat
