// Adds stages to a plan, and cuts a long reduction into parts that threads can share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/plan/boxes.hpp>
#include <pleat/plan/order.hpp>
#include <pleat/plan/stage.hpp>
#include <pleat/plan/tuning.hpp>

namespace pleat::detail {

/// Adds a stage whose order is chosen, unless an equal one is there. Returns its number.
inline int add_arranged(Stages& stages, const Stage& stage) {
  const auto id = static_cast<int>(std::find(stages.begin(), stages.end(), stage) - stages.begin());
  if (id == std::ssize(stages)) stages.push_back(stage);
  return id;
}

/// Adds a stage as it is, and returns its results.
inline Access add_stage(Stages& stages, Stage stage) {
  arrange(stages, stage);
  return identity_access(add_arranged(stages, stage), stage.rank);
}

/// The reduction that finishes `stage`'s work, given partial results that are indexed by its results and `taps`.
inline Stage merging(const Stage& stage, const Access& partials, DimsRef taps) {
  Stage merge{StageKind::compute, stage.type, stage.extents.first(stage.rank), stage.rank, {partials}};
  merge.extents.append(taps);
  merge.kernel = stage.kernel->merge;
  merge.slot = stage.slot;
  return merge;
}

/// Gives a reduction a last result axis, which counts its parts and is outermost in memory.
inline void add_axis_of_parts(Stage& stage, int64_t count) {
  const int place = stage.rank++;
  stage.extents.insert(place, count);
  for (Access& access : stage.operands) {
    access.steps.insert(access.steps.begin() + place, Dims(access.origin.size(), 0));
  }
  for (int64_t& axis : stage.order) axis += axis >= place ? 1 : 0;
  stage.order.insert(0, place);
}

/// Cuts a long reduction into parts, if it has too few results to share among threads or is too long to sum well.
/// The parts depend on the shape alone, so the result does not depend on the threads.
inline std::optional<Access> split_into_parts(Stages& stages, Stage stage, bool for_cpu) {
  constexpr int64_t enough_for_threads = 64;
  constexpr int64_t most = 1024;
  arrange(stages, stage);
  const int64_t independent = stage.reduces_along_vectors() ? stage.size() : stage.size() / (int64_t{8} * lanes);
  int64_t wanted = std::min(stage.taps() / (8 * tuning.part_taps), most);
  if (independent < 8) {
    const int64_t worthwhile = std::min(product(stage.extents) / tuning.part_taps, stage.taps() / tuning.chunk_taps);
    wanted = std::max(wanted, std::min(worthwhile, enough_for_threads));
  }
  if (stage.multiplies && for_cpu) {
    // Small tiles of a product's results would each read the operands again.
    const int64_t tiles = ceil_div(stage.size(), tuning.chunk_taps * tuning.chunk_taps / 4 + 1);
    wanted = std::max(wanted, std::min(enough_for_threads / 2 / tiles, stage.taps() / (4 * tuning.chunk_taps)));
  }
  if (wanted < 4) return std::nullopt;

  Stage parts = stage;
  const Box taps = whole_box(stage.extents.from(stage.rank));
  parts.part = stage.extents.from(stage.rank);
  for (const int64_t axis : stage.order) {
    if (axis < stage.rank) continue;
    int64_t& extent = parts.part[axis - stage.rank];
    while (extent > 1 && count_tiles(taps, parts.part) < wanted) extent = ceil_div(extent, 2);
  }
  const int64_t count = count_tiles(taps, parts.part);
  add_axis_of_parts(parts, count);
  stages.push_back(parts);
  const Access partials = identity_access(static_cast<int>(stages.size()) - 1, parts.rank);
  return add_stage(stages, merging(stage, partials, Dims{count}));
}

}  // namespace pleat::detail
