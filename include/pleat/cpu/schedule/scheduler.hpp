// Schedules loop nests. A model repeats its blocks and a loop its body, so a nest that does the same work as an earlier
// one, on other memory and constants, takes that one's schedule.
#pragma once

#include <pleat/cpu/schedule/borders.hpp>
#include <pleat/cpu/schedule/in_place.hpp>
#include <pleat/cpu/schedule/placement.hpp>
#include <pleat/cpu/schedule/tiling.hpp>
#include <pleat/ir/hash_index.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class Scheduler {
 public:
  explicit Scheduler(const CpuTarget& target) : target_(target) {}

  LoopNest schedule(LoopNest nest) {
    Stages work = without_addresses(nest.stages);
    Hash hash;
    for (const Stage& stage : work) hash.add(hash_of(stage).value());
    const int same = index_.find(hash, [&](int other) { return known_[other].work == work; });
    if (same != HashIndex::absent) {
      static_cast<NestSchedule&>(nest) = known_[same].schedule;
      return nest;
    }
    place_stages(nest, target_);
    defer_pads(nest, target_);
    place_in_readers(nest);
    choose_tiles(nest, target_);
    index_.insert(hash, known_.size());
    known_.push_back({std::move(work), static_cast<const NestSchedule&>(nest)});
    return nest;
  }

 private:
  struct Known {
    Stages work;
    NestSchedule schedule;
  };

  static Stages without_addresses(Stages stages) {
    for (Stage& stage : stages) {
      stage.slot = 0;
      if (stage.stored()) stage.schedule.buffer = 0;
      for (Access& access : stage.operands) {
        if (stages[access.source].stored()) access.origin = access.no_step();
      }
    }
    return stages;
  }

  const CpuTarget& target_;
  std::vector<Known> known_;
  HashIndex index_;
};

}  // namespace pleat::PLEAT_DETAIL
