// The backward pass. It computes nothing: it adds the nodes of the gradients to the graph that has those of the values.
#pragma once

#include <pleat/grad/adjoints.hpp>
#include <pleat/ir/graph.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// A node's gradient has its shape, and the type in which its arithmetic is done.
class Backward {
 public:
  static constexpr int none = -1;

  Graph& graph;
  const Adjoints adjoints;

  /// Goes from `root`, whose gradient is `upstream`, to all that it depends on.
  Backward(Graph& of, int root, int upstream) : graph(of), adjoints(of), root_(root) {
    gradients_.reserve(root + 1);
    send(root, upstream);
    for (int id = root; root - id < std::ssize(gradients_); --id) {
      add_waiting_terms(id);
      if (sum_for(id).whole != none) step(id, sum_for(id).whole);
    }
  }

  /// Adds to a node's gradient. `g` may have a shape that the node was broadcast to.
  void send(int64_t id, int g) {
    const Dims shape = graph.nodes[id].shape;
    if (product(shape) == 0 || !graph.varies(id)) return;
    g = adjoints.sum_to(g, shape);
    Composing::may_join(graph, g) ? sum_for(id).joinable.push_back(g) : add(id, g);
  }

  /// The gradient of a node, as one that does not vary, or `none`.
  int gradient_of(int id) const {
    const int g = id <= root_ && root_ - id < std::ssize(gradients_) ? gradients_[root_ - id].whole : none;
    return g == none ? none : graph.detach(g);
  }

 private:
  /// The terms of a node's gradient so far. Those that are made from much less than the node wait for one another, as
  /// they would else each add all of it.
  struct Sum {
    int whole = none;
    std::vector<Piece> pieces{};
    std::vector<int> joinable{};
    std::vector<int> sparse_views{};  // the nodes of views, whose own gradients are complete
  };

  Sum& sum_for(int64_t id) {
    if (root_ - id >= std::ssize(gradients_)) gradients_.resize(root_ - id + 1);
    return gradients_[root_ - id];
  }

  void add(int64_t id, int g) {
    int& whole = sum_for(id).whole;
    whole = whole == none ? g : adjoints.add(whole, g);
  }

  void add_waiting_terms(int id) {
    Sum& sum = sum_for(id);
    const Dims shape = graph.nodes[id].shape;
    const bool scatters = Composing::are_better_scattered(graph, sum.sparse_views);
    for (const int view : sum.sparse_views) {
      const Restriding restriding = graph.nodes[view].restriding;
      const int g = sum_for(view).whole;
      scatters ? send(id, Composing::added_through(graph, g, restriding, shape))
               : send(id, adjoints.restride(g, restriding, shape));
    }
    if (!sum.pieces.empty()) send(id, Composing::overlay(graph, sum.pieces, shape));
    for (const int term : Composing::join_terms(graph, std::move(sum.joinable))) add(id, term);
  }

  /// Pieces of up to half a node wait, as its channels or rows.
  void send(int64_t id, const Piece& piece) {
    const Dims shape = graph.nodes[id].shape;
    const int64_t size = product(graph.nodes[piece.node].shape);
    if (size == 0 || size > product(shape) / 2) return send(id, adjoints.padded(piece, shape));
    sum_for(id).pieces.push_back(piece);
  }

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
    } else if (node.primitive == Primitive::restride && Composing::is_sparse(node.restriding)) {
      sum_for(first).sparse_views.push_back(id);
    } else if (node.primitive == Primitive::restride) {
      send(first, adjoints.restride(g, node.restriding, source));
    } else if (node.primitive == Primitive::reshape) {
      send(first, graph.reshape(g, source));
    } else if (node.primitive == Primitive::pad) {
      send(first, adjoints.pad(g, node.before, node.mode, source));
    } else if (node.primitive == Primitive::fold) {
      send(first, adjoints.fold(g, node.folding, source.back()));
    }
    // Any other node that varies has a rule.
  }

  int root_;
  std::vector<Sum> gradients_;  // from the root downwards, as far as a gradient has come
};

}  // namespace pleat::PLEAT_DETAIL
