// Small planes. If the rows of a reduction over windows are shorter than a vector, it reads a transposed copy of their
// source, and its vectors run across channels.
//
//   before:  y[c, i, j] = sum(a, b) x[c, i + a, j + b]                        vectors along 5 columns j
//   after:   t[i, j, c] = x[c, i, j];   y[c, i, j] = sum(a, b) t[i + a, j + b, c]     along 512 channels c
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <pleat/passes/transposition.hpp>

namespace pleat::PLEAT_DETAIL {

/// The longest reduced axis, if it is one of channels whose elements are each read many times, as in attention.
inline std::optional<int> summed_channels(const Stage& stage, int64_t width) {
  const auto longest = static_cast<int>(std::max_element(stage.extents.begin() + stage.rank, stage.extents.end()) -
                                        stage.extents.begin());
  if (stage.extents[longest] < 2 * width) return std::nullopt;
  for (const Access& access : stage.operands) {
    const bool is_window = std::count(access.steps.begin(), access.steps.end(), access.steps[longest]) > 1;
    if (is_window || !access.moves_along(longest) || 8 * distinct_reads(stage, access) > product(stage.extents))
      return std::nullopt;
  }
  return longest;
}

/// The result axis along which an operand moves least, but moves.
inline int densest_result(const Stage& stage, const Dims& steps) {
  const auto size = [&](int axis) { return steps[axis] == 0 ? max_elements : std::abs(steps[axis]); };
  int best = stage.rank - 1;
  for (int axis = best - 1; axis >= 0; --axis) {
    if (size(axis) < size(best)) best = axis;
  }
  return best;
}

/// The innermost result axis that counts at least a vector of planes, if an operand's windows slide along `across`.
inline std::optional<int> axis_of_planes(const Stage& stage, const Access& windows, int across, int64_t width) {
  const auto slides = [&](int axis) {
    for (int tap = stage.rank; tap < stage.extents.size(); ++tap) {
      const int64_t stride = window_stride(windows, axis, tap);
      const int64_t dilation = window_stride(windows, tap, axis);
      // Taps that do not overlap are the rows of a table, unless they are few and leave gaps.
      const int64_t gap = dilation - stage.extents[axis];
      const bool is_dilated =
          dilation > 1 && stage.extents[tap] > 1 && (gap < 0 || (gap > 0 && stage.extents[tap] < 8));
      if (is_dilated || (stride > 0 && stride <= stage.taps() && stride < width)) return true;
    }
    return false;
  };
  for (int axis = stage.rank - 1; axis >= 0 && slides(across); --axis) {
    if (stage.extents[axis] >= width && !slides(axis) && windows.moves_along(axis)) return axis;
  }
  return std::nullopt;
}

inline std::optional<Access> transpose_small_planes(Builder& builder, const Stage& stage) {
  if (!stage.is_reduction() || stage.rank < 2 || stage.is_gemm()) return std::nullopt;
  const int64_t width = builder.target.vector_width;
  const LoopSteps loops(builder.stages, stage);
  const int inner = stage.inner_axis();
  const int64_t run = loops.run_from(inner);
  // The gradient of a filter has long rows of taps, which fill vectors as they are, unless they have wide steps.
  if (inner >= stage.rank && run >= 2 * width && loops.widest_step(inner) < width) return std::nullopt;
  const std::optional<int> channels = run < width ? summed_channels(stage, width) : std::nullopt;

  Stage result = stage;
  for (int i = 0; i < std::ssize(stage.operands); ++i) {
    const int across = densest_result(stage, loops.of(i));
    const bool suits = inner < stage.rank && run >= width && std::abs(loops.of(i)[inner]) <= 1;
    if (!channels && (suits || loops.run_from(across) >= width)) continue;
    if (const std::optional<int> axis = channels ? channels : axis_of_planes(stage, stage.operands[i], across, width))
      result.operands[i] = transposed(builder, stage.operands[i], stage.extents, *axis);
  }
  return builder.add_if_changed(result, stage);
}

}  // namespace pleat::PLEAT_DETAIL
