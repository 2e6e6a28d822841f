// Programs with their kernels loaded. Each thread keeps its recent ones, so that a warm evaluation only launches.
#pragma once

#include <algorithm>
#include <future>
#include <memory>
#include <pleat/cuda/blas.hpp>
#include <pleat/cuda/kernel_cache.hpp>
#include <pleat/cuda/planner.hpp>
#include <pleat/plan/cache.hpp>
#include <vector>

namespace pleat::detail::gpu {

struct Executable {
  Executable(const Graph& graph, const Card& card) : program(Planner::of(graph)), architecture(card.architecture) {
    for (const std::byte* buffer : graph.buffers) alignments.push_back(alignment_of(buffer));
    // Kernels are compiled side by side.
    std::vector<std::future<Compiled>> pending;
    for (const Launch& launch : program.launches) {
      const bool replaced = products.emplace_back(launch.blas ? Blas::find(*launch.blas) : nullptr) != nullptr;
      pending.push_back(std::async(pending.empty() ? std::launch::deferred : std::launch::async, [&, replaced] {
        if (replaced) return Compiled{};
        const OutsideCapture outside;
        const OnDevice current(card.index);
        return KernelCache::instance().get(launch, architecture);
      }));
    }
    for (std::future<Compiled>& kernel : pending) kernels.push_back(kernel.get());
    for (Launch& launch : program.launches) launch.body = std::string();
  }

  /// Whether it serves a graph that has its nodes. If so, the graph gains the numbers in users' functions.
  bool accepts(Graph& graph, int target) const {
    const auto aligned_alike = [](int alignment, const std::byte* buffer) { return alignment == alignment_of(buffer); };
    if (target != architecture || planned_under != thresholds ||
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
  // For each launch, one or the other.
  std::vector<Compiled> kernels;
  std::vector<std::shared_ptr<const Blas>> products;
  int architecture;
  std::vector<int> alignments;
  Thresholds planned_under = thresholds;
};

inline std::shared_ptr<const Executable> executable_for(Graph& graph, const Card& card) {
  constexpr size_t most_forms = 16;
  struct Forms {
    mutable std::vector<std::shared_ptr<const Executable>> all;
  };
  thread_local PlanCache<Forms> cache;
  const std::shared_ptr<const Forms> forms = cache.find_or(graph, [](const Graph& /*graph*/) { return Forms{}; });
  for (const std::shared_ptr<const Executable>& form : forms->all) {
    if (form->accepts(graph, card.architecture)) return form;
  }
  if (forms->all.size() == most_forms) forms->all.erase(forms->all.begin());
  auto form = forms->all.emplace_back(std::make_shared<const Executable>(graph, card));
  if (!form->accepts(graph, card.architecture))
    fail<DeviceError>("CUDA: a lambda does something else each time that it is called");
  return form;
}

}  // namespace pleat::detail::gpu
