// The layers that have no windows.
#pragma once

#include <cstdint>
#include <pleat/expr/lines.hpp>
#include <pleat/ops/products.hpp>
#include <pleat/tensor/tensor.hpp>

namespace pleat::nn {

using pleat::log_softmax;
using pleat::relu;
using pleat::sigmoid;
using pleat::softmax;
using pleat::tanh;

/// `x @ weight.t() + bias`.
auto linear(const Expression auto& x, const Expression auto& weight) { return x.matmul(weight.t()); }

template <Expression X, Expression Bias>
auto linear(const X& x, const Expression auto& weight, const Bias& bias) {
  detail::check_same_elements<X, Bias>();
  return detail::as<typename X::value_type>(detail::wide_matmul("linear", x, weight.t()) + detail::factor(bias));
}

/// Normalises over the last axes, which have the shape of `weight`, and then scales and shifts.
template <Expression X, Expression W>
auto layer_norm(const X& x, const W& weight, const Expression auto& bias, double eps = 1e-5) {
  static_assert(0 < W::rank && W::rank <= X::rank, "pleat: layer_norm's weight has the shape of the last axes");
  if (detail::last_extents<W::rank>(x.shape()) != weight.shape() || bias.shape() != weight.shape()) {
    detail::fail("layer_norm: weight ", weight.shape(), " and bias ", bias.shape(), " do not match the end of shape ",
                 x.shape());
  }
  static_assert(detail::Floating<typename X::value_type>, "pleat: layer_norm needs floating-point elements");
  // The rounding of the mean shows in each result, and not just squared as in a variance.
  constexpr int64_t longest_around_an_element = 1024;
  const auto axes = detail::axes_of("layer_norm", x.shape(), detail::axis_run<W::rank>(-W::rank));
  const detail::Moments moments(detail::widened(x), axes.kept, longest_around_an_element);
  return detail::as<typename X::value_type>(moments.normalised(eps) * weight + bias);
}

auto gelu(const Expression auto& x) { return detail::elementwise(detail::op::Gelu{}, x); }
auto silu(const Expression auto& x) { return detail::elementwise(detail::op::Silu{}, x); }

/// A new last axis of `int64_t`, with a 1 at each label.
auto one_hot(const Expression auto& labels, detail::Integer classes) {
  detail::check_positive("one_hot", "number of classes", classes);
  return cast<int64_t>(detail::checked_indices<"one_hot">(labels, classes).unsqueeze(-1) == detail::indices(classes));
}

/// The mean loss of `[batch, classes, ...]` or `[classes]`. The target holds labels, of which -100 is ignored, or has
/// a probability for each class.
template <Expression Logits, Expression Target>
auto cross_entropy(const Logits& logits, const Target& target) {
  using T = typename Logits::value_type;
  constexpr bool soft = detail::Floating<typename Target::value_type>;
  static_assert(Logits::rank > 0 && Target::rank == Logits::rank - (soft ? 0 : 1),
                "pleat: cross_entropy needs labels with the axes of the logits, but for the classes");
  constexpr int axis = Logits::rank > 1 ? 1 : 0;
  const auto losses = -detail::widened(logits).log_softmax(axis);
  const auto check = [&](const auto& expected) {
    if (target.shape() != expected) {
      detail::fail("cross_entropy: a target of shape ", target.shape(), " does not fit logits of shape ",
                   logits.shape());
    }
  };
  if constexpr (soft) {
    check(logits.shape());
    return detail::as<T>((losses * target).sum(axis).mean());
  } else {
    check(losses.sum(axis).shape());
    const auto counted = (cast<int64_t>(target) != -100).unsqueeze(axis);
    const auto labels =
        detail::checked_indices<"cross_entropy">(where(counted, target.unsqueeze(axis), 0), logits.size(axis));
    return detail::as<T>(where(counted, detail::gathered("cross_entropy", losses, axis, labels), 0).sum() /
                         counted.sum());
  }
}

}  // namespace pleat::nn
