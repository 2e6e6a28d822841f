// Finds the stages whose reads or writes go beyond the cache.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <pleat/plan/order.hpp>
#include <pleat/plan/pass.hpp>
#include <pleat/plan/tuning.hpp>
#include <vector>

namespace pleat::detail {

/// The adjacent elements in each piece of a tile of `root`.
inline int64_t run_in_tile(const Stage& root, const Dims& tile) {
  int64_t run = 1;
  for (int i = root.rank - 1; i >= 0; --i) {
    const int64_t axis = root.order[i];
    if (root.extents[axis] > 1 && root.strides[axis] != run) break;
    run *= tile[axis];
  }
  return run;
}

inline Writes writes_of(const Stages& stages, const Stage& root, const Dims& tile) {
  const bool maps = root.kind == StageKind::compute && !root.reduces() && size_of(root.type) >= 4;
  if ((!maps && root.kind != StageKind::copy) || root.rank == 0 || root.bytes() <= tuning.streamed_bytes)
    return Writes::cached;
  const auto is_long = [&](int64_t run) { return run * size_of(root.type) >= tuning.streamed_run; };
  if (!is_long(run_in_tile(root, tile))) return Writes::cached;
  const LoopSteps steps(stages, root);
  const auto inner = static_cast<int>(root.order.back());
  if (maps) return steps.run_from(inner) % lanes == 0 ? Writes::streamed : Writes::cached;
  return steps.is_adjacent(inner) && is_long(steps.run_from(inner)) ? Writes::streamed : Writes::collected;
}

inline bool reads_memory(const Stages& stages, const Stage& stage) {
  constexpr int64_t few_taps = 16;
  return stage.taps() <= few_taps &&
         std::any_of(stage.operands.begin(), stage.operands.end(), [&](const Access& access) {
           return stages[access.source].stored() && stages[access.source].bytes() > tuning.streamed_bytes;
         });
}

/// Of the tensors that a pass reads and writes.
inline int64_t bytes_touched(const Stages& stages, const Pass& pass) {
  std::vector<int64_t> bytes;  // by buffer
  const auto add = [&](const Stage& stage) {
    if (!stage.stored()) return;
    bytes.resize(std::max<size_t>(bytes.size(), stage.buffer + 1));
    bytes[stage.buffer] = std::max(bytes[stage.buffer], stage.bytes());
  };
  for (const int id : pass.members) {
    add(stages[id]);
    for (const Access& access : stages[id].operands) add(stages[access.source]);
  }
  return std::accumulate(bytes.begin(), bytes.end(), int64_t{0});
}

inline void plan_traffic(const Stages& stages, Pass& pass) {
  for (const int id : pass.members) pass.steps[id].reads_memory = reads_memory(stages, stages[id]);
  if (bytes_touched(stages, pass) <= 5 * tuning.streamed_bytes) return;
  for (const int id : pass.roots) {
    pass.steps[id].writes = writes_of(stages, stages[id], pass.tile);
    if (pass.steps[id].writes == Writes::collected) pass.scratch_bytes += product(pass.tile) * size_of(stages[id].type);
  }
}

}  // namespace pleat::detail
