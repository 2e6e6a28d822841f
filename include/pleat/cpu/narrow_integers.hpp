// Range analysis. Integers are computed in the narrowest lanes that give the same results, whatever their types are.
//
//   before:  s = sum(int64(x)) over 25 bytes, in int64;   y = uint8(floor_divide(s + 12, 25)), in int64
//   after:   s = sum(x), in uint16, as it is at most 6375;   y = uint8(floor_divide(s + 12, 25)), in uint16
//
// The ranges depend on constants and on the elements of small tensors, which a plan must not. So this works on the
// graph, before its plan is looked up.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <pleat/cpu/kernels/narrowed.hpp>
#include <pleat/cpu/target.hpp>
#include <pleat/ir/graph.hpp>
#include <pleat/ir/ranges.hpp>
#include <utility>
#include <vector>

namespace pleat::detail {

class IntegerNarrowing {
 public:
  explicit IntegerNarrowing(Graph& graph) : graph_(graph), ranges_(graph) {
    nodes_.reserve(2 * graph.nodes.size());
    for (int id = 0; id < std::ssize(graph.nodes); ++id) ids_.push_back(add_narrowed(id));
    for (Output& output : graph.outputs) output.node = as(graph.nodes[output.node].type, output.node);
    graph.nodes = std::move(nodes_);
  }

 private:
  int add(const Node& node) {
    nodes_.push_back(node);
    return static_cast<int>(nodes_.size()) - 1;
  }

  DType type_now(int64_t old) const { return nodes_[ids_[old]].type; }

  /// The values of an old node, in `type`.
  int as(DType type, int64_t old) {
    if (type_now(old) == type) return ids_[old];
    const Dims& shape = graph_.nodes[old].shape;
    return add({.primitive = Primitive::map,
                .type = type,
                .shape = shape,
                .operands = {ids_[old]},
                .kernel = integer_conversion(type_now(old), type),
                .domain = shape});
  }

  int add_narrowed(int id) {
    Node node = graph_.nodes[id];
    if (node.only_moves() || node.primitive == Primitive::pad) {
      node.type = type_now(node.operands[0]);
      node.operands = {ids_[node.operands[0]]};
      // A constant that the narrowed source cannot hold needs the wide one.
      if (node.type == graph_.nodes[id].type || range_of(node.type).contains(ranges_.of(id))) return add(node);
      node = graph_.nodes[id];
    }
    const std::optional<NarrowedKernel> narrowed = best_kernel(id);
    if (narrowed) use(*narrowed, node);
    for (int i = 0; i < node.operands.size(); ++i) {
      const int64_t operand = node.operands[i];
      node.operands[i] = as(narrowed ? node.kernel->inputs[i] : graph_.nodes[operand].type, operand);
    }
    return add(node);
  }

  /// The first that is right, unless another of its width can read the operands as they are.
  std::optional<NarrowedKernel> best_kernel(int id) const {
    const Node& node = graph_.nodes[id];
    if (node.kernel == nullptr || node.kernel->narrowed.empty() || product(node.domain) == 0) return std::nullopt;
    std::optional<NarrowedKernel> best;
    for (const NarrowedKernel& each : node.kernel->narrowed) {
      const Interval lane = range_of(each.lane);
      const bool is_right =
          lane.contains(ranges_.exact_in(id)) && (each.kernel->result == node.type || lane.contains(ranges_.of(id)));
      // To convert an operand that is still wide, and nearly as large as the work, would cost more than it saves.
      if (!is_right || 4 * converted_for(each, node, true) > product(node.domain)) continue;
      if (!best || (size_of(each.lane) == size_of(best->lane) &&
                    converted_for(each, node, false) < converted_for(*best, node, false)))
        best = each;
    }
    return best;
  }

  /// The elements of those operands that the kernel cannot read as they are.
  int64_t converted_for(const NarrowedKernel& narrowed, const Node& node, bool only_wide) const {
    int64_t count = 0;
    for (int i = 0; i < node.operands.size(); ++i) {
      const int64_t operand = node.operands[i];
      const bool counts = !only_wide || type_now(operand) == graph_.nodes[operand].type;
      if (counts && type_now(operand) != narrowed.kernel->inputs[i]) count += distinct_elements(operand);
    }
    return count;
  }

  /// At most so many of a node's elements differ.
  int64_t distinct_elements(int64_t id) const {
    const Node& node = graph_.nodes[id];
    return std::min(product(node.shape), node.only_moves() ? distinct_elements(node.operands[0]) : max_elements);
  }

  void use(const NarrowedKernel& narrowed, Node& node) {
    const Kernel& wide = *std::exchange(node.kernel, narrowed.kernel);
    node.type = node.kernel->result;
    if (!wide.reduces() || is_sum(wide)) return;
    // An extreme starts from the far end of what both its lanes and its results hold.
    const auto [low, high] = range_of(narrowed.lane).clamped_to(range_of(node.type));
    std::vector<Word>& constants = graph_.constants;
    const int first = std::exchange(node.slot, static_cast<int>(constants.size()));
    constants.push_back(to_word(static_cast<int64_t>(std::string_view(wide.tokens[0].name) == "amax" ? low : high)));
    for (int i = 1; i < reduction_constants + count_constants(wide.tokens); ++i)
      constants.push_back(constants[first + i]);
  }

  Graph& graph_;
  const Ranges ranges_;
  std::vector<Node> nodes_;
  std::vector<int> ids_;  // of each old node, among the new ones
};

/// Nothing may be added to the graph afterwards.
inline void narrow_integers(Graph& graph, const CpuTarget& target) {
  const auto gains = [&](const Node& node) {
    return node.kernel != nullptr && !node.kernel->narrowed.empty() && product(node.domain) >= target.narrowed_points;
  };
  if (std::any_of(graph.nodes.begin(), graph.nodes.end(), gains)) IntegerNarrowing{graph};
}

}  // namespace pleat::detail
