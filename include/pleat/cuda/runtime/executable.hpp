// Programs with their kernels loaded. Each thread keeps its recent ones, so that a warm evaluation only launches.
#pragma once

#include <algorithm>
#include <memory>
#include <pleat/core/lease.hpp>
#include <pleat/cuda/pipeline.hpp>
#include <pleat/cuda/runtime/blas.hpp>
#include <pleat/cuda/runtime/card.hpp>
#include <pleat/cuda/runtime/kernel_cache.hpp>
#include <pleat/ir/plan_cache.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

struct Executable {
  Executable(const Graph& graph, const Card& its_card)
      : program(plan_for_gpu(graph, its_card.target)), card(&its_card) {
    for (const std::byte* buffer : graph.buffers) alignments.push_back(alignment_of(buffer));
    std::vector<const Launch*> generated;
    for (const Launch& launch : program.launches) {
      if (const auto& product = products.emplace_back(launch.blas ? Blas::find(*launch.blas) : nullptr)) {
        workspace_bytes = std::max(workspace_bytes, product->workspace_bytes());
      } else {
        generated.push_back(&launch);
      }
      for (const Parameter& parameter : launch.parameters) may_fail |= parameter.role == Parameter::fault;
    }
    kernels = KernelCache::instance().get(generated, card->architecture);
    for (const Compiled& kernel : kernels) kernel.module->retire_to(card->quarantine);
    for (Launch& launch : program.launches) launch.body = std::string();
  }

  /// Whether it serves a graph that has its nodes. If so, the graph gains the numbers in users' functions.
  bool accepts(Graph& graph, const Card& other) const {
    const auto aligned_alike = [](int alignment, const std::byte* buffer) { return alignment == alignment_of(buffer); };
    if (&other != card ||
        !std::equal(alignments.begin(), alignments.end(), graph.buffers.begin(), graph.buffers.end(), aligned_alike)) {
      return false;
    }
    const size_t given = graph.constants.size();
    if (program.traces.repeat(graph.constants) && repeats_alike(graph.constants)) return true;
    graph.constants.resize(given);
    return false;
  }

  /// The kernels may rely on constants being equal that were so when they were planned.
  bool repeats_alike(const std::vector<Word>& constants) const {
    for (size_t i = 0; i < constants.size(); ++i) {
      if (constants[i] != constants[program.first_equal[i]]) return false;
    }
    return true;
  }

  Program program;
  std::vector<std::shared_ptr<const Blas>> products;  // one for each launch, or null
  std::vector<Compiled> kernels;                      // for the launches that have none
  int64_t workspace_bytes = 0;                        // that the products use in turn
  const Card* card;
  bool may_fail = false;  // whether a kernel checks an index or a divisor
  std::vector<int> alignments;
};

inline std::shared_ptr<const Executable> executable_for(Graph& graph, const Card& card) {
  constexpr size_t most_forms = 16;
  struct Forms {
    /// A plan keeps its kernels loaded, so it counts for much, and a thread keeps about 128.
    static int64_t bytes() { return PlanCache<Forms>::most_bytes / PlanCache<Forms>::few_plans; }

    GpuTarget target;
    mutable std::vector<std::shared_ptr<const Executable>> all{};
  };
  const Lease<PlanCache<Forms>> cache;
  const std::shared_ptr<const Forms> forms =
      cache->find_or(graph, card.target, [](const Graph& /*graph*/, const GpuTarget& target) { return Forms{target}; });
  for (const std::shared_ptr<const Executable>& form : forms->all) {
    if (form->accepts(graph, card)) return form;
  }
  if (forms->all.size() == most_forms) forms->all.erase(forms->all.begin());
  auto form = forms->all.emplace_back(std::make_shared<const Executable>(graph, card));
  if (!form->accepts(graph, card)) fail<DeviceError>("CUDA: a lambda does something else each time that it is called");
  return form;
}

}  // namespace pleat::PLEAT_DETAIL::gpu
