// The backward pass. It computes nothing: it adds the nodes of the gradients to the graph that has those of the values.
#pragma once

#include <pleat/grad/adjoints.hpp>
#include <pleat/ir/graph.hpp>
#include <vector>

namespace pleat::detail {

/// A node's gradient has its shape, and the type in which its arithmetic is done.
class Backward {
 public:
  static constexpr int none = -1;

  Graph& graph;
  const Adjoints adjoints;

  /// Goes from `root`, whose gradient is `upstream`, to all that it depends on.
  Backward(Graph& of, int root, int upstream) : graph(of), adjoints(of), gradients_(root + 1, none) {
    send(root, upstream);
    for (int id = root; id >= 0; --id) {
      if (gradients_[id] != none) step(id, gradients_[id]);
    }
  }

  /// Adds to a node's gradient. `g` may have a shape that the node was broadcast to.
  void send(int64_t id, int g) {
    const Dims shape = graph.nodes[id].shape;
    if (product(shape) == 0) return;
    g = adjoints.sum_to(g, shape);
    gradients_[id] = gradients_[id] == none ? g : adjoints.add(gradients_[id], g);
  }

  int gradient_of(int id) const { return id < std::ssize(gradients_) ? gradients_[id] : none; }

 private:
  void step(int id, int g) {
    if (const auto apply = graph.rule_of(id).apply) return apply(*this, id, g);
    const Node node = graph.nodes[id];
    if (node.operands.empty() || node.is_mark()) return;
    const int64_t first = node.operands[0];
    const Dims source = graph.nodes[first].shape;
    if (node.primitive == Primitive::join) {
      int64_t start = 0;
      for (const int64_t operand : node.operands) {
        const int64_t count = graph.nodes[operand].shape[node.axis];
        send(operand, adjoints.narrow(g, node.axis, std::exchange(start, start + count), count));
      }
    } else if (product(source) == 0) {
      return;
    } else if (node.primitive == Primitive::restride) {
      send(first, adjoints.restride(g, node.restriding, source));
    } else if (node.primitive == Primitive::reshape) {
      send(first, graph.reshape(g, source));
    } else if (node.primitive == Primitive::pad) {
      send(first, adjoints.pad(g, node.before, node.mode, source));
    } else if (node.primitive == Primitive::fold) {
      send(first, adjoints.fold(g, node.folding, source.back()));
    }
    // Any other node has a rule, unless it is a constant.
  }

  std::vector<int> gradients_;
};

}  // namespace pleat::detail
