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
#include <pleat/engine/exposed_windows.hpp>
#include <pleat/engine/generator.hpp>
#include <pleat/engine/joined_terms.hpp>
#include <pleat/engine/overlay.hpp>
#include <pleat/engine/overwrite.hpp>
#include <pleat/engine/picking.hpp>
#include <pleat/engine/printer.hpp>
#include <pleat/engine/sink_slices.hpp>
#include <pleat/engine/thread_plans.hpp>
#include <pleat/engine/window_levels.hpp>
#include <pleat/ir/graph_building.hpp>
#include <pleat/scalar/recording.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

// NOLINTBEGIN(misc-definitions-in-headers): they are inline, or else only one file includes them

PLEAT_ENGINE void Engine::run(Graph& graph) {
  sink_slices(graph);
  if (graph.device().is_cuda()) return Devices::backend(graph.device()).run(graph);
  narrow_integers(graph, host_target());
  const auto make = [](const Graph& given, const CpuTarget& target) -> CpuExecutable {
    return plan_for_cpu(given, target);
  };
  const auto executable = Lease<ThreadPlans>()->cache().find_or(graph, host_target(), make);
  run_on_cpu(graph, *executable);
}

PLEAT_ENGINE std::shared_ptr<const CpuPlan> Engine::plan(const Graph& graph, const CpuTarget& target) {
  return std::make_shared<const CpuPlan>(plan_for_cpu(graph, target));
}

PLEAT_ENGINE void Engine::run(Graph& graph, const CpuPlan& plan) { run_on_cpu(graph, plan); }

PLEAT_ENGINE int64_t Engine::most_direct_elements() { return 8192; }

PLEAT_ENGINE Plan Engine::explain(const Graph& graph) {
  Graph planned = graph;
  sink_slices(planned);
  if (planned.device().is_cuda()) return Devices::backend(planned.device()).explain(planned);
  narrow_integers(planned, host_target());
  return Description(*plan(planned, host_target()), planned.buffers.size()).on_threads(get_num_threads());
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
