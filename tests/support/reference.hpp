// The plain evaluator: it stores every node of a graph, one element at a time, and shares nothing with the planner.
#pragma once

#include <pleat/pleat.hpp>
#include <vector>

namespace test {

/// The bits of each element of each node, in row-major order.
std::vector<std::vector<pleat::detail::Word>> evaluate_plainly(const pleat::detail::Graph& graph);

}  // namespace test
