// The covariance and the correlation of two operands, over any axes.
#pragma once

#include <algorithm>
#include <pleat/expr/reducers.hpp>
#include <pleat/ops/axes.hpp>
#include <pleat/ops/gaps.hpp>
#include <pleat/ops/spread.hpp>
#include <pleat/scalar/centres.hpp>
#include <tuple>
#include <utility>

namespace pleat {
namespace PLEAT_DETAIL {

/// An operand's deviations from its means along the axes that take `shape` to `kept`, and their sums of squares.
template <Expression E, int Rank>
auto deviations_and_squares(const char* operation, const E& x, const Shape<Rank>& shape, Shape<Rank> kept) {
  auto own = reduced_extents(shape, kept);
  broadcast_into(own, x.shape());
  for (int axis = 0; axis < Rank; ++axis) kept[axis] = std::min(kept[axis], own[axis]);
  const auto elements = broadcast_to(operation, x, own);
  const auto [products, squares, same_squares, pivot, distance] =
      aggregated<5>(operation, CoMoments<typename E::value_type>{}, kept, elements, elements);
  return std::pair{own_stage(cast<double>(elements) - pivot - distance), squares};
}

template <bool Normalises, Expression X, Expression Y>
auto co_moment(const char* operation, const X& given_x, const Y& given_y, const auto&... parts) {
  using T = OperandType<op::Mul, X, Y>;
  static_assert(Floating<T>, "pleat: covariance and correlation need floating-point elements; use cast<float>(x)");
  using Wide = Compute<RealType<T>>;
  constexpr bool varies = MayVary<X> || MayVary<Y>;
  const auto shape = common_shape(operation, given_x, given_y);
  const auto axes = axes_of(operation, shape, parts...);
  const auto x = broadcast_to(operation, as<Wide>(given_x), shape);
  const auto y = broadcast_to(operation, as<Wide>(given_y), shape);
  constexpr int wanted = varies ? 7 : Normalises ? 3 : 1;
  const auto state =
      aggregated<wanted>(operation, CoMoments<Wide>{}, axes.kept, never_empty(x.detach(), axes.kept, not_a_number),
                         never_empty(y.detach(), axes.kept, not_a_number));
  const auto products = std::get<0>(state);
  const auto divisor_of = [&]([[maybe_unused]] const auto& sums) {
    if constexpr (Normalises) {
      return std::get<1>(sums).sqrt() * std::get<2>(sums).sqrt();
    } else {
      return std::max(static_cast<double>(axes.count) - option_in(Correction{1}, parts...).value, 0.0);
    }
  };
  const auto divisor = divisor_of(state);
  const auto quotients = [](const auto& above, const auto& below) {
    // Rounding must not take a correlation past 1.
    const double bound = Normalises ? 1 : inf;
    return sealed(as<Wide>((above / below).clamp(-bound, bound)));
  };
  auto values = quotients(products, divisor);
  // Where each line meets many others, each is centred once, and their sums are a matrix product. Windows
  // that overlap much are still quicker sliding.
  if (x.numel() > 0 && x.numel() / 4 >= std::max(given_x.numel(), given_y.numel())) {
    const auto [dx, xx] = deviations_and_squares(operation, as<Wide>(given_x.detach()), shape, axes.kept);
    const auto [dy, yy] = deviations_and_squares(operation, as<Wide>(given_y.detach()), shape, axes.kept);
    const auto xy = reduced<op::Sum>(dx * dy, 0, axes.kept);
    values = sealed(if_sliding(x.detach() + y.detach(), values, quotients(xy, divisor_of(std::tie(xy, xx, yy)))));
  }
  if constexpr (varies) {
    const auto& [xy, xx, yy, pivot_x, distance_x, pivot_y, distance_y] = state;
    const auto dx = own_stage(cast<double>(x.detach()) - pivot_x - distance_x);
    const auto dy = own_stage(cast<double>(y.detach()) - pivot_y - distance_y);
    const auto slopes = [&]([[maybe_unused]] const auto& own, [[maybe_unused]] const auto& squares, const auto& other) {
      if constexpr (Normalises) {
        return own_stage(as<Wide>((other - own * own_stage(products / squares)) / own_stage(divisor)));
      } else {
        return own_stage(as<Wide>(other / divisor));
      }
    };
    const auto plain = with_slopes(x, slopes(dx, xx, dy), axes.kept) + with_slopes(y, slopes(dy, yy, dx), axes.kept);
    // The same, as a term for the deviations of each operand. Those of windows can go through levels.
    // They may nearly cancel, and so are added in `double`.
    const auto term = [&](const auto& to, const auto& from, const auto& pivot, const auto& distance, const auto& gain) {
      const auto elements = sealed(with_gradient_of(as<double>(from.detach()), as<double>(to)));
      const auto own = (elements.detach() - pivot - distance) * gain;
      return sealed(deviation_slopes<double>(elements, with_slopes(elements, own, axes.kept), pivot, distance, gain));
    };
    const auto gain = sealed(filled(operation, 1.0, axes.kept) / divisor);
    auto terms = sealed(term(x, y, pivot_y, distance_y, gain) + term(y, x, pivot_x, distance_x, gain));
    if constexpr (Normalises) {
      terms = sealed(terms - term(x, x, pivot_x, distance_x, sealed(gain * xy / xx)) -
                     term(y, y, pivot_y, distance_y, sealed(gain * xy / yy)));
    }
    const auto stand_in = if_sliding(x.detach() + y.detach(), as<Wide>(terms), plain);
    return reshaped(as<T>(with_gradient_of(values, stand_in)), axes.result);
  } else {
    return reshaped(as<T>(values), axes.result);
  }
}

}  // namespace PLEAT_DETAIL

/// Of two operands that broadcast together, over the given axes, or all. It takes the options of `var`.
auto covariance(const Expression auto& x, const Expression auto& y,
                const detail::ListPartOr<KeepDim, Correction> auto&... parts) {
  return detail::co_moment<false>("covariance", x, y, parts...);
}

/// Pearson's coefficient. It is NaN where either operand is constant.
auto correlation(const Expression auto& x, const Expression auto& y, const detail::AxesPart auto&... parts) {
  return detail::co_moment<true>("correlation", x, y, parts...);
}

template <Expression X, Expression Y, size_t Count, std::derived_from<detail::Option>... Options>
auto covariance(const X& x, const Y& y, detail::Braced<Count> dims, const Options&... options) {
  return covariance(x, y, detail::to_shape<Count>(dims), options...);
}

template <Expression X, Expression Y, size_t Count>
auto correlation(const X& x, const Y& y, detail::Braced<Count> dims, std::same_as<KeepDim> auto... keep) {
  return correlation(x, y, detail::to_shape<Count>(dims), keep...);
}

}  // namespace pleat
