// Losses. Each takes its operands, then a `Reduction`, which is `mean` unless it is given, and then its other options.
#pragma once

#include <cstdint>
#include <pleat/expr/lines.hpp>
#include <pleat/nn/activations.hpp>
#include <pleat/nn/optional.hpp>
#include <pleat/ops/reduction.hpp>
#include <pleat/tensor/tensor.hpp>

namespace pleat {
namespace nn {

struct NllOptions {
  int64_t ignore_index = -100;
};

struct CrossEntropyOptions {
  int64_t ignore_index = -100;
  double label_smoothing = 0;
};

struct TripletOptions {
  double margin = 1;
  double p = 2;
  double eps = 1e-6;
  bool swap = false;
};

}  // namespace nn

namespace PLEAT_DETAIL {
namespace op {

/// Of a difference: `x^2 / 2 beta` within `beta` of zero, and with a slope of 1 beyond.
struct SmoothL1 : Real {
  static constexpr int cost = 7;
  PLEAT_APPLY("smooth_l1", V x, V beta) {
    return select(abs(x) < beta, over(times(x, x) * V(0.5), beta), abs(x) - beta * V(0.5));
  }
  PLEAT_DERIVATIVE(0, V g, Unused, V x, V beta) { return g * where(x.abs() >= beta, x.sign(), x / beta); }
};

/// Of a difference: `x^2 / 2` within `delta` of zero, and with a slope of `delta` beyond.
struct Huber : Real {
  static constexpr int cost = 4;
  PLEAT_APPLY("huber", V x, V delta) {
    return select(abs(x) < delta, times(x * V(0.5), x), times(abs(x) - delta * V(0.5), delta));
  }
  PLEAT_DERIVATIVE(0, V g, Unused, V x, V delta) { return g * x.clamp(-delta, delta); }
};

}  // namespace op

/// The losses as `T`, reduced. A mean divides by `count`.
template <class T, Reducing How>
auto reduced_loss(const Expression auto& losses, const auto& count) {
  static_assert(Floating<T>, "pleat: a loss needs floating-point elements");
  static_assert(How == Reducing::none || How == Reducing::sum || How == Reducing::mean,
                "pleat: a loss takes Reduction::none, sum or mean, and only kl_div takes batchmean");
  if constexpr (How == Reducing::none) {
    return as<T>(losses);
  } else if constexpr (How == Reducing::sum) {
    return as<T>(losses.sum());
  } else {
    return as<T>(losses.sum() / count);
  }
}

/// The losses of an `X` and a `Target`, reduced, in the element type that those two have together.
template <class X, class Target, Reducing How>
auto elementwise_loss(const Expression auto& losses) {
  return reduced_loss<OperandType<op::Sub, X, Target>, How>(losses, losses.numel());
}

/// The loss of `[batch, classes, ...]` or `[classes]`, from the logarithms of its probabilities.
template <Name Caller, class T, Reducing How, Expression E, Expression Target, Optional W>
auto class_loss(const E& logs, const Target& target, const W& weight, int64_t ignore_index, auto... smoothing) {
  constexpr bool soft = Floating<typename Target::value_type>;
  static_assert(E::rank > 0 && Target::rank == E::rank - (soft ? 0 : 1),
                "pleat: a loss of classes needs labels with the axes of its input, but for the classes");
  constexpr int axis = E::rank > 1 ? 1 : 0;
  const char* operation = Caller.letters.data();
  const auto axes = axes_of(operation, logs.shape(), axis);
  if (soft ? target.shape() != logs.shape() : target.shape() != axes.result)
    fail(operation, ": a target of shape ", target.shape(), " does not fit an input of shape ", logs.shape());
  const auto weights = per_channel(operation, "weight", weight, logs.shape(), axis);
  const auto costs = times_if_given(-logs, weights);
  const double share = (smoothing + ... + 0.0);
  if (!(share >= 0 && share <= 1)) fail<Error>(operation, ": the label smoothing must be from 0 to 1, but is ", share);
  // Smoothing mixes in the loss for a target that has the same probability for each class.
  const auto smoothed = [&](const auto& own) {
    if constexpr (sizeof...(smoothing) > 0) {
      return share == 0 ? sealed(own) : sealed(own * (1 - share) + total(costs, axes.kept) * (share / axes.count));
    } else {
      return own;
    }
  };

  if constexpr (soft) {
    if (ignore_index >= 0)
      fail<Error>(operation, ": probabilities have no index to ignore, but ", ignore_index, " is given");
    const auto losses = smoothed(total(costs * as<typename E::value_type>(target), axes.kept));
    // As in PyTorch, the mean over no classes is NaN.
    return reduced_loss<T, How>(reshaped(losses, axes.result), axes.count == 0 ? 0 : product(axes.result));
  } else {
    const auto counted = (cast<int64_t>(target) != ignore_index).unsqueeze(axis);
    const auto labels = checked_indices<Caller>(where(counted, target.unsqueeze(axis), 0), axes.count);
    const auto picked = [&](const auto& x) { return gathered(operation, x, axis, labels); };
    const auto losses = [&](const auto& own) { return reshaped(where(counted, smoothed(own), 0), axes.result); };
    if constexpr (Expression<W>) {
      return reduced_loss<T, How>(losses(-picked(logs) * picked(weights)), where(counted, picked(weights), 0).sum());
    } else {
      return reduced_loss<T, How>(losses(-picked(logs)), counted.sum());
    }
  }
}

}  // namespace PLEAT_DETAIL

namespace nn {

template <Expression X, Expression Target, detail::Reducing How = detail::Reducing::mean>
auto mse_loss(const X& x, const Target& target, detail::ReductionTag<How> /*reduction*/ = {}) {
  return detail::elementwise_loss<X, Target, How>((detail::widened(x) - target).square());
}

template <Expression X, Expression Target, detail::Reducing How = detail::Reducing::mean>
auto l1_loss(const X& x, const Target& target, detail::ReductionTag<How> /*reduction*/ = {}) {
  return detail::elementwise_loss<X, Target, How>((detail::widened(x) - target).abs());
}

/// Quadratic where the two are less than `beta` apart, and with a slope of 1 beyond.
template <Expression X, Expression Target, detail::Reducing How = detail::Reducing::mean>
auto smooth_l1_loss(const X& x, const Target& target, detail::ReductionTag<How> /*reduction*/ = {}, double beta = 1) {
  using namespace detail;
  if (!(beta >= 0)) fail<Error>("smooth_l1_loss: beta must not be negative, but is ", beta);
  return elementwise_loss<X, Target, How>(elementwise(op::SmoothL1{}, widened(x) - target, beta));
}

/// The same with a slope of `delta`.
template <Expression X, Expression Target, detail::Reducing How = detail::Reducing::mean>
auto huber_loss(const X& x, const Target& target, detail::ReductionTag<How> /*reduction*/ = {}, double delta = 1) {
  using namespace detail;
  if (!(delta > 0)) fail<Error>("huber_loss: delta must be positive, but is ", delta);
  return elementwise_loss<X, Target, How>(elementwise(op::Huber{}, widened(x) - target, delta));
}

/// `x` holds the logarithms of probabilities, and so does `target` with `log_target`. `Reduction::batchmean` divides
/// the sum by the first extent.
template <Expression X, Expression Target, detail::Reducing How = detail::Reducing::mean>
auto kl_div(const X& x, const Target& target, detail::ReductionTag<How> /*reduction*/ = {}, bool log_target = false) {
  using namespace detail;
  const auto wide = sealed(widened(target));
  const auto losses = log_target ? sealed(wide.exp() * (wide - widened(x)))
                                 : sealed(wide * (where(wide == 0, 1, wide).log() - widened(x)));
  if constexpr (How == Reducing::batchmean) {
    return reduced_loss<OperandType<op::Sub, X, Target>, Reducing::mean>(losses, list_of(x.shape(), 1)[0]);
  } else {
    return elementwise_loss<X, Target, How>(losses);
  }
}

/// `weight` scales each loss, and `pos_weight` the part of it for a target of 1. Both broadcast.
template <Expression X, Expression Target, detail::Optional W = detail::Absent,
          detail::Reducing How = detail::Reducing::mean, detail::Optional P = detail::Absent>
auto binary_cross_entropy_with_logits(const X& x, const Target& target, const W& weight = {},
                                      detail::ReductionTag<How> /*reduction*/ = {}, const P& pos_weight = {}) {
  using namespace detail;
  const char* operation = "binary_cross_entropy_with_logits";
  const auto logits = sealed(widened(x));
  const auto ones = as<Compute<typename X::value_type>>(target);
  const auto of_ones = times_if_given(ones, pos_weight);
  // On either side of 0, a loss is a linear term and a small one. Neither cancels, nor do their gradients.
  const auto linear = where(logits < 0, -of_ones, 1 - ones) * logits;
  const auto small = logsigmoid(where(logits < 0, -logits, logits)) * (of_ones + (1 - ones));
  const auto losses = times_if_given(linear - small, weight);
  if (target.shape() != x.shape() || losses.shape() != x.shape())
    fail(operation, ": a target of shape ", target.shape(), " and its weights do not fit an input of shape ",
         x.shape());
  return elementwise_loss<X, Target, How>(losses);
}

template <detail::Reducing How>
auto binary_cross_entropy_with_logits(const Expression auto& x, const Expression auto& target,
                                      detail::ReductionTag<How> reduction) {
  return binary_cross_entropy_with_logits(x, target, {}, reduction);
}

/// `x` is `[batch, classes, ...]` or `[classes]`, with the logarithms of probabilities. The target holds labels, and
/// `weight` has an element for each class. A mean divides by the weights of the labels that are not ignored.
template <Expression X, detail::Optional W = detail::Absent, detail::Reducing How = detail::Reducing::mean>
auto nll_loss(const X& x, const Expression auto& target, const W& weight = {},
              detail::ReductionTag<How> /*reduction*/ = {}, NllOptions options = {}) {
  static_assert(!detail::Floating<typename std::decay_t<decltype(target)>::value_type>,
                "pleat: nll_loss needs integer labels");
  return detail::class_loss<"nll_loss", typename X::value_type, How>(detail::widened(x), target, weight,
                                                                     options.ignore_index);
}

/// The same for logits. The target may also have a probability for each class.
template <Expression X, detail::Optional W = detail::Absent, detail::Reducing How = detail::Reducing::mean>
auto cross_entropy(const X& x, const Expression auto& target, const W& weight = {},
                   detail::ReductionTag<How> /*reduction*/ = {}, CrossEntropyOptions options = {}) {
  const auto logs = detail::widened(x).log_softmax(X::rank > 1 ? 1 : 0);
  return detail::class_loss<"cross_entropy", typename X::value_type, How>(logs, target, weight, options.ignore_index,
                                                                          options.label_smoothing);
}

// In both, the weight and the reduction may each be left out before what follows.
#define PLEAT_SHORTER_CALLS(name, Options)                                                                             \
  template <detail::Reducing How>                                                                                      \
  auto name(const Expression auto& x, const Expression auto& target, detail::ReductionTag<How> reduction,              \
            Options options = {}) {                                                                                    \
    return name(x, target, detail::Absent{}, reduction, options);                                                      \
  }                                                                                                                    \
  auto name(const Expression auto& x, const Expression auto& target, const Expression auto& weight, Options options) { \
    return name(x, target, weight, Reduction::mean, options);                                                          \
  }                                                                                                                    \
  auto name(const Expression auto& x, const Expression auto& target, Options options) {                                \
    return name(x, target, Reduction::mean, options);                                                                  \
  }
PLEAT_SHORTER_CALLS(nll_loss, NllOptions)
PLEAT_SHORTER_CALLS(cross_entropy, CrossEntropyOptions)
#undef PLEAT_SHORTER_CALLS

/// By how much the anchor fails to be `margin` nearer to `positive` than to `negative`, along the last axis. With
/// `swap`, the distance of those two counts if it is the smaller.
template <Expression A, Expression P, Expression N, detail::Reducing How = detail::Reducing::mean>
auto triplet_margin_loss(const A& anchor, const P& positive, const N& negative,
                         detail::ReductionTag<How> /*reduction*/ = {}, TripletOptions options = {}) {
  using namespace detail;
  static_assert(A::rank == P::rank && A::rank == N::rank, "pleat: the three operands of a triplet have one rank");
  if (!(options.margin > 0)) fail<Error>("triplet_margin_loss: the margin must be positive, but is ", options.margin);
  constexpr Varies varies = std::max({TreeOf<A>::varies, TreeOf<P>::varies, TreeOf<N>::varies});
  const auto distance = [&](const auto& a, const auto& b) {
    return sealed(sealed<varies>(widened(a) - b + options.eps).norm(options.p, -1));
  };
  auto far = distance(anchor, negative);
  if (options.swap) far = sealed(far.minimum(distance(positive, negative)));
  return elementwise_loss<A, P, How>((options.margin + distance(anchor, positive) - far).clamp_min(0));
}

auto triplet_margin_loss(const Expression auto& anchor, const Expression auto& positive,
                         const Expression auto& negative, TripletOptions options) {
  return triplet_margin_loss(anchor, positive, negative, Reduction::mean, options);
}

}  // namespace nn
}  // namespace pleat
