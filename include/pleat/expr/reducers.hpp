// The primitives that take a reducer (scalar/reducer.hpp). Their operands are sealed, so that a reducer's nodes are
// compiled once for each rank.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <pleat/cpu/kernels/reducers.hpp>
#include <pleat/expr/lines.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

namespace pleat::PLEAT_DETAIL {

template <class R, class T, int Rank, Varies How>
struct ReducerNode : NodeBase<T, Rank> {
  static constexpr bool has_seals = true;
  static constexpr Varies varies = Floating<T> ? How : Varies::no;
  std::array<Erased, R::Inputs::dtypes.size()> children;
  std::shared_ptr<const R> reducer;  // if it has members

  void list_seals(Seals& found) const {
    for (const Erased& child : children) child.list_seals(found);
  }

  Terms collect(Graph& graph) const {
    Terms terms{.constants = {to_word(reducer.get())}};
    for (const Erased& child : children) terms.operands.push_back(child.lower(graph));
    graph.may_fail |= R::may_throw;
    if constexpr (varies != Varies::no && !R::is_self_adjoint) {
      refuse_variables(
          graph, terms, nullptr,
          "a function with concrete parameter types has no gradient; write a generic lambda, or use custom_vjp");
    }
    return terms;
  }
};

template <class R, int Rank, Varies How>
struct Scan : ReducerNode<R, typename R::Result, Rank, How> {
  int axis;

  int lower(Graph& graph) const {
    const int id = graph.along(Primitive::scan, axis, &scan_kernel<R>, this->collect(graph), this->shape);
    if constexpr (Scan::varies != Varies::no && R::is_self_adjoint) {
      if (graph.varies(id)) graph.set_rule(id, {&AlongRule<Primitive::scan, typename R::Result>::apply});
    }
    return id;
  }
};

template <class R, int Rank, Varies How>
struct Aggregate : ReducerNode<R, Carrier<R>, Rank, How> {
  int64_t parts;
  int64_t part;

  int lower(Graph& graph) const {
    const Terms terms = this->collect(graph);
    return Composing::aggregate(graph, {&aggregate_kernel<R>, terms.constants[0], parts, part}, terms.operands,
                                this->shape);
  }
};

/// How many of `count` windows share an element, if they move by `stride` and their `taps` are `step` apart.
inline int64_t sharing_windows(int64_t taps, int64_t step, int64_t count, int64_t stride) {
  if (step == 0 || stride == 0 || (stride % step != 0 && step % stride != 0)) return 1;
  const int64_t period = std::max(std::abs(step), std::abs(stride));
  return std::min(taps / (period / std::abs(step)), count / (period / std::abs(stride)));
}

/// What sharing along two axes is worth. The second takes a level of its own, which costs `level` taps.
inline int64_t sharing_both(int64_t a, int64_t b, int64_t level) { return std::max({a, b, a * b / level}); }

/// The sharing of the windows that have their taps along `axis` of a node, or of what that is a view or a map of.
/// It looks through `depth` nodes, so that a long loop of statistics does not walk its whole past for each.
inline int64_t sharing_along(const Graph& graph, int64_t id, int axis, int64_t level, int depth = 32) {
  if (depth == 0) return 1;
  const Node& node = graph.nodes[id];
  const int64_t taps = node.shape[axis];
  int64_t most = 1;
  for (int other = 0; other < node.shape.size(); ++other) {
    if (other == axis) continue;
    const int64_t count = node.shape[other];
    if (node.primitive == Primitive::load)
      most = std::max(most, sharing_windows(taps, node.strides[axis], count, node.strides[other]));
    if (const auto& walks = node.restriding.walks;
        !walks.empty() && walks[axis].axis == walks[other].axis && walks[axis].axis != Walk::none)
      most = std::max(most, sharing_windows(taps, walks[axis].step, count, walks[other].step));
  }
  for (const int64_t operand : node.operands) {
    const Dims& own = graph.nodes[operand].shape;
    int along = Walk::none;
    if (node.primitive == Primitive::map && own == node.shape) along = axis;
    if (node.primitive == Primitive::restride) along = node.restriding.walks[axis].axis;
    if (node.primitive == Primitive::reshape) {
      const int64_t step = product(node.shape.from(axis + 1));
      for (int i = 0; i < own.size(); ++i) {
        const int64_t own_step = product(own.from(i + 1));
        if (own[i] > 1 && own_step >= step && own_step < step * taps)
          most = sharing_both(most, sharing_along(graph, operand, i, level, depth - 1), level);
      }
      return std::min(taps, most);
    }
    if (along != Walk::none)
      return std::max(most, std::min(taps, sharing_along(graph, operand, along, level, depth - 1)));
  }
  return most;
}

/// The same for all the axes along which a node is reduced to `kept`.
inline int64_t sharing_in_reduction(const Graph& graph, int id, DimsRef kept, int64_t level = 1) {
  int64_t count = 1;
  for (int axis = 0; axis < length(kept); ++axis) {
    if (kept[axis] == 1) count = sharing_both(count, sharing_along(graph, id, axis, level), level);
  }
  return count;
}

/// One of two forms of a reduction. Only the graph shows which suits the operand.
template <class T, int Rank, Varies How>
struct IfSliding : NodeBase<T, Rank> {
  static constexpr bool has_seals = true;
  static constexpr Varies varies = How;
  /// Windows that overlap less are quicker one by one.
  static constexpr int64_t least_sharing = 12;
  Erased operand;
  Erased sliding;
  Erased plain;
  int64_t level;  // what a further axis costs the sliding form, in taps of the plain one

