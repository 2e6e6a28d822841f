// Finds the stages whose reads or writes go beyond the cache.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <pleat/cpu/schedule/loop_nest.hpp>
#include <pleat/ir/loop_steps.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// The adjacent elements in each piece of a tile of `root`.
inline int64_t run_in_tile(const Stage& root, const Dims& tile) {
  int64_t run = 1;
  for (int i = root.rank - 1; i >= 0; --i) {
    const int64_t axis = root.schedule.order[i];
    if (root.extents[axis] > 1 && root.schedule.strides[axis] != run) break;
    run *= tile[axis];
  }
  return run;
}

inline Writes writes_of(const Stages& stages, const Stage& root, const Dims& tile, const CpuTarget& target) {
  const bool maps = root.is_map() && size_of(root.type) >= 4;
  if ((!maps && root.kind != StageKind::copy) || root.rank == 0 || root.bytes() <= target.streamed_bytes)
    return Writes::cached;
  const auto is_long = [&](int64_t run) { return run * size_of(root.type) >= target.streamed_run; };
  if (!is_long(run_in_tile(root, tile))) return Writes::cached;
  const LoopSteps steps(stages, root);
  const int inner = root.inner_axis();
  if (maps) return steps.run_from(inner) % lanes == 0 ? Writes::streamed : Writes::cached;
  return steps.is_adjacent(inner) && is_long(steps.run_from(inner)) ? Writes::streamed : Writes::collected;
}

inline bool reads_memory(const Stages& stages, const Stage& stage, const CpuTarget& target) {
  constexpr int64_t few_taps = 16;
  return stage.taps() <= few_taps &&
         std::any_of(stage.operands.begin(), stage.operands.end(), [&](const Access& access) {
           const Stage& source = stages[access.source];
           return source.kind == StageKind::load && source.bytes() > target.streamed_bytes;
         });
}

/// The size of all the tensors that a nest reads and writes.
inline int64_t bytes_touched(const LoopNest& nest) {
  std::vector<int64_t> bytes;  // by buffer
  const auto add = [&](const Stage& stage) {
    if (!stage.stored()) return;
    bytes.resize(std::max<size_t>(bytes.size(), stage.schedule.buffer + 1));
    bytes[stage.schedule.buffer] = std::max(bytes[stage.schedule.buffer], stage.bytes());
  };
  for (const int id : nest.members) {
    add(nest.stages[id]);
    for (const Access& access : nest.stages[id].operands) add(nest.stages[access.source]);
  }
  return std::accumulate(bytes.begin(), bytes.end(), int64_t{0});
}

inline void plan_traffic(LoopNest& nest, const CpuTarget& target) {
  for (const int id : nest.members) nest.tilings[id].reads_memory = reads_memory(nest.stages, nest.stages[id], target);
  if (bytes_touched(nest) <= 5 * target.streamed_bytes) return;
  const std::vector<int> reads = count_reads(nest.stages);
  for (const int id : nest.roots) {
    StageTiling& tiling = nest.tilings[id];
    if (reads[id] == 0) tiling.writes = writes_of(nest.stages, nest.stages[id], tiling.box, target);
    if (tiling.writes == Writes::collected) nest.scratch_bytes += product(tiling.box) * size_of(nest.stages[id].type);
  }
}

}  // namespace pleat::PLEAT_DETAIL
