// Recognises overlapping windows from steps alone, whether they came from a view, `as_strided` or a lazy unfold.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <pleat/ir/batch_axes.hpp>
#include <pleat/ir/stage.hpp>

namespace pleat::PLEAT_DETAIL {

/// The stride of windows that an access has along `position` with taps along `tap`: the `m` for which one step along
/// the first is `m` steps along the second. It is 0 if there is none.
inline int64_t window_stride(const Access& access, int64_t position, int64_t tap) {
  const Dims& unit = access.steps[tap];
  const int64_t* moving = std::find_if(unit.begin(), unit.end(), [](int64_t step) { return step != 0; });
  const int64_t stride = moving == unit.end() ? 0 : access.steps[position][moving - unit.begin()] / *moving;
  return access.steps[position] == scaled(unit, stride) ? stride : 0;
}

/// That stride if all operands have it, and else 0.
inline int64_t common_stride(const Stage& stage, int position, int tap) {
  int64_t stride = 0;
  for (const Access& access : stage.operands) {
    if (stride == 0) stride = window_stride(access, position, tap);
  }
  const auto has_it = [&](const Access& access) { return access.steps[position] == scaled(access.steps[tap], stride); };
  return std::all_of(stage.operands.begin(), stage.operands.end(), has_it) ? stride : 0;
}

/// Windows that move by one element along `axis`. Every `dilation`th of them makes a series that moves by one tap.
struct Sliding {
  int axis;
  int64_t dilation;
};

/// How the lines of an aggregate or a select slide, if they do.
inline std::optional<Sliding> sliding_lines(const Stage& stage) {
  if (!stage.summarises_lines() || std::ssize(stage.operands[0].steps) != stage.rank) return std::nullopt;
  std::optional<Sliding> best;
  for (int axis = 0; axis < stage.rank; ++axis) {
    const int64_t dilation = axis == stage.axis ? 0 : common_stride(stage, stage.axis, axis);
    if (dilation > 0 && dilation < stage.extents[axis] && (!best || dilation < best->dilation)) best = {axis, dilation};
  }
  return best;
}

/// Shrinks a map, reduction, aggregate, copy or fold to the results that differ. It drops the axes along which nothing
/// changes, and merges each window's taps with its position. Returns where each old result is among the new ones.
inline Access keep_distinct_results(Stage& stage) {
  Access results = identity_access(0, stage.rank);
  const auto try_to_drop = [&](int axis) {
    const auto moves = [&](const Access& access) { return access.moves_along(axis); };
    if (!is_batch_axis(stage, axis)) return false;
    if (std::none_of(stage.operands.begin(), stage.operands.end(), moves)) return drop_axis(stage, axis, results), true;
    for (int tap = 0; tap < stage.rank && stage.kind != StageKind::fold; ++tap) {
      const int64_t stride = tap == axis || !is_batch_axis(stage, tap) ? 0 : common_stride(stage, axis, tap);
      if (stride == 0 || std::abs(stride) >= stage.extents[tap]) continue;
      const int64_t last = stride * (stage.extents[axis] - 1);
      const int64_t first = std::min<int64_t>(last, 0);
      stage.extents[tap] += std::abs(last);
      for (Access& access : stage.operands) add_scaled(access.origin, access.steps[tap], first);
      results.origin[tap] += stride * results.origin[axis] - first;
      for (Dims& step : results.steps) step[tap] += stride * step[axis];
      return drop_axis(stage, axis, results), true;
    }
    return false;
  };
  // A merge makes an axis longer, and it may then overlap one that it did not before.
  for (int axis = stage.rank - 1; axis >= 0; --axis) {
    if (try_to_drop(axis)) axis = stage.rank;
  }
  return results;
}

/// How many different elements a stage reads through one of its operands.
inline int64_t distinct_reads(const Stage& stage, const Access& operand) {
  Stage copy{StageKind::copy, stage.type, stage.extents, stage.extents.size(), {operand}};
  keep_distinct_results(copy);
  return copy.size();
}

}  // namespace pleat::PLEAT_DETAIL
