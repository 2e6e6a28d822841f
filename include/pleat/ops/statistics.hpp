// Sums, and what is made of them. 16-bit floats are summed in `float`, and integers in `int64_t`.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <pleat/expr/lines.hpp>
#include <pleat/expr/reducers.hpp>
#include <pleat/ops/axes.hpp>
#include <pleat/ops/extremes.hpp>
#include <pleat/ops/forward.hpp>
#include <pleat/ops/scans.hpp>
#include <pleat/ops/spread.hpp>
#include <type_traits>

namespace pleat {
namespace PLEAT_DETAIL {
template <Expression E>
auto total(const E& x, const Shape<E::rank>& kept) {
  return reduced<op::Sum>(as<Accumulator<typename E::value_type>>(x), 0, kept);
}

/// The gradient of a product holds where there are zeros too: one zero gets the product of the others.
template <Expression E>
auto product_along(const E& x, const Shape<E::rank>& kept) {
  if constexpr (MayVary<E>) {
    const auto fixed = x.detach();
    const auto values = product_along(fixed, kept);
    const auto at_zero = where(total(fixed == 0, kept) == 1, product_along(where(fixed == 0, 1, fixed), kept), 0);
    return with_gradient_of(values, with_slopes(x, own_stage(where(fixed == 0, at_zero, values / fixed)), kept));
  } else {
    return reduced<op::Prod>(x, 1, kept);
  }
}

template <class Self, class T, int Rank>
class StatisticMethods {
 public:
  /// Over the given axes, or all.
  auto sum(const AxesPart auto&... parts) const {
    const auto axes = axes_for("sum", parts...);
    return finish<SumType>(total(self(), axes.kept), axes);
  }
  PLEAT_BRACED_METHOD(sum)

  auto prod(const AxesPart auto&... parts) const {
    const auto axes = axes_for("prod", parts...);
    return finish<SumType>(product_along(as<Accumulator<T>>(self()), axes.kept), axes);
  }
  PLEAT_BRACED_METHOD(prod)

  auto mean(const AxesPart auto&... parts) const {
    const auto axes = axes_for("mean", parts...);
    return finish(total(real(), axes.kept) / axes.count, axes);
  }
  PLEAT_BRACED_METHOD(mean)

  /// An offset in the data costs no accuracy, and constant data gives exactly 0.
  auto var(const ListPartOr<KeepDim, Correction> auto&... parts) const {
    const auto axes = axes_for("var", parts...);
    return finish(Moments(real(), axes.kept).variance(option_in(Correction{1}, parts...)), axes);
  }
  PLEAT_BRACED_METHOD(var)

  auto std(const ListPartOr<KeepDim, Correction> auto&... parts) const {
    const auto axes = axes_for("std", parts...);
    return finish(Moments(real(), axes.kept).standard_deviation(option_in(Correction{1}, parts...)), axes);
  }
  PLEAT_BRACED_METHOD(std)

  auto var_mean(const ListPartOr<KeepDim, Correction> auto&... parts) const {
    return beside_mean(var(parts...), axes_for("var_mean", parts...));
  }
  PLEAT_BRACED_METHOD(var_mean)

  auto std_mean(const ListPartOr<KeepDim, Correction> auto&... parts) const {
    return beside_mean(this->std(parts...), axes_for("std_mean", parts...));
  }
  PLEAT_BRACED_METHOD(std_mean)

  /// The Euclidean norm of all elements.
  auto norm() const {
    const auto axes = axes_for("norm");
    return finish(euclidean_norm(real(), axes.kept), axes);
  }

  /// The `p`-norm. 0 counts the elements that are not zero, and `inf` and `-inf` give the extreme magnitudes.
  auto norm(double p, const AxesPart auto&... parts) const {
    const auto axes =
        std::isinf(p) || p < 0 ? nonempty_axes_of("norm", self().shape(), parts...) : axes_for("norm", parts...);
    const auto size = real().abs();
    return finish(p == 2      ? sealed(euclidean_norm(real(), axes.kept))
                  : p == 1    ? sealed(total(size, axes.kept))
                  : p == 0    ? sealed<TreeOf<Self>::varies>(total(cast<Compute<T>>(size != 0), axes.kept))
                  : p == inf  ? sealed(extreme<op::Amax>(size, axes.kept))
                  : p == -inf ? sealed(extreme<op::Amin>(size, axes.kept))
                              : sealed(power_norm(sealed(real()), p, axes.kept)),
                  axes);
  }
  template <size_t Count>
  auto norm(double p, Braced<Count> dims, std::same_as<KeepDim> auto... keep) const {
    return norm(p, to_shape<Count>(dims), keep...);
  }

