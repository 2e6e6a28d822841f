// An engine that sends all the CPU's work to the GPU. Linked with it, the tests of the language test the CUDA back end
// against PyTorch's values. With PLEAT_TINY set, their small inputs take the paths of large ones.
#include <pleat/cpu/kernels.hpp>
#include <pleat/plan/describe.hpp>
#include <pleat/plan/graph_building.hpp>
#include <pleat/plan/schedule.hpp>
#include <pleat/scalar/recording.hpp>

#include "gpu.hpp"
#include "support/values.hpp"

namespace pleat::detail {

// Otherwise small expressions would never reach an engine.
const bool always_planned = (tuning.direct_elements = 0) == 0;
const bool on_gpu = (test::runs_on_gpu = true);

void Engine::run(Graph& graph) {
  if (std::getenv("PLEAT_TINY") != nullptr) gpu::thresholds = test::tiny_thresholds;
  test::run_on_gpu(graph);
}

// The copies of the inputs and of the output are apart, and after an error nothing is copied back.
void Engine::overwrite(Graph& graph) { run(graph); }

// What those tests assert of plans, they assert of the CPU's.
Plan Engine::explain(const Graph& graph) { return Description::of(Scheduler::of(graph), get_num_threads()); }

const Kernel& Engine::sum_kernel(DType type) {
  return type == DType::float64 ? reduce_kernel<op::Sum, Input<double>> : reduce_kernel<op::Sum, Input<float>>;
}

}  // namespace pleat::detail
