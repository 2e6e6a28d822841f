// Moves a slice of a lazy expression into the addresses of its tensors, and into the constants of its counts. Those are
// no part of a plan, so a loop over the rows or the batches of such an expression has one plan, and not one for each.
//
//   before:  t[i] = x[i] * 2, i < 60000;    y[i] = t[640 + i], i < 32
//   after:   t[i] = z[i] * 2, i < 32;       y[i] = t[i]                  where z begins at x[640]
//
// It goes back from the slice for as long as nodes can shrink. If it comes to a computed node that others need whole,
// the offset would only move there. Then nothing on that way shrinks, and the planner sees what the user wrote.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/core/lease.hpp>
#include <pleat/cpu/kernels/kernels.hpp>
#include <pleat/engine/engine.hpp>
#include <pleat/ir/node_bounds.hpp>
#include <pleat/ir/rebuilt_graph.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// A thread keeps one, so that a warm evaluation allocates nothing.
class SliceSinking {
 public:
  void run(Graph& graph) {
    graph_ = &graph;
    stays_whole_.assign(graph.nodes.size(), false);
    int rounds = 0;
    do {
      if (++rounds > most_rounds || !find_boxes()) return;
    } while (keep_readers_of_whole_nodes());
    rebuilt_.build(graph, [&](int id) { return add_shrunk(id); });
    rebuilt_.commit(graph);
  }

  /// Up to nine tenths of a node. The slices of a stencil have more than that, and together they read all of it.
  static bool is_worth_sinking(const Box& box, const Node& node) {
    return !is_empty(box) && 10 * product(extents_of(box)) <= 9 * product(node.shape);
  }

 private:
  enum class Need : uint8_t { unknown, box, all };
  /// A node that stays whole needs all of its other operands too, so more may have to.
  static constexpr int most_rounds = 4;

  /// Finds the nodes of which only a box is read. Returns whether there are any.
  bool find_boxes() {
    const std::vector<Node>& nodes = graph_->nodes;
    needs_.assign(nodes.size(), Need::unknown);
    boxes_.resize(std::max(boxes_.size(), nodes.size()));
    for (const Output& output : graph_->outputs) needs_[output.node] = Need::all;
    for (auto id = std::ssize(nodes) - 1; id >= 0; --id) {
      const Node& node = nodes[id];
      if (shrinks(id)) boxes_[id] = separable_box(*graph_, node, boxes_[id]);
      if (!shrinks(id) || stays_whole_[id] || !is_worth_sinking(boxes_[id], node)) needs_[id] = Need::all;
      for (int i = 0; i < reads_of(node); ++i) {
        const int64_t operand = node.operands[i];
        if (needs_[operand] == Need::all) continue;
        if (!(shrinks(id) || node.primitive == Primitive::restride) || product(node.shape) == 0 ||
            product(nodes[operand].shape) == 0) {
          needs_[operand] = Need::all;
          continue;
        }
        const Box read = operand_box(*graph_, node, i, box_of(id));
        boxes_[operand] = shrinks(operand) ? hull(boxes_[operand], read) : read;
        needs_[operand] = Need::box;
      }
    }
    return std::ranges::count(needs_, Need::box) > 0;
  }

  /// Keeps the nodes whole that would else read less of a whole, computed one. Returns whether there are any.
  bool keep_readers_of_whole_nodes() {
    bool found = false;
    for (int id = 0; id < std::ssize(graph_->nodes); ++id) {
      const Node& node = graph_->nodes[id];
      for (int i = 0; shrinks(id) && i < reads_of(node); ++i) {
        const int64_t operand = node.operands[i];
        if (shrinks(operand) || graph_->nodes[operand].operands.empty()) continue;
        if (operand_box(*graph_, node, i, boxes_[id]) == operand_box(*graph_, node, i, whole_box(node.shape))) continue;
        needs_[id] = Need::all;
        stays_whole_[id] = found = true;
      }
    }
    return found;
  }

  /// The further operands of a mark were only for its gradient.
  static int reads_of(const Node& node) { return node.primitive == Primitive::restride ? 1 : node.operands.size(); }

  bool shrinks(int64_t id) const { return needs_[id] == Need::box; }
  Box box_of(int64_t id) const { return shrinks(id) ? boxes_[id] : whole_box(graph_->nodes[id].shape); }

