// An expression as plain run-time data: the input of the planner.
//
// Addresses and the values of constants are kept apart from the nodes, so that the nodes alone identify a plan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <pleat/core/border.hpp>
#include <pleat/core/device.hpp>
#include <pleat/core/dims.hpp>
#include <pleat/core/element.hpp>
#include <pleat/core/linkage.hpp>
#include <pleat/core/restriding.hpp>
#include <pleat/ir/hash_index.hpp>
#include <pleat/ir/kernel.hpp>
#include <pleat/ir/seal.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Those from `join` on work along one axis, and their operands broadcast along the others.
enum class Primitive : uint8_t {
  load,
  iota,
  restride,
  reshape,
  pad,
  map,
  reduce,
  fold,
  join,       // its operands, one after another
  gather,     // (source, index): the source's elements at the indices
  scan,       // (sources...): what a reducer makes of each element and all before it
  aggregate,  // (sources...): the first parts of a reducer's state for the whole line
  select,     // (source): the values at a quantile and just after it. Its constants: the quantile, and `Nans`.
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
  const Kernel* kernel = nullptr;    // map, reduce, fold, and those from gather on
  Dims domain{};                     // map, reduce: what operands broadcast to. A reduced axis is 1 in `shape`.
  Folding folding{};                 // fold
  int axis = 0;                      // those from join on
  bool materializes = false;         // restride: it moves nothing, and asks that its operand be stored

  bool operator==(const Node&) const = default;
  int64_t bytes() const { return product(shape) * size_of(type); }
  bool is_mark() const { return primitive == Primitive::restride && slot != 0; }
  bool only_moves() const { return primitive == Primitive::restride || primitive == Primitive::reshape; }
};

/// A node's values are to be written to a buffer.
struct Output {
  int node;
  int buffer;
  Dims strides;
};

/// What a kernel reads, in its formula's order.
struct Terms {
  Dims operands{};
  SmallVector<Word, 64> constants{};
};

/// A node's values, as a box of a larger array that begins at `origin`.
struct Piece {
  int node;
  Dims origin;
};

class Backward;

struct Rule {
  /// Sends the gradient `g` of node `id` on to its operands.
  void (*apply)(Backward& backward, int id, int g) = nullptr;
  const void* context = nullptr;  // for it to look up
};

class Graph {
 public:
  PLEAT_ENGINE Graph();
  PLEAT_ENGINE Graph(const Graph& other);
  Graph& operator=(const Graph&) = delete;
  PLEAT_ENGINE ~Graph();

  std::vector<Node> nodes;  // each after its operands
  std::vector<Output> outputs;
  std::vector<std::byte*> buffers;
  std::vector<Word> constants;
  Placement placement;
  std::vector<int> checks;  // the nodes that throw for an index out of range
  bool may_fail = false;    // whether some values make another kernel throw

  Device device() const { return placement.value_or(cpu); }

  /// Runs the graph on `wanted`, if that names a device. All that is added must agree.
  void place(const char* operation, Placement wanted) { placement = common_placement(operation, {placement, wanted}); }

  /// Adds an expression's tree, and returns the node of its root.
  int lower(const char* operation, const auto& tree) {
    place(operation, tree.placement);
    return tree.lower(*this);
  }

  /// Adds a node with its constants, or finds an equal one: what is written twice is computed once.
  PLEAT_ENGINE int add(Node node, std::span<const Word> own_constants = {});
  PLEAT_ENGINE int load(DType type, const void* data, DimsRef shape, DimsRef strides);
  PLEAT_ENGINE int restride(int operand, const Restriding& restriding);

  /// A unique mark equals no other node, and varies. Without a rule it is a variable: an argument of a function that
  /// is being differentiated.
  enum class Mark { plain, unique };

  /// The values of the first operand, as a node that a gradient passes only by a rule. That may use the other operands.
  PLEAT_ENGINE int mark(const Dims& operands, Mark kind);
  /// The operand's values, as a node that does not vary.
  PLEAT_ENGINE int detach(int operand);
  PLEAT_ENGINE int materialize(int operand);
  PLEAT_ENGINE int reshape(int operand, DimsRef shape);
  PLEAT_ENGINE int pad(int operand, DimsRef shape, DimsRef before, PadMode mode, Word constant);
  PLEAT_ENGINE int fold(int operand, DimsRef shape, Folding folding, const Kernel* sum);

