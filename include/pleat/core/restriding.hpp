// Affine movement. Each function checks its arguments against a shape and says how the new axes walk the old ones.
// A tensor applies that to its strides, and a lazy expression keeps it for the planner.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/core/dims.hpp>

namespace pleat::PLEAT_DETAIL {

/// One axis of the result. Each move along it is `step` moves along the source's `axis`, and along `twin` too.
struct Walk {
  static constexpr int none = -1;
  int64_t extent;
  int axis;
  int64_t step;
  int twin;
  bool operator==(const Walk&) const = default;
};

inline Walk walk(int64_t extent, int axis = Walk::none, int64_t step = 1) {
  // A step that is never taken may be anything, and must not overflow a stride.
  return {extent, axis, extent > 1 ? step : 1, Walk::none};
}

struct Restriding {
  SmallVector<Walk> walks;
  Dims origin;  // the source's index of the result's first element

  bool operator==(const Restriding&) const = default;
  Dims shape() const {
    Dims extents;
    for (const Walk& each : walks) extents.push_back(each.extent);
    return extents;
  }
};

inline Dims strides_after(const Restriding& restriding, DimsRef strides) {
  const auto stride_of = [&](int axis) { return axis == Walk::none ? 0 : strides[axis]; };
  Dims result;
  for (const Walk& walk : restriding.walks) result.push_back((stride_of(walk.axis) + stride_of(walk.twin)) * walk.step);
  return result;
}

/// The geometry of a fold: tap `k` of window `w` lands at `w * step + k * dilation` along `axis`.
struct Folding {
  int axis = 0;
  int64_t step = 1;
  int64_t dilation = 1;
  bool operator==(const Folding&) const = default;
};

/// How far a window of `size` taps, `dilation` apart, reaches.
inline int64_t window_span(const char* operation, int64_t size, int64_t dilation) {
  return size == 0 ? 0 : checked_product(operation, size - 1, dilation) + 1;
}

inline int64_t count_windows(const char* operation, DimsRef shape, int axis, int64_t size, int64_t step,
                             int64_t dilation) {
  if (size < 0) fail(operation, ": the window's size must not be negative, but is ", size);
  check_positive(operation, "step", step);
  check_positive(operation, "dilation", dilation);
  const int64_t span = window_span(operation, size, dilation);
  if (span > shape[axis]) {
    fail(operation, ": a window of ", size, dilation > 1 ? text(" with dilation ", dilation) : "",
         " does not fit axis ", axis, " of shape ", Dims(shape));
  }
  return (shape[axis] - span) / step + 1;
}

/// Python's `start:stop:step` along an axis of `extent`.
struct Sliced {
  int64_t start;
  int64_t count;
};

inline Sliced resolve_slice(int64_t extent, std::optional<int64_t> start, std::optional<int64_t> stop, int64_t step) {
  check_positive("slice", "step", step);
  const auto clip = [&](int64_t index) { return std::clamp<int64_t>(index < 0 ? index + extent : index, 0, extent); };
  const int64_t first = clip(start.value_or(0));
  return {first, ceil_div(std::max<int64_t>(clip(stop.value_or(extent)) - first, 0), step)};
}

namespace movement {

inline Restriding identity(DimsRef shape) {
  Restriding result{.walks = {}, .origin = Dims(length(shape), 0)};
  for (int axis = 0; axis < length(shape); ++axis) result.walks.push_back(walk(shape[axis], axis));
  return result;
}

inline Restriding unfold(DimsRef shape, int64_t dim, int64_t size, int64_t step, int64_t dilation) {
  const int axis = wrap_axis("unfold", dim, shape);
  Restriding result = identity(shape);
  if (shape.empty()) {
    count_windows("unfold", Dims{1}, axis, size, step, dilation);
    result.walks.push_back(walk(size));
  } else {
    result.walks[axis] = walk(count_windows("unfold", shape, axis, size, step, dilation), axis, step);
    result.walks.push_back(walk(size, axis, dilation));
  }
  return result;
}

inline Restriding permute(DimsRef shape, DimsRef dims) {
  Restriding result = identity(shape);
  const Dims axes = wrap_axes("permute", dims, shape);
  for (int i = 0; i < axes.size(); ++i) result.walks[i] = walk(shape[axes[i]], static_cast<int>(axes[i]));
  return result;
}

inline Restriding transpose(DimsRef shape, int64_t dim0, int64_t dim1) {
  Restriding result = identity(shape);
  const int a = wrap_axis("transpose", dim0, shape);
  const int b = wrap_axis("transpose", dim1, shape);
  if (a != b) std::swap(result.walks[a], result.walks[b]);
  return result;
}

inline Restriding movedim(DimsRef shape, DimsRef sources, DimsRef destinations) {
  const Dims from = wrap_axes("movedim", sources, shape);
  const Dims to = wrap_axes("movedim", destinations, shape);
  Dims order;
  int64_t next = 0;
  for (int axis = 0; axis < length(shape); ++axis) {
    const int64_t* moved = std::find(to.begin(), to.end(), axis);
    while (std::count(from.begin(), from.end(), next) > 0) ++next;
    order.push_back(moved != to.end() ? from[moved - to.begin()] : next++);
  }
  return permute(shape, order);
}

inline Restriding squeeze(DimsRef shape, DimsRef dims) {
  Restriding result = identity(shape);
  Dims axes = wrap_axes("squeeze", dims, shape);
  axes.sort_by([](int64_t axis) { return -axis; });
  for (const int64_t axis : axes) {
    if (shape[axis] != 1) fail("squeeze: axis ", axis, " of shape ", Dims(shape), " does not have extent 1");
    result.walks.erase(static_cast<int>(axis));
  }
  return result;
}

inline Restriding unsqueeze(DimsRef shape, int64_t dim) {
  Restriding result = identity(shape);
  result.walks.insert(wrap_axis("unsqueeze", dim, shape, 1), walk(1));
  return result;
}

inline Restriding expand(const char* operation, DimsRef shape, DimsRef extents) {
  Restriding result = identity(shape);
  const int added = length(extents) - length(shape);
  for (int axis = 0; axis < added; ++axis) result.walks.insert(axis, walk(extents[axis]));
  for (int axis = added; axis < length(extents); ++axis) {
    Walk& current = result.walks[axis];
    if (extents[axis] == -1 || extents[axis] == current.extent) continue;
    if (current.extent != 1) fail(operation, ": shape ", Dims(shape), " does not broadcast to ", Dims(extents));
    current = walk(extents[axis]);
  }
  return result;
}

/// Puts an axis of each count before the matching axis. Merging those pairs repeats the source.
inline Restriding repeat(DimsRef shape, DimsRef counts) {
  Restriding result = identity(shape);
  while (result.walks.size() < length(counts)) result.walks.insert(0, walk(1));
  for (int axis = 0; axis < length(counts); ++axis) result.walks.insert(2 * axis, walk(counts[axis]));
  return result;
}

inline Restriding flip(DimsRef shape, DimsRef dims) {
  Restriding result = identity(shape);
  for (const int64_t axis : wrap_axes("flip", dims, shape)) {
    if (shape.empty() || shape[axis] < 2) continue;
    result.walks[axis].step = -1;
    result.origin[axis] = shape[axis] - 1;
  }
  return result;
}

inline Restriding diagonal(DimsRef shape, int64_t offset, int64_t dim1, int64_t dim2) {
  const Dims axes = wrap_axes("diagonal", Dims{dim1, dim2}, shape);
  const int row = static_cast<int>(axes[0]);
  const int column = static_cast<int>(axes[1]);
  Restriding result = identity(shape);
  offset = std::clamp(offset, -shape[row], shape[column]);
  result.origin[offset < 0 ? row : column] = std::abs(offset);
  result.walks.erase(std::max(row, column));
  result.walks.erase(std::min(row, column));
  result.walks.push_back(
      {std::min(shape[row] - result.origin[row], shape[column] - result.origin[column]), row, 1, column});
  return result;
}

inline Restriding slice(DimsRef shape, int64_t dim, std::optional<int64_t> start, std::optional<int64_t> stop,
                        int64_t step) {
  const int axis = wrap_axis("slice", dim, shape);
  const Sliced sliced = resolve_slice(shape[axis], start, stop, step);
  Restriding result = identity(shape);
  result.origin[axis] = sliced.start;
  result.walks[axis] = walk(sliced.count, axis, step);
  return result;
}

inline Restriding narrow(DimsRef shape, int64_t dim, int64_t start, int64_t count) {
  const int axis = wrap_axis("narrow", dim, shape);
  const int64_t first = start == shape[axis] ? start : wrap_index("narrow", start, axis, shape);
  if (count < 0 || count > shape[axis] - first) {
    fail("narrow: ", count, " elements from ", start, " do not fit axis ", axis, " of shape ", Dims(shape));
  }
  return slice(shape, axis, first, first + count, 1);
}

inline Restriding select(DimsRef shape, int64_t dim, int64_t index) {
  const int axis = wrap_axis("select", dim, shape);
  Restriding result = identity(shape);
  result.origin[axis] = wrap_index("select", index, axis, shape);
  result.walks.erase(axis);
  return result;
}

/// Splits one axis into `extents`, whose product is known to match.
inline Restriding split_axis(DimsRef shape, int axis, DimsRef extents) {
  Restriding result = identity(shape);
  result.walks.erase(axis);
  int64_t step = 1;
  for (int i = length(extents) - 1; i >= 0; --i) {
    result.walks.insert(axis, walk(extents[i], axis, step));
    step *= extents[i];
  }
  return result;
}

}  // namespace movement
}  // namespace pleat::PLEAT_DETAIL
