// Chooses the loop in which each stage of a nest is computed: that over the tiles, or that over a reduction's chunks.
#pragma once

#include <algorithm>
#include <cmath>
#include <pleat/cpu/schedule/demands.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// The innermost loop that holds both `a` and `b`. A loop's stage comes after all that is inside it.
inline int common_loop(const LoopNest& nest, int a, int b) {
  while (a != b && a != StageTiling::tile_loop && b != StageTiling::tile_loop) {
    int& inner = a < b ? a : b;
    inner = nest.tilings[inner].loop;
  }
  return a == b ? a : StageTiling::tile_loop;
}

/// Whether `stage` grows with the taps of `reduction`, unlike a padded input, which only gains a halo.
inline bool is_window_sized(const Stage& stage, const Stage& reduction, const CpuTarget& target) {
  // A deep matrix product needs its results in large tiles, so its operands must come a chunk at a time.
  // So must a scatter's, and an online softmax's for a mask to spare any of them.
  const bool is_chunked = reduction.takes_softmax || reduction.scatters_in_chunks() ||
                          (reduction.is_gemm() && reduction.taps() > 4 * target.chunk_taps);
  const bool deep = is_chunked && stage.size() >= reduction.taps();
  const double factor = deep ? 0 : std::max(2.0, std::sqrt(static_cast<double>(reduction.taps())));
  // The parts of a state do not grow with any taps.
  const int64_t size = stage.summarises_lines() ? stage.size() / stage.extents[stage.axis] : stage.size();
  return stage.may_be_fused() && static_cast<double>(size) >= factor * static_cast<double>(reduction.size());
}

/// Moves the stages of which each chunk needs the same box out of a reduction's loop, as a softmax's sums are moved out
/// of the product that reads it, and a scan out of the sum along its lines.
inline void hoist_invariants(LoopNest& nest, int loop) {
  const auto is_inside = [&](int id) { return nest.tilings[id].loop == loop; };
  const Stage& reduction = nest.stages[loop];
  const auto may_gain = [&](int id) {
    return is_inside(id) &&
           (reduction.is_gemm() || reduction.scatters_in_chunks() || nest.stages[id].makes_whole_lines());
  };
  if (std::none_of(nest.members.begin(), nest.members.end(), may_gain)) return;
  std::vector<int> upstream = members_of(nest.stages, {loop});
  upstream.pop_back();
  const auto demands_for = [&](const Box& box) {
    std::vector<Demand> demands(nest.stages.size());
    demand_operands(nest.stages, reduction, box, demands);
    propagate(nest.stages, upstream, demands);
    return demands;
  };
  const std::vector<Demand> one_tap = demands_for(whole_box(Dims(reduction.extents.size(), 1)));
  const std::vector<Demand> all_taps = demands_for(with_taps(reduction, whole_box(Dims(reduction.rank, 1))));
  for (const int id : upstream) {
    if (!is_inside(id) || !one_tap[id].any || one_tap[id].box != all_taps[id].box) continue;
    const std::vector<int> needed = members_of(nest.stages, {id});
    if (std::none_of(needed.begin(), needed.end() - 1, is_inside)) nest.tilings[id].loop = nest.tilings[loop].loop;
  }
}

/// A window-sized stage goes inside the loop of its reduction.
inline void place_stages(LoopNest& nest, const CpuTarget& target) {
  const Stages& stages = nest.stages;
  nest.tilings.assign(stages.size(), {});
  for (const int root : nest.roots) nest.tilings[root].loop = StageTiling::tile_loop;
  for (auto id = nest.members.rbegin(); id != nest.members.rend(); ++id) {
    const Stage& stage = stages[*id];
    int& loop = nest.tilings[*id].loop;
    while (loop != StageTiling::tile_loop && !is_window_sized(stage, stages[loop], target))
      loop = nest.tilings[loop].loop;
    for (const Access& access : stage.operands) {
      if (stages[access.source].stored()) continue;
      const bool is_base = stage.scatters_in_chunks() && &access == stage.operands.data();
      const int here = stage.reduces() && !is_base ? *id : loop;
      int& theirs = nest.tilings[access.source].loop;
      theirs = theirs == StageTiling::absent ? here : common_loop(nest, theirs, here);
    }
  }
  for (auto id = nest.members.rbegin(); id != nest.members.rend(); ++id) {
    if (stages[*id].reduces()) hoist_invariants(nest, *id);
  }
  for (const int id : nest.members) {
    for (int loop = nest.tilings[id].loop; loop != StageTiling::tile_loop; loop = nest.tilings[loop].loop)
      nest.tilings[loop].inside.push_back(id);
  }
}

}  // namespace pleat::PLEAT_DETAIL
