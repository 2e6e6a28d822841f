// Short rows. Where rows shorter than a vector follow one another in memory, as the channels of groups do, vectors run
// through many of them. A reduction takes the short axis last, and a value for each row is repeated along it.
//
//   before:  y[g] = sum(p, c < 3) x[p, g, c]                                 vectors along 3 channels c
//   after:   t[g, c] = sum(p) x[p, g, c];   y[g] = sum(c) t[g, c]            along g and c together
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

/// Adds a reduction that takes its short `axis` last, if that is much cheaper.
inline std::optional<Access> add_short_axis_last(Builder& builder, const Stage& stage, int axis, int next) {
  const Dims taps{stage.extents[axis]};
  if (stage.taps() < 3 * taps[0]) return std::nullopt;
  Stage rows = stage;
  const int last = rows.rank++;
  rows.extents.insert(last, rows.extents.erase(axis));
  for (Access& access : rows.operands) {
    for (int at = axis; at > last; --at) std::swap(access.steps[at], access.steps[at - 1]);
  }
  rows = with_joined_rows(builder, rows, last, next);
  const double cost =
      reduction_cost(builder, rows) + merging_cost(builder, stage, rows, identity_access(0, rows.rank), taps);
  if (cost >= 0.6 * reduction_cost(builder, stage)) return std::nullopt;
  return builder.add(merging(stage, builder.add(rows), taps));
}

inline std::optional<Access> join_short_rows(Builder& builder, const Stage& stage) {
  if (stage.is_gemm() || !(stage.is_map() || stage.is_reduction())) return std::nullopt;
  for (int axis = stage.is_map() ? 0 : stage.rank; axis < stage.extents.size(); ++axis) {
    const std::optional<int> next = next_rows(builder, stage, axis);
    if (!next) continue;
    if (stage.is_map()) return builder.add_if_changed(with_joined_rows(builder, stage, axis, *next), stage);
    if (std::optional<Access> results = add_short_axis_last(builder, stage, axis, *next)) return results;
  }
  return std::nullopt;
}

}  // namespace pleat::PLEAT_DETAIL
