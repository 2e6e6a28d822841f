// Schedules loop nests. A model repeats its blocks and a loop its body, so a nest that does the same work as an earlier
// one, on other memory and constants, takes that one's schedule.
#pragma once

#include <algorithm>
#include <pleat/cpu/schedule/borders.hpp>
#include <pleat/cpu/schedule/in_place.hpp>
#include <pleat/cpu/schedule/placement.hpp>
#include <pleat/cpu/schedule/tiling.hpp>
#include <pleat/ir/hash_index.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Tiling takes a time that grows with the cube of the stages, and a long nest gains little from one more.
inline bool is_too_long(const LoopNest& nest, const CpuTarget& target) {
  const auto is_gemm = [&](int id) { return nest.stages[id].is_gemm(); };
  return std::ssize(nest.members) > target.nest_stages ||
         std::count_if(nest.members.begin(), nest.members.end(), is_gemm) > target.nest_products;
}

/// Whether a scheduled nest needs too much scratch, and more than was needed `before` a change.
inline bool overflows(const LoopNest& nest, const CpuTarget& target, int64_t before = 0) {
  return nest.scratch_bytes > std::max(2 * target.scratch_limit, before);
}

class Scheduler {
 public:
  explicit Scheduler(const CpuTarget& target) : target_(target) {}

  LoopNest schedule(LoopNest nest) {
    Stages work = without_addresses(nest.stages);
    Hash hash;
    for (const Stage& stage : work) hash.add(hash_of(stage).value());
    const int same =
        index_.find(hash, [&](int other) { return known_[other].work == work && known_[other].cuts == nest.cuts; });
    if (same != HashIndex::absent) {
      static_cast<NestSchedule&>(nest) = known_[same].schedule;
      return nest;
    }
    place_stages(nest, target_);
    defer_pads(nest, target_);
    place_in_readers(nest);
    choose_tiles(nest, target_);
    if ((known_stages_ += std::ssize(work)) > most_known_stages) {
      known_stages_ = std::ssize(work);
      known_.clear();
      index_.clear();
    }
    index_.insert(hash, known_.size());
    known_.push_back({std::move(work), nest.cuts, static_cast<const NestSchedule&>(nest)});
    return nest;
  }

 private:
  /// About 16 MB. A loop whose shapes change with each round never meets a nest again, and would keep them all.
  static constexpr int64_t most_known_stages = 4096;

  struct Known {
    Stages work;
    std::vector<TileCut> cuts;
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
  int64_t known_stages_ = 0;
};

}  // namespace pleat::PLEAT_DETAIL
