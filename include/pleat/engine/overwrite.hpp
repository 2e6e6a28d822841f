// Writes into a tensor that exists, and that the expression may read. The write goes straight there where that is safe,
// and else through a copy: of the few values that it would change, or of the result.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <pleat/core/storage.hpp>
#include <pleat/engine/engine.hpp>
#include <pleat/ir/aliasing.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// A result of up to this many bytes is cheaper to copy than its indices are to try.
inline constexpr int64_t most_copied_bytes = 1 << 20;

/// Whether all indices are known to be in range. It tries them only if that is much less work than a copy of the
/// result.
inline bool has_good_indices(const Graph& graph) {
  if (graph.checks.empty()) return true;
  // A trial that is only recorded gives no answer.
  if (graph.device().is_cuda() && Devices::backend(graph.device()).is_capturing()) return false;
  const Node& result = graph.nodes[graph.outputs[0].node];
  if (result.bytes() <= most_copied_bytes) return false;
  Graph trial = graph;
  trial.outputs.clear();
  std::vector<std::shared_ptr<Storage>> indices;
  for (const int id : graph.checks) {
    const Dims& shape = graph.nodes[id].shape;
    const Dims& operands = graph.nodes[id].operands;
    const auto is_stored = [&](int64_t operand) { return is_moved_load(graph, operand); };
    if (product(shape) > product(result.shape) / 8 || !std::all_of(operands.begin(), operands.end(), is_stored))
      return false;
    indices.push_back(allocate_storage(product(shape) * size_of(DType::int64), graph.device()));
    trial.store(id, indices.back()->data, row_major_strides(shape));
  }
  try {
    Engine::run(trial);
    return true;
  } catch (const IndexError&) {
    return false;  // The result may not read that index.
  }
}

/// Stores the nodes `ids`, and then runs the graph with loads in their place.
inline void run_after_storing(Graph& graph, const std::vector<int>& ids) {
  std::vector<std::shared_ptr<Storage>> stored;
  Graph early = graph;
  early.outputs.clear();
  for (const int id : ids) {
    Node& node = graph.nodes[id];
    stored.push_back(allocate_storage(node.bytes(), graph.device()));
    node = Node{.primitive = Primitive::load,
                .type = node.type,
                .shape = node.shape,
                .slot = static_cast<int>(graph.buffers.size()),
                .strides = row_major_strides(node.shape)};
    graph.buffers.push_back(stored.back()->data);
    early.outputs.push_back({id, node.slot, node.strides});
  }
  early.buffers = graph.buffers;
  Engine::run(early);
  Engine::run(graph);
}

/// Computes a graph's output aside, and copies it to its place.
inline void run_aside(Graph& graph) {
  Output& output = graph.outputs[0];
  const DType type = graph.nodes[output.node].type;
  const Dims shape = graph.nodes[output.node].shape;
  const Device device = graph.device();
  const std::shared_ptr<Storage> result = allocate_storage(graph.nodes[output.node].bytes(), device);
  std::byte* destination = std::exchange(graph.buffers[output.buffer], result->data);
  const Dims strides = std::exchange(output.strides, row_major_strides(shape));
  Engine::run(graph);
  graph.clear();
  graph.placement = device;
  graph.store(graph.load(type, result->data, shape, row_major_strides(shape)), destination, strides);
  Engine::run(graph);
}

// NOLINTNEXTLINE(misc-definitions-in-headers): it is inline, or else only one file includes it
PLEAT_ENGINE void Engine::overwrite(Graph& graph) {
  const std::vector<int> first = nodes_to_store_first(graph, graph.outputs[0]);
  // Storing is worth it up to half of what a copy of the result would take.
  int64_t allowance = graph.nodes[graph.outputs[0].node].bytes() / 2;
  const auto fits = [&](int id) { return (allowance -= graph.nodes[id].bytes()) >= 0; };
  if (graph.may_fail || !std::ranges::all_of(first, fits) || !has_good_indices(graph)) return run_aside(graph);
  first.empty() ? run(graph) : run_after_storing(graph, first);
}

}  // namespace pleat::PLEAT_DETAIL
