// The sum of terms that are each made from far less than they fill: products of small factors, and scatters of few
// updates into zeros. The rounds of a loop give such gradients to a matrix or a table that they all read. Their
// operands are joined, so that the large result is made once.
//
//   added:   y[i, j] = sum(r) a[r, i] b[r, j] + sum(r) c[r, i] d[r, j]
//   joined:  y[i, j] = sum(r) join(a, c)[r, i] join(b, d)[r, j]
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <pleat/engine/engine.hpp>
#include <pleat/engine/scattered_gradients.hpp>
#include <span>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// All that two terms must have in common to be joined.
struct TermKind {
  const Kernel* kernel;
  Dims shape;
  int axis;
  /// Those of the last two operands, with all the term's axes, and 0 along `axis`.
  std::array<Dims, 2> operand_shapes;

  bool operator==(const TermKind&) const = default;
};

inline const Node& before_reshapes(const Graph& graph, int64_t id) {
  while (graph.nodes[id].primitive == Primitive::reshape) id = graph.nodes[id].operands[0];
  return graph.nodes[id];
}

inline bool adds_to_zeros(const Graph& graph, const Node& node) {
  if (node.primitive != Primitive::scatter || node.kernel->sum == nullptr) return false;
  const Node& base = graph.nodes[node.operands[0]];
  return has_formula_of(base.kernel, &real_constant_kernel(node.type)) && graph.constants[base.slot] == 0;
}

/// The shape of one of a term's last two operands, with all the term's axes.
inline Dims operand_shape(const Graph& graph, const Node& term, int which) {
  const Dims& own = graph.nodes[term.operands[term.operands.size() - 2 + which]].shape;
  Dims shape(term.shape.size() - own.size(), 1);
  shape.append(own);
  return shape;
}

inline int64_t operand_elements(const Graph& graph, const Node& term) {
  return product(operand_shape(graph, term, 0)) + product(operand_shape(graph, term, 1));
}

inline std::optional<TermKind> kind_of_term(const Graph& graph, const Node& term) {
  const bool is_product = term.primitive == Primitive::reduce && term.kernel->gemm != nullptr;
  if (!is_product && !adds_to_zeros(graph, term)) return std::nullopt;
  // A product stores its operands anyway, while a scatter of its own could compute them as it goes.
  if (operand_elements(graph, term) >= product(term.shape) / (is_product ? 1 : 8)) return std::nullopt;
  const std::array shapes{operand_shape(graph, term, 0), operand_shape(graph, term, 1)};
  for (int axis = 0; axis < term.shape.size(); ++axis) {
    const bool is_summed = is_product ? term.shape[axis] == 1 && shapes[0][axis] > 1 : axis == term.axis;
    if (!is_summed || shapes[0][axis] != shapes[1][axis]) continue;
    TermKind kind{term.kernel, term.shape, axis, shapes};
    for (Dims& shape : kind.operand_shapes) shape[axis] = 0;
    return kind;
  }
  return std::nullopt;
}

/// One term that is the sum of some of one kind.
inline int joined_term(Graph& graph, std::span<const int> terms, int axis) {
  Node joined = before_reshapes(graph, terms[0]);
  for (int which = 0; which < 2; ++which) {
    std::vector<int64_t> parts;
    for (const int id : terms) {
      const Node& term = before_reshapes(graph, id);
      const auto operand = static_cast<int>(term.operands[term.operands.size() - 2 + which]);
      parts.push_back(graph.reshape(operand, operand_shape(graph, term, which)));
    }
    // A reader that took it in chunks would go through all the parts for each of those.
    joined.operands[joined.operands.size() - 2 + which] = graph.materialize(graph.join(parts, axis));
  }
  if (joined.primitive == Primitive::reduce) joined.domain[axis] = graph.nodes[joined.operands[0]].shape[axis];
  const Dims shape = graph.nodes[terms[0]].shape;
  return graph.reshape(graph.add(joined), shape);
}

// NOLINTBEGIN(misc-definitions-in-headers): they are inline, or else only one file includes them

PLEAT_ENGINE bool Composing::may_join(const Graph& graph, int term) {
  return kind_of_term(graph, before_reshapes(graph, term)).has_value();
}

PLEAT_ENGINE std::vector<int> Composing::join_terms(Graph& graph, std::vector<int> terms) {
  const auto kind_of = [&](int term) { return *kind_of_term(graph, before_reshapes(graph, term)); };
  std::vector<int> joined;
  for (auto first = terms.begin(); first != terms.end();) {
    const TermKind kind = kind_of(*first);
    const auto alike = std::stable_partition(first, terms.end(), [&](int term) { return kind_of(term) == kind; });
    // Joined operands are stored, so they take no more memory than the result, unless that is small.
    while (first != alike) {
      int64_t room = std::max<int64_t>(product(kind.shape), 1 << 20);
      const auto last = std::find_if(
          first, alike, [&](int term) { return (room -= operand_elements(graph, before_reshapes(graph, term))) < 0; });
      joined.push_back(last == first + 1 ? *first : joined_term(graph, {first, last}, kind.axis));
      first = last;
    }
  }
  return joined;
}

// NOLINTEND(misc-definitions-in-headers)

}  // namespace pleat::PLEAT_DETAIL
