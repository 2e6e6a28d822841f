// The engine's functions.
#pragma once

#include <memory>
#include <pleat/core/threads.hpp>
#include <pleat/cpu/run.hpp>
#include <pleat/engine/engine.hpp>
#include <pleat/plan/aliasing.hpp>
#include <pleat/plan/cache.hpp>
#include <pleat/plan/describe.hpp>
#include <pleat/plan/schedule.hpp>

namespace pleat::detail {

inline std::shared_ptr<const Schedule> schedule_for(const Graph& graph) {
  thread_local PlanCache<Schedule> cache;
  return cache.find_or(graph, Scheduler::of);
}

PLEAT_ENGINE void Engine::run(Graph& graph) { run_on_cpu(graph, *schedule_for(graph)); }

PLEAT_ENGINE void Engine::overwrite(Graph& graph) {
  Output& output = graph.outputs[0];
  if (!graph.may_fail && !endangers_inputs(graph, output)) return run(graph);

  const DType type = graph.nodes[output.node].type;
  const Dims shape = graph.nodes[output.node].shape;
  const Bytes result = allocate_bytes(product(shape) * size_of(type));
  std::byte* destination = std::exchange(graph.buffers[output.buffer], result.get());
  const Dims strides = std::exchange(output.strides, row_major_strides(shape));
  run(graph);
  graph.clear();
  graph.store(graph.load(type, result.get(), shape, row_major_strides(shape)), destination, strides);
  run(graph);
}

PLEAT_ENGINE Plan Engine::explain(const Graph& graph) {
  return Description::of(*schedule_for(graph), get_num_threads());
}

}  // namespace pleat::detail
