// Evaluating several expressions together, and asking how that would be done.
#pragma once

#include <pleat/core/lease.hpp>
#include <pleat/engine/engine.hpp>
#include <pleat/ir/plan.hpp>
#include <pleat/tensor/tensor.hpp>
#include <tuple>

namespace pleat {
namespace PLEAT_DETAIL {

/// The tensor that will hold the values of `x` once `graph` has run.
template <Expression E>
auto promise(Graph& graph, const E& x) {
  if constexpr (is_tensor<E> || ReshapedTensor<TreeOf<E>>::value) {
    return x.eval();
  } else {
    check_storable<TreeOf<E>>();
    auto result = allocate<typename E::value_type>("eval", x.shape(), graph.device());
    graph.store(Trees::of(x).lower(graph), result.data(), result.strides());
    return result;
  }
}

/// The graph that would write the expressions to new, contiguous tensors. It cannot be run.
Graph rehearsal(const char* operation, const Expression auto&... xs) {
  Graph graph;
  (graph.store(graph.detach(graph.lower(operation, Trees::of(xs))), nullptr, row_major_strides(xs.shape())), ...);
  return graph;
}

}  // namespace PLEAT_DETAIL

/// The values of `x` as a tensor.
auto eval(const Expression auto& x) { return x.eval(); }

/// A tuple of tensors. What the expressions have in common is computed once.
template <Expression... Es>
auto eval(const std::tuple<Es...>& expressions) {
  const detail::Lease<detail::Graph> graph;
  std::apply([&](const auto&... xs) { (graph->place("eval", detail::placement_of(xs)), ...); }, expressions);
  auto results =
      std::apply([&](const auto&... xs) { return std::tuple<decltype(xs.eval())...>{detail::promise(*graph, xs)...}; },
                 expressions);
  detail::Engine::run(*graph);
  return results;
}

auto eval(const Expression auto& first, const Expression auto& second, const Expression auto&... rest) {
  return eval(std::tie(first, second, rest...));
}

template <class Values, class Indices>
auto eval(const ValuesAndIndices<Values, Indices>& pair) {
  const auto [values, indices] = eval(pair.values, pair.indices);
  return ValuesAndIndices<decltype(pair.values.eval()), decltype(pair.indices.eval())>{values, indices};
}

template <class Min, class Max>
auto eval(const MinAndMax<Min, Max>& pair) {
  const auto [min, max] = eval(pair.min, pair.max);
  return MinAndMax<decltype(pair.min.eval()), decltype(pair.max.eval())>{min, max};
}

/// The plan by which the expressions would be written to new, contiguous tensors. Nothing is evaluated.
Plan explain(const Expression auto& first, const Expression auto&... rest) {
  return detail::Engine::explain(detail::rehearsal("explain", first, rest...));
}

}  // namespace pleat
