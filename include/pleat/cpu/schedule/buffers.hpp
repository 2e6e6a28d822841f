// Buffer assignment. A temporary takes over the memory of one that no later nest reads.
#pragma once

#include <pleat/cpu/plan.hpp>
#include <pleat/cpu/schedule/partition.hpp>
#include <pleat/passes/buffer_pool.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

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
