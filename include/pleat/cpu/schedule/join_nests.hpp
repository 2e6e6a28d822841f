// Joins loop nests that go over the same memory, so that one pass does the work of several. Their roots need only have
// some axes in common, and tiles cut no others.
//
//   before:  for rows: m[i] = mean(x[i, :]);   for rows: v[i] = var(x[i, :], m[i]);   for tiles: y[i, j] = ...
//   after:   for rows: m[i] = mean(x[i, :]),   v[i] = var(x[i, :], m[i]),   y[i, :] = ...
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <pleat/cpu/plan.hpp>
#include <pleat/cpu/schedule/common_cuts.hpp>
#include <pleat/cpu/schedule/nest_pairs.hpp>
#include <pleat/cpu/schedule/partition.hpp>
#include <pleat/cpu/schedule/scheduler.hpp>
#include <pleat/cpu/schedule/tile_parts.hpp>
#include <pleat/passes/renumbering.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class NestJoining {
 public:
  /// The plan's nests are in the order in which they run, and its temporaries have no buffers yet.
  explicit NestJoining(CpuPlan& plan)
      : stages_(plan.stages), nests_(plan.nests), target_(plan.target), scheduler_(plan.target) {}

  void run() {
    constexpr int look_back = 8;
    const size_t given = stages_.size();
    for (auto left = static_cast<int>(nests_.size()); left > 0; --left) {
      const int last = static_cast<int>(nests_.size()) - left;
      for (int later = last, earlier = last - 1; earlier >= std::max(last - look_back, 0); --earlier)
        later = try_to_join(earlier, later);
    }
    std::vector<int> users(stages_.size(), 0);
    for (const LoopNest& nest : nests_) {
      for (const int id : nest.origins) ++users[id];
    }
    for (LoopNest& nest : nests_) merge_private_roots(nest, users);
    if (stages_.size() > given) place_parts(users);
  }

 private:
  /// One of the two moves to the other, past nests that do not depend on the order. Returns where the later one's work
  /// is afterwards.
  int try_to_join(int earlier, int later) {
    const LoopNest& a = nests_[earlier];
    const LoopNest& b = nests_[later];
    if (a.is_in_blocks() || b.is_in_blocks()) return later;
    // Little work would gain less than the trial takes.
    if ((a.cycles + b.cycles) / 4 < static_cast<double>(target_.tolerated_waste)) return later;
    const auto first = nests_.begin() + earlier + 1;
    const auto last = nests_.begin() + later;
    const bool may_delay_a = std::none_of(first, last, [&](const LoopNest& between) { return reads(between, a); });
    const bool may_advance_b = std::none_of(first, last, [&](const LoopNest& between) { return reads(b, between); });
    if (!may_delay_a && !may_advance_b) return later;
    std::vector<LoopNest> both = best_join(a, b);
    if (both.empty()) return later;
    const int place = may_advance_b ? earlier : later - 1;
    nests_.erase(last);
    nests_.erase(nests_.begin() + earlier);
    nests_.insert(nests_.begin() + place, std::move_iterator(both.begin()), std::move_iterator(both.end()));
    return place;
  }

  /// A nest for the work of two, and those that merge the parts which it makes. There are none unless that is possible
  /// and expected to be faster.
  std::vector<LoopNest> best_join(const LoopNest& a, const LoopNest& b) {
    if (count_members(a, b) > target_.nest_stages) return {};
    const SharedStages shared(a, b);
    if (shared.bytes == 0 && !reads(b, a)) return {};
    double best_gain = 0;
    std::vector<LoopNest> best;
    const auto is_better = [&](LoopNest both, double shared_bytes, double more_cycles) {
      if (both.cuts.empty() || !both.makes_whole_parts() || is_too_long(both, target_)) return false;
      both = scheduler_.schedule(std::move(both));
      const double gain = a.time + b.time + spared_cycles(both, shared_bytes) - both.time - more_cycles;
      if (gain <= best_gain || overflows(both, target_, std::max(a.scratch_bytes, b.scratch_bytes))) return false;
      best_gain = gain;
      best = {std::move(both)};
      return true;
    };
    is_better(with_common_cuts(a, b, shared), shared.bytes, 0);
    for (const auto& [host, guest] : {std::pair(&a, &b), std::pair(&b, &a)}) {
      if (!TileParts::may_split(*host, *guest, target_)) continue;
      TileParts parts(stages_, *host, *guest, target_);
      std::optional<LoopNest> both = parts.joined();
      if (!both || !is_better(std::move(*both), parts.shared_bytes(), parts.merging_cycles())) continue;
      for (const TileParts::Merge& merge : parts.commit()) merge_parts(merge, best);
      break;
    }
    return best;
  }

  LoopNest with_common_cuts(const LoopNest& a, const LoopNest& b, const SharedStages& shared) const {
    LoopNest both = nest_with(stages_, a, origins_of_roots(b));
    both.cuts = common_cuts(both, a, b, reads(b, a) ? std::nullopt : number_in(both, shared.largest));
    return both;
  }

  /// The second reader finds a tile's part of the inputs in the cache only if that is small.
  double spared_cycles(const LoopNest& both, double shared_bytes) const {
    const bool is_cached = shared_bytes / static_cast<double>(both.tiles) <= 4 * target_.cycles.working_set;
    return target_.cycles.nest + (is_cached ? shared_bytes * target_.cycles.byte : 0);
  }

  /// A stage has come to merge other parts. If it merged any before, its nests are made again. Else it gets a new one.
  void merge_parts(const TileParts::Merge& merge, std::vector<LoopNest>& added) {
    if (merge.is_new) return added.push_back(scheduler_.schedule(nest_of(stages_, {merge.id})));
    for (LoopNest& nest : nests_) {
      const std::optional<int> own = number_in(nest, merge.id);
      if (!own || *own < nest.members[0]) continue;
      LoopNest again = nest_with(stages_, nest, {});
      again.cuts = nest.cuts;
      nest = scheduler_.schedule(std::move(again));
    }
  }

  /// Keeps the temporaries in scratch whose readers are now all in their own nest, if that is expected to be faster.
  /// `users` counts the nests that have each stage.
  void merge_private_roots(LoopNest& nest, const std::vector<int>& users) {
    Roots kept;
    std::vector<std::pair<int, Schedule>> merged;
    double spared = 0;
    for (const int root : nest.roots) {
      const int id = nest.origins[root];
      Stage& stage = stages_[id];
      if (users[id] > 1 || stage.schedule.buffer != Partition::some_buffer || stage.must_be_stored()) {
        kept.push_back(id);
        continue;
      }
      merged.emplace_back(id, stage.schedule);
      stage.unstore();
      spared += static_cast<double>(stage.bytes()) * target_.cycles.temporary_byte;
    }
    if (merged.empty()) return;
    LoopNest lean = nest_of(stages_, kept);
    lean.cuts.clear();
    for (const TileCut& cut : nest.cuts) carry_cut(nest, cut, lean, lean.cuts.emplace_back(kept.size()));
    if (lean.makes_whole_parts()) {
      lean = scheduler_.schedule(std::move(lean));
      if (lean.time < nest.time + spared && !overflows(lean, target_, nest.scratch_bytes)) {
        nest = std::move(lean);
        return;
      }
    }
    for (const auto& [id, schedule] : merged) stages_[id].schedule = schedule;
  }

  /// Moves the parts that joins have appended ahead of the stages that merge them, and drops those that they replace.
  void place_parts(const std::vector<int>& users) {
    const std::vector<int> ids = *sort_stages(
        stages_, [&](int id) { return users[id] > 0; }, [&](int id) { return sources_of(stages_[id]); });
    for (LoopNest& nest : nests_) {
      for (int& id : nest.origins) id = ids[id];
    }
  }

  Stages& stages_;
  std::vector<LoopNest>& nests_;
  const CpuTarget& target_;
  Scheduler scheduler_;
};

}  // namespace pleat::PLEAT_DETAIL
