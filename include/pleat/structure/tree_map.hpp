// What a user does to all the leaves of a structure: evaluate them, map them or visit them.
#pragma once

#include <pleat/core/lease.hpp>
#include <pleat/structure/walk.hpp>
#include <pleat/tensor/evaluate.hpp>
#include <type_traits>

namespace pleat {
namespace PLEAT_DETAIL {

/// The leaves of `expressions`, evaluated in one graph. They take the places of those of `model`, and so come in its
/// structs and not in stand-ins.
auto evaluated_like(const auto& model, const auto& expressions) {
  const Lease<Graph> graph;
  const auto place = [&]<class E>(const KeyPath& /*path*/, const E& x) {
    if constexpr (!is_tensor<E>) graph->place("eval", placement_of(x));
  };
  for_each_leaf({"eval"}, place, expressions);
  const auto store = [&](const KeyPath& /*path*/, const auto& /*leaf*/, const auto& x) { return promise(*graph, x); };
  auto results = map_leaves({"eval"}, store, model, expressions);
  Engine::run(*graph);
  return results;
}

}  // namespace PLEAT_DETAIL

/// The structure with tensors as its leaves. What the expressions have in common is computed once.
auto eval(const detail::Structure auto& expressions) { return detail::evaluated_like(expressions, expressions); }

/// Calls `function` with each leaf, and with those that `others` have in its place, unless one of them is unset.
void tree_for_each(const auto& function, const detail::Structure auto& structure, const auto&... others) {
  const auto visit = [&](const detail::KeyPath& /*path*/, const auto&... leaves) {
    if ((detail::is_set(leaves) && ...)) function(leaves...);
  };
  detail::for_each_leaf({"tree_for_each"}, visit, structure, others...);
}

/// The structure of the results of such calls. They are tensors, unless storing them could cut a gradient. The result
/// for a read-only leaf is read-only, and it is unset where the function is not called.
auto tree_map(const auto& function, const detail::Structure auto& structure, const auto&... others) {
  const auto apply = [&]<class E>(const detail::KeyPath& /*path*/, const E& leaf, const auto&... rest) {
    using Given = decltype(detail::concluded(function(leaf, rest...)));
    if constexpr (detail::is_tensor<Given>) {
      using Result =
          std::conditional_t<detail::is_read_only<E>, Tensor<const typename Given::value_type, Given::rank>, Given>;
      return (detail::is_set(leaf) && ... && detail::is_set(rest)) ? Result(function(leaf, rest...).eval()) : Result();
    } else {
      return function(leaf, rest...);
    }
  };
  return detail::map_leaves({"tree_map"}, apply, structure, others...);
}

}  // namespace pleat
