// What must be stored first, so that an output can be written while its own elements are among the inputs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/core/lease.hpp>
#include <pleat/core/overlap.hpp>
#include <pleat/ir/graph.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// What a write knows of a node.
struct Hazard {
  enum class Use : uint8_t { none, elementwise, any };

  int64_t bytes = 0;      // that must be stored, of it or of its operands, so that the write cannot change it
  Use use = Use::none;    // by the write. Elementwise, each of its elements serves only the result in the same place.
  bool is_early = false;  // whether something that is stored first needs it
};

/// Nodes that are small, and whose stored values leave nothing for `output` to change before it is read. `a = a * 2`
/// has none, `a = a / a.sum()` has the sum, and `a = a.t()` has all of `a`. No other node is computed both before the
/// write and during it.
inline std::vector<int> nodes_to_store_first(const Graph& graph, const Output& output) {
  using Use = Hazard::Use;
  const Node& result = graph.nodes[output.node];
  const Footprint written{graph.buffers[output.buffer], size_of(result.type), result.shape, output.strides};
  const auto is_destination = [&](const Node& node) {
    return node.primitive == Primitive::load && graph.buffers[node.slot] == written.data && node.type == result.type &&
           node.shape == result.shape && node.strides == output.strides;
  };
  const auto is_overwritten = [&](const Node& node) {
    if (node.primitive != Primitive::load) return false;
    const Footprint read{graph.buffers[node.slot], size_of(node.type), node.shape, node.strides};
    return is_destination(node) || may_overlap(read, written);
  };
  if (std::ranges::none_of(graph.nodes, is_overwritten)) return {};

  const Lease<std::vector<Hazard>> lease;
  std::vector<Hazard>& hazards = *lease;
  hazards.resize(output.node + 1);
  for (int id = 0; id <= output.node; ++id) {
    const Node& node = graph.nodes[id];
    const int64_t own = node.bytes();
    int64_t& bytes = hazards[id].bytes;
    if (is_overwritten(node)) bytes = own;
    for (const int64_t operand : node.operands) bytes = std::min(own, bytes + hazards[operand].bytes);
  }

  std::vector<int> stored;
  hazards[output.node].use = result.primitive == Primitive::map ? Use::elementwise : Use::any;
  for (int id = output.node; id >= 0; --id) {
    const Node& node = graph.nodes[id];
    const auto [bytes, use, is_early] = hazards[id];
    const bool is_safe = use == Use::elementwise && node.shape == result.shape &&
                         (node.primitive == Primitive::map || is_destination(node));
    const bool is_least = !is_safe && bytes > 0 && bytes == node.bytes();
    const bool is_shared = is_early && !node.operands.empty() && !node.only_moves();
    const bool stores = use != Use::none && (is_least || is_shared);
    if (stores) stored.push_back(id);
    for (const int64_t operand : node.operands) {
      Hazard& next = hazards[operand];
      next.is_early = next.is_early || is_early || stores;
      if (use != Use::none && !stores) next.use = std::max(next.use, is_safe ? Use::elementwise : Use::any);
    }
  }
  return stored;
}

}  // namespace pleat::PLEAT_DETAIL
