// An expression as plain run-time data: the input of the planner.
//
// Addresses and the values of constants are kept apart from the nodes, so that the nodes alone identify a plan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <pleat/core/border.hpp>
#include <pleat/core/device.hpp>
#include <pleat/core/dims.hpp>
#include <pleat/core/element.hpp>
#include <pleat/core/restriding.hpp>
#include <pleat/plan/kernel.hpp>
#include <utility>
#include <vector>

namespace pleat::detail {

/// The last five work along one axis, and their operands broadcast along the others.
enum class Primitive : uint8_t {
  load,
  iota,
  restride,
  reshape,
  pad,
  map,
  reduce,
  fold,
  join,     // its operands, one after another
  gather,   // (source, index): the source's elements at the indices
  scan,     // (source): each element combined with all before it
  sort,     // (source): the indices that sort it stably. Its constants: whether to descend, and the first rank wanted.
  scatter,  // (base, index, source): the base, with each of the source's elements put or added at its index, in order
};

struct Node {
  Primitive primitive;
  DType type;
  Dims shape;
  Dims operands{};  // earlier nodes

  int slot = 0;                      // load: its buffer. Others: their first constant
  Dims strides{};                    // load
  Restriding restriding{};           // restride
  Dims before{};                     // pad: the elements added before each axis, or cropped if negative
  PadMode mode = PadMode::constant;  // pad
  const Kernel* kernel = nullptr;    // map, reduce, fold, scan, sort, scatter
  Dims domain{};                     // map, reduce: what operands broadcast to. A reduced axis is 1 in `shape`.
  Folding folding{};                 // fold
  int axis = 0;                      // join, gather, scan, sort, scatter

  bool operator==(const Node&) const = default;
  bool is_mark() const { return primitive == Primitive::restride && slot != 0; }
};

/// A node's values are to be written to a buffer.
struct Output {
  int node;
  int buffer;
  Dims strides;
  bool operator==(const Output&) const = default;
};

/// What a kernel reads, in its formula's order.
struct Terms {
  Dims operands{};
  SmallVector<Word, 64> constants{};
};

class Backward;

/// Sends the gradient `g` of node `id` on to its operands.
using Rule = std::function<void(Backward& backward, int id, int g)>;

class Graph {
 public:
  std::vector<Node> nodes;  // each after its operands
  std::vector<Output> outputs;
  std::vector<std::byte*> buffers;
  std::vector<Word> constants;
  Placement placement;
  bool may_fail = false;  // whether some values make a kernel throw

  Device device() const { return placement.value_or(cpu); }

  /// Runs the graph on `wanted`, if that names a device. All that is added must agree.
  void place(const char* operation, Placement wanted) { placement = common_placement(operation, {placement, wanted}); }

  /// Adds an expression's tree, and returns the node of its root.
  int lower(const char* operation, const auto& tree) {
    place(operation, tree.placement);
    return tree.lower(*this);
  }

  /// Adds a node with its constants, or finds an equal one: what is written twice is computed once.
  int add(Node node, std::span<const Word> own_constants = {}) {
    if (!own_constants.empty()) node.slot = slot_for(node, own_constants);
    for (int id = 0; id < std::ssize(nodes); ++id) {
      if (nodes[id].operands == node.operands && nodes[id] == node) return id;
    }
    nodes.push_back(node);
    return static_cast<int>(nodes.size()) - 1;
  }

  int load(DType type, const void* data, DimsRef shape, DimsRef strides) {
    // A loaded buffer is never written through this pointer.
    auto* bytes = static_cast<std::byte*>(const_cast<void*>(data));
    const auto slot = static_cast<int>(std::find(buffers.begin(), buffers.end(), bytes) - buffers.begin());
    if (slot == std::ssize(buffers)) buffers.push_back(bytes);
    return add({.primitive = Primitive::load, .type = type, .shape = shape, .slot = slot, .strides = strides});
  }

  int restride(int operand, const Restriding& restriding) {
    Dims shape;
    for (const Walk& axis : restriding.walks) shape.push_back(axis.extent);
    return add({.primitive = Primitive::restride,
                .type = nodes[operand].type,
                .shape = shape,
                .operands = {operand},
                .restriding = restriding});
  }

  enum class Mark { plain, unique };

