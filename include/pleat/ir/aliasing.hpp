// Whether an output can be written while the inputs are still being read.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/core/lease.hpp>
#include <pleat/core/overlap.hpp>
#include <pleat/ir/graph.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Whether only elementwise maps of its own shape read node `id`, all the way to the output.
inline bool flows_straight(const Graph& graph, int id) {
  const Lease<std::vector<bool>> lease;
  std::vector<bool>& depends = *lease;
  depends.assign(graph.nodes.size(), false);
  depends[id] = true;
  for (size_t reader = id + 1; reader < graph.nodes.size(); ++reader) {
    const Node& node = graph.nodes[reader];
    depends[reader] = std::any_of(node.operands.begin(), node.operands.end(), [&](int64_t i) { return depends[i]; });
    if (depends[reader] && (node.primitive != Primitive::map || node.shape != graph.nodes[id].shape)) return false;
  }
  return true;
}

/// The node whose elements node `id` has, with nothing computed.
inline const Node& before_moves(const Graph& graph, int64_t id) {
  while (graph.nodes[id].only_moves()) id = graph.nodes[id].operands[0];
  return graph.nodes[id];
}

inline bool is_moved_load(const Graph& graph, int64_t id) {
  return before_moves(graph, id).primitive == Primitive::load;
}

/// The loads whose elements writing `output` could change before they are read. `a = a * 2` has none; `a = a.t()` has.
inline std::vector<int> endangered_loads(const Graph& graph, const Output& output) {
  const Node& result = graph.nodes[output.node];
  const Footprint written{graph.buffers[output.buffer], size_of(result.type), result.shape, output.strides};
  std::vector<int> endangered;
  for (int id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (node.primitive != Primitive::load) continue;
    const Footprint read{graph.buffers[node.slot], size_of(node.type), node.shape, node.strides};
    const bool same_elements = read.data == written.data && node.type == result.type && node.shape == result.shape &&
                               node.strides == output.strides;
    if (same_elements ? id == output.node || !flows_straight(graph, id) : may_overlap(read, written))
      endangered.push_back(id);
  }
  return endangered;
}

}  // namespace pleat::PLEAT_DETAIL
