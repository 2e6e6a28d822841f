// Scaled dot-product attention.
#pragma once

#include <cmath>
#include <optional>
#include <pleat/ops/products.hpp>
#include <pleat/tensor/tensor.hpp>
#include <type_traits>

namespace pleat {
namespace nn {

struct AttentionOptions {
  /// Whether query `i` sees only the keys up to `i`.
  bool is_causal = false;
  /// The factor on the scores. It defaults to one over the square root of a query's width.
  std::optional<double> scale{};
};

}  // namespace nn

namespace PLEAT_DETAIL {

inline constexpr const char* attention_name = "scaled_dot_product_attention";

/// The score of each query on each key, in `float` at least.
template <Expression Q, Expression K, Expression V>
auto attention_scores(const Q& query, const K& key, const V& value, std::optional<double> scale) {
  static_assert(Q::rank >= 2 && K::rank >= 2 && V::rank >= 2,
                "pleat: attention needs queries, keys and values with the axes [..., length, width]");
  static_assert(Floating<typename Q::value_type>, "pleat: attention needs floating-point elements");
  check_same_elements<Q, K, V>();
  const auto check = [&](bool holds, const char* fault) {
    if (!holds)
      fail(attention_name, ": query ", query.shape(), ", key ", key.shape(), " and value ", value.shape(), fault);
  };
  Dims batch(std::max({Q::rank, K::rank, V::rank}) - 2, 1);
  const auto broadcasts = [&](const auto& shape) {
    return broadcast_into(batch, DimsRef(shape).first(shape.size() - 2));
  };
  check(query.size(-1) == key.size(-1), " do not fit: queries and keys differ in width");
  check(key.size(-2) == value.size(-2), " do not fit: keys and values differ in length");
  check(broadcasts(query.shape()) && broadcasts(key.shape()) && broadcasts(value.shape()),
        " do not fit: their leading axes do not broadcast");
  const double factor = scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
  return matmul(widened(query) * factor, widened(key).transpose(-2, -1));
}

auto weighted_by_softmax(const Expression auto& scores, const Expression auto& value) {
  return matmul(scores.softmax(-1), widened(value));
}

}  // namespace PLEAT_DETAIL

namespace nn {

/// For each query, the mean of the values, weighted by the softmax of its scaled products with the keys. All three have
/// the axes `[..., length, width]`, and their leading axes broadcast.
template <Expression Q>
auto scaled_dot_product_attention(const Q& query, const Expression auto& key, const Expression auto& value,
                                  const AttentionOptions& options = {}) {
  using namespace detail;
  const auto scores = attention_scores(query, key, value, options.scale);
  const auto is_later = indices(key.size(-2)) > indices<1>(query.size(-2));
  const auto seen = options.is_causal ? sealed(scores.masked_fill(is_later, -inf)) : sealed(scores);
  return as<typename Q::value_type>(weighted_by_softmax(seen, value));
}

/// The same under a mask that broadcasts to the scores, which are `[..., queries, keys]`. A mask of `bool` says which
/// keys a query sees, and any other is added to the scores. A query that sees no key gives zeros.
template <Expression Q, Expression Mask>
auto scaled_dot_product_attention(const Q& query, const Expression auto& key, const Expression auto& value,
                                  const Mask& mask, const AttentionOptions& options = {}) {
  using namespace detail;
  using T = typename Q::value_type;
  using M = typename Mask::value_type;
  static_assert(std::is_same_v<M, bool> || std::is_same_v<M, float> || std::is_same_v<M, T>,
                "pleat: the elements of an attention mask are bool, float or those of the queries");
  if (options.is_causal) fail<Error>(attention_name, ": is_causal cannot be given with a mask; put both into the mask");
  const auto scores = attention_scores(query, key, value, options.scale);
  constexpr int rank = decltype(scores)::rank;
  static_assert(Mask::rank <= rank, "pleat: an attention mask has more axes than the scores");
  if (Shape<rank> both = scores.shape(); !broadcast_into(both, mask.shape()) || both != scores.shape())
    fail(attention_name, ": a mask of shape ", mask.shape(), " does not broadcast to scores of shape ", scores.shape());

  // The mask of a query that sees nothing is lifted, so that no NaN arises, not even in a gradient.
  const auto rows = reshaped(mask, list_of(uniform_shape<rank - Mask::rank>(1), mask.shape()));
  if constexpr (std::is_same_v<M, bool>) {
    const auto sees = rows.any(-1, keepdim);
    return as<T>(where(sees, weighted_by_softmax(where(rows | ~sees, scores, -inf), value), 0));
  } else {
    const auto sees = (rows != -inf).any(-1, keepdim);
    return as<T>(where(sees, weighted_by_softmax(scores + where(sees, widened(rows), 0), value), 0));
  }
}

}  // namespace nn
}  // namespace pleat