  int lower(Graph& graph) const {
    const int id = operand.lower(graph);
    const bool slides = sharing_in_reduction(graph, id, this->shape, level) >= least_sharing;
    return (slides && product(graph.nodes[id].shape) > 0 ? sliding : plain).lower(graph);
  }

  void list_seals(Seals& found) const { operand.list_seals(found); }
};

template <Expression E>
auto if_sliding(const Expression auto& x, const Expression auto& sliding, const E& plain, int64_t level = 4) {
  return lazy(IfSliding<typename E::value_type, E::rank, TreeOf<E>::varies>{{plain.shape(), placement_of(x)},
                                                                            erased(Trees::of(x)),
                                                                            erased(Trees::of(sliding)),
                                                                            erased(Trees::of(plain)),
                                                                            level});
}

template <class R>
std::shared_ptr<const R> shared_reducer(R reducer) {
  if constexpr (R::has_members) return std::make_shared<const R>(std::move(reducer));
  return nullptr;
}

/// The shape to which expressions broadcast.
template <Expression... Es>
auto common_shape(const char* operation, const Es&... xs) {
  auto shape = uniform_shape<std::max({Es::rank...})>(1);
  if (!(broadcast_into(shape, xs.shape()) && ...)) fail_to_broadcast(operation, {xs.shape()...});
  check_shape(operation, shape);
  return shape;
}

template <int Rank>
auto broadcast_to(const char* operation, const Expression auto& x, const Shape<Rank>& shape) {
  return restrided<Rank>(operation, x, movement::expand(operation, x.shape(), shape));
}

/// The scan along `axis` of operands that broadcast together. Only the last of a self-adjoint reducer's may vary.
template <class R, Expression... Es>
auto scanned(const char* operation, R reducer, int axis, const Es&... xs) {
  static_assert(R::Inputs::dtypes == std::array{dtype_of<typename Es::value_type>...});
  const auto shape = common_shape(operation, xs...);
  constexpr int rank = std::max({Es::rank...});
  const auto whole_lines = [&](const auto& x) {
    auto own = uniform_shape<rank>(1);
    own[axis] = shape[axis];
    broadcast_into(own, x.shape());
    return erased(Trees::of(broadcast_to(operation, x, own)));
  };
  return lazy(
      Scan<R, rank, std::max({TreeOf<Es>::varies...})>{{{shape, common_placement(operation, {placement_of(xs)...})},
                                                        {whole_lines(xs)...},
                                                        shared_reducer(std::move(reducer))},
                                                       axis});
}

/// A tuple of the first `Parts` values of a reducer's states, for operands of one shape that are reduced to `kept`.
/// Each result must have an element.
template <size_t Parts, class R, int Rank, Expression... Es>
auto aggregated(const char* operation, R reducer, const Shape<Rank>& kept, const Es&... xs) {
  static_assert(R::Inputs::dtypes == std::array{dtype_of<typename Es::value_type>...});
  using Node = Aggregate<R, Rank, std::max({TreeOf<Es>::varies...})>;
  Node node{{{kept, common_placement(operation, {placement_of(xs)...})},
             {erased(Trees::of(xs))...},
             shared_reducer(std::move(reducer))},
            Parts,
            0};
  const auto part = [&](auto index) {
    using T = TypeOf<R::State::dtypes[index]>;
    node.part = index;
    if constexpr (std::is_same_v<T, Carrier<R>>) {
      return lazy(node);
    } else {
      return lazy(map_node<op::Carried<T>, T>(node));
    }
  };
  return with_indices<Parts>([&](auto... index) { return std::tuple<decltype(part(index))...>{part(index)...}; });
}

}  // namespace pleat::PLEAT_DETAIL