  /// A restriding of an old node, as one of what is left of that.
  Restriding rebased(Restriding restriding, int64_t old) const {
    for (int axis = 0; shrinks(old) && axis < restriding.origin.size(); ++axis)
      restriding.origin[axis] -= boxes_[old][axis].begin;
    return restriding;
  }

  /// The new node that has just `box` of an old one.
  int part_of(int64_t old, const Box& box) {
    if (box == box_of(old)) return rebuilt_.id_for(old);
    const Node& node = graph_->nodes[old];
    if (node.primitive == Primitive::iota) return add_count(box[0]);
    if (node.primitive == Primitive::load) return add_load(node, box);
    return rebuilt_.add({.primitive = Primitive::restride,
                         .type = node.type,
                         .shape = extents_of(box),
                         .operands = {rebuilt_.id_for(old)},
                         .restriding = rebased(within(movement::identity(node.shape), box), old)});
  }

  int add_shrunk(int id) {
    const Node& old = graph_->nodes[id];
    Node node = old;
    node.operands.resize(reads_of(old));
    if (old.primitive == Primitive::restride) {
      node.restriding = rebased(within(old.restriding, box_of(id)), old.operands[0]);
      node.shape = node.restriding.shape();
    }
    if (old.primitive == Primitive::restride || !shrinks(id)) {
      for (int64_t& operand : node.operands) operand = rebuilt_.id_for(operand);
      return rebuilt_.add(node);
    }

    const Box& box = boxes_[id];
    if (old.primitive == Primitive::load) return add_load(old, box);
    node.shape = extents_of(box);
    for (int i = 0; i < old.operands.size(); ++i)
      node.operands[i] = part_of(old.operands[i], operand_box(*graph_, old, i, box));
    for (int axis = 0; axis < old.domain.size(); ++axis) {
      if (old.domain[axis] == old.shape[axis]) node.domain[axis] = node.shape[axis];
    }
    if (old.primitive == Primitive::pad) return add_pad(node, old, box);
    return rebuilt_.add(node);
  }

  int add_pad(Node& pad, const Node& old, const Box& box) {
    bool has_border = false;
    for (int axis = 0; axis < box.size(); ++axis) {
      const bool is_inside = is_inside_pad(*graph_, old, axis, box[axis]);
      if (is_inside) pad.before[axis] = 0;
      has_border = has_border || !is_inside;
    }
    return has_border ? rebuilt_.add(pad) : static_cast<int>(pad.operands[0]);
  }

  int add_load(Node load, const Box& box) {
    load.shape = extents_of(box);
    std::byte* first = graph_->buffers[load.slot];
    for (int axis = 0; axis < box.size(); ++axis) first += box[axis].begin * load.strides[axis] * size_of(load.type);
    load.slot = static_cast<int>(graph_->buffers.size());
    graph_->buffers.push_back(first);
    return rebuilt_.add(load);
  }

  /// Each reader gets its own, because one iota often counts both the rows and the columns.
  int add_count(Range numbers) {
    const Dims shape{numbers.size()};
    graph_->constants.push_back(to_word(numbers.begin));
    return rebuilt_.add({.primitive = Primitive::map,
                         .type = DType::int64,
                         .shape = shape,
                         .operands = {rebuilt_.add({Primitive::iota, DType::int64, shape})},
                         .slot = static_cast<int>(graph_->constants.size()) - 1,
                         .kernel = &map_kernel<Apply<op::Add, int64_t, Input<int64_t>, Constant<int64_t>>>,
                         .domain = shape});
  }

  Graph* graph_ = nullptr;
  std::vector<Need> needs_;  // of each old node
  std::vector<bool> stays_whole_;
  std::vector<Box> boxes_;  // of those that need one
  RebuiltGraph rebuilt_;
};

// NOLINTNEXTLINE(misc-definitions-in-headers): it is inline, or else only one file includes it
PLEAT_ENGINE void Engine::sink_slices(Graph& graph) {
  // Most graphs have no slice with an offset, and are spared the search.
  const auto is_offset_slice = [&](const Node& node) {
    const Dims& origin = node.restriding.origin;
    return std::any_of(origin.begin(), origin.end(), [](int64_t first) { return first != 0; }) &&
           SliceSinking::is_worth_sinking(image(node.restriding), graph.nodes[node.operands[0]]);
  };
  if (std::ranges::any_of(graph.nodes, is_offset_slice)) Lease<SliceSinking>()->run(graph);
}

}  // namespace pleat::PLEAT_DETAIL
