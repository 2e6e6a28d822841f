// A few picks from a large view. Where no strides describe the view, lowering would copy all of it to merge its axes.
// The indices are then taken through the view's movement, and the gather reads the tensor's own memory. A write
// finds its places in the same way, and so does a gradient.
//
//   before:  t[1000 a + b] = x[a + b];   y[k] = t[index[k]]
//   after:   y[k] = x[index[k] / 1000 + index[k] % 1000]
#pragma once

#include <cstdint>
#include <optional>
#include <pleat/core/layout.hpp>
#include <pleat/cpu/kernels/kernels.hpp>
#include <pleat/engine/engine.hpp>
#include <pleat/passes/view.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Whether lowering would copy a moved load to gather along its `axis`.
inline bool is_copied_to_gather(const Graph& graph, int64_t id, int axis) {
  std::vector<const Node*> moves;
  for (; graph.nodes[id].only_moves(); id = graph.nodes[id].operands[0]) moves.push_back(&graph.nodes[id]);
  std::optional<View> view = view_of_memory(0, 0, graph.nodes[id].shape, graph.nodes[id].strides);
  for (auto move = moves.rbegin(); view && move != moves.rend(); ++move) {
    const Node& node = **move;
    view = node.primitive == Primitive::reshape ? split_groups(grouped_for(*view, node.shape))
                                                : restrided_in_place(*view, node.restriding);
  }
  return !view || coalesced(view->axes[axis]).size() > 1;
}

/// The strides of a load after up to `most_moves` moves, if it still has any. Unlike a `View`, they allocate nothing.
inline std::optional<Dims> strides_in_memory(const Graph& graph, int64_t id, int most_moves = 8) {
  const Node& node = graph.nodes[id];
  if (node.primitive == Primitive::load) return node.strides;
  const auto strides = most_moves > 0 ? strides_in_memory(graph, node.operands[0], most_moves - 1) : std::nullopt;
  if (!strides) return std::nullopt;
  if (node.primitive == Primitive::restride) return strides_after(node.restriding, *strides);
  return reshaped_strides(graph.nodes[node.operands[0]].shape, *strides, node.shape);
}

/// Arithmetic on lists of `int64_t` that have one element for each result of a gather.
class Places {
 public:
  Places(Graph& graph, int64_t count) : graph_(graph), shape_{count} {}

  int counted() const { return graph_.add({Primitive::iota, DType::int64, shape_}); }

  /// `sum + list / divisor * factor`.
  int plus_quotient(int sum, int list, int64_t divisor, int64_t factor) const {
    using Quotient = Apply<op::TruncDivide, int64_t, Input<int64_t>, Constant<int64_t>>;
    using Formula = Apply<op::Add, int64_t, Input<int64_t>, Apply<op::Mul, int64_t, Quotient, Constant<int64_t>>>;
    return graph_.compute(map_kernel<Formula>, {{sum, list}, {to_word(divisor), to_word(factor)}}, shape_, shape_);
  }

  /// `first + dot(index, strides)`, for the index into `shape` that has each of `places` in row-major order.
  int offsets(int places, DimsRef shape, DimsRef strides, int64_t first) const {
    int sum = graph_.compute(map_kernel<Constant<int64_t>>, {.constants = {to_word(first)}}, shape_, shape_);
    // No remainder is taken, so each axis takes back what the one inside it has counted too far.
    int64_t inner_elements = 1;
    int64_t overrun = 0;
    for (int axis = length(shape) - 1; axis >= 0; --axis) {
      if (shape[axis] == 1) continue;
      if (strides[axis] != overrun) sum = plus_quotient(sum, places, inner_elements, strides[axis] - overrun);
      inner_elements *= shape[axis];
      overrun = shape[axis] * strides[axis];
    }
    return sum;
  }

  /// The row-major places in an array of the shape `source` of those that are `places` in a view of it.
  int in_source(int places, const Restriding& view, DimsRef source) const {
    const Dims dense = row_major_strides(source);
    return offsets(places, view.shape(), strides_after(view, dense), dot(view.origin, dense));
  }

