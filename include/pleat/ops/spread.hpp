// Variances and norms: the statistics that are sums of powers. Those powers may leave the range of their element type
// although the result does not, so neither the values nor the gradients are the plain compositions.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <pleat/expr/expression.hpp>
#include <pleat/ops/axes.hpp>
#include <pleat/ops/extremes.hpp>
#include <pleat/scalar/moments.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL {

/// A stand-in for a reduction of `x` whose derivative for each element is in the constant `slopes`.
template <Expression E>
auto with_slopes(const E& x, const Expression auto& slopes, const Shape<E::rank>& kept) {
  return reduced<op::Sum>(own_stage(x) * slopes, 0, kept);
}

/// As in PyTorch, a root of a sum of squares has the gradient 0 where it is 0, or too small to divide by.
template <Expression E>
auto reciprocal_or_zero(const E& x) {
  return own_stage(where(x < std::numeric_limits<typename E::value_type>::min(), 0, x.reciprocal()));
}

/// The sums of the squares of a constant, as `double`.
template <class Op = op::SumOfSquares, Expression E>
auto sum_of_squares(const E& x, const Shape<E::rank>& kept) {
  return reduced<Op>(lazy(map_node<op::Square, double>(Trees::of(x))), 0, kept);
}

/// The root of such a sum, or of a share of it, as `T`.
template <class T>
auto root_as(const Expression auto& squares) {
  if constexpr (std::is_same_v<T, float>) {
    return lazy(map_node<op::NarrowRoot, double>(Trees::of(squares)));
  } else {
    return as<T>(squares.sqrt());
  }
}

/// The mean and the variance of `float` or `double` elements. See scalar/moments.hpp for the method.
/// It seals its operand, so that it is compiled once for all expressions of a type and rank.
template <class T, int Rank, Varies How>
class Moments {
 public:
  using Kept = Shape<Rank>;

  /// The mean is rounded in proportion to its distance from the pivot. An element can be as many standard deviations
  /// away as the root of their count, so past `longest` of them, the pivot is the mean of a sample.
  Moments(const Expression auto& x, const Kept& kept, int64_t longest = 4096)
      : x_(sealed(x)),
        kept_(kept),
        count_(product(reduced_extents(x.shape(), kept))),
        unit_(1 / distance_scale(count_)),
        pivot_(pivot_of(x_.detach(), longest)) {}

  auto variance(Correction correction) const {
    const auto values = as<T>(wide_variance(correction));
    if constexpr (How != Varies::no) {
      const auto plain = with_slopes(x_, deviations(x_.detach()), kept_);
      const auto in_levels = stand_in<T>(plain, filled("var", T{1}, kept_, placement_of(x_)));
      return with_gradient_of(values, in_levels * (2 * unit_ / divisor(correction)));
    } else {
      return values;
    }
  }

  auto standard_deviation(Correction correction) const {
    const auto values = root_as<T>(wide_variance(correction));
    if constexpr (How != Varies::no) {
      const auto gain = reciprocal_or_zero(values);
      const auto plain = with_slopes(x_, deviations(x_.detach()) * gain, kept_);
      return with_gradient_of(values, stand_in<double>(plain, gain) * (unit_ / divisor(correction)));
    } else {
      return values;
    }
  }

  /// `1 / sqrt(variance + eps)`, with no correction.
  auto gain(double eps) const requires(How == Varies::no) {
    return own_stage(root_as<T>(wide_variance(Correction{0}) + eps).reciprocal());
  }

  /// `(x - mean) * gain(eps)`.
  auto normalised(double eps) const requires(How == Varies::no) {
    return deviations(x_) * own_stage(gain(eps) * unit_);
  }

 private:
  using Pivot = LazyTree<Sealed<T, Rank, Varies::no>>;

  static auto distances(const auto& x, const auto& pivot, int64_t count) {
    return elementwise(op::ScaledDistance{}, x, pivot, distance_scale(count));
  }

  auto mean_of(const auto& distances, int64_t count) const {
    return reduced<op::SumAround>(distances, 0, kept_) * (1 / static_cast<double>(count));
  }

