// The pieces from which rewrites build a reduction in several steps.
#pragma once

#include <cstdint>
#include <pleat/passes/builder.hpp>

namespace pleat::PLEAT_DETAIL {

/// The reduction that finishes `stage`'s work, given partial results that are indexed by its results and `taps`.
inline Stage merging(const Stage& stage, const Access& partials, DimsRef taps) {
  Stage merge{StageKind::compute, stage.type, stage.shape(), stage.rank, {partials}, stage.kernel->merge, stage.slot};
  merge.extents.append(taps);
  return merge;
}

/// The map that finishes `stage`'s work, given the reductions of two sets of its taps.
inline Stage combining(const Stage& stage, const Access& a, const Access& b) {
  return {StageKind::compute, stage.type, stage.shape(), stage.rank, {a, b}, stage.kernel->combine, stage.slot + 1};
}

/// A reduced axis, cut into groups of `size` neighbours.
struct Cut {
  int axis;
  int64_t size;

  bool leaves_taps_over(const Stage& stage) const { return stage.extents[axis] % size != 0; }
};

/// The stage with the cut axis counting whole groups, and a new last axis within them. If there is only one group, the
/// cut axis goes.
inline Stage in_groups(Stage stage, Cut cut) {
  const bool whole = cut.size == stage.extents[cut.axis];
  stage.extents[cut.axis] /= cut.size;
  stage.extents.push_back(cut.size);
  for (Access& access : stage.operands) {
    access.steps.push_back(access.steps[cut.axis]);
    access.steps[cut.axis] = scaled(access.steps[cut.axis], cut.size);
    if (whole) access.steps.erase(access.steps.begin() + cut.axis);
  }
  if (whole) stage.extents.erase(cut.axis);
  stage.schedule = {};
  return stage;
}

/// The reduction of the taps that no whole group has.
inline Stage left_over(Stage stage, Cut cut) {
  const int64_t count = stage.extents[cut.axis] % cut.size;
  const int64_t first = std::exchange(stage.extents[cut.axis], count) - count;
  for (Access& access : stage.operands) add_scaled(access.origin, access.steps[cut.axis], first);
  return stage;
}

/// Finishes a stage, given the reduction of its whole groups. `add` adds a stage.
inline Access with_left_over(const Stage& stage, Cut cut, const Access& groups, const auto& add) {
  return cut.leaves_taps_over(stage) ? add(combining(stage, groups, add(left_over(stage, cut)))) : groups;
}

inline Access with_left_over(Builder& builder, const Stage& stage, Cut cut, const Access& groups) {
  return with_left_over(stage, cut, groups, [&](const Stage& part) { return builder.add(part); });
}

/// A reduction as `count` parts, which are outermost in memory.
inline Stage in_parts(const Stage& whole, int64_t count, Split split, DimsRef block) {
  Stage parts = whole;
  const int place = parts.rank++;
  parts.extents.insert(place, count);
  for (Access& access : parts.operands) access.steps.insert(access.steps.begin() + place, access.no_step());
  parts.split = split;
  parts.block = block;
  parts.schedule = {.order = {place}, .is_pinned = true, .gemm = whole.schedule.gemm};
  for (const int64_t axis : whole.schedule.order) parts.schedule.order.push_back(axis + (axis >= place ? 1 : 0));
  return parts;
}

/// The stage that merges those parts, and is stored where the whole was.
inline Stage merging_parts(const Stage& whole, const Access& parts, int64_t count) {
  Stage merge = merging(whole, parts, Dims{count});
  merge.schedule = {.is_materialized = whole.schedule.is_materialized,
                    .buffer = whole.schedule.buffer,
                    .strides = whole.schedule.strides};
  return merge;
}

inline Access add_in_parts(Builder& builder, const Stage& whole, int64_t count, Split split, DimsRef block = {}) {
  return builder.add(merging_parts(whole, builder.add(in_parts(whole, count, split, block)), count));
}

/// What a reduction costs, in the time of one tap at full speed.
inline double reduction_cost(const Builder& builder, const Stage& stage) {
  const Target& target = builder.target;
  double per_tap =
      target.packs_operands ? static_cast<double>(target.vector_width) * builder.cycles_per_point(stage) : 1;
  if (stage.sums_moments()) per_tap *= static_cast<double>(stage.operands.size() - 1);
  return static_cast<double>(stage.size()) * (per_tap * static_cast<double>(stage.taps()) + target.stage_boundary);
}

/// What finishing `stage` over `taps` would cost, if `read` found those among the results of `first`.
inline double merging_cost(Builder& builder, const Stage& stage, Stage first, Access read, DimsRef taps) {
  order_loops(builder.stages, first, builder.target);
  read.source = builder.append(std::move(first));
  const double cost = reduction_cost(builder, merging(stage, read, taps));
  builder.stages.pop_back();
  return cost;
}

}  // namespace pleat::PLEAT_DETAIL
