// The stages of an expression after some rewrites, as text.
#pragma once

#include <initializer_list>
#include <pleat/passes/pipeline.hpp>
#include <string>

#include "values.hpp"

namespace test {

/// A line for each stage that is not a load. Each of `rewrites` must be right to run first, or after those before it.
inline std::string stages_after(std::initializer_list<detail::Rewrite> rewrites, const detail::Graph& graph,
                                const detail::Target& target) {
  const detail::Stages stages = detail::lower_and_rewrite(graph, target, rewrites);
  std::string lines = "\n";
  for (int id = 0; id < std::ssize(stages); ++id) {
    if (stages[id].kind != detail::StageKind::load) lines += detail::stage_text(stages, id) + '\n';
  }
  return lines;
}

}  // namespace test