  /// The values of the first operand, as a node that a gradient passes only by a rule. That may use the other operands.
  int mark(const Dims& operands, Mark kind) {
    const Dims shape = nodes[operands[0]].shape;
    return add({.primitive = Primitive::restride,
                .type = nodes[operands[0]].type,
                .shape = shape,
                .operands = operands,
                .slot = kind == Mark::unique ? static_cast<int>(nodes.size()) : -1,
                .restriding = movement::identity(shape)});
  }

  int reshape(int operand, DimsRef shape) {
    if (nodes[operand].shape == shape) return operand;
    return add({.primitive = Primitive::reshape, .type = nodes[operand].type, .shape = shape, .operands = {operand}});
  }

  int pad(int operand, DimsRef shape, DimsRef before, PadMode mode, Word constant) {
    if (nodes[operand].shape == shape && Dims(length(before), 0) == before) return operand;
    return add({.primitive = Primitive::pad,
                .type = nodes[operand].type,
                .shape = shape,
                .operands = {operand},
                .before = before,
                .mode = mode},
               {&constant, 1});
  }

  int fold(int operand, DimsRef shape, Folding folding, const Kernel* sum) {
    return add({.primitive = Primitive::fold,
                .type = sum->result,
                .shape = shape,
                .operands = {operand},
                .kernel = sum,
                .folding = folding},
               std::array{Word{0}});
  }

  /// A map over `domain`, or a reduction of one to `shape`.
  int compute(const Kernel& kernel, const Terms& terms, DimsRef domain, DimsRef shape) {
    return add({.primitive = kernel.merge == nullptr ? Primitive::map : Primitive::reduce,
                .type = kernel.result,
                .shape = shape,
                .operands = terms.operands,
                .kernel = &kernel,
                .domain = domain},
               terms.constants);
  }

  /// One of the primitives that work along `axis`. Indices are `int64_t`, and known to be in range.
  int along(Primitive primitive, int axis, const Kernel* kernel, const Terms& terms, DimsRef shape) {
    return add({.primitive = primitive,
                .type = kernel != nullptr ? kernel->result : nodes[terms.operands[0]].type,
                .shape = shape,
                .operands = terms.operands,
                .kernel = kernel,
                .axis = axis},
               terms.constants);
  }

  void store(int node, void* data, DimsRef strides) {
    outputs.push_back({node, static_cast<int>(buffers.size()), strides});
    buffers.push_back(static_cast<std::byte*>(data));
  }

  /// The node for the shared subtree at `address`. Only the first request calls `lower`.
  int shared(const void* address, const auto& lower) {
    for (const auto& [seen, id] : shared_) {
      if (seen == address) return id;
    }
    if (++nesting_ > max_nesting)
      fail("the expression nests more than ", max_nesting, " rounds; store a round in a Tensor");
    const int id = lower();
    --nesting_;
    shared_.emplace_back(address, id);
    return id;
  }

  void set_rule(int id, Rule rule) {
    rules_.resize(nodes.size());
    rules_[id] = std::move(rule);
  }
  Rule rule_of(int id) const { return id < std::ssize(rules_) ? rules_[id] : nullptr; }

  /// Holds on to what nodes refer to, if no expression does.
  void keep(std::shared_ptr<const void> owner) { kept_.push_back(std::move(owner)); }

  /// Empties the graph and keeps its memory.
  void clear() {
    nodes.clear();
    outputs.clear();
    buffers.clear();
    constants.clear();
    shared_.clear();
    rules_.clear();
    kept_.clear();
    placement = {};
    may_fail = false;
    nesting_ = 0;
  }

 private:
  /// Nodes that do the same share their constants, so that the planner can merge them if their operands prove equal.
  int slot_for(const Node& node, std::span<const Word> own) {
    for (const Node& other : nodes) {
      if (other.primitive == node.primitive && other.kernel == node.kernel && other.shape == node.shape &&
          std::equal(own.begin(), own.end(), constants.begin() + other.slot)) {
        return other.slot;
      }
    }
    for (const Word word : own) constants.push_back(word);
    return static_cast<int>(constants.size() - own.size());
  }

  /// Shared subtrees have one type at any depth, so a loop can nest them until the stack overflows.
  static constexpr int max_nesting = 500;

  int nesting_ = 0;
  std::vector<std::pair<const void*, int>> shared_;
  std::vector<Rule> rules_;
  std::vector<std::shared_ptr<const void>> kept_;
};

}  // namespace pleat::detail
