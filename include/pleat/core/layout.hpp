// Questions about a shape and its strides.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <pleat/core/dims.hpp>

namespace pleat::PLEAT_DETAIL {

/// The integers from `begin` up to, but without, `end`.
struct Range {
  int64_t begin;
  int64_t end;
  int64_t size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

inline Dims row_major_strides(DimsRef shape) {
  Dims strides(length(shape), 1);
  for (int axis = length(shape) - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

inline bool is_row_major(DimsRef shape, DimsRef strides) {
  int64_t expected = 1;
  bool dense = true;
  for (int axis = length(shape) - 1; axis >= 0; --axis) {
    dense = dense && (shape[axis] == 1 || strides[axis] == expected);
    expected *= shape[axis];
  }
  return dense || expected == 0;
}

/// The offsets, from the first element, between which all elements lie.
inline Range reach(const char* operation, DimsRef shape, DimsRef strides) {
  if (product(shape) == 0) return {0, 0};
  Range range{0, 1};
  for (int axis = 0; axis < length(shape); ++axis) {
    (strides[axis] < 0 ? range.begin : range.end) += checked_product(operation, shape[axis] - 1, strides[axis]);
  }
  if (range.size() > max_elements) fail(operation, ": strides ", Dims(strides), " reach past 2^59 elements");
  return range;
}

/// Refuses a layout that starts at `offset` and leaves a storage of `size` elements.
inline void check_inside(const char* operation, DimsRef shape, DimsRef strides, int64_t offset, int64_t size) {
  check_shape(operation, shape);
  const bool negative = std::any_of(strides.begin(), strides.end(), [](int64_t stride) { return stride < 0; });
  if (negative) fail(operation, ": strides ", Dims(strides), " must not be negative");
  if (offset < 0 || offset > size - reach(operation, shape, strides).end) {
    fail(operation, ": shape ", Dims(shape), " with strides ", Dims(strides), " at offset ", offset,
         " does not fit a storage of ", size, " elements");
  }
}

/// Steps `index` to the next position of `shape` in row-major order. Returns false after the last.
inline bool advance(Dims& index, DimsRef shape) {
  for (int axis = length(shape) - 1; axis >= 0; --axis) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

/// The strides under which the same elements have `new_shape`, if there are any.
inline std::optional<Dims> reshaped_strides(DimsRef shape, DimsRef strides, DimsRef new_shape) {
  if (is_row_major(shape, strides)) return row_major_strides(new_shape);
  Dims result(length(new_shape), 1);
  int old_axis = length(shape);
  int64_t available = 1;  // a run of evenly spaced elements that no new axis has taken yet
  int64_t stride = 1;
  for (int axis = length(new_shape) - 1; axis >= 0; --axis) {
    while (available % new_shape[axis] != 0) {
      if (shape[--old_axis] == 1) continue;
      if (available == 1) stride = strides[old_axis];
      if (strides[old_axis] != stride * available) return std::nullopt;
      available *= shape[old_axis];
    }
    result[axis] = stride;
    stride *= new_shape[axis];
    available /= new_shape[axis];
  }
  return result;
}

/// Replaces a -1 among `extents` so that they hold `count` elements.
inline Dims infer_extent(const char* operation, DimsRef extents, int64_t count, DimsRef source_shape) {
  Dims result(extents);
  int64_t* unknown = std::find(result.begin(), result.end(), -1);
  const bool inferred = unknown != result.end();
  if (std::count(unknown, result.end(), -1) > 1) fail(operation, ": only one extent of ", result, " can be -1");
  if (inferred) *unknown = 1;
  check_shape(operation, result);
  const int64_t known = product(result);
  if (inferred && known > 0) *unknown = count / known;
  if (product(result) != count || (inferred && known == 0)) {
    fail(operation, ": ", Dims(extents), " does not fit ", count, " elements of shape ", Dims(source_shape));
  }
  return result;
}

}  // namespace pleat::PLEAT_DETAIL
