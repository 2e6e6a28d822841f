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
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class NestJoining {
 public:
  /// The plan's nests are in the order in which they run, and its temporaries have no buffers yet.
  explicit NestJoining(CpuPlan& plan)
      : stages_(plan.stages), nests_(plan.nests), target_(plan.target), scheduler_(plan.target) {}

  void run() {
    join_neighbours([this](const LoopNest& a, const LoopNest& b) { return joined(a, b); });
    join_neighbours([this](const LoopNest& a, const LoopNest& b) {
      std::vector<LoopNest> nests = with_parts_of(a, b);
      return nests.empty() ? with_parts_of(b, a) : nests;
    });
    std::vector<int> users(stages_.size(), 0);
    for (const LoopNest& nest : nests_) {
      for (const int id : nest.origins) ++users[id];
    }
    for (LoopNest& nest : nests_) merge_private_roots(nest, users);
  }

 private:
  /// Offers each nest and the few before it to `join`, which gives the nests that replace two, or none.
  void join_neighbours(const auto& join) {
    constexpr int look_back = 8;
    for (LoopNest& nest : std::exchange(nests_, {})) {
      nests_.push_back(std::move(nest));
      const auto last = static_cast<int>(nests_.size()) - 1;
      for (int later = last, earlier = last - 1; earlier >= std::max(last - look_back, 0); --earlier)
        later = try_to_join(earlier, later, join);
    }
  }

  /// One of the two moves to the other, past nests that do not depend on the order. Returns where the later one's work
  /// is afterwards.
  int try_to_join(int earlier, int later, const auto& join) {
    const LoopNest& a = nests_[earlier];
    const LoopNest& b = nests_[later];
    // Little work would gain less than the trial takes.
    if ((a.cycles + b.cycles) / 4 < static_cast<double>(target_.tolerated_waste)) return later;
    const auto first = nests_.begin() + earlier + 1;
    const auto last = nests_.begin() + later;
    const bool may_delay_a = std::none_of(first, last, [&](const LoopNest& between) { return reads(between, a); });
    const bool may_advance_b = std::none_of(first, last, [&](const LoopNest& between) { return reads(b, between); });
    if (!may_delay_a && !may_advance_b) return later;
    std::vector<LoopNest> both = join(a, b);
    if (both.empty()) return later;
    const int place = may_advance_b ? earlier : later - 1;
    nests_.erase(last);
    nests_.erase(nests_.begin() + earlier);
    nests_.insert(nests_.begin() + place, std::move_iterator(both.begin()), std::move_iterator(both.end()));
    return place;
  }

  /// One nest for the work of two, if that is possible and expected to be faster.
  std::vector<LoopNest> joined(const LoopNest& a, const LoopNest& b) {
    const SharedInputs shared(a, b);
    const bool is_chain = reads(b, a);
    if (shared.bytes == 0 && !is_chain) return {};
    LoopNest both = nest_with(stages_, a, origins_of_roots(b));
    if (is_too_long(both, target_)) return {};
    both.cuts = common_cuts(both, a, b, is_chain ? std::nullopt : number_in(both, shared.largest));
    if (both.cuts.empty()) return {};
    both = scheduler_.schedule(std::move(both));
    return gains(both, a, b, shared.bytes) ? std::vector{std::move(both)} : std::vector<LoopNest>();
  }

  /// The same for a nest whose tiles also make the parts of another's reductions. The nests that merge those follow it.
  std::vector<LoopNest> with_parts_of(const LoopNest& host, const LoopNest& reductions) {
    std::optional<TileParts> parts = TileParts::find(stages_, host, reductions, target_);
    if (!parts) return {};
    const size_t count = stages_.size();
    LoopNest both = parts->add_parts();
    if (!is_too_long(both, target_)) {
      both = scheduler_.schedule(std::move(both));
      if (gains(both, host, reductions, parts->shared_bytes(), parts->merging_cycles())) {
        std::vector nests{std::move(both)};
        for (const int merge : parts->replace_by_merges())
          nests.push_back(scheduler_.schedule(nest_of(stages_, {merge})));
        return nests;
      }
    }
    stages_.erase(stages_.begin() + static_cast<int64_t>(count), stages_.end());
    return {};
  }

  bool gains(const LoopNest& both, const LoopNest& a, const LoopNest& b, double shared_bytes, double more = 0) const {
    // The second reader finds a tile's part of the inputs in the cache only if that is small.
    const bool is_cached = shared_bytes / static_cast<double>(both.tiles) <= 4 * target_.cycles.working_set;
    const double spared = target_.cycles.nest + (is_cached ? shared_bytes * target_.cycles.byte : 0);
    return both.time + more < a.time + b.time + spared && fits(both, std::max(a.scratch_bytes, b.scratch_bytes));
  }

  bool fits(const LoopNest& nest, int64_t scratch_before) const {
    return nest.scratch_bytes <= std::max(scratch_before, target_.scratch_limit);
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
    const auto keep_stored = [&] {
      for (const auto& [id, schedule] : merged) stages_[id].schedule = schedule;
    };
    // Tiles are boxes of the first root, and so cannot cut what that reduces.
    if (stages_[kept[0]].is_split() && !nest.stages[nest.roots[0]].is_split()) return keep_stored();
    LoopNest lean = nest_of(stages_, kept);
    lean.cuts.clear();
    for (const TileCut& cut : nest.cuts) carry_cut(nest, cut, lean, lean.cuts.emplace_back(kept.size()));
    lean = scheduler_.schedule(std::move(lean));
    if (lean.time < nest.time + spared && fits(lean, nest.scratch_bytes)) {
      nest = std::move(lean);
    } else {
      keep_stored();
    }
  }

  Stages& stages_;
  std::vector<LoopNest>& nests_;
  const CpuTarget& target_;
  Scheduler scheduler_;
};

}  // namespace pleat::PLEAT_DETAIL
