// Remembers the plans of recent graphs.
#pragma once

#include <algorithm>
#include <memory>
#include <pleat/plan/graph.hpp>
#include <pleat/plan/tuning.hpp>
#include <vector>

namespace pleat::detail {

/// A bounded cache for one thread. A plan depends on a graph's structure and geometry, never on addresses or constants.
template <class Planned>
class PlanCache {
 public:
  std::shared_ptr<const Planned> find_or(const Graph& graph, const auto& make) {
    auto entry = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& known) {
      return known.outputs == graph.outputs && known.nodes == graph.nodes && known.thresholds == tuning;
    });
    if (entry == entries_.end()) {
      auto plan = std::make_shared<const Planned>(make(graph));
      if (entries_.size() == capacity) entries_.pop_back();
      entries_.push_back({graph.nodes, graph.outputs, tuning, std::move(plan)});
      entry = entries_.end() - 1;
    }
    for (; entry != entries_.begin(); --entry) std::swap(*entry, *(entry - 1));
    return entry->plan;
  }

 private:
  static constexpr size_t capacity = 128;

  struct Entry {
    std::vector<Node> nodes;
    std::vector<Output> outputs;
    Tuning thresholds;
    std::shared_ptr<const Planned> plan;
  };
  std::vector<Entry> entries_;  // the most recently used first
};

}  // namespace pleat::detail
