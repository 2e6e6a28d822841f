// An engine that sends all the CPU's work to the GPU. Linked with it, the tests of the language test the CUDA back end
// against PyTorch's values. With PLEAT_TINY set, their small inputs take the paths of large ones.
#include <pleat/cpu/describe.hpp>
#include <pleat/cpu/kernels/kernels.hpp>
#include <pleat/cpu/kernels/panel_copies.hpp>
#include <pleat/cpu/pipeline.hpp>
#include <pleat/engine/aggregates.hpp>
#include <pleat/engine/exposed_windows.hpp>
#include <pleat/engine/generator.hpp>
#include <pleat/engine/joined_terms.hpp>
#include <pleat/engine/overlay.hpp>
#include <pleat/engine/picking.hpp>
#include <pleat/engine/printer.hpp>
#include <pleat/engine/sink_slices.hpp>
#include <pleat/engine/thread_plans.hpp>
#include <pleat/engine/window_levels.hpp>
#include <pleat/ir/graph_building.hpp>
#include <pleat/scalar/recording.hpp>

#include "gpu.hpp"
#include "support/values.hpp"

namespace pleat::PLEAT_DETAIL {

const bool on_gpu = (test::runs_on_gpu = true);

void Engine::run(Graph& graph) {
  if (std::getenv("PLEAT_TINY") != nullptr) test::shrink(test::card_target());
  sink_slices(graph);
  test::run_on_gpu(graph);
}

// The copies of the inputs and of the output are apart, and after an error nothing is copied back.
void Engine::overwrite(Graph& graph) { run(graph); }

// What those tests assert of plans, they assert of the CPU's.
Plan Engine::explain(const Graph& graph) {
  return Description(plan_for_cpu(graph, host_target()), graph.buffers.size()).on_threads(get_num_threads());
}

// Otherwise small expressions would never reach an engine.
int64_t Engine::most_direct_elements() { return 0; }

// A GPU's tensors are not looked into.
bool Engine::has_finite_elements(const Graph& /*graph*/, int64_t /*id*/, int64_t /*most*/) { return false; }

const Kernel& Engine::sum_kernel(DType type) {
  return type == DType::float64 ? reduce_kernel<op::Sum, Input<double>> : reduce_kernel<op::Sum, Input<float>>;
}

}  // namespace pleat::PLEAT_DETAIL
