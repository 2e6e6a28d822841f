// Chooses a loop nest's tile, and the chunk of each reduction in it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <pleat/cpu/schedule/cost.hpp>
#include <pleat/cpu/schedule/loop_nest.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Half of an extent, in whole vectors while it is long.
inline int64_t halved(int64_t extent) {
  const int64_t half = ceil_div(extent, 2);
  return half > int64_t{2} * lanes ? ceil_div(half, lanes) * lanes : half;
}

/// Halves `extents`, which are of the stage's axes from `first` on, outermost first, until they hold at most `limit`.
inline void shrink_to(int64_t limit, Dims& extents, const Stage& stage, int first) {
  for (const int64_t axis : stage.schedule.order) {
    if (axis < first || axis - first >= extents.size()) continue;
    int64_t& extent = extents[axis - first];
    while (extent > 1 && product(extents) > limit) extent = halved(extent);
  }
}

inline Dims largest_chunk(const Stage& stage, const CpuTarget& target) {
  Dims chunk = stage.tap_extents();
  for (int64_t& extent : chunk) extent = std::max<int64_t>(extent, 1);
  if (stage.is_gemm()) {
    Dims depth = chunk.from(stage.first_summed() - stage.rank);
    shrink_to(target.chunk_taps * 3 / 2, depth, stage, stage.first_summed());
    std::copy_backward(depth.begin(), depth.end(), chunk.end());
  } else if (stage.kind == StageKind::compute) {
    // Integers do not round, and so their lanes are brought together less often.
    const int64_t abreast = !stage.reduces_along_vectors() ? 1 : is_floating(stage.type) ? 4 * lanes : 32 * lanes;
    shrink_to(target.chunk_taps * abreast, chunk, stage, stage.rank);
  }
  return chunk;
}

/// The chunks that the search for tiles may halve. A loop can put a reduction of each round in one nest, and a trial
/// for each would take seconds. So after the first few, one that is like an earlier one follows that.
class Chunks {
 public:
  /// Gives each reduction its largest chunk, and appends the extents that lead.
  Chunks(LoopNest& nest, const CpuTarget& target, std::vector<int64_t*>& extents) {
    constexpr size_t most_apart = 4;
    std::vector<Dims*> leaders;
    for (const int id : nest.members) {
      Dims& chunk = nest.tilings[id].chunk = largest_chunk(nest.stages[id], target);
      if (chunk.empty() || nest.tilings[id].inside.empty()) continue;
      const auto alike = std::find_if(leaders.rbegin(), leaders.rend(), [&](const Dims* own) { return *own == chunk; });
      if (leaders.size() >= most_apart && alike != leaders.rend()) {
        followers_.emplace_back(&chunk, *alike);
        continue;
      }
      leaders.push_back(&chunk);
      for (int64_t& extent : chunk) extents.push_back(&extent);
    }
  }

  void follow() const {
    for (const auto& [chunk, leader] : followers_) *chunk = *leader;
  }

 private:
  std::vector<std::pair<Dims*, const Dims*>> followers_;
};

/// Starts from one tile and keeps halving whichever extent gives the best estimate. Leaves the best one that it saw.
inline void choose_tiles(LoopNest& nest, const CpuTarget& target) {
  const Stage& root = nest.stages[nest.roots[0]];
  nest.tile = root.shape();
  if (root.is_split()) nest.tile.back() = 1;
  shrink_to(target.tile_outputs, nest.tile, root, 0);

  std::vector<int64_t*> extents;
  for (const int64_t axis : root.schedule.order) {
    if (axis >= root.rank) continue;
    if (const std::optional<int64_t> fixed = nest.may_cut(axis) ? nest.block_along(axis) : root.extents[axis]) {
      nest.tile[axis] = *fixed;
    } else {
      extents.push_back(&nest.tile[axis]);
    }
  }
  const Chunks chunks(nest, target, extents);

  Probes probes(nest);
  const auto estimate = [&] {
    chunks.follow();
    return Estimate::of(nest, target, probes);
  };
  double best_score = estimate();
  // Work that stays on one thread and in the cache would gain less from tiles than the search takes.
  const double cached = std::min(target.cycles.working_set, static_cast<double>(target.scratch_limit) / 8);
  if (nest.cycles <= target.cycles.thread && static_cast<double>(nest.scratch_bytes) <= cached) return;
  probes.add_far_corners();
  // The search takes longer than little work does, so there it ends at the first step that does not gain.
  const size_t patience = nest.cycles <= 8 * target.cycles.thread ? 1 : 6;
  std::vector<std::pair<int64_t*, int64_t>> since_best;  // each extent that was halved, and what it was
  while (since_best.size() < patience) {
    int64_t* choice = nullptr;
    double score = std::numeric_limits<double>::infinity();
    for (int64_t* extent : extents) {
      if (*extent == 1) continue;
      const int64_t old = std::exchange(*extent, halved(*extent));
      // Outer axes come first, and win when it makes no real difference.
      if (const double trial = estimate(); trial < score * 0.998) {
        score = trial;
        choice = extent;
      }
      *extent = old;
    }
    if (choice == nullptr) break;
    since_best.emplace_back(choice, std::exchange(*choice, halved(*choice)));
    if (score < best_score) {
      best_score = score;
      since_best.clear();
    }
  }
  for (; !since_best.empty(); since_best.pop_back()) *since_best.back().first = since_best.back().second;
  estimate();
}

}  // namespace pleat::PLEAT_DETAIL