  /// A map over `domain`, or a reduction of one to `shape`.
  PLEAT_ENGINE int compute(const Kernel& kernel, const Terms& terms, DimsRef domain, DimsRef shape);

  /// One of the primitives that work along `axis`. Indices are `int64_t`, and known to be in range.
  PLEAT_ENGINE int along(Primitive primitive, int axis, const Kernel* kernel, const Terms& terms, DimsRef shape);

  /// Any number of nodes, one after another along `axis`.
  PLEAT_ENGINE int join(std::span<const int64_t> parts, int axis);

  /// Makes a node an output. It refuses one that varies, whose gradient would be cut.
  PLEAT_ENGINE void store(int node, void* data, DimsRef strides);

  /// Stores into a tensor that exists: the node is broadcast to its shape, and its elements must not share memory.
  PLEAT_ENGINE void write(const char* operation, int node, void* data, DimsRef shape, DimsRef strides);

  /// The node for the shared subtree at `address`. Only the first request calls `lower`.
  int shared(const void* address, const auto& lower) {
    const std::optional<int> known = enter_shared(address);
    return known ? *known : leave_shared(address, lower());
  }

  /// The node for a seal's tree, which is lowered only once.
  PLEAT_ENGINE int open(const Seal& seal);

  /// Whether a node depends on a variable. One that moves data does if an operand does, and one that computes does if
  /// it has a rule.
  PLEAT_ENGINE bool varies(int64_t id) const;
  /// Whether one of `operands` varies. If `counted` is given, it says which of them to ask.
  PLEAT_ENGINE bool any_varies(DimsRef operands, const bool* counted = nullptr) const;
  bool has_variables() const { return !rules_.empty(); }

  /// Says that a node varies, and how its gradient is passed on.
  PLEAT_ENGINE void set_rule(int id, Rule rule);
  PLEAT_ENGINE Rule rule_of(int id) const;

  /// Holds on to what nodes refer to, if no expression does.
  PLEAT_ENGINE void keep(std::shared_ptr<const void> owner);

  /// Empties the graph and keeps its memory, unless that is very large.
  PLEAT_ENGINE void clear();

 private:
  PLEAT_ENGINE std::optional<int> enter_shared(const void* address);
  PLEAT_ENGINE int leave_shared(const void* address, int id);

  PLEAT_ENGINE std::optional<int> find_shared(const void* address) const;
  /// Lowers all the seals within `outer`, innermost first, without recursion.
  PLEAT_ENGINE void open_inner(const Seal& outer);

  /// Nodes that do the same share their constants, so that the planner can merge them if their operands prove equal.
  PLEAT_ENGINE int slot_for(const Node& node, std::span<const Word> own);

  /// Down to this depth seals are lowered where they are met, which gives the graph that the tree would without them.
  static constexpr int recursive_nesting = 16;
  /// A lazy gradient does not list the seals within it, so a chain of nothing else could overflow the stack.
  static constexpr int max_nesting = 500;

  int nesting_ = 0;
  std::vector<std::pair<const void*, int>> shared_;
  HashIndex node_index_;
  HashIndex constant_index_;  // of the first node that has each slot
  HashIndex buffer_index_;
  HashIndex shared_index_;
  std::vector<std::optional<Rule>> rules_;  // each node that varies has one, which may be empty
  std::vector<std::shared_ptr<const void>> kept_;
};

/// The node whose elements node `id` has, with nothing computed.
inline const Node& before_moves(const Graph& graph, int64_t id) {
  while (graph.nodes[id].only_moves()) id = graph.nodes[id].operands[0];
  return graph.nodes[id];
}

inline bool is_moved_load(const Graph& graph, int64_t id) {
  return before_moves(graph, id).primitive == Primitive::load;
}

}  // namespace pleat::PLEAT_DETAIL

#ifndef PLEAT_PRECOMPILED
#include <pleat/ir/graph_building.hpp>
#endif