  auto logsumexp(const AxesPart auto&... parts) const {
    const auto axes = axes_for("logsumexp", parts...);
    using Wide = Compute<RealType<T>>;
    const auto x = as<Wide>(self());
    const auto top = extreme<op::Amax>(x.detach(), axes.kept);
    const auto shift = own_stage(where(top.isinf(), 0, top));
    const auto plain = total((x - shift).exp(), axes.kept).log() + shift;
    const auto [largest, sum] = aggregated<2>("logsumexp", LogSumExp<Wide>{}, axes.kept, x.detach());
    const auto sliding = sum.log() + largest;
    constexpr int64_t level = 2;  // since each tap takes an exponential
    if constexpr (MayVary<Self>) {
      const auto stand_in = window_slopes<ExponentialSlope<Wide>>(x, plain, largest, sum);
      return finish<RealType<T>>(if_sliding(x, with_gradient_of(sliding, stand_in), plain, level), axes);
    } else {
      return finish<RealType<T>>(if_sliding(x, sliding, plain, level), axes);
    }
  }
  PLEAT_BRACED_METHOD(logsumexp)

  auto softmax(Integer dim) const {
    const Shape<Rank> kept = axes_for("softmax", dim).kept;
    if constexpr (MayVary<Self> && !Reduced16<T>) {
      const auto scores = sealed(real());
      const auto y = sealed(scores.detach().softmax(dim));
      return with_backward(y, scores, [y, kept](const auto& g) { return y * (g - total(g * y, kept)); });
    } else {
      // With the scores as a stage of their own, the planner can recognise the rest: see passes/fuse_softmax.hpp.
      const auto weights = below_top(own_stage(real()), kept).exp();
      return as<T>(weights * total(weights, kept).reciprocal());
    }
  }

  auto log_softmax(Integer dim) const {
    const Shape<Rank> kept = axes_for("log_softmax", dim).kept;
    if constexpr (MayVary<Self> && !Reduced16<T>) {
      const auto scores = sealed(real());
      const auto y = sealed(scores.detach().log_softmax(dim));
      return with_backward(y, scores, [y, kept](const auto& g) { return g - y.exp() * total(g, kept); });
    } else {
      const auto shifted = below_top(own_stage(real()), kept);
      return as<T>(shifted - total(shifted.exp(), kept).log());
    }
  }

 private:
  using SumType = std::conditional_t<Floating<T>, T, int64_t>;

  const Self& self() const { return static_cast<const Self&>(*this); }
  auto axes_for(const char* operation, const auto&... parts) const {
    return axes_of(operation, self().shape(), parts...);
  }

  auto real() const {
    static_assert(Floating<T>,
                  "pleat: mean, var, std, norm and softmax need floating-point elements; use cast<float>(x)");
    return as<Compute<RealType<T>>>(self());
  }

  auto beside_mean(const auto& spread, const auto& axes) const {
    return std::tuple{spread, finish(total(real(), axes.kept) / axes.count, axes)};
  }

  template <class Result = T>
  static auto finish(const auto& wide, const auto& axes) {
    return reshaped(as<Result>(wide), axes.result);
  }

  static auto below_top(const auto& x, const Shape<Rank>& kept) { return x - extreme<op::Amax>(x.detach(), kept); }
};

}  // namespace PLEAT_DETAIL

PLEAT_FREE_FUNCTION_OF_LIST(sum)
PLEAT_FREE_FUNCTION_OF_LIST(prod)
PLEAT_FREE_FUNCTION_OF_LIST(mean)
PLEAT_FREE_FUNCTION_OF_LIST(var)
PLEAT_FREE_FUNCTION_OF_LIST(std)
PLEAT_FREE_FUNCTION_OF_LIST(var_mean)
PLEAT_FREE_FUNCTION_OF_LIST(std_mean)
PLEAT_FREE_FUNCTION(norm)
PLEAT_FREE_FUNCTION_OF_LIST(logsumexp)
PLEAT_FREE_FUNCTION(softmax)
PLEAT_FREE_FUNCTION(log_softmax)

template <Expression E, size_t Count>
auto norm(const E& x, double p, detail::Braced<Count> dims, std::same_as<KeepDim> auto... keep) {
  return x.norm(p, dims, keep...);
}

}  // namespace pleat
