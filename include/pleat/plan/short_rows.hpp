// Joins short rows that follow one another in memory, such as the channels of a group or the columns of a patch, so
// that vectors can run through many of them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/plan/reductions.hpp>
#include <pleat/plan/turning.hpp>
#include <vector>

namespace pleat::detail {

/// A copy of an operand that rests along some of the `inner` axes. Those are its innermost, and it repeats along them.
/// There is none if it would be more than one `share`th of its reader's `extents`.
inline std::optional<Access> spread(Stages& stages, const Access& read, const Dims& extents, const Dims& inner,
                                    int64_t share) {
  Stage copy{StageKind::copy, stages[read.source].type, {}, 0, {{read.source, read.origin, {}}}};
  Dims kept;
  for (int axis = 0; axis < extents.size(); ++axis) {
    if (std::count(inner.begin(), inner.end(), axis) == 0 && !is_zero(read.steps[axis])) kept.push_back(axis);
  }
  kept.append(inner);
  Access result{0, Dims(kept.size(), 0), std::vector(extents.size(), Dims(kept.size(), 0))};
  for (const int64_t axis : kept) {
    copy.extents.push_back(extents[axis]);
    copy.operands[0].steps.push_back(read.steps[axis]);
    copy.order.push_back(copy.rank);
    result.steps[axis][copy.rank++] = 1;
  }
  if (copy.size() > product(extents) / share) return std::nullopt;
  result.source = add_arranged(stages, copy);
  return result;
}

/// The result axis that goes on where the short `axis` ends, in an operand whose elements are each read once.
inline std::optional<int> next_rows(const Stages& stages, const Stage& stage, int axis) {
  const int64_t extent = stage.extents[axis];
  if (extent < 2 || extent >= int64_t{2} * lanes) return std::nullopt;
  const LoopSteps steps(stages, stage);
  for (int i = 0; i < std::ssize(stage.operands); ++i) {
    for (int next = 0; next < stage.rank && steps.step(i, axis) == 1; ++next) {
      if (steps.step(i, next) == extent && distinct_reads(stage, stage.operands[i]) == product(stage.extents))
        return next;
    }
  }
  return std::nullopt;
}

/// Spreads the operands that have one value for each row, such as a mean, unless one of them is too large for that.
inline void join_rows(Stages& stages, Stage& stage, int axis, int next) {
  std::vector<Access> operands = stage.operands;
  for (Access& access : operands) {
    if (!is_zero(access.steps[axis]) || is_zero(access.steps[next])) continue;
    const std::optional<Access> copy = spread(stages, access, stage.extents, {next, axis}, 8);
    if (!copy) return;
    access = *copy;
  }
  stage.operands = operands;
}

inline void join_short_rows(Stages& stages, Stage& map) {
  for (int axis = 0; axis < map.rank; ++axis) {
    if (const std::optional<int> next = next_rows(stages, map, axis)) return join_rows(stages, map, axis, *next);
  }
}

/// The reduction of all but the short `axis`, which becomes the last of the results.
inline std::optional<Stage> over_joined_rows(Stages& stages, Stage stage, int axis) {
  const std::optional<int> next = next_rows(stages, stage, axis);
  if (!next || stage.taps() < 3 * stage.extents[axis]) return std::nullopt;
  const int last = stage.rank++;
  stage.extents.insert(last, stage.extents.erase(axis));
  for (Access& access : stage.operands)
    std::rotate(access.steps.begin() + last, access.steps.begin() + axis, access.steps.begin() + axis + 1);
  join_rows(stages, stage, last, *next);
  return stage;
}

}  // namespace pleat::detail
