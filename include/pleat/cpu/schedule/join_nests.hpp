// Joins loop nests that go over the same memory, so that one pass does the work of several. Their roots need only have
// some axes in common, and tiles cut no others.
//
//   before:  for rows: m[i] = mean(x[i, :]);   for rows: v[i] = var(x[i, :], m[i]);   for tiles: y[i, j] = ...
//   after:   for rows: m[i] = mean(x[i, :]),   v[i] = var(x[i, :], m[i]),   y[i, :] = ...
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/cpu/plan.hpp>
#include <pleat/cpu/schedule/common_cuts.hpp>
#include <pleat/cpu/schedule/partition.hpp>
#include <pleat/cpu/schedule/scheduler.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class NestJoining {
 public:
  /// The plan's nests are in the order in which they run, and its temporaries have no buffers yet.
  explicit NestJoining(CpuPlan& plan) : plan_(plan), target_(plan.target), scheduler_(plan.target) {}

  void run() {
    constexpr int look_back = 8;
    for (LoopNest& nest : plan_.nests) {
      done_.push_back(std::move(nest));
      const auto last = static_cast<int>(done_.size()) - 1;
      for (int later = last, earlier = last - 1; earlier >= std::max(last - look_back, 0); --earlier)
        later = try_to_join(earlier, later);
    }
    std::vector<int> users(plan_.stages.size(), 0);
    for (const LoopNest& nest : done_) {
      for (const int id : nest.origins) ++users[id];
    }
    for (LoopNest& nest : done_) merge_private_roots(nest, users);
    plan_.nests = std::move(done_);
  }

 private:
  /// A nest's number for one of the plan's stages.
  static std::optional<int> find(const LoopNest& nest, int origin) {
    const auto at = std::find(nest.origins.begin(), nest.origins.end(), origin);
    return at == nest.origins.end() ? std::nullopt : std::optional<int>(at - nest.origins.begin());
  }

  static bool reads(const LoopNest& reader, const LoopNest& writer) {
    return std::any_of(writer.roots.begin(), writer.roots.end(),
                       [&](int root) { return find(reader, writer.origins[root]).has_value(); });
  }

  /// The bytes of an input that a nest reads, at most.
  static int64_t bytes_read(const LoopNest& nest, int input) {
    int64_t points = 0;
    for (const Stage& stage : nest.stages) {
      for (const Access& access : stage.operands) {
        if (access.source == input) points = std::max(points, product(stage.extents));
      }
    }
    return std::min(points, nest.stages[input].size()) * size_of(nest.stages[input].type);
  }

  /// The inputs of `a` that `b` reads too.
  struct SharedInputs {
    SharedInputs(const LoopNest& a, const LoopNest& b) {
      int64_t most = 0;
      for (int id = 0; id < a.members[0]; ++id) {
        const std::optional<int> other = find(b, a.origins[id]);
        const int64_t own = other ? std::min(bytes_read(a, id), bytes_read(b, *other)) : 0;
        if (own > std::exchange(most, std::max(most, own))) largest = a.origins[id];
        bytes += static_cast<double>(own);
      }
    }

    double bytes = 0;
    int largest = 0;
  };

  /// One of the two moves to the other, past nests that do not depend on the order. Returns where the later one's work
  /// is afterwards.
  int try_to_join(int earlier, int later) {
    const LoopNest& a = done_[earlier];
    const LoopNest& b = done_[later];
    // Little work would gain less than the trial takes.
    if ((a.cycles + b.cycles) / 4 < static_cast<double>(target_.tolerated_waste)) return later;
    const auto first = done_.begin() + earlier + 1;
    const auto last = done_.begin() + later;
    const bool may_delay_a = std::none_of(first, last, [&](const LoopNest& between) { return reads(between, a); });
    const bool may_advance_b = std::none_of(first, last, [&](const LoopNest& between) { return reads(b, between); });
    std::optional<LoopNest> both = may_delay_a || may_advance_b ? joined(a, b) : std::nullopt;
    if (!both) return later;
    done_[may_advance_b ? earlier : later] = std::move(*both);
    done_.erase(done_.begin() + (may_advance_b ? later : earlier));
    return may_advance_b ? earlier : later - 1;
  }

  /// One nest for the work of two, if that is possible and expected to be faster.
  std::optional<LoopNest> joined(const LoopNest& a, const LoopNest& b) {
    const SharedInputs shared(a, b);
    const bool is_chain = reads(b, a);
    if (shared.bytes == 0 && !is_chain) return std::nullopt;
    Roots roots;
    for (const LoopNest* own : {&a, &b}) {
      for (const int root : own->roots) insert_sorted(roots, own->origins[root]);
    }
    LoopNest both = nest_of(plan_.stages, roots);
    if (is_too_long(both, target_)) return std::nullopt;
    both.cuts = common_cuts(both, a, b, is_chain ? std::nullopt : find(both, shared.largest));
    if (both.cuts.empty()) return std::nullopt;

    both = scheduler_.schedule(std::move(both));
    // The second reader finds a tile's part of the inputs in the cache only if that is small.
    const bool is_cached = shared.bytes / static_cast<double>(both.tiles) <= 4 * target_.cycles.working_set;
    const double spared = target_.cycles.nest + (is_cached ? shared.bytes * target_.cycles.byte : 0);
    const bool gains = both.time < a.time + b.time + spared;
    return gains && fits(both, std::max(a.scratch_bytes, b.scratch_bytes)) ? std::optional(std::move(both))
                                                                           : std::nullopt;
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
      Stage& stage = plan_.stages[id];
      if (users[id] > 1 || stage.schedule.buffer != Partition::some_buffer || stage.must_be_stored()) {
        kept.push_back(id);
        continue;
      }
      merged.emplace_back(id, stage.schedule);
      stage.unstore();
      spared += static_cast<double>(stage.bytes()) * target_.cycles.temporary_byte;
    }
    if (merged.empty()) return;
    LoopNest lean = nest_of(plan_.stages, kept);
    lean.cuts.clear();
    for (const TileCut& cut : nest.cuts) carry_cut(nest, cut, lean, lean.cuts.emplace_back(kept.size()));
    lean = scheduler_.schedule(std::move(lean));
    if (lean.time < nest.time + spared && fits(lean, nest.scratch_bytes)) {
      nest = std::move(lean);
    } else {
      for (const auto& [id, schedule] : merged) plan_.stages[id].schedule = schedule;
    }
  }

  CpuPlan& plan_;
  const CpuTarget& target_;
  Scheduler scheduler_;
  std::vector<LoopNest> done_;
};

}  // namespace pleat::PLEAT_DETAIL
