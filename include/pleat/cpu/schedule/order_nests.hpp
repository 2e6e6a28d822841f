// The order in which loop nests run. Each nest of outputs comes right after the last temporary that it reads, whose
// memory is then free sooner.
#pragma once

#include <algorithm>
#include <pleat/cpu/plan.hpp>
#include <pleat/cpu/schedule/partition.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// The first temporary that a nest makes, or else the last that it reads, and whether it only reads that.
inline std::pair<int, bool> last_temporary(const LoopNest& nest) {
  std::pair<int, bool> last;
  for (int id = 0; id < std::ssize(nest.stages); ++id) {
    const Stage& stage = nest.stages[id];
    if (stage.schedule.buffer != Partition::some_buffer) continue;
    last = {nest.origins[id], !stage.is_root()};
    if (stage.is_root()) break;
  }
  return last;
}

inline void order_nests(CpuPlan& plan) {
  std::vector<std::pair<std::pair<int, bool>, size_t>> places;
  for (const LoopNest& nest : plan.nests) places.emplace_back(last_temporary(nest), places.size());
  std::sort(places.begin(), places.end());
  std::vector<LoopNest> ordered;
  ordered.reserve(places.size());
  for (const auto& [temporary, number] : places) ordered.push_back(std::move(plan.nests[number]));
  plan.nests = std::move(ordered);
}

}  // namespace pleat::PLEAT_DETAIL
