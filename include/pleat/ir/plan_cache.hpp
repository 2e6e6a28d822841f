// Remembers the plans of recent graphs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <pleat/ir/graph.hpp>
#include <vector>

namespace pleat::detail {

/// A bounded cache for one thread. A plan depends on a graph's structure and geometry, never on addresses or constants.
/// `Planned` has the `target` that it was made for, and says how many `bytes()` it takes.
template <class Planned>
class PlanCache {
 public:
  std::shared_ptr<const Planned> find_or(const Graph& graph, const auto& target, const auto& make) {
    auto entry = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& known) {
      return known.outputs == graph.outputs && known.nodes == graph.nodes && known.plan->target == target;
    });
    if (entry == entries_.end()) {
      entries_.push_back({graph.nodes, graph.outputs, std::make_shared<const Planned>(make(graph, target))});
      entry = entries_.end() - 1;
      bytes_ += entry->bytes();
    }
    for (; entry != entries_.begin(); --entry) std::swap(*entry, *(entry - 1));
    for (; entries_.size() > most_plans || (entries_.size() > 1 && bytes_ > most_bytes); entries_.pop_back())
      bytes_ -= entries_.back().bytes();
    return entries_[0].plan;
  }

 private:
  static constexpr size_t most_plans = 128;
  static constexpr int64_t most_bytes = 64 << 20;

  struct Entry {
    int64_t bytes() const { return std::ssize(nodes) * int64_t{sizeof(Node)} + plan->bytes(); }

    std::vector<Node> nodes;
    std::vector<Output> outputs;
    std::shared_ptr<const Planned> plan;
  };

  std::vector<Entry> entries_;  // the most recently used first
  int64_t bytes_ = 0;
};

}  // namespace pleat::detail
