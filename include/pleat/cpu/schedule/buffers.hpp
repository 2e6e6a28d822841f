// Buffer assignment. A temporary takes over the memory of one that no later nest reads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <pleat/cpu/plan.hpp>
#include <pleat/cpu/schedule/partition.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// The buffers of the temporaries, which are numbered from 0.
class BufferPool {
 public:
  explicit BufferPool(std::vector<int64_t>& sizes) : sizes_(sizes) {}

  /// The smallest free buffer that is large enough, or else the largest, which grows. A small temporary is kept from
  /// holding a buffer that a large one could use.
  int take(int64_t bytes) {
    const auto misfit = [&](int buffer) { return std::pair(sizes_[buffer] < bytes, std::abs(sizes_[buffer] - bytes)); };
    auto best = free_.end();
    for (auto each = free_.begin(); each != free_.end(); ++each) {
      if (sizes_[*each] / 8 <= bytes && (best == free_.end() || misfit(*each) <= misfit(*best))) best = each;
    }
    if (best == free_.end()) {
      sizes_.push_back(bytes);
      return static_cast<int>(sizes_.size()) - 1;
    }
    const int buffer = *best;
    free_.erase(best);
    sizes_[buffer] = std::max(sizes_[buffer], bytes);
    return buffer;
  }

  void give_back(int buffer) { free_.push_back(buffer); }

 private:
  std::vector<int64_t>& sizes_;
  std::vector<int> free_;
};

/// Gives each temporary one of the buffers that follow the `given` ones of the graph.
inline void assign_buffers(CpuPlan& plan, int given) {
  std::vector<const LoopNest*> last_user(plan.stages.size());
  for (const LoopNest& nest : plan.nests) {
    for (const int id : nest.origins) last_user[id] = &nest;
  }
  BufferPool pool(plan.temporaries);
  for (LoopNest& nest : plan.nests) {
    for (const int id : nest.roots) {
      Stage& root = plan.stages[nest.origins[id]];
      if (root.schedule.buffer == Partition::some_buffer) root.schedule.buffer = given + pool.take(root.bytes());
    }
    for (int id = 0; id < std::ssize(nest.stages); ++id) {
      const int buffer = nest.stages[id].schedule.buffer = plan.stages[nest.origins[id]].schedule.buffer;
      if (buffer >= given && last_user[nest.origins[id]] == &nest) pool.give_back(buffer - given);
    }
  }
}

}  // namespace pleat::PLEAT_DETAIL
