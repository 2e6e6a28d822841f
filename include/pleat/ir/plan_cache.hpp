// Remembers the plans of recent graphs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <memory>
#include <pleat/ir/signature.hpp>
#include <set>
#include <unordered_map>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// A bounded cache for one thread. `Planned` has the `target` that it was made for, and says how many `bytes()` it
/// takes.
template <class Planned>
class PlanCache {
 public:
  /// That is some thousands of plans of single layers, so a program whose shapes vary within bounds plans each once.
  static constexpr int64_t most_bytes = 32 << 20;
  static constexpr size_t few_plans = 128;

  std::shared_ptr<const Planned> find_or(const Graph& graph, const auto& target, const auto& make) {
    wanted_.assign(graph);
    const auto is_wanted = [&](const Entry& entry) {
      return entry.signature == wanted_ && entry.plan->target == target;
    };
    if (!entries_.empty() && is_wanted(entries_.front())) return entries_.front().plan;

    const uint32_t hash = wanted_.hash();
    if (const auto known = find(hash, is_wanted); known != index_.end()) {
      entries_.splice(entries_.begin(), entries_, known->second);
    } else {
      add(hash, {wanted_, std::make_shared<const Planned>(make(graph, target))});
    }
    return entries_.front().plan;
  }

 private:
  struct Entry {
    Signature signature;
    std::shared_ptr<const Planned> plan;

    int64_t bytes() const { return signature.bytes() + plan->bytes(); }
  };

  auto find(uint32_t hash, const auto& matches) {
    const auto [first, last] = index_.equal_range(hash);
    const auto found = std::find_if(first, last, [&](const auto& known) { return matches(*known.second); });
    return found == last ? index_.end() : found;
  }

  /// It changes nothing until all its memory is allocated.
  void add(uint32_t hash, Entry entry) {
    std::multiset<int64_t> size{entry.bytes()};
    std::list<Entry> fresh;
    fresh.push_back(std::move(entry));
    index_.emplace(hash, fresh.begin());
    entries_.splice(entries_.begin(), fresh);
    bytes_ += *size.begin();
    sizes_.merge(size);
    while (is_too_full()) drop_oldest();
  }

  /// The largest plan does not count. Else a long loop's would be lost to any small one, such as that of `item()`.
  /// A few plans may take more, as those of such a loop do for the lengths of its batches.
  bool is_too_full() const {
    return bytes_ - *sizes_.rbegin() > (entries_.size() > few_plans ? most_bytes : 8 * most_bytes);
  }

  void drop_oldest() {
    const Entry& oldest = entries_.back();
    index_.erase(find(oldest.signature.hash(), [&](const Entry& entry) { return &entry == &oldest; }));
    bytes_ -= sizes_.extract(oldest.bytes()).value();
    entries_.pop_back();
  }

  Signature wanted_;          // kept for its memory
  std::list<Entry> entries_;  // the most recently used first
  std::unordered_multimap<uint32_t, typename std::list<Entry>::iterator> index_;
  std::multiset<int64_t> sizes_;
  int64_t bytes_ = 0;
};

}  // namespace pleat::PLEAT_DETAIL