  Pivot pivot_of(const auto& x, int64_t longest) const {
    if (count_ == 0) return sealed(filled("var", T{0}, kept_, placement_of(x)));
    const auto first = cropped("var", x, kept_);
    if (count_ <= longest) return sealed(first);
    const auto sample = cropped("var", x, sample_of(x.shape()));
    const int64_t count = product(reduced_extents(sample.shape(), kept_));
    const double scale = distance_scale(count);
    return sealed((first * scale + mean_of(distances(sample, first, count), count)) * (1 / scale));
  }

  /// About the first 32nd of each result's elements. Their mean is at most six standard deviations from that of all.
  Kept sample_of(Kept shape) const {
    int64_t share = 32;
    for (int axis = 0; axis < Rank; ++axis) {
      if (shape[axis] == kept_[axis]) continue;
      const int64_t extent = std::exchange(shape[axis], ceil_div(shape[axis], share));
      share = std::max<int64_t>(share / extent, 1);
    }
    return shape;
  }

  /// The distances from the mean, in units of `unit_`.
  auto deviations(const auto& x) const {
    const auto from_pivot = distances(x, pivot_, count_);
    return from_pivot - mean_of(from_pivot, count_);
  }

  /// A stand-in whose slopes are the deviations times `gain`, as those of `plain` are.
  template <class Gain>
  auto stand_in(const auto& plain, const auto& gain) const {
    const auto distance = own_stage(mean_of(distances(x_.detach(), pivot_, count_), count_));
    return deviation_slopes<Gain>(x_, plain, pivot_, distance, gain, unit_);
  }

  double divisor(Correction correction) const { return std::max(static_cast<double>(count_) - correction.value, 0.0); }

  auto wide_variance(Correction correction) const {
    const auto squares = sum_of_squares<op::SumAround>(deviations(x_.detach()), kept_);
    // A product is quicker than a quotient, and a `float` does not show the difference.
    if constexpr (std::is_same_v<T, float>) {
      return squares * (unit_ * unit_ / divisor(correction));
    } else {
      return squares / (divisor(correction) / (unit_ * unit_));
    }
  }

  LazyTree<Sealed<T, Rank, How>> x_;
  Kept kept_;
  int64_t count_;
  double unit_;
  Pivot pivot_;
};

template <Expression E, class... Rest>
Moments(const E&, Rest...) -> Moments<typename E::value_type, E::rank, TreeOf<E>::varies>;

template <Expression E>
auto euclidean_norm(const E& x, const Shape<E::rank>& kept) {
  const auto fixed = x.detach();
  const auto values = root_as<typename E::value_type>(sum_of_squares(fixed, kept));
  if constexpr (MayVary<E>) {
    const auto gain = reciprocal_or_zero(values);
    const auto plain = with_slopes(x, fixed * gain, kept);
    return with_gradient_of(values, window_slopes<ProportionalSlope<typename E::value_type>>(x, plain, gain));
  } else {
    return values;
  }
}

/// For a finite `p` that is not 0. Powers beyond the first are taken of the elements divided by the one that weighs
/// most.
template <Expression E>
auto power_norm(const E& x, double p, const Shape<E::rank>& kept) {
  const auto fixed = x.detach();
  const auto size = fixed.abs();
  const double sign = p < 0 ? -1 : 1;
  const auto heaviest = extreme<op::Amax>(size * sign, kept).abs();
  const auto unit = sealed(where((heaviest == 0) | heaviest.isinf() | (std::abs(p) <= 1), 1, heaviest));
  const auto values = sealed(reduced<op::Sum>((size / unit).pow(p), 0, kept).pow(1 / p) * unit);
  if constexpr (MayVary<E>) {
    const auto slopes = where((fixed == 0) | (values == 0), 0, fixed.sign() * (size / values).pow(p - 1));
    return with_gradient_of(values, with_slopes(x, slopes, kept));
  } else {
    return values;
  }
}

}  // namespace pleat::PLEAT_DETAIL
