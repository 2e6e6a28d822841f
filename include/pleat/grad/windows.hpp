// Finds the windows that a reduction reads in a graph, behind maps and merged axes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/ir/graph.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// Whether a node only moves its operand's elements, and not along a diagonal.
inline bool is_plain_movement(const Node& node) {
  const auto& walks = node.restriding.walks;
  return node.only_moves() && !node.is_mark() && !node.materializes &&
         std::all_of(walks.begin(), walks.end(), [](const Walk& each) { return each.twin == Walk::none; });
}

/// What a view reads along each axis of its source: so many elements, so far apart.
struct Cover {
  Dims counts;
  Dims steps;

  /// There is none if the elements are not evenly spaced, or if more than two axes walk one.
  static std::optional<Cover> of(const Restriding& view) {
    Cover cover;
    for (int axis = 0; axis < view.origin.size(); ++axis) {
      SmallVector<Walk> walkers;
      for (const Walk& each : view.walks) {
        if (each.axis == axis && each.extent > 1) walkers.push_back(each);
      }
      walkers.sort_by([](const Walk& each) { return each.step; });
      const auto [count, unused, step, twin] = walkers.empty() ? walk(1) : walkers[0];
      cover.counts.push_back(count);
      cover.steps.push_back(step);
      if (walkers.size() < 2) continue;
      const int64_t coarse = walkers[1].step;
      if (walkers.size() > 2 || step < 1 || coarse % step != 0 || coarse / step > count) return std::nullopt;
      cover.counts.back() += (walkers[1].extent - 1) * (coarse / step);
    }
    return cover;
  }
};

/// A view of the node `source`. Its taps are along the axes at which `kept` is 1.
struct Windows {
  int source;
  Restriding view;
  Dims kept;

  /// Looks through all the restridings that a node is made by.
  static Windows of(const Graph& graph, int id, const Dims& kept) {
    Windows windows{id, movement::identity(graph.nodes[id].shape), kept};
    while (true) {
      const Node& node = graph.nodes[windows.source];
      if (node.primitive != Primitive::restride || !is_plain_movement(node)) return windows;
      windows.source = static_cast<int>(node.operands[0]);
      const auto& inner = node.restriding.walks;
      const Dims start = std::exchange(windows.view.origin, node.restriding.origin);
      for (int axis = 0; axis < start.size(); ++axis) {
        if (inner[axis].axis != Walk::none) windows.view.origin[inner[axis].axis] += start[axis] * inner[axis].step;
      }
      for (Walk& outer : windows.view.walks) {
        if (outer.axis != Walk::none)
          outer = walk(outer.extent, inner[outer.axis].axis, outer.step * inner[outer.axis].step);
      }
    }
  }

  Dims shape() const {
    Dims extents;
    for (const Walk& each : view.walks) extents.push_back(each.extent);
    return extents;
  }

  /// The windows that have only some of the taps along an axis.
  Windows narrowed(int axis, int64_t first, int64_t count) const {
    Windows part = *this;
    Walk& taps = part.view.walks[axis];
    part.view.origin[taps.axis] += first * taps.step;
    taps = walk(count, taps.axis, taps.step);
    return part;
  }
};

/// Adds a node that does what `id` does to other operands, and has the same rule.
inline int with_operands(Graph& graph, int id, const Dims& operands, const Dims& shape) {
  Node node = graph.nodes[id];
  node.operands = operands;
  node.shape = shape;
  if (node.primitive == Primitive::map) node.domain = shape;
  const int copy = graph.add(node);
  if (graph.varies(id)) graph.set_rule(copy, graph.rule_of(id));
  return copy;
}

/// Adds the map `id` of `operands`, before the movements that they all share. Single numbers need share none. A
/// movement must read all of its source, since the slope of an element that it drops might not be finite.
inline int map_before_movements(Graph& graph, int id, Dims operands, const Dims& shape) {
  const auto is_array = [&](int64_t operand) { return product(graph.nodes[operand].shape) != 1; };
  const int64_t* const first = std::find_if(operands.begin(), operands.end(), is_array);
  if (first == operands.end() || !is_plain_movement(graph.nodes[*first]))
    return with_operands(graph, id, operands, shape);
  const auto moved = static_cast<int>(*first);
  const Node movement = graph.nodes[moved];
  const Dims source = graph.nodes[movement.operands[0]].shape;
  const auto moves_alike = [&](int64_t operand) {
    const Node& own = graph.nodes[operand];
    return !is_array(operand) ||
           (is_plain_movement(own) && own.shape == shape && own.restriding == movement.restriding &&
            graph.nodes[own.operands[0]].shape == source);
  };
  const std::optional<Cover> cover = Cover::of(movement.restriding);
  const bool reads_all = movement.primitive == Primitive::reshape || (cover && cover->counts == source);
  if (!reads_all || !std::all_of(operands.begin(), operands.end(), moves_alike))
    return with_operands(graph, id, operands, shape);
  for (int64_t& operand : operands)
    operand = is_array(operand) ? graph.nodes[operand].operands[0] : graph.reshape(static_cast<int>(operand), {});
  Node result = movement;
  result.type = graph.nodes[id].type;
  result.operands = {map_before_movements(graph, id, operands, source)};
  return graph.add(result);
}

/// A node with the values of `id`, in which the last few maps come before the movements.
inline int with_maps_first(Graph& graph, int id, int depth = 4) {
  const Node node = graph.nodes[id];
  if (depth == 0 || (node.primitive != Primitive::map && !is_plain_movement(node))) return id;
  Dims operands = node.operands;
  for (int64_t& operand : operands) operand = with_maps_first(graph, static_cast<int>(operand), depth - 1);
  return node.only_moves() ? with_operands(graph, id, operands, node.shape)
                           : map_before_movements(graph, id, operands, node.shape);
}

/// If the reduction of `shape` to `kept` takes whole axes of the same elements in the shape `other`: what it keeps
/// there.
inline std::optional<Dims> kept_in(Dims other, const Dims& shape, const Dims& kept) {
  const Dims strides = row_major_strides(shape);
  const Dims other_strides = row_major_strides(other);
  for (int own = 0; own < other.size(); ++own) {
    bool is_reduced = false;
    bool is_kept = false;
    for (int axis = 0; axis < shape.size(); ++axis) {
      const int64_t low = std::max(strides[axis], other_strides[own]);
      const int64_t high = std::min(strides[axis] * shape[axis], other_strides[own] * other[own]);
      if (low < high) (kept[axis] == shape[axis] ? is_kept : is_reduced) = true;
    }
    if (is_reduced && is_kept) return std::nullopt;
    if (is_reduced) other[own] = 1;
  }
  return other;
}

/// A node with the elements of `id` whose windows are plain to see, and what a reduction to `kept` keeps of it.
inline std::pair<int, Dims> exposed_windows(Graph& graph, int id, const Dims& kept) {
  const int moved = id = with_maps_first(graph, id);
  while (graph.nodes[id].primitive == Primitive::reshape) id = static_cast<int>(graph.nodes[id].operands[0]);
  const std::optional<Dims> own = kept_in(graph.nodes[id].shape, graph.nodes[moved].shape, kept);
  return own ? std::pair(id, *own) : std::pair(moved, kept);
}

}  // namespace pleat::PLEAT_DETAIL
