// Short lines. Each lane of a scan, an aggregate or a select takes one line, and its kernel would transpose a vector of
// them at a time. If they are short, copies of whole tiles do that several times as fast.
//
//   before:  y[i, a] = scan(x[i, a]) along a < 4
//   after:   t[a, i] = x[i, a];   u[a, i] = scan(t[a, i]) along a;   y[i, a] = u[a, i]
#pragma once

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <pleat/passes/transposition.hpp>

namespace pleat::PLEAT_DETAIL {

/// Adds a stage whose results have a plane for each index of `axis`.
inline Access add_in_planes(Builder& builder, Stage stage, int axis) {
  stage.schedule = {};
  return add_with_inner_axes(builder, stage, [&](int64_t own) { return own != axis; });
}

inline std::optional<Access> transpose_short_lines(Builder& builder, const Stage& stage) {
  constexpr int64_t longest = 16;
  if ((stage.kind != StageKind::scan && !stage.summarises_lines()) || stage.kernel->width == 1) return std::nullopt;
  Dims lines = stage.extents;
  lines[stage.axis] = stage.spans[0].size();
  if (lines[stage.axis] > longest || product(lines) < 4 * builder.target.vector_width * lines[stage.axis])
    return std::nullopt;

  Stage planar = stage;
  for (Access& operand : planar.operands) {
    const Stage copy{StageKind::copy, builder.stages[operand.source].type, lines, stage.rank, {operand}};
    // Overlapping windows and broadcasts would grow.
    if (std::ssize(operand.steps) == stage.rank && std::abs(memory_steps(builder.stages, operand)[stage.axis]) == 1 &&
        distinct_reads(copy, operand) == copy.size())
      operand = add_in_planes(builder, copy, stage.axis);
  }
  if (planar.operands == stage.operands) return std::nullopt;
  if (stage.kind != StageKind::scan) return builder.add(planar);
  Stage back{StageKind::copy, stage.type, lines, stage.rank, {add_in_planes(builder, planar, stage.axis)}};
  back.schedule = stage.schedule;
  back.schedule.is_pinned = true;
  return builder.add(back);
}

}  // namespace pleat::PLEAT_DETAIL
