// Short rows. Where rows shorter than a vector follow one another in memory, as the channels of groups do, vectors run
// through many of them. A reduction takes the short axis last, and a value for each row is repeated along it.
//
//   before:  y[g] = sum(p, c < 3) x[p, g, c]                                 vectors along 3 channels c
//   after:   t[g, c] = sum(p) x[p, g, c];   y[g] = sum(c) t[g, c]            along g and c together
//
//   before:  y[c] = sum(p) x[p, c < 3]                                       vectors along p, every third element
//   after:   t[g, c] = sum(q) x[64 q + g, c];   y[c] = sum(g) t[g, c]        along g and c together
//
//   before:  y[p, g, c] = x[p, g, c] - m[g]
//   after:   t[g, c] = m[g];   y[p, g, c] = x[p, g, c] - t[g, c]
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/passes/partial_reductions.hpp>
#include <pleat/passes/transposition.hpp>

namespace pleat::PLEAT_DETAIL {

/// The result axis that goes on where the short `axis` ends, in an operand whose elements are each read once.
inline std::optional<int> next_rows(const Builder& builder, const Stage& stage, int axis) {
  const int64_t extent = stage.extents[axis];
  if (extent < 2 || extent >= 2 * builder.target.vector_width) return std::nullopt;
  for (const Access& access : stage.operands) {
    const Dims steps = memory_steps(builder.stages, access);
    for (int next = 0; next < stage.rank && steps[axis] == 1; ++next) {
      if (steps[next] == extent && distinct_reads(stage, access) == product(stage.extents)) return next;
    }
  }
  return std::nullopt;
}

/// The stage with each operand that has one value for a row repeated along it, unless one is too large for that.
inline Stage with_joined_rows(Builder& builder, const Stage& stage, int axis, int next) {
  Stage joined = stage;
  for (Access& access : joined.operands) {
    if (access.moves_along(axis) || !access.moves_along(next)) continue;
    const auto copy = broadcast_copy(builder, access, stage.extents, {next, axis}, product(stage.extents) / 8);
    if (!copy) return stage;
    access = *copy;
  }
  return joined;
}

/// A reduction with one of its reduced axes as the last of its results.
inline Stage keeping(Stage stage, int axis) {
  const int last = stage.rank++;
  stage.extents.insert(last, stage.extents.erase(axis));
  for (Access& access : stage.operands) {
    for (int at = axis; at > last; --at) std::swap(access.steps[at], access.steps[at - 1]);
  }
  return stage;
}

/// Adds a reduction that takes its short `axis` last, if that is much cheaper.
inline std::optional<Access> add_short_axis_last(Builder& builder, const Stage& stage, int axis, int next) {
  const Dims taps{stage.extents[axis]};
  if (stage.taps() < 3 * taps[0]) return std::nullopt;
  const Stage rows = with_joined_rows(builder, keeping(stage, axis), stage.rank, next);
  const double cost =
      reduction_cost(builder, rows) + merging_cost(builder, stage, rows, identity_access(0, rows.rank), taps);
  if (cost >= 0.6 * reduction_cost(builder, stage)) return std::nullopt;
  return builder.add(merging(stage, builder.add(rows), taps));
}

/// The length of the rows of results that follow one another along the reduced axis `down`, in each operand that moves
/// along that. It is 1 if there are none.
inline int64_t length_of_rows(const Stages& stages, const Stage& stage, int down) {
  const LoopSteps loops(stages, stage);
  for (int axis = 0; axis < stage.rank; ++axis) {
    const auto has_rows = [&](const Dims& steps) { return steps[axis] == 1 && steps[down] == stage.extents[axis]; };
    const auto suits = [&](const Dims& steps) { return has_rows(steps) || steps[down] == 0; };
    if (stage.extents[axis] > 1 && std::ranges::any_of(loops.all(), has_rows) &&
        std::ranges::all_of(loops.all(), suits))
      return stage.extents[axis];
  }
  return 1;
}

/// Adds a reduction of many short rows, which first reduces groups of them as one long row. Else its vectors would run
/// along strided taps, or be too few or too empty in a row to hide the latency of their totals.
inline std::optional<Access> add_in_long_rows(Builder& builder, const Stage& stage) {
  const int64_t width = builder.target.vector_width;
  if (!stage.is_reduction() || stage.taps() < 64 * width) return std::nullopt;
  Cut cut{};
  for (const int64_t axis : stage.schedule.order) {
    if (axis >= stage.rank && stage.extents[axis] > 1) cut.axis = static_cast<int>(axis);
  }
  const int64_t row = length_of_rows(builder.stages, stage, cut.axis);
  // Rows that nearly fill their vectors gain more if the tiles of a map reduce them, which these groups would prevent.
  if (row == 1 || row >= 4 * width || (row >= width && 4 * row >= 3 * round_up(row, width))) return std::nullopt;
  // The scores of all pairs must stay as `fuse_softmax` knows them.
  if (builder.is_huge(builder.stages[stage.operands[0].source]) && !stage.reduces_along_vectors() &&
      stage.size() >= width)
    return std::nullopt;
  // A short axis, such as the width of a picture, is one group.
  const int64_t extent = stage.extents[cut.axis];
  const int64_t wanted = row < width ? 4 * width : width;
  cut.size = extent < 4 * wanted && 16 * extent <= stage.taps() ? extent : wanted;
  // Windows that overlap much would have about as many totals of groups as elements, and gain more by sharing them.
  const auto outnumbers_totals = [&](const Access& access) {
    return distinct_reads(stage, access) / 8 >= stage.size() * cut.size;
  };
  if (cut.size * row < 4 * width || std::ranges::none_of(stage.operands, outnumbers_totals)) return std::nullopt;
  const Stage groups = in_groups(stage, cut);
  const Access most =
      builder.add(merging(stage, builder.add(keeping(groups, groups.extents.size() - 1)), Dims{cut.size}));
  return with_left_over(builder, stage, cut, most);
}

inline std::optional<Access> join_short_rows(Builder& builder, const Stage& stage) {
  if (stage.is_gemm() || !(stage.is_map() || stage.is_reduction())) return std::nullopt;
  for (int axis = stage.is_map() ? 0 : stage.rank; axis < stage.extents.size(); ++axis) {
    const std::optional<int> next = next_rows(builder, stage, axis);
    if (!next) continue;
    if (stage.is_map()) return builder.add_if_changed(with_joined_rows(builder, stage, axis, *next), stage);
    if (std::optional<Access> results = add_short_axis_last(builder, stage, axis, *next)) return results;
  }
  return add_in_long_rows(builder, stage);
}

}  // namespace pleat::PLEAT_DETAIL
