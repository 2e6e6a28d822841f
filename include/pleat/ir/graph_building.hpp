// The functions that add to a graph.
#pragma once

#include <algorithm>
#include <pleat/core/layout.hpp>
#include <pleat/core/overlap.hpp>
#include <pleat/ir/graph.hpp>

namespace pleat::PLEAT_DETAIL {

// NOLINTBEGIN(misc-definitions-in-headers): they are inline, or else only one file includes them

PLEAT_ENGINE Graph::Graph() = default;
PLEAT_ENGINE Graph::Graph(const Graph& other) = default;
PLEAT_ENGINE Graph::~Graph() = default;

PLEAT_ENGINE int Graph::add(Node node, std::span<const Word> own_constants) {
  if (!own_constants.empty()) node.slot = slot_for(node, own_constants);
  const Hash hash(node.kernel, node.slot, node.operands, node.shape, node.restriding.origin, node.before);
  int id = node_index_.find(hash, [&](int other) { return nodes[other] == node; });
  if (id == HashIndex::absent) {
    id = static_cast<int>(nodes.size());
    nodes.push_back(node);
    node_index_.insert(hash, id);
  }
  const bool moves = node.primitive != Primitive::map && node.primitive != Primitive::reduce && !node.is_mark();
  if (moves && is_floating(node.type) && any_varies(node.operands) && !varies(id)) set_rule(id, {});
  return id;
}

PLEAT_ENGINE int Graph::load(DType type, const void* data, DimsRef shape, DimsRef strides) {
  int slot = buffer_index_.find(Hash(data), [&](int other) { return buffers[other] == data; });
  if (slot == HashIndex::absent) {
    slot = static_cast<int>(buffers.size());
    // A loaded buffer is never written through this pointer.
    buffers.push_back(static_cast<std::byte*>(const_cast<void*>(data)));
    buffer_index_.insert(Hash(data), slot);
  }
  return add({.primitive = Primitive::load, .type = type, .shape = shape, .slot = slot, .strides = strides});
}

PLEAT_ENGINE int Graph::restride(int operand, const Restriding& restriding) {
  return add({.primitive = Primitive::restride,
              .type = nodes[operand].type,
              .shape = restriding.shape(),
              .operands = {operand},
              .restriding = restriding});
}

PLEAT_ENGINE int Graph::mark(const Dims& operands, Mark kind) {
  const Dims shape = nodes[operands[0]].shape;
  const int id = add({.primitive = Primitive::restride,
                      .type = nodes[operands[0]].type,
                      .shape = shape,
                      .operands = operands,
                      .slot = kind == Mark::unique ? static_cast<int>(nodes.size()) : -1,
                      .restriding = movement::identity(shape)});
  if (kind == Mark::unique) set_rule(id, {});
  return id;
}

PLEAT_ENGINE int Graph::detach(int operand) { return varies(operand) ? mark({operand}, Mark::plain) : operand; }

PLEAT_ENGINE int Graph::materialize(int operand) {
  const Dims shape = nodes[operand].shape;
  return add({.primitive = Primitive::restride,
              .type = nodes[operand].type,
              .shape = shape,
              .operands = {operand},
              .restriding = movement::identity(shape),
              .materializes = true});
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
             std::array<Word, reduction_constants>{});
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

PLEAT_ENGINE int Graph::join(std::span<const int64_t> parts, int axis) {
  if (parts.size() == 1) return static_cast<int>(parts[0]);
  Terms terms;
  Dims shape = nodes[parts[0]].shape;
  shape[axis] = 0;
  // One node takes only so many operands.
  const auto group = static_cast<size_t>(ceil_div(std::ssize(parts), max_axes));
  for (size_t first = 0; first < parts.size(); first += group) {
    terms.operands.push_back(join(parts.subspan(first, std::min(group, parts.size() - first)), axis));
    shape[axis] += nodes[terms.operands.back()].shape[axis];
  }
  return along(Primitive::join, axis, nullptr, terms, shape);
}

PLEAT_ENGINE void Graph::store(int node, void* data, DimsRef strides) {
  if (varies(node)) {
    fail<Error>(
        "storing a Lazy that depends on a differentiated function's arguments would cut its gradient; "
        "keep it lazy, use materialize(), or detach() it");
  }
  outputs.push_back({node, static_cast<int>(buffers.size()), strides});
  buffers.push_back(static_cast<std::byte*>(data));
}

PLEAT_ENGINE void Graph::write(const char* operation, int node, void* data, DimsRef shape, DimsRef strides) {
  if (nodes[node].shape != shape) node = restride(node, movement::expand(operation, nodes[node].shape, shape));
  check_writable(operation, shape, strides);
  store(node, data, strides);
}

PLEAT_ENGINE bool Graph::varies(int64_t id) const { return id < std::ssize(rules_) && rules_[id].has_value(); }

PLEAT_ENGINE bool Graph::any_varies(DimsRef operands, const bool* counted) const {
  for (size_t i = 0; i < operands.size(); ++i) {
    if (varies(operands[i]) && (counted == nullptr || counted[i])) return true;
  }
  return false;
}

PLEAT_ENGINE void Graph::set_rule(int id, Rule rule) {
  rules_.resize(nodes.size());
  rules_[id] = rule;
}

PLEAT_ENGINE Rule Graph::rule_of(int id) const { return varies(id) ? *rules_[id] : Rule{}; }

PLEAT_ENGINE void Graph::keep(std::shared_ptr<const void> owner) { kept_.push_back(std::move(owner)); }

PLEAT_ENGINE void Graph::clear() {
  constexpr size_t most_kept_bytes = 256 << 20;
  if (nodes.capacity() * sizeof(Node) > most_kept_bytes) nodes = std::vector<Node>();
  nodes.clear();
  outputs.clear();
  buffers.clear();
  constants.clear();
  checks.clear();
  shared_.clear();
  for (HashIndex* index : {&node_index_, &constant_index_, &buffer_index_, &shared_index_}) index->clear();
  rules_.clear();
  kept_.clear();
  placement = {};
  may_fail = false;
  nesting_ = 0;
}

PLEAT_ENGINE std::optional<int> Graph::find_shared(const void* address) const {
  const int place = shared_index_.find(Hash(address), [&](int other) { return shared_[other].first == address; });
  return place == HashIndex::absent ? std::nullopt : std::optional(shared_[place].second);
}

PLEAT_ENGINE std::optional<int> Graph::enter_shared(const void* address) {
  const std::optional<int> known = find_shared(address);
  if (!known && ++nesting_ > max_nesting)
    fail("more than 100 lazy gradients are each taken at the one before; store one in a Tensor");
  return known;
}

PLEAT_ENGINE int Graph::leave_shared(const void* address, int id) {
  --nesting_;
  shared_index_.insert(Hash(address), shared_.size());
  shared_.emplace_back(address, id);
  return id;
}

PLEAT_ENGINE int Graph::open(const Seal& seal) {
  return shared(&seal, [&] {
    if (nesting_ > recursive_nesting) open_inner(seal);
    return seal.lower(seal, *this);
  });
}

PLEAT_ENGINE void Graph::open_inner(const Seal& outer) {
  Seals waiting;
  const auto waits_for_inner = [&](const Seal& seal) {
    const auto before = std::ssize(waiting);
    seal.list_inner(seal, waiting);
    const auto is_open = [&](const Seal* inner) { return find_shared(inner).has_value(); };
    waiting.erase(std::remove_if(waiting.begin() + before, waiting.end(), is_open), waiting.end());
    std::reverse(waiting.begin() + before, waiting.end());
    return std::ssize(waiting) > before;
  };
  waits_for_inner(outer);
  while (!waiting.empty()) {
    const Seal& seal = *waiting.back();
    if (!find_shared(&seal) && waits_for_inner(seal)) continue;
    shared(&seal, [&] { return seal.lower(seal, *this); });
    waiting.pop_back();
  }
}

PLEAT_ENGINE int Graph::slot_for(const Node& node, std::span<const Word> own) {
  Hash hash(node.kernel, node.shape);
  for (const Word word : own) hash.add(word);
  const int alike = constant_index_.find(hash, [&](int id) {
    const Node& other = nodes[id];
    return other.primitive == node.primitive && other.kernel == node.kernel && other.shape == node.shape &&
           std::equal(own.begin(), own.end(), constants.begin() + other.slot);
  });
  if (alike != HashIndex::absent) return nodes[alike].slot;
  // With a new slot, the node is new too.
  constant_index_.insert(hash, nodes.size());
  for (const Word word : own) constants.push_back(word);
  return static_cast<int>(constants.size() - own.size());
}

PLEAT_ENGINE void Seal::destroy(std::shared_ptr<const Seal> seal) {
  thread_local std::shared_ptr<const Seal>* waiting = nullptr;
  if (waiting != nullptr) {
    seal->next_to_destroy = std::move(*waiting);
    *waiting = std::move(seal);
    return;
  }
  waiting = &seal;
  while (seal) {
    const std::shared_ptr<const Seal> doomed = std::move(seal);
    seal = std::move(doomed->next_to_destroy);
  }
  waiting = nullptr;
}

// NOLINTEND(misc-definitions-in-headers)

}  // namespace pleat::PLEAT_DETAIL
