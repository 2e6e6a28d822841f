// Rewrites of a graph's stages that come before any kernel is planned.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <pleat/cuda/lines.hpp>
#include <pleat/cuda/product.hpp>
#include <pleat/cuda/search.hpp>
#include <utility>
#include <vector>

namespace pleat::detail::gpu {

/// The threads that would best share one result of the last stage, which is a reduction.
inline int64_t lanes_of_last_stage(Work& work) {
  const Roots roots{static_cast<int>(work.stages.size()) - 1};
  const Stage original = work.stages.back();
  work.store(work.stages.back());
  Usages probed;
  const int64_t lanes =
      probe(work, roots, probe_budget, probed) ? Search(work, roots, probed).teams(true)->mapping.team.lanes : 1;
  work.drop_temporary();
  work.stages.back() = original;
  return lanes;
}

/// Into how many parts the last stage must be cut to fill the GPU. It depends on the shape alone, and so do results.
inline int64_t parts_of_last_stage(Work& work) {
  const Stage stage = work.stages.back();
  if (stage.multiplies) return parts_of_product(stage);
  const int64_t rounds = thresholds.serial_rounds;
  if (stage.kind != StageKind::compute || stage.taps() < 4 * rounds || stage.size() >= thresholds.full_threads)
    return 1;
  const int64_t lanes = lanes_of_last_stage(work);
  const int64_t threads = stage.size() * lanes;
  if (threads >= thresholds.full_threads || stage.taps() < lanes * 4 * rounds) return 1;
  const int64_t parts = std::min(16 * thresholds.full_threads / threads, 2 * stage.taps() / (lanes * rounds));
  return static_cast<int64_t>(std::bit_floor<uint64_t>(parts));
}

inline void split_last_stage(Work& work, int64_t count) {
  const Stage whole = work.stages.back();
  Stage& parts = work.stages.back();
  parts.part = {ceil_div(whole.taps(), count)};
  add_axis_of_parts(parts, count);
  work.store(parts);
  Stage merge = merging(whole, identity_access(static_cast<int>(work.stages.size()) - 1, parts.rank), Dims{count});
  merge.order = choose_order(work.stages, merge);
  merge.buffer = whole.buffer;
  merge.strides = whole.strides;
  work.stages.push_back(merge);
}

/// Splits the long reductions that have few results, sorts the updates of scatters, and stores whole lines.
inline void prepare(Work& work) {
  std::vector<int> ids;
  for (Stage stage : std::exchange(work.stages, {})) {
    for (Access& access : stage.operands) access.source = ids[access.source];
    if (stage.kind == StageKind::scatter && needs_whole_lines(stage)) {
      sort_updates(work.stages, stage);
      for (const int operand : {3, 4}) work.store(work.stages[stage.operands[operand].source]);
    }
    if (needs_whole_lines(stage) && !stage.stored()) work.store(stage);
    work.stages.push_back(stage);
    if (const int64_t count = parts_of_last_stage(work); count > 1) split_last_stage(work, count);
    ids.push_back(static_cast<int>(work.stages.size()) - 1);
  }
}

}  // namespace pleat::detail::gpu
