// The CPU's plan for an expression, for tests that need more of it than `explain` prints.
#pragma once

#include <memory>
#include <pleat/cpu/plan.hpp>
#include <string>
#include <tuple>

#include "values.hpp"

namespace test {

std::shared_ptr<const detail::CpuPlan> plan_of(const Expression auto& x, const detail::CpuTarget& target = {}) {
  return detail::Engine::plan(detail::rehearsal("explain", x), target);
}

template <Expression... E>
auto plan_of(const std::tuple<E...>& all, const detail::CpuTarget& target = {}) {
  return std::apply([&](const E&... x) { return detail::Engine::plan(detail::rehearsal("explain", x...), target); },
                    all);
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

/// The same for several expressions at once.
template <Expression... E>
auto eval_for(const detail::CpuTarget& target, const std::tuple<E...>& all) {
  detail::Graph graph;
  auto results = std::apply([&](const E&... x) { return std::tuple{detail::promise(graph, x)...}; }, all);
  detail::Engine::run(graph, *detail::Engine::plan(graph, target));
  return results;
}

/// Under it, short rows have many chunks. Without a program, the code generator takes the branches itself.
inline detail::CpuTarget small_chunks(bool has_program = true) {
  detail::CpuTarget target;
  target.chunk_taps = 14;
  target.tile_outputs = 400;
  if (!has_program) target.program_bytes = 0;
  return target;
}

}  // namespace test
