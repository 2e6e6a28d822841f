// Statistics of data with gaps: they skip the elements that are NaN.
#pragma once

#include <cstdint>
#include <limits>
#include <pleat/expr/reducers.hpp>
#include <pleat/ops/axes.hpp>
#include <pleat/ops/extremes.hpp>
#include <pleat/ops/forward.hpp>
#include <pleat/ops/spread.hpp>
#include <pleat/scalar/centres.hpp>

namespace pleat {
namespace PLEAT_DETAIL {

inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

namespace op {

/// An extreme that any number wins against NaN.
template <class Extreme>
struct OfNumbers : Extreme {
  template <class T>
  static constexpr T identity = [] {
    if constexpr (Floating<T>) return T(not_a_number);
    return Extreme::template identity<T>;
  }();
  PLEAT_APPLY("nan_extreme", V a, V b) {
    return select(a == a, select(std::is_same_v<Extreme, Amax> ? a < b : b < a, b, a),
                  b);  // NOLINT(misc-redundant-expression)
  }
};

}  // namespace op

template <class Self, class T, int Rank>
class GapMethods {
 public:
  /// Over the given axes, or all. Where all elements are NaN, the sum is 0 and the others are NaN.
  auto nansum(const AxesPart auto&... parts) const {
    axes_of("nansum", self().shape(), parts...);
    return self().masked_fill(self().isnan(), 0).sum(parts...);
  }
  PLEAT_BRACED_METHOD(nansum)

  auto nanmean(const AxesPart auto&... parts) const {
    const auto axes = axes_of("nanmean", self().shape(), parts...);
    const auto fixed = real().detach();
    const auto [sum, count] =
        aggregated<2>("nanmean", SumOfNumbers<Wide>{}, axes.kept, never_empty(fixed, axes.kept, not_a_number));
    if constexpr (MayVary<Self>) {
      const auto numbers = where(fixed.isnan(), 0, own_stage(real()));
      const auto stand_in = reduced<op::Sum>(numbers, 0, axes.kept) / own_stage(as<Wide>(count));
      return finish(with_gradient_of(as<Wide>(sum / count), stand_in), axes);
    } else {
      return finish(sum / count, axes);
    }
  }
  PLEAT_BRACED_METHOD(nanmean)

  auto nanmax(const AxesPart auto&... parts) const { return extreme_number<op::Amax>("nanmax", parts...); }
  auto nanmin(const AxesPart auto&... parts) const { return extreme_number<op::Amin>("nanmin", parts...); }
  PLEAT_BRACED_METHOD(nanmax)
  PLEAT_BRACED_METHOD(nanmin)

  /// They are NaN where no more elements are left than the correction, which is 1 by default.
  auto nanvar(const ListPartOr<KeepDim, Correction> auto&... parts) const { return spread<false>("nanvar", parts...); }
  auto nanstd(const ListPartOr<KeepDim, Correction> auto&... parts) const { return spread<true>("nanstd", parts...); }
  PLEAT_BRACED_METHOD(nanvar)
  PLEAT_BRACED_METHOD(nanstd)

 private:
  using Wide = Compute<RealType<T>>;

  const Self& self() const { return static_cast<const Self&>(*this); }

  auto real() const {
    static_assert(Floating<T>, "pleat: nanmean, nanvar and nanstd need floating-point elements; use cast<float>(x)");
    return as<Wide>(self());
  }

  static auto finish(const auto& wide, const auto& axes) { return reshaped(as<T>(wide), axes.result); }

  template <class Extreme>
  auto extreme_number(const char* operation, const auto&... parts) const {
    const auto axes = nonempty_axes_of(operation, self().shape(), parts...);
    return reshaped(extreme<op::OfNumbers<Extreme>>(self(), axes.kept), axes.result);
  }

  template <bool Root>
  auto spread(const char* operation, const auto&... parts) const {
    const auto axes = axes_of(operation, self().shape(), parts...);
    const auto fixed = real().detach();
    const auto state = aggregated < MayVary<Self> ? 4
                                                  : 2 > (operation, MomentsOfNumbers<Wide>{}, axes.kept,
                                                         never_empty(fixed, axes.kept, not_a_number));
    const auto freedom = std::get<1>(state) - option_in(Correction{1}, parts...).value;
    const auto variance = std::get<0>(state) / where(freedom > 0, freedom, not_a_number);
    const auto values = [&] {
      if constexpr (Root) {
        return variance.sqrt();
      } else {
        return variance;
      }
    }();
    if constexpr (MayVary<Self>) {
      const auto gain = own_stage(where(values == 0, 0, (Root ? 1 : 2) / freedom / values.pow(Root ? 1 : 0)));
      const auto& [squares, count, pivot, distance] = state;
      const auto slopes =
          own_stage(where(self().isnan(), 0, as<Wide>((cast<double>(fixed) - pivot - distance) * gain)));
      const auto stand_in =
          deviation_slopes<double, Nans::skip>(real(), with_slopes(real(), slopes, axes.kept), pivot, distance, gain);
      return finish(with_gradient_of(as<Wide>(values), stand_in), axes);
    } else {
      return finish(values, axes);
    }
  }
};

}  // namespace PLEAT_DETAIL

PLEAT_FREE_FUNCTION_OF_LIST(nansum)
PLEAT_FREE_FUNCTION_OF_LIST(nanmean)
PLEAT_FREE_FUNCTION_OF_LIST(nanmax)
PLEAT_FREE_FUNCTION_OF_LIST(nanmin)
PLEAT_FREE_FUNCTION_OF_LIST(nanvar)
PLEAT_FREE_FUNCTION_OF_LIST(nanstd)

}  // namespace pleat
