// Chooses a kernel's schedule, by building the candidates and comparing their estimates.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <pleat/cuda/codegen/kernel_builder.hpp>
#include <set>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

inline constexpr int64_t probe_budget = 4000;
/// NVRTC takes about a second for this many.
inline constexpr int64_t statement_budget = 6000;

/// Evaluates one point of the roots. Bit `i` of a stage's sources then says whether it varies along their axis `i`.
/// Returns false, with what it has found, if the kernel would be too large.
inline bool probe(Work& work, const Roots& roots, int64_t budget, Usages& usage) {
  constexpr size_t most_parameters = 400;
  Memory code(work, budget);
  const Stage& root = work.stages[roots[0]];
  Point point;
  for (int axis = 0; axis < root.rank; ++axis)
    point.push_back(code.variable(text(axis), root.extents[axis], uint64_t{1} << axis));
  Evaluator evaluator(work, code);
  bool fits = true;
  try {
    for (const int id : roots) evaluator.compute(id, {point});
  } catch (const TooLarge&) {
    fits = false;
  }
  usage = std::move(evaluator.usage);
  return fits && code.parameters.size() <= most_parameters;
}

class Search {
 public:
  using Result = std::unique_ptr<KernelBuilder>;

  /// `probed` is what `probe` has found for the roots.
  Search(Work& work, const Roots& roots, const Usages& probed) : work_(work), roots_(roots), probed_(probed) {}

  /// Which axes a group owns, and how many threads it has. `for_full_gpu` leaves aside whether they are enough.
  Result groups(bool for_full_gpu = false) const {
    const auto time = [&](const KernelBuilder& kernel) {
      const bool full = for_full_gpu || kernel.mapping.threads() >= work_.target.full_threads;
      return std::max(kernel.cost.throughput, full ? 0 : kernel.cost.latency);
    };
    Result best;
    for (const uint64_t owned : ownerships()) {
      Result own;
      for (const ThreadMapping& mapping : starts(owned)) {
        if (mapping.threads() < work_.target.full_threads && mapping.rounds() > work_.target.serial_rounds) continue;
        Result kernel = try_mapping(mapping, best || own ? 2 * statement_budget : max_elements);
        if (!kernel) continue;
        if (!own || time(*kernel) < time(*own)) own = std::move(kernel);
      }
      if (own && (!best || own->cost.throughput * work_.target.least_gain < best->cost.throughput))
        best = std::move(own);
    }
    return best;
  }

  /// The best of two climbs: from single points, and from vectors, which may only pay together with a later step.
  Result tiles(Result start) const {
    ThreadMapping vectors = start->mapping;
    // A larger tile may change the order of a sum, which must not depend on the card.
    if (vectors.threads() < (longest_reduction() > 0 ? work_.target.full_threads : work_.target.card_threads()))
      return start;
    Result best = climb(std::move(start));
    if (vectors.group.lanes > 1 || vectors.grid.runs.empty() || vectors.grid.runs.back().extent < 4 ||
        best->mapping.grid.runs.back().tile >= 4)
      return best;
    vectors.grid.runs.back().tile = 4;
    Result other = try_tiles(vectors);
    if (other) other = climb(std::move(other));
    return std::move(other && other->cost.throughput < best->cost.throughput * 1.02 ? other : best);
  }

 private:
  static constexpr int64_t largest_tile = 32;

  /// Takes the best step toward larger tiles for as long as one pays.
  Result climb(Result best) const {
    for (int step = 0; step < 5; ++step) {
      Result next;
      for (const ThreadMapping& mapping : steps_from(best->mapping)) {
        Result kernel = try_tiles(mapping);
        // Inner axes come first, and win when it makes no real difference.
        if (kernel && (!next || kernel->cost.throughput * 1.02 < next->cost.throughput)) next = std::move(kernel);
      }
      if (!next || next->cost.throughput * work_.target.least_gain >= best->cost.throughput) break;
      best = std::move(next);
    }
    return best;
  }

  /// The estimate assumes a full GPU, so tiles must leave enough threads, unless each of those is soon done.
  Result try_tiles(const ThreadMapping& mapping) const {
    const bool leaves_gpu_idle =
        mapping.threads() < work_.target.full_threads && longest_reduction() > work_.target.serial_rounds;
    return leaves_gpu_idle ? nullptr : try_mapping(mapping, statement_budget);
  }

  Result try_mapping(const ThreadMapping& mapping, int64_t budget) const {
    try {
      return std::make_unique<KernelBuilder>(work_, roots_, mapping, budget);
    } catch (const TooLarge&) {
      return nullptr;
    }
  }

  const Stage& root() const { return work_.stages[roots_[0]]; }

