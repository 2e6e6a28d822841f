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

/// Lets vectors run across channels, if rows are too short for them and there are enough planes.
inline void turn_small_planes(Stages& stages, Stage& stage) {
  if (stage.rank < 2 || is_matrix_product(stage)) return;
  const LoopSteps steps(stages, stage);
  const int across = steps.densest_result();
  if (steps.run_from(across) >= lanes) return;
  // The gradient of a filter has long rows of taps.
  const auto inner = static_cast<int>(choose_order(stages, stage).back());
  if (inner >= stage.rank && steps.run_from(inner) >= int64_t{2} * lanes) return;

  for (Access& access : stage.operands) {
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

/// Turns the overlapping windows that a reduction would otherwise pack again for each tap.
inline void turn_packed_windows(Stages& stages, Stage& stage) {
  if (stage.rank == 0 || is_matrix_product(stage)) return;
  const auto inner = static_cast<int>(choose_order(stages, stage).back());
  const LoopSteps steps(stages, stage);
  for (int i = 0; i < std::ssize(stage.operands) && inner < stage.rank; ++i) {
    Stage copy{StageKind::copy, stage.type, stage.extents, stage.extents.size(), {stage.operands[i]}};
    int64_t packed = 1;
    for (int axis = 0; axis < stage.extents.size(); ++axis)
      packed *= steps.step(i, axis) != 0 ? stage.extents[axis] : 1;
    drop_repeats(copy);
    if (std::abs(steps.step(i, inner)) > 2 && 3 * copy.size() <= packed)
      stage.operands[i] = turned(stages, stage.operands[i], stage.extents, inner);
  }
}

}  // namespace pleat::detail
