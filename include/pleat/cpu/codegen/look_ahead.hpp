// Tells the inner loops of one tile what the next will read and write, so that they can prefetch it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <pleat/cpu/codegen/tile_regions.hpp>
#include <pleat/cpu/schedule/demands.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Queues the runs of memory that a box covers, unless it is too large to stay in the cache until it is needed.
inline void expect(Emitter& out, const Region& region, const Box& box) {
  constexpr int64_t most_bytes = 256 << 10;
  if (is_empty(box)) return;
  Address first = region.first_of(box);
  Loops<1> loops;
  for (int axis = 0; axis < region.steps.size(); ++axis) {
    const int64_t step = region.steps[axis];
    if (step < 0) first.offset += step * (box[axis].size() - 1);
    if (step != 0 && box[axis].size() > 1) loops.push_back({box[axis].size(), {std::abs(step)}});
  }
  loops.sort_by([](const Loop<1>& loop) { return loop.steps[0]; });
  int64_t run = 1;
  Loops<1> outer;
  for (const auto& [extent, steps] : loops) {
    if (outer.empty() && steps[0] <= run + cache_line) {
      run += steps[0] * (extent - 1);
    } else if (!outer.empty() && steps[0] <= outer[0].steps[0] * outer[0].extent && steps[0] % outer[0].steps[0] == 0) {
      outer[0].extent += steps[0] / outer[0].steps[0] * (extent - 1);
    } else {
      outer.insert(0, {extent, steps});
    }
  }
  // A burst would fetch one line many times. The processor's own prefetcher follows a column's stride.
  if (run < cache_line / 2) return;
  if (count_points(outer) > std::min<int64_t>(most_bytes / run, Upcoming::most_runs)) return;
  const Loop<1> rows = pop_loop(outer);
  for_each_point(outer, [&](const auto& offsets) {
    const CallInput input{first + offsets[0], rows.steps[0], 1};
    out.call({expect_rows, {rows.extent, run}}, {&input, 1});
  });
}

/// Queues what the next tile reads and writes of the tensors that are too large for the cache.
inline void look_ahead(Emitter& out, const LoopNest& nest, const CpuTarget& target, const TileRegions& regions,
                       const std::vector<Demand>& demands) {
  uint64_t seen = 0;
  for (const int id : nest.members) {
    const Stage& stage = nest.stages[id];
    const auto& [any, box, share] = demands[id];
    if (!any) continue;
    // A gather that has fewer results than its source has elements may read any of those.
    const bool skips_source = stage.kind == StageKind::gather && box[stage.axis].size() < stage.spans[0].size();
    for (int i = skips_source ? 1 : 0; i < std::ssize(stage.operands); ++i) {
      const Stage& source = nest.stages[stage.operands[i].source];
      if (source.kind != StageKind::load || source.bytes() <= target.cached_bytes) continue;
      // The stages that read one tensor mostly read the same part of it.
      const uint64_t bit = uint64_t{1} << (source.schedule.buffer % 64);
      if ((std::exchange(seen, seen | bit) & bit) == 0)
        expect(out, regions.operand(id, i), operand_box(stage, i, with_taps(stage, box)));
    }
    if (stage.stored() && stage.bytes() > target.cached_bytes && nest.tilings[id].writes == Writes::cached)
      expect(out, regions.of_root(id), box);
  }
}

}  // namespace pleat::PLEAT_DETAIL
