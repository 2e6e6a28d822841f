// The engine's functions.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <pleat/core/lease.hpp>
#include <pleat/core/threads.hpp>
#include <pleat/cpu/describe.hpp>
#include <pleat/cpu/kernels/panel_copies.hpp>
#include <pleat/cpu/kernels/sums.hpp>
#include <pleat/cpu/narrow_integers.hpp>
#include <pleat/cpu/pipeline.hpp>
#include <pleat/cpu/runtime/run.hpp>
#include <pleat/engine/aggregates.hpp>
#include <pleat/engine/engine.hpp>
#include <pleat/engine/generator.hpp>
#include <pleat/engine/overlay.hpp>
#include <pleat/engine/picking.hpp>
#include <pleat/engine/printer.hpp>
#include <pleat/ir/aliasing.hpp>
#include <pleat/ir/graph_building.hpp>
#include <pleat/ir/plan_cache.hpp>
#include <pleat/scalar/recording.hpp>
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
  if (product(result.shape) * size_of(result.type) <= most_copied_bytes) return false;
  Graph trial = graph;
  trial.outputs.clear();
  std::vector<std::shared_ptr<Storage>> indices;
  for (const int id : graph.checks) {
    const Dims& shape = graph.nodes[id].shape;
    if (product(shape) > product(result.shape) / 8 || !is_moved_load(graph, graph.nodes[id].operands[0])) return false;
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

// NOLINTBEGIN(misc-definitions-in-headers): they are inline, or else only one file includes them

PLEAT_ENGINE void Engine::run(Graph& graph) {
  if (graph.device().is_cuda()) return Devices::backend(graph.device()).run(graph);
  narrow_integers(graph, host_target());
  const auto make = [](const Graph& given, const CpuTarget& target) -> CpuExecutable {
    return plan_for_cpu(given, target);
  };
  const auto executable = Lease<PlanCache<CpuExecutable>>()->find_or(graph, host_target(), make);
  run_on_cpu(graph, *executable);
}

PLEAT_ENGINE std::shared_ptr<const CpuPlan> Engine::plan(const Graph& graph, const CpuTarget& target) {
  return std::make_shared<const CpuPlan>(plan_for_cpu(graph, target));
}

PLEAT_ENGINE void Engine::run(Graph& graph, const CpuPlan& plan) { run_on_cpu(graph, plan); }

PLEAT_ENGINE int64_t Engine::most_direct_elements() { return 8192; }

PLEAT_ENGINE void Engine::overwrite(Graph& graph) {
  Output& output = graph.outputs[0];
  if (!graph.may_fail && !endangers_inputs(graph, output) && has_good_indices(graph)) return run(graph);

  const DType type = graph.nodes[output.node].type;
  const Dims shape = graph.nodes[output.node].shape;
  const Device device = graph.device();
  const std::shared_ptr<Storage> result = allocate_storage(product(shape) * size_of(type), device);
  std::byte* destination = std::exchange(graph.buffers[output.buffer], result->data);
  const Dims strides = std::exchange(output.strides, row_major_strides(shape));
  run(graph);
  graph.clear();
  graph.placement = device;
  graph.store(graph.load(type, result->data, shape, row_major_strides(shape)), destination, strides);
  run(graph);
}

PLEAT_ENGINE Plan Engine::explain(const Graph& graph) {
  if (graph.device().is_cuda()) return Devices::backend(graph.device()).explain(graph);
  Graph narrowed = graph;
  narrow_integers(narrowed, host_target());
  return Description(*plan(narrowed, host_target()), graph.buffers.size()).on_threads(get_num_threads());
}

PLEAT_ENGINE bool Engine::has_finite_elements(const Graph& graph, int64_t id, int64_t most) {
  const Node& load = before_moves(graph, id);
  if (load.primitive != Primitive::load || graph.device().is_cuda()) return false;
  const Range offsets = reach("load", load.shape, load.strides);
  if (offsets.size() > std::min(most, product(load.shape))) return false;
  const auto all_finite = [&](const auto* data) {
    return std::all_of(data + offsets.begin, data + offsets.end, [](auto x) { return std::isfinite(x); });
  };
  const void* const data = graph.buffers[load.slot];
  return load.type == DType::float64 ? all_finite(static_cast<const double*>(data))
                                     : all_finite(static_cast<const float*>(data));
}

PLEAT_ENGINE const Kernel& Engine::sum_kernel(DType type) { return real_sum_kernel(type); }

// NOLINTEND(misc-definitions-in-headers)

}  // namespace pleat::PLEAT_DETAIL
