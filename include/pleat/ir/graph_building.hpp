// The functions that add to a graph.
#pragma once

#include <algorithm>
#include <pleat/core/layout.hpp>
#include <pleat/ir/graph.hpp>

namespace pleat::detail {

// NOLINTBEGIN(misc-definitions-in-headers): they are inline, or else only one file includes them

PLEAT_ENGINE Graph::Graph() = default;
PLEAT_ENGINE Graph::Graph(const Graph& other) = default;
PLEAT_ENGINE Graph::~Graph() = default;

PLEAT_ENGINE int Graph::add(Node node, std::span<const Word> own_constants) {
  if (!own_constants.empty()) node.slot = slot_for(node, own_constants);
  int first = 0;  // an equal node comes after the same operands
  for (const int64_t operand : node.operands) first = std::max(first, static_cast<int>(operand) + 1);
  for (int id = first; id < std::ssize(nodes); ++id) {
    if (nodes[id].operands == node.operands && nodes[id] == node) return id;
  }
  nodes.push_back(node);
  return static_cast<int>(nodes.size()) - 1;
}

PLEAT_ENGINE int Graph::load(DType type, const void* data, DimsRef shape, DimsRef strides) {
  // A loaded buffer is never written through this pointer.
  auto* bytes = static_cast<std::byte*>(const_cast<void*>(data));
  const auto slot = static_cast<int>(std::find(buffers.begin(), buffers.end(), bytes) - buffers.begin());
  const Node node{.primitive = Primitive::load, .type = type, .shape = shape, .slot = slot, .strides = strides};
  if (slot < std::ssize(buffers)) return add(node);
  buffers.push_back(bytes);
  nodes.push_back(node);
  return static_cast<int>(nodes.size()) - 1;
}

PLEAT_ENGINE int Graph::restride(int operand, const Restriding& restriding) {
  Dims shape;
  for (const Walk& axis : restriding.walks) shape.push_back(axis.extent);
  return add({.primitive = Primitive::restride,
              .type = nodes[operand].type,
              .shape = shape,
              .operands = {operand},
              .restriding = restriding});
}

PLEAT_ENGINE int Graph::mark(const Dims& operands, Mark kind) {
  const Dims shape = nodes[operands[0]].shape;
  return add({.primitive = Primitive::restride,
              .type = nodes[operands[0]].type,
              .shape = shape,
              .operands = operands,
              .slot = kind == Mark::unique ? static_cast<int>(nodes.size()) : -1,
              .restriding = movement::identity(shape)});
}

PLEAT_ENGINE int Graph::reshape(int operand, DimsRef shape) {
  if (nodes[operand].shape == shape) return operand;
  return add({.primitive = Primitive::reshape, .type = nodes[operand].type, .shape = shape, .operands = {operand}});
}

PLEAT_ENGINE int Graph::pad(int operand, DimsRef shape, DimsRef before, PadMode mode, Word constant) {
  if (nodes[operand].shape == shape && Dims(length(before), 0) == before) return operand;
  return add({.primitive = Primitive::pad,
              .type = nodes[operand].type,
              .shape = shape,
              .operands = {operand},
              .before = before,
              .mode = mode},
             {&constant, 1});
}

PLEAT_ENGINE int Graph::fold(int operand, DimsRef shape, Folding folding, const Kernel* sum) {
  return add({.primitive = Primitive::fold,
              .type = sum->result,
              .shape = shape,
              .operands = {operand},
              .kernel = sum,
              .folding = folding},
             std::array{Word{0}});
}

PLEAT_ENGINE int Graph::compute(const Kernel& kernel, const Terms& terms, DimsRef domain, DimsRef shape) {
  return add({.primitive = kernel.reduces() ? Primitive::reduce : Primitive::map,
              .type = kernel.result,
              .shape = shape,
              .operands = terms.operands,
              .kernel = &kernel,
              .domain = domain},
             terms.constants);
}

PLEAT_ENGINE int Graph::along(Primitive primitive, int axis, const Kernel* kernel, const Terms& terms, DimsRef shape) {
  return add({.primitive = primitive,
              .type = kernel != nullptr ? kernel->result : nodes[terms.operands[0]].type,
              .shape = shape,
              .operands = terms.operands,
              .kernel = kernel,
              .axis = axis},
             terms.constants);
}

PLEAT_ENGINE void Graph::store(int node, void* data, DimsRef strides) {
  outputs.push_back({node, static_cast<int>(buffers.size()), strides});
  buffers.push_back(static_cast<std::byte*>(data));
}

PLEAT_ENGINE void Graph::write(const char* operation, int node, void* data, DimsRef shape, DimsRef strides) {
  if (nodes[node].shape != shape) node = restride(node, movement::expand(operation, nodes[node].shape, shape));
  check_writable(operation, shape, strides);
  store(node, data, strides);
}

PLEAT_ENGINE void Graph::set_rule(int id, Rule rule) {
  rules_.resize(nodes.size());
  rules_[id] = rule;
}

PLEAT_ENGINE Rule Graph::rule_of(int id) const { return id < std::ssize(rules_) ? rules_[id] : Rule{}; }

PLEAT_ENGINE void Graph::keep(std::shared_ptr<const void> owner) { kept_.push_back(std::move(owner)); }

PLEAT_ENGINE void Graph::clear() {
  nodes.clear();
  outputs.clear();
  buffers.clear();
  constants.clear();
  checks.clear();
  shared_.clear();
  rules_.clear();
  kept_.clear();
  placement = {};
  may_fail = false;
  nesting_ = 0;
}

PLEAT_ENGINE std::optional<int> Graph::enter_shared(const void* address) {
  for (const auto& [seen, id] : shared_) {
    if (seen == address) return id;
  }
  if (++nesting_ > max_nesting)
    fail("the expression nests more than ", max_nesting, " rounds; store a round in a Tensor");
  return std::nullopt;
}

PLEAT_ENGINE int Graph::leave_shared(const void* address, int id) {
  --nesting_;
  shared_.emplace_back(address, id);
  return id;
}

PLEAT_ENGINE int Graph::slot_for(const Node& node, std::span<const Word> own) {
  for (const Node& other : nodes) {
    if (other.primitive == node.primitive && other.kernel == node.kernel && other.shape == node.shape &&
        std::equal(own.begin(), own.end(), constants.begin() + other.slot)) {
      return other.slot;
    }
  }
  for (const Word word : own) constants.push_back(word);
  return static_cast<int>(constants.size() - own.size());
}

// NOLINTEND(misc-definitions-in-headers)

}  // namespace pleat::detail
