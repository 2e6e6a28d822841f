// Normalising layers. Each computes 16-bit floats in `float`, and rounds once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <pleat/grad/custom.hpp>
#include <pleat/nn/affine_norm.hpp>
#include <pleat/nn/optional.hpp>
#include <pleat/tensor/evaluate.hpp>
#include <pleat/tensor/tensor.hpp>
#include <tuple>

namespace pleat {
namespace PLEAT_DETAIL {

/// The shape that is kept of a norm over the last axes. They have the shape of `weight`, or else there is one of them.
template <int Rank, Optional W, Optional B = Absent>
Shape<Rank> kept_before(const char* operation, const Shape<Rank>& shape, const W& weight, const B& bias = {}) {
  Shape<Rank> kept = shape;
  const auto reduce_over = [&]<class P>(const char* role, const P& parameter) {
    if constexpr (Expression<P>) {
      static_assert(0 < P::rank && P::rank <= Rank, "pleat: a norm's weight and bias have the shape of the last axes");
      if (last_extents<P::rank>(shape) != parameter.shape())
        fail(operation, ": the ", role, " of shape ", parameter.shape(), " does not match the end of shape ", shape);
      std::fill(kept.end() - P::rank, kept.end(), 1);
    }
  };
  static_assert(Rank > 0, "pleat: a tensor of rank 0 has no axis to normalise over");
  if constexpr (Expression<W> && Expression<B>)
    static_assert(W::rank == B::rank, "pleat: a norm's weight and bias have one shape");
  reduce_over("weight", weight);
  reduce_over("bias", bias);
  kept.back() = 1;
  return kept;
}

template <class E>
concept MutableTensor = is_tensor<E> && !std::is_const_v<typename E::Stored>;

/// Moves the running statistics of a batch norm toward those of `input`. It returns the stored values of that, with
/// its gradient, so that the next such norm does not evaluate all the layers before this one again.
template <Expression E, class Mean, class Var>
auto track_statistics(const E& input, const Shape<E::rank>& kept, const Mean& mean, const Var& var, double momentum) {
  if constexpr (MutableTensor<Mean> && MutableTensor<Var>) {
    if (input.numel() == 0) return sealed(input);
    const auto x = detached(input).eval();
    const auto [own_mean, own_var] = eval(total(norm_operand(x), kept) / (x.numel() / product(kept)),
                                          moments_for_norm(x, kept).variance(Correction{1}));
    mean.copy_(widened(mean) * (1 - momentum) + own_mean.flatten() * momentum);
    var.copy_(widened(var) * (1 - momentum) + own_var.flatten() * momentum);
    return sealed(with_backward(x, input, [](const auto& g) { return g; }));
  } else {
    if constexpr (Expression<Mean>) {
      fail<Error>(
          "batch_norm: training writes to the running mean and variance, so they must be tensors that are neither "
          "const nor part of a differentiated argument");
    }
    return sealed(input);
  }
}

}  // namespace PLEAT_DETAIL

namespace nn {

/// Normalises over the last axes, which have the shape of `weight`, and then scales and shifts. Without a weight or a
/// bias, it is over the last axis.
template <Expression X, detail::Optional W = detail::Absent, detail::Optional B = detail::Absent>
auto layer_norm(const X& x, const W& weight = {}, const B& bias = {}, double eps = 1e-5) {
  using namespace detail;
  const auto kept = kept_before("layer_norm", x.shape(), weight, bias);
  const auto aligned = [&]<class P>(const P& parameter) {
    return reshaped(parameter, list_of(uniform_shape<X::rank - P::rank>(1), parameter.shape()));
  };
  return as<typename X::value_type>(
      affine_norm<Parameters::of_elements>(x, kept, eps, if_given(weight, aligned), if_given(bias, aligned)));
}

/// Divides by the root of the mean square over those same axes. `eps` defaults to the epsilon of the arithmetic.
template <Expression X, detail::Optional W = detail::Absent>
auto rms_norm(const X& x, const W& weight = {}, std::optional<double> eps = {}) {
  using namespace detail;
  using T = typename X::value_type;
  const auto wide = sealed(norm_operand(x));
  const auto kept = kept_before("rms_norm", x.shape(), weight);
  const auto mean_square = total(wide.square(), kept) / product(reduced_extents(x.shape(), kept));
  const auto gain = (mean_square + eps.value_or(std::numeric_limits<Compute<T>>::epsilon())).rsqrt();
  return as<T>(times_if_given(wide * gain, weight));
}

/// Normalises each group of channels of each item in `[batch, channels, ...]`, and then scales and shifts each channel.
template <Expression X, detail::Optional W = detail::Absent, detail::Optional B = detail::Absent>
auto group_norm(const X& x, detail::Integer groups, const W& weight = {}, const B& bias = {}, double eps = 1e-5) {
  using namespace detail;
  static_assert(X::rank >= 2, "pleat: group_norm needs the axes batch, channels, and any others");
  check_positive("group_norm", "number of groups", groups);
  if (x.size(1) % groups != 0)
    fail("group_norm: the channels of shape ", x.shape(), " do not make ", groups.value, " equal groups");
  const auto grouped = [&](const auto& channels) { return channels.unflatten(1, groups, x.size(1) / groups); };
  const auto scale = if_given(per_channel("group_norm", "weight", weight, x.shape()), grouped);
  const auto shift = if_given(per_channel("group_norm", "bias", bias, x.shape()), grouped);
  const auto kept = list_of(x.size(0), groups, uniform_shape<X::rank - 1>(1));
  const auto y = affine_norm<Parameters::of_channels>(grouped(x), kept, eps, scale, shift);
  return reshaped(as<typename X::value_type>(y), x.shape());
}

/// The same with a group for each channel.
template <Expression X, detail::Optional W = detail::Absent, detail::Optional B = detail::Absent>
auto instance_norm(const X& x, const W& weight = {}, const B& bias = {}, double eps = 1e-5) {
  using namespace detail;
  static_assert(X::rank >= 3, "pleat: instance_norm needs the axes batch, channels, and at least one other");
  const auto kept = list_of(x.size(0), x.size(1), uniform_shape<X::rank - 2>(1));
  if (product(last_extents<X::rank - 2>(x.shape())) == 1)
    fail("instance_norm: shape ", x.shape(), " has only one element in each channel");
  const auto scale = per_channel("instance_norm", "weight", weight, x.shape());
  const auto shift = per_channel("instance_norm", "bias", bias, x.shape());
  return as<typename X::value_type>(affine_norm<Parameters::of_channels>(x, kept, eps, scale, shift));
}

/// Normalises each channel of `[batch, channels, ...]` by the running statistics, or while training by its own. Then
/// the call itself stores `x`, evaluates those, and moves the running ones toward them, unless they are left out.
template <Expression X, detail::Optional Mean = detail::Absent, detail::Optional Var = detail::Absent,
          detail::Optional W = detail::Absent, detail::Optional B = detail::Absent, std::same_as<bool> Bool = bool>
auto batch_norm(const X& x, const Mean& running_mean, const Var& running_var, const W& weight = {}, const B& bias = {},
                Bool training = false, double momentum = 0.1, double eps = 1e-5) {
  using namespace detail;
  using T = typename X::value_type;
  static_assert(X::rank >= 2, "pleat: batch_norm needs the axes batch, channels, and any others");
  static_assert(Expression<Mean> == Expression<Var>, "pleat: batch_norm needs both running statistics, or neither");
  [[maybe_unused]] const auto mean = per_channel("batch_norm", "running mean", running_mean, x.shape());
  [[maybe_unused]] const auto var = per_channel("batch_norm", "running variance", running_var, x.shape());
  const auto scale = per_channel("batch_norm", "weight", weight, x.shape());
  const auto shift = per_channel("batch_norm", "bias", bias, x.shape());
  const auto input = sealed(norm_operand(x));
  if constexpr (Expression<Mean>) {
    if (!training) {
      const auto y = (input - as<Compute<T>>(mean.detach())) * (as<Compute<T>>(var.detach()) + eps).rsqrt();
      return sealed(as<T>(plus_if_given(times_if_given(y, scale), shift)));
    }
  }
  if (!training) fail<Error>("batch_norm: without running statistics, it can only be training");
  const auto kept = list_of(1, x.size(1), uniform_shape<X::rank - 2>(1));
  if (x.numel() > 0 && x.numel() == x.size(1))
    fail("batch_norm: shape ", x.shape(), " has only one element in each channel");
  // All is checked before the statistics change.
  const auto tracked = norm_operand(track_statistics(x, kept, running_mean, running_var, momentum));
  return sealed(as<T>(affine_norm<Parameters::of_channels>(tracked, kept, eps, scale, shift)));
}

/// Divides by `(k + alpha m)^beta`, where `m` is the mean square of `size` neighbouring channels.
template <Expression X>
auto local_response_norm(const X& x, detail::Integer size, double alpha = 1e-4, double beta = 0.75, double k = 1) {
  using namespace detail;
  static_assert(X::rank >= 3, "pleat: local_response_norm needs the axes batch, channels, and at least one other");
  check_positive("local_response_norm", "size", size);
  const auto wide = sealed(norm_operand(x));
  Shape<X::rank> before;
  auto shape = x.shape();
  before[1] = size / 2;
  shape[1] = std::max<int64_t>(shape[1], 1) + checked_product("local_response_norm", 1, size - 1);
  const auto windows =
      padded("local_response_norm", wide.square(), before, shape, PadMode::constant).unfold(1, size, 1);
  return as<typename X::value_type>(wide * (windows.sum(-1) * (alpha / size) + k).pow(-beta));
}

/// Divides by the `p`-norm along `dim`, or by `eps` if that is larger.
template <Expression X>
auto normalize(const X& x, double p = 2, detail::Integer dim = 1, double eps = 1e-12) {
  const auto wide = detail::sealed(detail::norm_operand(x));
  return detail::as<typename X::value_type>(wide / detail::own_stage(wide.norm(p, dim, keepdim).clamp_min(eps)));
}

/// The cosine of the angle between the vectors along `dim`. The two broadcast, and a length is at least `eps`.
template <Expression A, Expression B>
auto cosine_similarity(const A& a, const B& b, detail::Integer dim = 1, double eps = 1e-8) {
  using namespace detail;
  const auto products = norm_operand(a) * norm_operand(b);
  const auto axes = axes_of("cosine_similarity", products.shape(), dim);
  const auto unit = [&](const auto& x) {
    const auto vectors = sealed(norm_operand(x).expand(products.shape()));
    return vectors * euclidean_norm(vectors, axes.kept).clamp_min(eps).reciprocal();
  };
  return reshaped(as<OperandType<op::Mul, A, B>>(total(unit(a) * unit(b), axes.kept)), axes.result);
}

}  // namespace nn
}  // namespace pleat