  /// In taps. It is 0 if the kernel has none.
  int64_t longest_reduction() const {
    int64_t longest = 0;
    for (const auto& [id, usage] : probed_) {
      if (const Stage& stage = work_.stages[id]; stage.reduces()) longest = std::max(longest, stage.taps());
    }
    return longest;
  }

  /// The sets of axes that a group might own: none, and for each reduction or costly map of windows, the root's axes
  /// along which it is broadcast.
  std::set<uint64_t> ownerships() const {
    uint64_t all = 0;
    for (int axis = 0; axis < root().rank; ++axis) all |= root().extents[axis] > 1 ? uint64_t{1} << axis : 0;
    std::set<uint64_t> sets{0};
    for (const auto& [id, usage] : probed_) {
      const Stage& stage = work_.stages[id];
      // What was cut into parts has too few results to keep the GPU busy.
      if (stage.kind != StageKind::compute || merges_parts(work_.stages, stage)) continue;
      const bool costly_taps = stage.kernel->cost >= Operation::costly && usage.points > 4;
      if (stage.reduces() || costly_taps) sets.insert(all & ~usage.sources);
    }
    return sets;
  }

  std::vector<ThreadMapping> starts(uint64_t owned) const {
    ThreadMapping alone;
    for (const Tiling::Run& run :
         Tiling::over(root().extents, memory_order(root().schedule.strides), 0, root().rank).runs) {
      ((owned >> run.axis & 1) != 0 ? alone.owned : alone.grid).runs.push_back(run);
    }

    int64_t longest = 0;
    for (const auto& [id, usage] : probed_) {
      const Stage& stage = work_.stages[id];
      if (stage.kind == StageKind::compute && (usage.sources & (owned | Value::from_counter)) == 0)
        longest = std::max(longest, stage.taps());
    }
    if (root().is_split()) longest = root().taps() >= 1024 ? 4096 : longest;
    std::vector<ThreadMapping> mappings{alone};
    if (const int lanes = ThreadGroup::lanes_for(std::max(longest, product(alone.owned.extents()))); longest > 4) {
      for (const ThreadGroup group : {ThreadGroup{lanes, 4}, ThreadGroup{lanes, 4, 1, true}, ThreadGroup{lanes}})
        mappings.push_back({alone.grid, alone.owned, group});
    }
    return mappings;
  }

  static std::vector<ThreadMapping> steps_from(const ThreadMapping& from) {
    std::vector<ThreadMapping> steps;
    const ThreadGroup& group = from.group;
    if (group.lanes > 1 || !from.owned.runs.empty()) {
      const auto with = [&](int64_t width, int64_t height) {
        if (width * height <= 16) steps.push_back({from.grid, from.owned, {group.lanes, width, height, group.flat}});
      };
      for (const int64_t factor : {2, 4}) {
        with(group.width * factor, group.height);
        if (group.lanes > 1 && !group.flat) with(group.width, group.height * factor);
      }
    }
    for (Tiling& grid : grids_from(from.grid)) steps.push_back({std::move(grid), from.owned, group});
    return steps;
  }

  static std::vector<Tiling> grids_from(const Tiling& from) {
    std::vector<Tiling> grids;
    const int last = static_cast<int>(from.runs.size()) - 1;
    const int64_t size = product(from.tile());
    const auto with_tile = [&](int run, int64_t tile, Tiling::Pattern pattern) {
      if (size / from.runs[run].tile * tile > largest_tile || (run < last && tile > 8)) return;
      grids.push_back({from.runs, pattern});
      grids.back().runs[run].tile = tile;
    };
    const auto moved = [&](int run, int to, Tiling::Pattern pattern) {
      Tiling& grid = grids.emplace_back(Tiling{from.runs, pattern});
      std::rotate(grid.runs.begin() + run, grid.runs.begin() + run + 1, grid.runs.begin() + to + 1);
    };
    using enum Tiling::Pattern;
    for (int run = last; run >= (from.pattern == flat ? last : 0); --run) {
      const auto [axis, extent, tile] = from.runs[run];
      // The outermost of many axes is apt to be a batch, and a tile along it would make a new kernel of each size.
      if (run == 0 && last >= 2) break;
      for (const int64_t factor : {2, 4}) {
        if (tile * factor <= extent || from.pattern == flat) with_tile(run, tile * factor, from.pattern);
      }
      if (from.pattern != rows) continue;
      if (extent < 8 && tile == 1 && !std::has_single_bit<uint64_t>(extent)) with_tile(run, extent, rows);
      if (run == last && run > 0 && size == 1 && extent % 4 != 0) with_tile(run, 4, flat);
      if (run < last && size == 1) moved(run, last, rows);
      if (run < last && tile > 1) moved(run, last - 1, blocks);
    }
    return grids;
  }

  Work& work_;
  const Roots& roots_;
  const Usages& probed_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
