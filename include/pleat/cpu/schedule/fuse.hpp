// Fusion: decides which stages are stored, and so cuts the stages into loop nests. Everything else lives in scratch.
//
// It starts from what a careful user would store, and merges a temporary into its readers only where the cost model
// shows a gain. So a lazy block does not lose to the same one with its layers stored.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/cpu/schedule/partition.hpp>
#include <pleat/cpu/schedule/scheduler.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class Fusion {
 public:
  Fusion(Stages& stages, const CpuTarget& target)
      : stages_(stages), target_(target), partition_(stages, target), scheduler_(target), nests_(stages.size()) {}

  /// Returns the nests, tiled, in the order of their roots.
  std::vector<LoopNest> run() {
    do {
      for (const int id : partition_.shared_stages()) store(id);
    } while (!tile_nests());
    // The huge temporaries go first, so that what is decided for the others does not count on their being stored.
    try_to_merge_each([&](int id) { return !partition_.is_ordinary(id); });
    // Of a stage and its map, which cost as much to store, it is the map that should stay. Else each reader repeats it.
    try_to_merge_each([&](int id) { return only_feeds_stored_map(id); });
    try_to_merge_each([](int /*id*/) { return true; });
    std::erase_if(nests_, [](const LoopNest& nest) { return nest.roots.empty(); });
    return std::move(nests_);
  }

 private:
  void store(int id) {
    for (const int reader : partition_.nests_reading(id)) nests_[reader] = {};
    partition_.store(id);
  }

  /// Tiles the nests that are not yet tiled. Returns false if one of them had to be changed.
  bool tile_nests() {
    bool are_all_tiled = true;
    for (auto id = static_cast<int>(stages_.size()) - 1; id >= 0; --id) {
      if (partition_.roots(id).empty() || !nests_[id].roots.empty()) continue;
      nests_[id] = scheduler_.schedule(nest_of(stages_, partition_.roots(id)));
      if (part_readers(id) || store_crowded_parts(nests_[id]) || store_wasted_stage(nests_[id])) are_all_tiled = false;
    }
    return are_all_tiled;
  }

  /// A tile that reduces both the rows and the columns of a huge stage needs all of it. Such readers get nests of their
  /// own, so that it need not be stored. Returns whether that has changed the nest `id`.
  bool part_readers(int id) {
    const LoopNest& nest = nests_[id];
    const auto is_too_large = [&](int own) {
      return !partition_.is_ordinary(nest.origins[own]) && !nest.stages[own].stored() &&
             product(nest.tilings[own].box) * size_of(nest.stages[own].type) > target_.scratch_limit;
    };
    const auto huge = std::find_if(nest.members.begin(), nest.members.end(), is_too_large);
    if (huge == nest.members.end()) return false;
    std::vector<int> summaries = partition_.summaries_of([&](int stage) { return stage == nest.origins[*huge]; });
    std::erase_if(summaries, [&](int stage) { return stages_[stage].stored(); });
    if (summaries.empty() && nest.roots.size() == 1) return false;
    if (summaries.empty()) partition_.part_outputs(id);
    nests_[id] = {};
    for (const int summary : summaries) store(summary);
    return true;
  }

  /// Each part of a join has scratch of its own, so hundreds of them make the tiles tiny and too many for a program.
  /// Each tile would then go through all the stages. Returns whether it has stored the last join's operands for that.
  bool store_crowded_parts(const LoopNest& nest) {
    const int64_t members = std::ssize(nest.members);
    if (members <= target_.nest_stages || nest.tiles <= 512 || product(nest.tile) >= 4 * members) return false;
    const auto is_join = [&](int id) { return nest.stages[id].kind == StageKind::join; };
    const auto join = std::find_if(nest.members.rbegin(), nest.members.rend(), is_join);
    if (join == nest.members.rend() || !partition_.is_ordinary(nest.origins[*join])) return false;
    std::vector<int> parts = sources_of(stages_[nest.origins[*join]]);
    std::erase_if(parts, [&](int id) { return stages_[id].stored() || !partition_.is_ordinary(id); });
    for (const int part : parts) store(part);
    return !parts.empty();
  }

  bool store_wasted_stage(const LoopNest& nest) {
    std::optional<int> stage = repeated_stage(nest);
    if (!stage) stage = repeated_huge_stage(nest);
    if (!stage) stage = overflowing_stage(nest);
    if (!stage) stage = serial_stage(nest);
    if (!stage) stage = slivering_stage(nest);
    if (!stage) stage = fragmented_stage(nest);
    if (stage) store(nest.origins[*stage]);
    return stage.has_value();
  }

  /// What a temporary costs beside the cycles that write and read it. A huge one has to save much more than that.
  double storing_cycles(int id) const {
    const auto bytes = static_cast<double>(stages_[id].bytes());
    const double per_byte = partition_.is_ordinary(id)
                                ? target_.cycles.temporary_byte * std::clamp(bytes / (8 << 20), 1.0, 4.0)
                                : target_.cycles.huge_byte * std::max(1.0, bytes / (256 << 20));
    return static_cast<double>(target_.tolerated_waste) + per_byte * bytes;
  }

  /// What each thread holds whole gains nothing from the cache.
  static bool is_held_whole(const LoopNest& nest, int id) { return nest.tilings[id].box == nest.stages[id].shape(); }

  /// The last stage of an ordinary size that tiles compute again at a real cost.
  std::optional<int> repeated_stage(const LoopNest& nest) const {
    const double useful = useful_cycles(nest);
    for (auto id = nest.members.rbegin(); id != nest.members.rend(); ++id) {
      const double times = repeats(nest, *id);
      if (nest.stages[*id].stored() || times <= 1.25 || !partition_.is_ordinary(nest.origins[*id])) continue;
      const double wasted = upstream_cycles(nest, *id) * (1 - 1 / times);
      if (wasted > std::max(storing_cycles(nest.origins[*id]), useful / (is_held_whole(nest, *id) ? 8 : 4))) return *id;
    }
    return std::nullopt;
  }

  /// The last huge stage that tiles compute more than twice over, and that takes much of their time.
  std::optional<int> repeated_huge_stage(const LoopNest& nest) const {
    const double useful = useful_cycles(nest);
    for (auto id = nest.members.rbegin(); id != nest.members.rend(); ++id) {
      const Stage& stage = nest.stages[*id];
      if (stage.stored() || stage.kind != StageKind::compute || repeats(nest, *id) <= 2) continue;
      if (partition_.is_ordinary(nest.origins[*id])) continue;
      // Where several stages add up to much waste, a reduction is stored even for its share of it.
      const double tolerated = is_held_whole(nest, *id)                         ? useful / 8
                               : stage.reduces() && nest.cycles > 1.75 * useful ? useful / 3
                                                                                : useful;
      if (upstream_cycles(nest, *id) > std::max(storing_cycles(nest.origins[*id]), tolerated)) return *id;
    }
    return std::nullopt;
  }

  /// If a nest overflows scratch, the stage with the largest box. A huge one counts only if that is much of it.
  std::optional<int> overflowing_stage(const LoopNest& nest) const {
    if (!overflows(nest, target_)) return std::nullopt;
    std::optional<int> largest;
    for (const int id : nest.members) {
      const Stage& stage = nest.stages[id];
      const int64_t box = product(nest.tilings[id].box);
      const bool may_store =
          partition_.is_ordinary(nest.origins[id]) || (stage.kind != StageKind::iota && box >= stage.size() / 4);
      if (!stage.stored() && may_store && (!largest || box >= product(nest.tilings[*largest].box))) largest = id;
    }
    return largest;
  }

  /// If a nest has much work in too few tiles for the threads, as the mean of the losses of rows has: the last stage
  /// that has more results than that, and a good part of the work behind it.
  std::optional<int> serial_stage(const LoopNest& nest) const {
    constexpr int64_t enough_tiles = 8;
    if (nest.tiles >= enough_tiles || nest.cycles / static_cast<double>(nest.tiles) < 8 * target_.cycles.thread)
      return std::nullopt;
    for (auto id = nest.members.rbegin(); id != nest.members.rend(); ++id) {
      const int origin = nest.origins[*id];
      if (stages_[origin].stored() || !partition_.is_ordinary(origin) || stages_[origin].size() < 4 * nest.tiles)
        continue;
      if (upstream_cycles(nest, *id) > std::max(2 * storing_cycles(origin), nest.cycles / 4)) return *id;
    }
    return std::nullopt;
  }

  /// If the tiles are slivers of a tall table: the last summary of its columns, for which each needs all the rows.
  std::optional<int> slivering_stage(const LoopNest& nest) const {
    const Stage& root = nest.stages[nest.roots[0]];
    if (root.rank < 2 || root.reduces() || product(nest.tile) < target_.scratch_limit / cache_line / 4)
      return std::nullopt;
    if (nest.tile[root.inner_axis()] >= std::min<int64_t>(root.extents[root.inner_axis()], lanes)) return std::nullopt;
    for (auto id = nest.members.rbegin(); id != nest.members.rend(); ++id) {
      const Stage& stage = nest.stages[*id];
      if (!stage.stored() && is_heavy(nest.stages, stage) && stage.size() <= root.size() / 64) return *id;
    }
    return std::nullopt;
  }

  /// The last regroup whose sources come in boxes so small that much of the time goes to starting them. That happens
  /// where a reader goes across the merged axes, so that any larger box would span all that lies between.
  std::optional<int> fragmented_stage(const LoopNest& nest) const {
    for (auto id = nest.members.rbegin(); id != nest.members.rend(); ++id) {
      const Stage& stage = nest.stages[*id];
      if (stage.kind != StageKind::regroup || stage.stored() || !partition_.is_ordinary(nest.origins[*id])) continue;
      const StageTiling& tiling = nest.tilings[*id];
      const double boxes = tiling.points / std::max(static_cast<double>(product(tiling.box)), 1.0);
      const double starting = boxes * target_.cycles.stage * static_cast<double>(members_of(nest.stages, {*id}).size());
      if (starting > std::max(storing_cycles(nest.origins[*id]), nest.cycles / 4)) return *id;
    }
    return std::nullopt;
  }

  /// The cycles that a nest spends on a stage and on all that it reads.
  static double upstream_cycles(const LoopNest& nest, int last) {
    double cycles = 0;
    for (const int id : members_of(nest.stages, {last})) cycles += nest.tilings[id].cycles;
    return cycles;
  }

  /// Where the estimates are this close, the plan with less memory wins.
  static constexpr double merging_favour = 0.97;

  /// Whether just one nest reads a temporary, and that makes a temporary map which is no larger.
  bool only_feeds_stored_map(int id) const {
    const std::vector<int> readers = partition_.nests_reading(id);
    if (readers.size() != 1 || !partition_.is_temporary(readers[0])) return false;
    return stages_[readers[0]].is_map() && stages_[readers[0]].bytes() <= stages_[id].bytes();
  }

  /// From the last temporary to the first.
  void try_to_merge_each(const auto& is_chosen) {
    for (auto id = static_cast<int>(stages_.size()) - 1; id >= 0; --id) {
      if (partition_.is_temporary(id) && !stages_[id].must_be_stored() && is_chosen(id)) try_to_merge(id);
    }
  }

  /// Computes a temporary in each nest that reads it, if that is expected to take less time.
  void try_to_merge(int id) {
    const std::vector<int> readers = partition_.nests_reading(id);
    if (partition_.is_ordinary(id) && readers.size() > most_copies(nests_[id])) return;
    if (is_not_worth_a_trial(id, readers)) return;
    double gain = nests_[id].time + std::max(storing_cycles(id), repeating_allowance(id, readers));
    partition_.merge(id);
    std::vector<LoopNest> merged;
    for (const int reader : readers) {
      LoopNest nest = nest_of(stages_, partition_.roots(reader));
      if (partition_.is_ordinary(id) && is_too_long(nest, target_)) return partition_.store(id);
      nest = scheduler_.schedule(std::move(nest));
      gain -= merging_favour * nest.time - nests_[reader].time;
      if (gain < 0 || overflows(nest, target_, nests_[reader].scratch_bytes)) return partition_.store(id);
      merged.push_back(std::move(nest));
    }
    for (size_t i = 0; i < readers.size(); ++i) nests_[readers[i]] = std::move(merged[i]);
    nests_[id] = {};
  }

  /// A trial takes longer the more stages its nests have. In a long loop, those that gather a little work from each
  /// round would take half the time of planning, and gain nothing that can be measured.
  bool is_not_worth_a_trial(int id, const std::vector<int>& readers) const {
    if (stages_.size() <= 512 || !partition_.is_ordinary(id) || nests_[id].cycles > target_.cycles.thread) return false;
    size_t tried = 0;
    for (const int reader : readers) tried += nests_[reader].stages.size() + nests_[id].stages.size();
    return tried > 32;
  }

  /// The time that may go to computing a huge product of 32 MB or more again, whatever that is for each byte.
  double repeating_allowance(int id, const std::vector<int>& readers) const {
    if (partition_.is_ordinary(id) || !stages_[id].is_gemm() || stages_[id].bytes() < (32 << 20)) return 0;
    double time = nests_[id].time;
    for (const int reader : readers) time += nests_[reader].time;
    return target_.cycles.huge_product_share * time;
  }

  /// How many nests may each compute the stages of this one.
  static size_t most_copies(const LoopNest& nest) {
    const auto heavy = [&](int id) { return is_heavy(nest.stages, nest.stages[id]); };
    return std::any_of(nest.members.begin(), nest.members.end(), heavy) ? 1 : 4;
  }

  Stages& stages_;
  const CpuTarget& target_;
  Partition partition_;
  Scheduler scheduler_;
  std::vector<LoopNest> nests_;  // by their first roots
};

}  // namespace pleat::PLEAT_DETAIL
