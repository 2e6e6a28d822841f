// Clipping gradients by their joint norm.
#pragma once

#include <pleat/structure/walk.hpp>
#include <pleat/tensor/tensor.hpp>
#include <type_traits>

namespace pleat {
namespace PLEAT_DETAIL {

auto squared_norm(const Expression auto& x) {
  return sum_of_squares(widened(x), axes_of("clip_grad_norm_", x.shape()).kept).sum();
}

auto clipping_factor(double max_norm, const Expression auto& norm) { return (max_norm / (norm + 1e-6)).clamp_max(1); }

}  // namespace PLEAT_DETAIL

namespace nn {

/// Scales tensors in place, so that the Euclidean norm of them all is at most `max_norm`. Returns the old norm.
template <class... Ts, int... Ranks>
auto clip_grad_norm_(double max_norm, const Tensor<Ts, Ranks>&... gradients) {
  static_assert(sizeof...(Ts) > 0, "pleat: clip_grad_norm_ needs at least one gradient");
  using Norm = std::common_type_t<detail::Compute<Ts>...>;
  const auto norm = detail::as<Norm>((detail::squared_norm(gradients) + ...).sqrt()).eval();
  (gradients.mul_(detail::clipping_factor(max_norm, norm)), ...);
  return norm;
}

/// The same for a structure of gradients. Their norm is a `Tensor<double, 0>`.
template <detail::Structure Gradients>
auto clip_grad_norm_(double max_norm, const Gradients& gradients) {
  Tensor<double, detail::later<Gradients>(0)> squares;
  const auto add = [&]<class E>(const detail::KeyPath& path, const E& gradient) {
    if constexpr (detail::Trainable<E>) {
      path.check_set(gradient);
      const Tensor own = detail::as<double>(detail::squared_norm(gradient));
      squares = squares.defined() ? squares.add_(own) : own;
    }
  };
  detail::for_each_leaf({"clip_grad_norm_"}, add, gradients);
  if (!squares.defined()) detail::fail<Error>("clip_grad_norm_: the structure has no gradients");

  const Tensor norm = squares.sqrt();
  const Tensor factor = detail::clipping_factor(max_norm, norm);
  const auto scale = [&]<class E>(const detail::KeyPath& /*path*/, const E& gradient) {
    if constexpr (detail::Trainable<E>) gradient.mul_(factor);
  };
  detail::for_each_leaf({"clip_grad_norm_"}, scale, gradients);
  return norm;
}

}  // namespace nn
}  // namespace pleat
