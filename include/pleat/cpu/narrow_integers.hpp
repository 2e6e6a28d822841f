// Range analysis. Integers are computed in the narrowest lanes that give the same results, whatever their types are.
//
//   before:  s = sum(int64(x)) over 25 bytes, in int64;   y = uint8(floor_divide(s + 12, 25)), in int64
//   after:   s = sum(x), in uint16, as it is at most 6375;   y = uint8(floor_divide(s + 12, 25)), in uint16
//
// The ranges depend on constants and on the elements of small tensors, which a plan must not. So this works on the
// graph, before its plan is looked up.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/core/lease.hpp>
#include <pleat/cpu/kernels/narrowed.hpp>
#include <pleat/cpu/target.hpp>
#include <pleat/ir/graph.hpp>
#include <pleat/ir/ranges.hpp>
#include <pleat/ir/rebuilt_graph.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// A thread keeps one, so that a warm evaluation allocates nothing.
class IntegerNarrowing {
 public:
  void run(Graph& graph) {
    graph_ = &graph;
    ranges_.analyse(graph);
    has_narrow_reader_.assign(graph.nodes.size(), false);
    for (auto id = std::ssize(graph.nodes) - 1; id >= 0; --id) {
      const Node& node = graph.nodes[id];
      if (!can_be_narrowed(node) && !(passes_type_on(node) && has_narrow_reader_[id])) continue;
      for (const int64_t operand : node.operands) has_narrow_reader_[operand] = true;
    }
    rebuilt_.build(graph, [&](int id) { return add_narrowed(id); });
    for (const Output& output : graph.outputs)
      rebuilt_.id_for(output.node) = as(graph.nodes[output.node].type, output.node);
    rebuilt_.commit(graph);
  }

 private:
  static bool passes_type_on(const Node& node) { return node.only_moves() || node.primitive == Primitive::pad; }

  DType type_now(int64_t old) const { return rebuilt_.node_for(old).type; }

  /// The values of an old node, in `type`.
  int as(DType type, int64_t old) {
    if (type_now(old) == type) return rebuilt_.id_for(old);
    const Dims& shape = graph_->nodes[old].shape;
    return rebuilt_.add({.primitive = Primitive::map,
                         .type = type,
                         .shape = shape,
                         .operands = {rebuilt_.id_for(old)},
                         .kernel = integer_conversion(type_now(old), type),
                         .domain = shape});
  }

  int add_narrowed(int id) {
    Node node = graph_->nodes[id];
    if (passes_type_on(node)) {
      node.type = type_now(node.operands[0]);
      node.operands = {rebuilt_.id_for(node.operands[0])};
      // A constant that the narrowed source cannot hold needs the wide one.
      if (node.type == graph_->nodes[id].type || range_of(node.type).contains(ranges_.of(id)))
        return rebuilt_.add(node);
      node = graph_->nodes[id];
    }
    const Kernel* const narrowed = best_kernel(id);
    if (narrowed != nullptr) use(*narrowed, node);
    for (int i = 0; i < node.operands.size(); ++i) {
      const int64_t operand = node.operands[i];
      const DType wanted = narrowed != nullptr ? narrowed->inputs[i] : graph_->nodes[operand].type;
      node.operands[i] = can_read(type_now(operand), wanted, narrowed) ? rebuilt_.id_for(operand) : as(wanted, operand);
    }
    return rebuilt_.add(node);
  }

  /// The first that is right, and that saves more than its conversions cost. It may be null.
  const Kernel* best_kernel(int id) const {
    const Node& node = graph_->nodes[id];
    if (!can_be_narrowed(node)) return nullptr;
    for (const Kernel* kernel : node.kernel->narrowed) {
      const Interval lane = range_of(kernel->lane);
      const bool changes_type = kernel->result != node.type;
      if (!lane.contains(ranges_.exact_in(id)) || (changes_type && !lane.contains(ranges_.of(id)))) continue;
      // A cheap map would gain nothing if its results only had to be widened again.
      const bool is_trivial = !kernel->reduces() && kernel->cost <= 4;
      int64_t converted = changes_type && is_trivial && !has_narrow_reader_[id] ? product(node.shape) : 0;
      for (int i = 0; i < node.operands.size(); ++i) {
        const DType type = graph_->nodes[node.operands[i]].type;
        if (type == type_now(node.operands[i]) && type != kernel->inputs[i])
          converted += distinct_elements(node.operands[i]);
      }
      if (4 * converted <= product(node.domain)) return kernel;
    }
    return nullptr;
  }

  /// At most so many of a node's elements differ.
  int64_t distinct_elements(int64_t id) const {
    int64_t count = max_elements;
    for (const Node* node = &graph_->nodes[id];; node = &graph_->nodes[node->operands[0]]) {
      count = std::min(count, product(node->shape));
      if (!node->only_moves()) return count;
    }
  }

  void use(const Kernel& narrowed, Node& node) {
    const Kernel& wide = *std::exchange(node.kernel, &narrowed);
    node.type = node.kernel->result;
    if (!wide.reduces() || is_sum(wide)) return;
    // An extreme starts from the nearest number to its identity that the lanes hold.
    const auto [low, high] = range_of(narrowed.lane);
    std::vector<Word>& constants = graph_->constants;
    const int first = std::exchange(node.slot, static_cast<int>(constants.size()));
    constants.push_back(
        to_word(static_cast<int64_t>(std::clamp(integer_at(&constants[first], wide.result), low, high))));
    for (int i = 1; i < reduction_constants + count_constants(wide.tokens); ++i)
      constants.push_back(constants[first + i]);
  }

  Graph* graph_ = nullptr;
  Ranges ranges_;
  std::vector<bool> has_narrow_reader_;  // of each old node: whether one of its readers can be narrowed
  RebuiltGraph rebuilt_;
};

/// Nothing may be added to the graph afterwards.
inline void narrow_integers(Graph& graph, const CpuTarget& target) {
  const auto gains = [&](const Node& node) {
    return can_be_narrowed(node) && product(node.domain) >= target.narrowed_points;
  };
  if (std::any_of(graph.nodes.begin(), graph.nodes.end(), gains)) Lease<IntegerNarrowing>()->run(graph);
}

}  // namespace pleat::PLEAT_DETAIL
