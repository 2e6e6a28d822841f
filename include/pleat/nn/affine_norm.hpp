// What the layer, group, instance and batch norms share: `(x - mean) / sqrt(variance + eps) * weight + bias`.
#pragma once

#include <cstdint>
#include <pleat/grad/custom.hpp>
#include <pleat/nn/optional.hpp>
#include <pleat/tensor/tensor.hpp>
#include <tuple>

namespace pleat::PLEAT_DETAIL {

template <Expression E>
auto norm_operand(const E& x) {
  static_assert(Floating<typename E::value_type>, "pleat: a norm needs floating-point elements");
  return widened(x);
}

/// The rounding of the mean shows in each result of a norm, and not just squared as in a variance.
template <Expression E>
auto moments_for_norm(const E& x, const Shape<E::rank>& kept) {
  constexpr int64_t longest_around_an_element = 1024;
  return Moments(norm_operand(x), kept, longest_around_an_element);
}

/// What one element of a norm's weight and bias serves among those that are normalised together.
enum class Parameters : uint8_t { of_elements, of_channels };

/// The shape of a norm's weight and bias.
template <int Rank, Optional W, Optional B>
Shape<Rank> affine_shape(const W& weight, const B& bias) {
  if constexpr (Expression<W>) return weight.shape();
  if constexpr (Expression<B>) return bias.shape();
  return uniform_shape<Rank>(1);
}

/// The weight and the bias have the rank of `x`. All three gradients come from the sums of `g` and of `g * y`, for the
/// normalised `y`. That takes half the steps of the chain rule.
template <Parameters Kind, Expression E, Optional W, Optional B>
auto affine_norm(const E& x, const Shape<E::rank>& kept, double eps, const W& weight, const B& bias) {
  const auto input = sealed(norm_operand(x));
  const auto moments = moments_for_norm(input.detach(), kept);
  if constexpr (!MayVary<E>) {
    return plus_if_given(times_if_given(moments.normalised(eps), weight), bias);
  } else {
    const auto detach = [](const auto& parameter) { return parameter.detach(); };
    const auto scale = if_given(weight, detach);
    const auto normalised = moments.normalised(eps);
    const auto values = plus_if_given(times_if_given(normalised, scale), if_given(bias, detach));
    const auto own = affine_shape<E::rank>(weight, bias);
    const double share = 1 / static_cast<double>(product(reduced_extents(x.shape(), kept)));
    const auto y = sealed(normalised);
    const auto gain = sealed(moments.gain(eps));

    // The sums go first over the axes along which the parameters stay the same.
    auto channels = kept;
    broadcast_into(channels, own);
    const auto first_sums = [=](const auto& terms) {
      if constexpr (Kind == Parameters::of_channels) {
        return sealed(total(terms, channels));
      } else {
        return terms;
      }
    };
    const auto backward = [=](const auto& g, const auto&... /*arguments*/) {
      const auto plain = first_sums(g);
      const auto along_y = first_sums(g * y);
      const auto mean_of = [&](const auto& terms) { return total(times_if_given(terms, scale), kept) * share; };
      return std::tuple{(times_if_given(g, scale) - mean_of(plain) - y * mean_of(along_y)) * gain, total(along_y, own),
                        total(plain, own)};
    };
    const auto unused = filled("norm", 0.0F, own, placement_of(x));
    return custom_vjp([&](const auto&... /*arguments*/) { return values; }, backward)(input, given_or(weight, unused),
                                                                                      given_or(bias, unused));
  }
}

}  // namespace pleat::PLEAT_DETAIL
