// Brings out the windows that a reduction reads behind maps and merged axes, so that its gradient can go through
// levels.
//
//   before:  t[i, a] = exp(x[i + a] * k);   y[i] = max(a) t[i, a]
//   after:   t[j] = exp(x[j] * k);          y[i] = max(a) t[i + a]
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <pleat/core/layout.hpp>
#include <pleat/engine/covers.hpp>
#include <pleat/engine/engine.hpp>

namespace pleat::PLEAT_DETAIL {

class ExposedWindows {
 public:
  static std::optional<Windows> of(Graph& graph, int id, const Dims& kept) {
    const int moved = id = ExposedWindows(graph).with_maps_first(id, deepest);
    while (graph.nodes[id].primitive == Primitive::reshape) id = static_cast<int>(graph.nodes[id].operands[0]);
    const std::optional<Dims> own = kept_in(graph.nodes[id].shape, graph.nodes[moved].shape, kept);
    if (!own) return std::nullopt;
    const auto [source, view, unused] = windows_behind(graph, id, *own);
    const std::optional<Cover> cover = Cover::of(view);
    if (!cover) return std::nullopt;
    return Windows{graph.restride(source, cover->under(view)), cover->within(view), *own};
  }

 private:
  /// The nodes that are looked through.
  static constexpr int deepest = 5;

  explicit ExposedWindows(Graph& graph) : graph_(graph) {}

  /// If the reduction of `shape` to `kept` takes whole axes of the same elements in the shape `other`: what it keeps
  /// there.
  static std::optional<Dims> kept_in(Dims other, const Dims& shape, const Dims& kept) {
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

  /// A plain mark of two operands gives the first the gradient of the second, and counts as a map.
  static bool is_elementwise(const Node& node) {
    return node.primitive == Primitive::map || (node.is_mark() && node.slot < 0 && node.operands.size() == 2);
  }

  int with_maps_first(int id, int depth) {
    const Node node = graph_.nodes[id];
    if (depth == 0 || !graph_.varies(id) || !(is_elementwise(node) || is_plain_movement(node))) return id;
    if (const auto known = done_.find(id); known != done_.end()) return known->second;
    Dims operands = node.operands;
    for (int64_t& operand : operands) operand = with_maps_first(static_cast<int>(operand), depth - 1);
    return done_[id] = is_elementwise(node) ? before_movement(id, operands, node.shape)
                                            : with_operands(id, operands, node.shape);
  }

  /// Adds a node that does what `id` does to other operands, and has the same rule.
  int with_operands(int id, const Dims& operands, const Dims& shape) {
    Node node = graph_.nodes[id];
    node.operands = operands;
    node.shape = shape;
    if (node.primitive == Primitive::map) node.domain = shape;
    if (node.is_mark()) node.restriding = movement::identity(shape);
    const int copy = graph_.add(node);
    if (graph_.varies(id)) graph_.set_rule(copy, graph_.rule_of(id));
    return copy;
  }

  /// Adds the map `id` of `operands`. It comes before the movement of the first that varies, if all can be moved so.
  int before_movement(int id, const Dims& operands, const Dims& shape) {
    const auto leads = [&](int64_t operand) { return graph_.varies(operand) && graph_.nodes[operand].shape == shape; };
    const int64_t* const first = std::find_if(operands.begin(), operands.end(), leads);
    std::optional<int> moved;
    if (first != operands.end() && is_plain_movement(graph_.nodes[*first])) {
      const Node& movement = graph_.nodes[*first];
      moved = movement.primitive == Primitive::reshape
                  ? before_reshape(id, operands, shape, Dims(graph_.nodes[movement.operands[0]].shape))
                  : before_view(id, operands, shape, windows_behind(graph_, static_cast<int>(*first), shape).view);
    }
    return moved ? *moved : with_operands(id, operands, shape);
  }

  std::optional<int> before_reshape(int id, Dims operands, const Dims& shape, const Dims& source) {
    for (int64_t& operand : operands) {
      const Node& own = graph_.nodes[operand];
      if (own.primitive == Primitive::reshape && own.shape == shape && graph_.nodes[own.operands[0]].shape == source) {
        operand = own.operands[0];
      } else if (product(own.shape) == 1) {
        operand = graph_.reshape(static_cast<int>(operand), {});
      } else {
        return std::nullopt;
      }
    }
    return graph_.reshape(before_movement(id, operands, source), shape);
  }

  /// The map takes just the elements that the view reads. The slopes of others might not be finite.
  std::optional<int> before_view(int id, const Dims& operands, const Dims& shape, const Restriding& view) {
    const std::optional<Cover> cover = Cover::of(view);
    const std::optional<int> map =
        cover ? map_under(id, operands, shape, *cover, cover->within(view), 1) : std::nullopt;
    return map ? std::optional(graph_.restride(*map, cover->within(view))) : std::nullopt;
  }

  /// The map over a cover, of which `view` gives the values of `id`. So many levels of constant maps may move with it.
  std::optional<int> map_under(int id, Dims operands, const Dims& shape, const Cover& cover, const Restriding& view,
                               int levels) {
    for (int64_t& operand : operands) {
      const Windows own = broadcast_view(static_cast<int>(operand), shape);
      const Restriding elements = cover.under(own.view);
      std::optional<int> under;
      if (view_of_view(view, elements) == own.view) {
        under = graph_.restride(own.source, elements);
      } else if (const Node map = graph_.nodes[operand];
                 levels > 0 && map.primitive == Primitive::map && !graph_.varies(operand)) {
        under = map_under(static_cast<int>(operand), map.operands, shape, cover, view, levels - 1);
      }
      if (!under) return std::nullopt;
      operand = graph_.varies(operand) ? *under : graph_.detach(*under);
    }
    return with_operands(id, operands, cover.counts);
  }

  /// A node in the shape of a map that reads it. A tensor is a view of its memory, as its own windows may be.
  Windows broadcast_view(int id, const Dims& shape) {
    Windows own = windows_behind(graph_, id, shape);
    own.view = view_of_view(movement::expand("map", graph_.nodes[id].shape, shape), own.view);
    const Node source = graph_.nodes[own.source];
    if (source.primitive != Primitive::load) return own;
    const Range offsets = reach("load", source.shape, source.strides);
    Restriding strides{{}, {-offsets.begin}};
    for (int axis = 0; const int64_t stride : source.strides)
      strides.walks.push_back(walk(source.shape[axis++], stride == 0 ? Walk::none : 0, stride));
    const std::byte* const first = graph_.buffers[source.slot] + offsets.begin * size_of(source.type);
    return {graph_.load(source.type, first, Dims{offsets.size()}, Dims{1}), view_of_view(own.view, strides), shape};
  }

  Graph& graph_;
  std::map<int, int> done_;
};

// NOLINTNEXTLINE(misc-definitions-in-headers): it is inline, or else only one file includes it
PLEAT_ENGINE std::optional<Windows> Composing::windows(Graph& graph, int id, const Dims& kept) {
  return ExposedWindows::of(graph, id, kept);
}

}  // namespace pleat::PLEAT_DETAIL
