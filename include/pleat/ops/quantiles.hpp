// Medians and quantiles over any axes. They select, and sort nothing, so windows are never stored.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <pleat/cpu/kernels/select.hpp>
#include <pleat/expr/lines.hpp>
#include <pleat/ops/axes.hpp>
#include <pleat/ops/extremes.hpp>
#include <pleat/ops/forward.hpp>
#include <type_traits>
#include <utility>

namespace pleat {
namespace PLEAT_DETAIL {

template <class Self, class T, int Rank>
class QuantileMethods {
 public:
  /// The lower median over the given axes, or all. It is NaN if an element is.
  auto median(const AxesPart auto&... parts) const { return lower_median("median", Nans::spoil, parts...); }
  PLEAT_BRACED_METHOD(median)

  /// The same of the elements that are not NaN.
  auto nanmedian(const AxesPart auto&... parts) const { return lower_median("nanmedian", Nans::skip, parts...); }
  PLEAT_BRACED_METHOD(nanmedian)

  /// The value below which the share `q` of the elements lie. Between two elements it is interpolated linearly.
  auto quantile(double q, const AxesPart auto&... parts) const {
    const auto axes = axes_for("quantile", q, parts...);
    const double rank = q * static_cast<double>(axes.count - 1);
    const double weight = rank - std::floor(rank);
    return interpolated(selected(axes.kept, q, Nans::spoil, weight == 0 ? 1 : 2),
                        static_cast<Compute<T>>(std::min(weight, heaviest)), axes);
  }
  template <size_t Count>
  auto quantile(double q, Braced<Count> dims, std::same_as<KeepDim> auto... keep) const {
    return quantile(q, to_shape<Count>(dims), keep...);
  }

  auto nanquantile(double q, const AxesPart auto&... parts) const {
    const auto axes = axes_for("nanquantile", q, parts...);
    const auto rank = q * (reduced<op::Sum>(cast<double>(~self().isnan()), 0, axes.kept) - 1);
    return interpolated(selected(axes.kept, q, Nans::skip, 2),
                        own_stage(cast<Compute<T>>((rank - rank.floor()).clamp_max(heaviest))), axes);
  }
  template <size_t Count>
  auto nanquantile(double q, Braced<Count> dims, std::same_as<KeepDim> auto... keep) const {
    return nanquantile(q, to_shape<Count>(dims), keep...);
  }

 private:
  using Compared = std::conditional_t<Reduced16<T>, float, std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>>;

  /// A weight that was rounded to 1 would leave 0 for the lower neighbour, which may be infinite.
  static constexpr double heaviest = sizeof(T) == 8 ? 1 : 1 - 0x1p-24;

  const Self& self() const { return static_cast<const Self&>(*this); }

  auto axes_for(const char* operation, double q, const auto&... parts) const {
    static_assert(Floating<T>, "pleat: a quantile needs floating-point elements; use cast<float>(x)");
    if (!(q >= 0 && q <= 1)) fail<Error>(operation, ": q must be from 0 to 1, and is ", q);
    return nonempty_axes_of(operation, self().shape(), parts...);
  }

  /// The elements of the first and the last of `count` ranks, which begin at a quantile.
  auto selected(const Shape<Rank>& kept, double q, Nans nans, int64_t count) const {
    const auto x = as<Compared>(self());
    const auto both = along<Primitive::select, &select_kernel<Compared>>(
        "quantile", 1, count, {to_word(q), to_word(nans)}, reduced_rows(x.detach(), kept));
    const auto at = [&](int64_t rank) { return shared_by_equals(x, reshaped(both.select(1, rank), kept)); };
    return std::pair{at(0), at(count - 1)};
  }

  auto lower_median(const char* operation, Nans nans, const auto&... parts) const {
    const auto axes = nonempty_axes_of(operation, self().shape(), parts...);
    return reshaped(as<T>(selected(axes.kept, 0.5, nans, 1).first), axes.result);
  }

  static auto interpolated(const auto& neighbours, const auto& weight, const auto& axes) {
    const auto& [low, high] = neighbours;
    return reshaped(as<T>(where((low == high) | (weight == 0), low, low * (1 - weight) + high * weight)), axes.result);
  }
};

}  // namespace PLEAT_DETAIL

PLEAT_FREE_FUNCTION_OF_LIST(median)
PLEAT_FREE_FUNCTION_OF_LIST(nanmedian)
PLEAT_FREE_FUNCTION(quantile)
PLEAT_FREE_FUNCTION(nanquantile)

template <Expression E, size_t Count>
auto quantile(const E& x, double q, detail::Braced<Count> dims, std::same_as<KeepDim> auto... keep) {
  return x.quantile(q, dims, keep...);
}

template <Expression E, size_t Count>
auto nanquantile(const E& x, double q, detail::Braced<Count> dims, std::same_as<KeepDim> auto... keep) {
  return x.nanquantile(q, dims, keep...);
}

}  // namespace pleat
