// The CPU's plan for an expression, for tests that need more of it than `explain` prints.
#pragma once

#include <memory>
#include <pleat/cpu/plan.hpp>
#include <string>

#include "values.hpp"

namespace test {

std::shared_ptr<const detail::CpuPlan> plan_of(const Expression auto& x, const detail::CpuTarget& target = {}) {
  return detail::Engine::plan(detail::rehearsal("explain", x), target);
}

/// Whether `explain` has this text.
bool mentions(const Expression auto& x, const char* part) { return explain(x).loops.find(part) != std::string::npos; }

/// The values of an expression by the plan for `target`.
auto eval_for(const detail::CpuTarget& target, const Expression auto& x) {
  detail::Graph graph;
  auto result = detail::promise(graph, x);
  detail::Engine::run(graph, *detail::Engine::plan(graph, target));
  return result;
}

}  // namespace test