 private:
  Graph& graph_;
  Dims shape_;
};

/// The operands of a gather of lists that gives the elements of `source` at row-major `places`. The movement is
/// followed down to the load, or to the mark that a gradient has to reach.
inline Dims operands_in_memory(Graph& graph, const Places& arithmetic, int source, int places) {
  const bool varies = graph.varies(source);
  while (graph.nodes[source].only_moves() && !(varies && graph.nodes[source].is_mark())) {
    const Node node = graph.nodes[source];
    source = static_cast<int>(node.operands[0]);
    if (node.primitive == Primitive::restride)
      places = arithmetic.in_source(places, node.restriding, graph.nodes[source].shape);
  }
  const Node base = graph.nodes[source];
  if (base.primitive != Primitive::load) return {graph.reshape(source, Dims{product(base.shape)}), places};
  const Range memory = reach("gather", base.shape, base.strides);
  return {
      graph.load(base.type, graph.buffers[base.slot] + memory.begin * size_of(base.type), Dims{memory.size()}, Dims{1}),
      arithmetic.offsets(places, base.shape, base.strides, -memory.begin)};
}

/// The row-major places in an array of `whole` that `index` picks along `axis`, for each element of `shape`.
inline int places_of_picks(Graph& graph, int index, int axis, DimsRef shape, DimsRef whole) {
  const int64_t count = product(shape);
  const int spread = graph.restride(index, movement::expand("gather", graph.nodes[index].shape, shape));
  const int listed = graph.reshape(spread, Dims{count});
  // The index moves along `axis`, and the result's own place along the others.
  Dims strides = row_major_strides(whole);
  for (int other = 0; other < strides.size(); ++other) {
    if (whole[other] == 1) strides[other] = 0;  // it may be broadcast
  }
  const int64_t step = std::exchange(strides[axis], 0);
  const Places arithmetic(graph, count);
  return arithmetic.plus_quotient(arithmetic.offsets(arithmetic.counted(), shape, strides, 0), listed, 1, step);
}

// NOLINTBEGIN(misc-definitions-in-headers): they are inline, or else only one file includes them

PLEAT_ENGINE int Composing::offsets(Graph& graph, int index, int axis, DimsRef merged, const Footprint& view) {
  Dims shape = merged;
  shape[axis] = graph.nodes[index].shape[axis];
  const int places = places_of_picks(graph, index, axis, shape, merged);
  const int64_t lowest = reach("subscript", view.shape, view.strides).begin;
  return Places(graph, product(shape)).offsets(places, view.shape, view.strides, -lowest);
}

PLEAT_ENGINE int Composing::gather(Graph& graph, const Kernel* kernel, Terms terms, int axis, DimsRef shape) {
  const auto source = static_cast<int>(terms.operands[0]);
  const int64_t count = product(shape);
  const Dims whole = graph.nodes[source].shape;
  const bool few = count > 0 && count < product(whole) / copies_per_pick;
  const bool spares_copy = few && is_moved_load(graph, source) && !strides_in_memory(graph, source) &&
                           is_copied_to_gather(graph, source, axis);
  // A gradient would be scattered into all of a view, which windows or a broadcast can make far larger than its source.
  const bool spares_zeros =
      few && graph.varies(source) && product(before_moves(graph, source).shape) < product(whole) / 4;
  if (!spares_copy && !spares_zeros) return graph.along(Primitive::gather, axis, kernel, terms, shape);

  const int places = places_of_picks(graph, static_cast<int>(terms.operands[1]), axis, shape, whole);
  terms.operands = operands_in_memory(graph, Places(graph, count), source, places);
  return graph.along(Primitive::gather, 0, kernel, terms, Dims{count});
}

// NOLINTEND(misc-definitions-in-headers)

}  // namespace pleat::PLEAT_DETAIL
