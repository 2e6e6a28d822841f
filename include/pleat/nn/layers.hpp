// Linear layers, look-ups and dropout.
#pragma once

#include <cstdint>
#include <pleat/expr/lines.hpp>
#include <pleat/ops/products.hpp>
#include <pleat/tensor/random.hpp>
#include <pleat/tensor/tensor.hpp>

namespace pleat::nn {

/// `x @ weight.t() + bias`.
auto linear(const Expression auto& x, const Expression auto& weight) { return x.matmul(weight.t()); }

template <Expression X, Expression Bias>
auto linear(const X& x, const Expression auto& weight, const Bias& bias) {
  detail::check_same_elements<X, Bias>();
  const auto products = detail::wide_matmul("linear", x, weight.t());
  const auto sums = products + detail::factor(bias);
  if (sums.numel() != products.numel())
    detail::fail("linear: a bias of shape ", bias.shape(), " does not fit results of shape ", products.shape());
  return detail::as<typename X::value_type>(sums);
}

/// A new last axis of `int64_t`, with a 1 at each label.
auto one_hot(const Expression auto& labels, detail::Integer classes) {
  detail::check_positive("one_hot", "number of classes", classes);
  return cast<int64_t>(detail::checked_indices<"one_hot">(labels, classes).unsqueeze(-1) == detail::indices(classes));
}

/// The rows of `weight` at `indices`, along a new last axis.
template <Expression Indices, Expression W>
auto embedding(const Indices& indices, const W& weight) {
  static_assert(W::rank == 2, "pleat: an embedding's weight is a matrix, with a row for each index");
  const auto rows = detail::along_axis<2>(detail::checked_indices<"embedding">(indices, weight.size(0)), 0);
  return detail::reshaped(detail::gathered("embedding", weight, 0, rows),
                          detail::list_of(indices.shape(), weight.size(1)));
}

/// The same, but the row at `padding_idx` gets no gradient.
auto embedding(const Expression auto& indices, const Expression auto& weight, detail::Integer padding_idx) {
  const int64_t count = weight.size(0);
  if (padding_idx < -count || padding_idx >= count)
    detail::fail<IndexError>("embedding: padding_idx ", padding_idx.value, " is out of range for ", count, " rows");
  const auto rows = embedding(indices, weight);
  return where((indices == detail::floor_mod(padding_idx, count)).unsqueeze(-1), rows.detach(), rows);
}

/// While training, zeros each element with probability `p`, and divides the others by `1 - p`. The call picks the
/// elements. Each evaluation, and the gradient, then works out which they are, so no mask is stored.
template <Expression E>
auto dropout(const E& x, double p = 0.5, bool training = true) {
  using T = typename E::value_type;
  static_assert(detail::Floating<T>, "pleat: dropout needs floating-point elements");
  if (!(p >= 0 && p <= 1)) detail::fail<Error>("dropout: the probability must be from 0 to 1, but is ", p);
  if (!training || p == 0) return detail::sealed(x);
  const auto kept = detail::drawn<detail::op::Uniform<float>>("dropout", x.shape(), {}) >= p;
  const auto factors =
      where(kept, detail::filled("dropout", detail::Compute<T>(p < 1 ? 1 / (1 - p) : 0), Shape<0>{}), 0);
  return detail::sealed(detail::as<T>(detail::elementwise(detail::op::Dropout{}, detail::widened(x), factors)));
}

}  // namespace pleat::nn
