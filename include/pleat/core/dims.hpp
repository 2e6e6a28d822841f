// Arithmetic on lists of extents whose length is known only at run time.
#pragma once

#include <cstdint>
#include <ostream>
#include <pleat/core/error.hpp>
#include <pleat/core/small_vector.hpp>
#include <span>

namespace pleat::PLEAT_DETAIL {

using Dims = SmallVector<int64_t>;
using DimsRef = std::span<const int64_t>;

/// No extent, step or element count may pass this, so that byte offsets and sums of a few of them cannot overflow.
inline constexpr int64_t max_elements = int64_t{1} << 59;

inline std::ostream& operator<<(std::ostream& stream, const Dims& dims) {
  stream << '[';
  for (int i = 0; i < dims.size(); ++i) stream << (i > 0 ? ", " : "") << dims[i];
  return stream << ']';
}

inline int length(DimsRef dims) { return static_cast<int>(dims.size()); }

inline int64_t product(DimsRef dims) {
  int64_t result = 1;
  for (const int64_t extent : dims) result *= extent;
  return result;
}

inline int64_t dot(DimsRef a, DimsRef b) {
  int64_t result = 0;
  for (int i = 0; i < length(a); ++i) result += a[i] * b[i];
  return result;
}

inline void add_scaled(Dims& sum, const Dims& step, int64_t factor) {
  for (int i = 0; i < sum.size(); ++i) sum[i] += step[i] * factor;
}

inline Dims scaled(const Dims& step, int64_t factor) {
  Dims result(step.size(), 0);
  add_scaled(result, step, factor);
  return result;
}

// Both round as their names say for a numerator of either sign. The divisor is positive.
constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr int64_t floor_mod(int64_t a, int64_t b) { return a % b + (a % b < 0 ? b : 0); }

constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

inline int64_t checked_product(const char* operation, int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || result > max_elements || result < -max_elements) {
    fail(operation, ": ", a, " times ", b, " is past the limit of 2^59 elements");
  }
  return result;
}

inline void check_shape(const char* operation, DimsRef shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0) fail(operation, ": shape ", Dims(shape), " has a negative extent");
    if (__builtin_mul_overflow(count, std::max<int64_t>(extent, 1), &count) || count > max_elements) {
      fail(operation, ": shape ", Dims(shape), " is past the limit of 2^59 elements");
    }
  }
}

inline void check_positive(const char* operation, const char* name, int64_t value) {
  if (value < 1) fail(operation, ": the ", name, " must be positive, but is ", value);
}

/// Counts a negative axis from the end. As in PyTorch, rank 0 accepts the axes 0 and -1.
inline int wrap_axis(const char* operation, int64_t dim, DimsRef shape, int added_axes = 0) {
  const int rank = std::max(length(shape) + added_axes, 1);
  if (dim < -rank || dim >= rank) fail(operation, ": axis ", dim, " is out of range for shape ", Dims(shape));
  return static_cast<int>(dim < 0 ? dim + rank : dim);
}

/// Wraps each of `dims`, and refuses an axis that is named twice.
inline Dims wrap_axes(const char* operation, DimsRef dims, DimsRef shape) {
  Dims axes;
  for (const int64_t dim : dims) {
    const int axis = wrap_axis(operation, dim, shape);
    if (std::count(axes.begin(), axes.end(), axis) > 0) {
      fail(operation, ": axis ", axis, " appears twice in ", Dims(dims));
    }
    axes.push_back(axis);
  }
  return axes;
}

inline int64_t wrap_index(const char* operation, int64_t index, int axis, DimsRef shape) {
  if (index < -shape[axis] || index >= shape[axis]) {
    fail<IndexError>(operation, ": index ", index, " is out of range for axis ", axis, " of shape ", Dims(shape));
  }
  return index < 0 ? index + shape[axis] : index;
}

/// Widens `result` to take in `shape`, aligned at the last axis. Returns whether the two are compatible.
inline bool broadcast_into(std::span<int64_t> result, DimsRef shape) {
  for (int i = 0; i < length(shape); ++i) {
    int64_t& extent = result[result.size() - shape.size() + i];
    if (extent == 1) extent = shape[i];
    if (shape[i] != 1 && shape[i] != extent) return false;
  }
  return true;
}

[[noreturn, gnu::cold]] inline void fail_to_broadcast(const char* operation, std::initializer_list<DimsRef> shapes) {
  std::string list;
  for (const DimsRef shape : shapes) list += text(list.empty() ? "" : " and ", Dims(shape));
  fail(operation, ": shapes ", list, " do not broadcast together");
}

}  // namespace pleat::PLEAT_DETAIL
