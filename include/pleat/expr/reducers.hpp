// The primitives that take a reducer (scalar/reducer.hpp). Their operands are sealed, so that a reducer's nodes are
// compiled once for each rank.
#pragma once

#include <algorithm>
#include <array>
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
    // A user's states are also elements, and so often need no second kernel.
    constexpr bool resumes_itself =
        std::is_same_v<typename R::Inputs, typename R::State> && is_uniform(R::State::dtypes);
    const Kernel* resumed = &aggregate_kernel<std::conditional_t<resumes_itself, R, Resumed<R>>>;
    const Terms terms = this->collect(graph);
    return Composing::aggregate(graph, {&aggregate_kernel<R>, resumed, terms.constants[0], parts, part}, terms.operands,
                                this->shape);
  }
};

/// Whether a node, or what it is a map of, has windows with their taps along `axis` that move by one element.
inline bool has_sliding_windows(const Graph& graph, int64_t id, int axis) {
  const Node& node = graph.nodes[id];
  for (int other = 0; other < node.shape.size(); ++other) {
    if (other == axis || node.shape[other] == 1) continue;
    if (node.primitive == Primitive::load && node.strides[other] == node.strides[axis]) return true;
    if (node.primitive != Primitive::restride) continue;
    const Walk taps = node.restriding.walks[axis];
    const Walk positions = node.restriding.walks[other];
    if (taps.axis != Walk::none && taps.axis == positions.axis && taps.step == positions.step) return true;
  }
  if (node.primitive != Primitive::map && !node.is_mark()) return false;
  const auto is_whole = [&](int64_t operand) { return graph.nodes[operand].shape == node.shape; };
  const int64_t* const whole = std::find_if(node.operands.begin(), node.operands.end(), is_whole);
  return whole != node.operands.end() && has_sliding_windows(graph, *whole, axis);
}

/// One of two forms of a constant reduction. Only the graph shows which suits the operand.
template <class T, int Rank>
struct IfSliding : NodeBase<T, Rank> {
  static constexpr bool has_seals = true;
  /// Shorter windows are quicker one by one.
  static constexpr int64_t least_taps = 12;
  Erased operand;
  Erased sliding;
  Erased plain;

  int lower(Graph& graph) const {
    const int id = operand.lower(graph);
    bool slides = false;
    for (int axis = 0; axis < Rank; ++axis) {
      const bool is_long = this->shape[axis] == 1 && graph.nodes[id].shape[axis] >= least_taps;
      slides = slides || (is_long && has_sliding_windows(graph, id, axis));
    }
    return (slides ? sliding : plain).lower(graph);
  }

  void list_seals(Seals& found) const { operand.list_seals(found); }
};

template <Expression E>
auto if_sliding(const Expression auto& x, const Expression auto& sliding, const E& plain) {
  return lazy(IfSliding<typename E::value_type, E::rank>{
      {plain.shape(), placement_of(x)}, erased(Trees::of(x)), erased(Trees::of(sliding)), erased(Trees::of(plain))});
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
