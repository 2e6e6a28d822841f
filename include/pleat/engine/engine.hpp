// The interface between the templates, which only build graphs, and the plain code that plans and runs them.
#pragma once

#include <cstdint>
#include <memory>
#include <pleat/core/linkage.hpp>
#include <pleat/ir/graph.hpp>
#include <pleat/ir/plan.hpp>

namespace pleat::detail {

struct CpuPlan;
struct CpuTarget;

struct Engine {
  /// Computes the graph's outputs, which nothing else refers to yet.
  PLEAT_ENGINE static void run(Graph& graph);
  /// Computes the graph's one output as if all inputs were read first. On an error, the output is unchanged.
  PLEAT_ENGINE static void overwrite(Graph& graph);
  PLEAT_ENGINE static Plan explain(const Graph& graph);
  /// An elementwise expression of up to this many elements may do without a plan.
  PLEAT_ENGINE static int64_t most_direct_elements();
  /// The plan for a CPU that need not be this one, and a run of such a plan. Tests use these.
  PLEAT_ENGINE static std::shared_ptr<const CpuPlan> plan(const Graph& graph, const CpuTarget& target);
  PLEAT_ENGINE static void run(Graph& graph, const CpuPlan& plan);
  /// The plain sum of `float` or of `double`.
  PLEAT_ENGINE static const Kernel& sum_kernel(DType type);
};

}  // namespace pleat::detail

#ifndef PLEAT_PRECOMPILED
#include <pleat/engine/definitions.hpp>
#endif
