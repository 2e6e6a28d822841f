// Windows over small planes, whose rows are shorter than a vector. With a plane taken as one line, each window is
// still the same offsets from its start. The few that then run from one row into the next are computed, and not used.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/plan/reductions.hpp>
#include <pleat/plan/windows.hpp>

namespace pleat::detail {

/// An access to a source whose last two axes have become one, with rows of `pitch`.
inline Access along_lines(Access access, int64_t pitch) {
  const auto merge = [&](Dims& point) {
    const int64_t column = point.pop_back();
    point.back() = point.back() * pitch + column;
  };
  merge(access.origin);
  std::for_each(access.steps.begin(), access.steps.end(), merge);
  return access;
}

/// Merges the last two result axes of a reduction over a pad, if that pays. Returns where each old result then is.
inline std::optional<Access> join_short_rows(Stages& stages, Stage& stage) {
  const int down = stage.rank - 2;
  const int across = stage.rank - 1;
  // Nothing can go wrong in these with a window that nobody asked for.
  const bool harmless =
      stage.kernel->multiply != nullptr || (stage.kernel->merge == stage.kernel && stage.kernel->cost <= 4);
  if (down < 0 || stage.extents[across] >= lanes || !harmless || is_matrix_product(stage)) return std::nullopt;

  const auto moves = [&](const Access& access) {
    return !is_zero(access.steps[down]) || !is_zero(access.steps[across]);
  };
  if (std::count_if(stage.operands.begin(), stage.operands.end(), moves) != 1) return std::nullopt;
  Access& windows = *std::find_if(stage.operands.begin(), stage.operands.end(), moves);
  const Stage pad = stages[windows.source];
  if (pad.kind != StageKind::pad || pad.rank < 2 || pad.order.back() != pad.rank - 1) return std::nullopt;
  Access lines = along_lines(windows, pad.extents.back());
  const int64_t pitch = multiple_of(lines.steps[down], lines.steps[across]);
  if (pitch <= stage.extents[across] || pitch > 3 * stage.extents[across]) return std::nullopt;

  Stage line{StageKind::regroup,
             pad.type,
             pad.extents.first(pad.rank - 1),
             pad.rank - 1,
             {identity_access(windows.source, pad.rank)}};
  line.extents.back() *= pad.extents.back();
  line.operand_extents = pad.extents;
  line.axis = line.rank - 1;
  lines.source = add_stage(stages, line).source;
  windows = lines;

  const Access old_to_new = along_lines(identity_access(0, stage.rank), pitch);
  stage.extents[across] += (stage.extents[down] - 1) * pitch;
  stage.extents.erase(down);
  --stage.rank;
  for (Access& access : stage.operands) access.steps.erase(access.steps.begin() + down);
  return old_to_new;
}

}  // namespace pleat::detail
