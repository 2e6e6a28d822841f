// The new nodes of a graph that is being rewritten. Until they are committed, the graph keeps its old ones to look at.
#pragma once

#include <cstdint>
#include <pleat/ir/graph.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class RebuiltGraph {
 public:
  /// Gives `replace` each old node's id, first to last. It adds nodes, and returns the one that stands for the old.
  void build(const Graph& graph, const auto& replace) {
    nodes_.clear();
    ids_.clear();
    for (int id = 0; id < std::ssize(graph.nodes); ++id) ids_.push_back(replace(id));
  }

  int add(const Node& node) {
    nodes_.push_back(node);
    return static_cast<int>(nodes_.size()) - 1;
  }

  /// The new node that stands for an old one.
  int& id_for(int64_t old) { return ids_[old]; }
  const Node& node_for(int64_t old) const { return nodes_[ids_[old]]; }

  /// Nothing may be added to the graph afterwards.
  void commit(Graph& graph) const {
    for (Output& output : graph.outputs) output.node = ids_[output.node];
    for (int& check : graph.checks) check = ids_[check];
    graph.nodes = nodes_;
  }

 private:
  std::vector<Node> nodes_;
  std::vector<int> ids_;
};

}  // namespace pleat::PLEAT_DETAIL
