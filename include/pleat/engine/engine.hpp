// The door between the templates, which only build graphs, and the plain code that plans and runs them.
#pragma once

#include <pleat/core/linkage.hpp>
#include <pleat/plan/graph.hpp>
#include <pleat/plan/plan.hpp>

namespace pleat::detail {

struct Engine {
  /// Computes the graph's outputs, which nothing else refers to yet.
  PLEAT_ENGINE static void run(Graph& graph);
  /// Computes the graph's one output as if all inputs were read first. On an error, the output is unchanged.
  PLEAT_ENGINE static void overwrite(Graph& graph);
  PLEAT_ENGINE static Plan explain(const Graph& graph);
  /// The plain sum of `float` or of `double`.
  PLEAT_ENGINE static const Kernel& sum_kernel(DType type);
};

}  // namespace pleat::detail

#ifndef PLEAT_PRECOMPILED
#include <pleat/engine/definitions.hpp>
#endif
