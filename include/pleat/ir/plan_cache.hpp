// Remembers the plans of recent graphs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <pleat/ir/graph.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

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
      auto plan = std::make_shared<const Planned>(make(graph, target));
      const int64_t bytes = std::ssize(graph.nodes) * int64_t{sizeof(Node)} + plan->bytes();
      entries_.push_back({graph.nodes, graph.outputs, std::move(plan), bytes});
      entry = entries_.end() - 1;
      bytes_ += bytes;
    }
    for (; entry != entries_.begin(); --entry) std::swap(*entry, *(entry - 1));
    for (; is_too_full(); entries_.pop_back()) bytes_ -= entries_.back().bytes;
    return entries_[0].plan;
  }

 private:
  static constexpr size_t most_plans = 128;
  static constexpr int64_t most_bytes = 64 << 20;

  struct Entry {
    std::vector<Node> nodes;
    std::vector<Output> outputs;
    std::shared_ptr<const Planned> plan;
    int64_t bytes;
  };

  /// The largest plan does not count. Else a long loop's would be lost to any small one, such as that of `item()`.
  bool is_too_full() const {
    if (entries_.size() > most_plans) return true;
    if (bytes_ <= most_bytes) return false;
    int64_t largest = 0;
    for (const Entry& entry : entries_) largest = std::max(largest, entry.bytes);
    return bytes_ - largest > most_bytes;
  }

  std::vector<Entry> entries_;  // the most recently used first
  int64_t bytes_ = 0;
};

}  // namespace pleat::PLEAT_DETAIL
