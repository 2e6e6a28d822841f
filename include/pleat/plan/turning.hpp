// Gives a reduction over windows a turned copy of their source, whose elements are adjacent along its vectors.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/plan/reductions.hpp>
#include <pleat/plan/windows.hpp>

namespace pleat::detail {

/// Adds a copy whose innermost axis is `inner`.
inline Access add_turned(Stages& stages, Stage copy, int inner) {
  arrange(stages, copy);
  copy.order.sort_by([&](int64_t axis) { return axis == inner; });
  return identity_access(add_arranged(stages, copy), copy.rank);
}

/// The one axis that `step` moves along, if it moves by one.
inline std::optional<int> unit_axis(const Dims& step) {
  const auto axis = static_cast<int>(std::find(step.begin(), step.end(), 1) - step.begin());
  if (axis == step.size() || std::count(step.begin(), step.end(), 0) != step.size() - 1) return std::nullopt;
  return axis;
}

/// What `read` gives over `extents`, from a source whose elements are adjacent along `inner`. A pad comes after the
/// turn.
inline Access turned(Stages& stages, Access read, const Dims& extents, int inner) {
  Stage source = stages[read.source];
  if (const std::optional<int> own = unit_axis(read.steps[inner]); own && source.kind == StageKind::pad) {
    source.operands[0] = turned(stages, source.operands[0], source.operand_extents, *own);
    read.source = add_turned(stages, source, *own).source;
    return read;
  }
  Stage copy{StageKind::copy, source.type, extents, extents.size(), {read}};
  const Access old_to_new = drop_repeats(copy);
  const std::optional<int> own = unit_axis(old_to_new.steps[inner]);
  return own ? compose(old_to_new, add_turned(stages, copy, *own)) : read;
}

/// The elements that a turned copy of an operand has.
inline int64_t distinct_reads(const Stage& stage, const Access& operand) {
  Stage copy{StageKind::copy, stage.type, stage.extents, stage.extents.size(), {operand}};
  drop_repeats(copy);
  return copy.size();
}

/// Lets vectors run along channels that are summed, as in attention, if each element is read many times.
inline bool turn_along_taps(Stages& stages, Stage& stage) {
  const auto longest = static_cast<int>(std::max_element(stage.extents.begin() + stage.rank, stage.extents.end()) -
                                        stage.extents.begin());
  if (stage.extents[longest] < int64_t{2} * lanes) return false;
  for (const Access& access : stage.operands) {
    const bool is_window = std::count(access.steps.begin(), access.steps.end(), access.steps[longest]) > 1;
    if (is_window || is_zero(access.steps[longest]) || 8 * distinct_reads(stage, access) > product(stage.extents))
      return false;
  }
  for (Access& access : stage.operands) access = turned(stages, access, stage.extents, longest);
  return true;
}

/// Lets vectors run across channels, if rows are too short for them and there are enough planes.
inline void turn_small_planes(Stages& stages, Stage& stage) {
  if (stage.rank < 2 || stage.operands.empty() || is_matrix_product(stage)) return;
  const LoopSteps steps(stages, stage);
  const auto inner = static_cast<int>(choose_order(stages, stage).back());
  const int64_t run = steps.run_from(inner);
  // The gradient of a filter has long rows of taps.
  if (inner >= stage.rank && run >= int64_t{2} * lanes) return;
  if (run < lanes && turn_along_taps(stages, stage)) return;

  for (int i = 0; i < std::ssize(stage.operands); ++i) {
    Access& access = stage.operands[i];
    const int across = steps.densest_result(i);
    const bool suits = inner < stage.rank && run >= lanes && std::abs(steps.step(i, inner)) <= 1;
    if (suits || steps.run_from(across) >= lanes) continue;
    const auto slides = [&](int axis) {
      return std::any_of(access.steps.begin() + stage.rank, access.steps.end(), [&](const Dims& tap) {
        const int64_t stride = multiple_of(access.steps[axis], tap);
        return stride > 0 && stride <= stage.taps() && stride < lanes;
      });
    };
    int planes = stage.rank - 1;
    while (planes >= 0 && (stage.extents[planes] < lanes || slides(planes) || is_zero(access.steps[planes]))) --planes;
    if (planes >= 0 && slides(across)) access = turned(stages, access, stage.extents, planes);
  }
}

/// Turns what a reduction would otherwise pack many times: overlapping windows for each tap, and weights for each row.
inline void turn_packed_operands(Stages& stages, Stage& stage) {
  if (stage.rank == 0 || is_matrix_product(stage)) return;
  const auto inner = static_cast<int>(choose_order(stages, stage).back());
  const LoopSteps steps(stages, stage);
  for (int i = 0; i < std::ssize(stage.operands) && inner < stage.rank; ++i) {
    int64_t packed = 1;
    for (int axis = 0; axis < stage.extents.size(); ++axis)
      packed *= steps.step(i, axis) != 0 ? stage.extents[axis] : 1;
    const bool repeats =
        3 * distinct_reads(stage, stage.operands[i]) <= packed || packed <= product(stage.extents) / 64;
    if (std::abs(steps.step(i, inner)) > 2 && repeats)
      stage.operands[i] = turned(stages, stage.operands[i], stage.extents, inner);
  }
}

}  // namespace pleat::detail
