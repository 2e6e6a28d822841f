// The order in which loop nests run. Each nest of outputs comes right after the last temporary that it reads, whose
// memory is then free sooner.
#pragma once

#include <algorithm>
#include <pleat/cpu/plan.hpp>
#include <pleat/cpu/schedule/partition.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Where a nest goes in the order: at the first temporary that it makes, or else just after the last that it reads.
inline std::pair<int, bool> place_of(const LoopNest& nest) {
  std::pair<int, bool> place;
  for (int id = 0; id < std::ssize(nest.stages); ++id) {
    const Stage& stage = nest.stages[id];
    if (stage.schedule.buffer != Partition::some_buffer) continue;
    place = {nest.origins[id], !stage.is_root()};
    if (stage.is_root()) break;
  }
  return place;
}

inline void order_nests(CpuPlan& plan) {
  std::vector<std::pair<std::pair<int, bool>, size_t>> places;
  places.reserve(plan.nests.size());
  for (const LoopNest& nest : plan.nests) places.emplace_back(place_of(nest), places.size());
  std::sort(places.begin(), places.end());
  std::vector<LoopNest> ordered;
  ordered.reserve(places.size());
  for (const auto& [place, number] : places) ordered.push_back(std::move(plan.nests[number]));
  plan.nests = std::move(ordered);
}

}  // namespace pleat::PLEAT_DETAIL
