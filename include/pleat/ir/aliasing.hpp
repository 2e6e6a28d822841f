// Whether an output can be written while the inputs are still being read.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/core/layout.hpp>
#include <pleat/core/lease.hpp>
#include <pleat/ir/graph.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

inline Range addresses_of(const std::byte* data, DType type, DimsRef shape, DimsRef strides) {
  const Range offsets = reach("write", shape, strides);
  const auto start = reinterpret_cast<intptr_t>(data);
  return {start + offsets.begin * size_of(type), start + offsets.end * size_of(type)};
}

inline bool are_apart(Range a, Range b) { return a.end <= b.begin || b.end <= a.begin; }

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

/// Whether writing `output` could change an element before it is read. `a = a * 2` cannot; `a = a.t()` can.
inline bool endangers_inputs(const Graph& graph, const Output& output) {
  const Node& result = graph.nodes[output.node];
  const std::byte* data = graph.buffers[output.buffer];
  const Range written = addresses_of(data, result.type, result.shape, output.strides);
  for (int id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (node.primitive != Primitive::load) continue;
    const Range read = addresses_of(graph.buffers[node.slot], node.type, node.shape, node.strides);
    if (are_apart(read, written)) continue;
    const bool same_elements = graph.buffers[node.slot] == data && node.type == result.type &&
                               node.shape == result.shape && node.strides == output.strides;
    if (!same_elements || id == output.node || !flows_straight(graph, id)) return true;
  }
  return false;
}

}  // namespace pleat::PLEAT_DETAIL
