// Copies that give an operand the layout that its reader wants.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/passes/builder.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// Adds a stage whose innermost axes are those that are `is_inner`.
inline Access add_with_inner_axes(Builder& builder, Stage stage, const auto& is_inner) {
  stage.schedule = {.order = best_order(builder.stages, stage, builder.target), .is_pinned = true};
  stage.schedule.order.sort_by(is_inner);
  return builder.add(stage);
}

inline Access add_with_inner_axis(Builder& builder, Stage stage, int inner) {
  return add_with_inner_axes(builder, std::move(stage), [&](int64_t axis) { return axis == inner; });
}

/// The one axis that `step` moves along, if it moves by one.
inline std::optional<int> unit_axis(const Dims& step) {
  const auto axis = static_cast<int>(std::find(step.begin(), step.end(), 1) - step.begin());
  return axis < step.size() && step == unit_step(step.size(), axis) ? std::optional(axis) : std::nullopt;
}

/// What `read` gives over `extents`, from a source whose elements are adjacent along the axis `inner`. A pad comes
/// after the transposition, so that its borders are not transposed.
inline Access transposed(Builder& builder, Access read, const Dims& extents, int inner) {
  Stage source = builder.source_of(read);
  if (const std::optional<int> own = unit_axis(read.steps[inner]); own && source.kind == StageKind::pad) {
    source.operands[0] = transposed(builder, source.operands[0], source.operand_extents, *own);
    read.source = add_with_inner_axis(builder, source, *own).source;
    return read;
  }
  Stage copy{StageKind::copy, source.type, extents, extents.size(), {read}};
  const Access results = keep_distinct_results(copy);
  const std::optional<int> own = unit_axis(results.steps[inner]);
  return own ? compose(results, add_with_inner_axis(builder, copy, *own)) : read;
}

/// What `read` gives over `extents`, from a copy whose innermost axes are the two of `inner`, even if it is a broadcast
/// along them. There is none if the copy would have more than `limit` elements.
inline std::optional<Access> broadcast_copy(Builder& builder, const Access& read, const Dims& extents,
                                            const Dims& inner, int64_t limit) {
  Dims kept;
  for (int axis = 0; axis < extents.size(); ++axis) {
    if (std::count(inner.begin(), inner.end(), axis) == 0 && read.moves_along(axis)) kept.push_back(axis);
  }
  kept.append(inner);
  Stage copy{StageKind::copy, builder.stages[read.source].type, {}, 0, {{read.source, read.origin, {}}}};
  copy.schedule.is_pinned = true;
  Access result{0, Dims(kept.size(), 0), std::vector(extents.size(), Dims(kept.size(), 0))};
  for (const int64_t axis : kept) {
    copy.extents.push_back(extents[axis]);
    copy.operands[0].steps.push_back(read.steps[axis]);
    copy.schedule.order.push_back(copy.rank);
    result.steps[axis][copy.rank++] = 1;
  }
  if (copy.size() > limit) return std::nullopt;
  result.source = builder.add(copy).source;
  return result;
}

}  // namespace pleat::PLEAT_DETAIL
