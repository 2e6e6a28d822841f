// Whether the elements of a strided array share memory with one another, or with those of a second. Parts of one tensor
// often interleave and do not, as two of its columns.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <pleat/core/layout.hpp>
#include <span>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Whether two indices share one address.
inline bool overlaps_itself(DimsRef shape, DimsRef strides) {
  if (is_row_major(shape, strides)) return false;
  Dims axes;
  for (int axis = 0; axis < length(shape); ++axis) {
    if (shape[axis] > 1) axes.push_back(axis);
  }
  axes.sort_by([&](int64_t axis) { return std::abs(strides[axis]); });
  bool nested = true;
  int64_t covered = 1;
  for (const int64_t axis : axes) {
    nested = nested && std::abs(strides[axis]) >= covered;
    covered += std::abs(strides[axis]) * (shape[axis] - 1);
  }
  if (nested) return false;
  if (product(shape) > covered) return true;

  // The axes interleave, as those of dilated windows can, and only a visit to each element tells.
  const int64_t first = reach("write", shape, strides).begin;
  std::vector<bool> seen(covered);
  Dims index(length(shape), 0);
  do {
    auto mark = seen[dot(index, strides) - first];
    if (mark) return true;
    mark = true;
  } while (advance(index, shape));
  return false;
}

inline void check_writable(const char* operation, DimsRef shape, DimsRef strides) {
  if (overlaps_itself(shape, strides)) {
    fail(operation, ": elements of the destination share memory (shape ", Dims(shape), ", strides ", Dims(strides),
         ")");
  }
}

/// Where the elements of an array lie.
struct Footprint {
  const void* data;
  int64_t element_size;
  DimsRef shape;
  DimsRef strides;

  /// From its lowest byte to just past its highest.
  Range addresses() const {
    const Range offsets = reach("write", shape, strides);
    const auto start = reinterpret_cast<intptr_t>(data);
    return {start + offsets.begin * element_size, start + offsets.end * element_size};
  }
};

/// Any multiple of `stride` from 0 to `most` times.
struct Multiples {
  int64_t stride;
  int64_t most;
};

/// Whether one multiple of each term can add up to a number in `wanted`. The strides ascend. It answers yes when its
/// `trials` are spent; axes that nest need one or two each.
inline bool may_add_up(std::span<const Multiples> terms, Range wanted, int& trials) {
  if (terms.empty()) return wanted.begin <= 0 && 0 < wanted.end;
  const auto [stride, most] = terms.back();
  const auto others = terms.first(terms.size() - 1);
  int64_t rest = 0;
  for (const Multiples& other : others) rest += other.stride * other.most;
  const int64_t last = std::min(most, floor_div(wanted.end - 1, stride));
  for (int64_t times = std::max<int64_t>(0, ceil_div(wanted.begin - rest, stride)); times <= last; ++times) {
    if (--trials < 0 || may_add_up(others, {wanted.begin - times * stride, wanted.end - times * stride}, trials))
      return true;
  }
  return false;
}

/// It is false only if the two have no byte in common.
inline bool may_overlap(const Footprint& a, const Footprint& b) {
  const Range in_a = a.addresses();
  const Range in_b = b.addresses();
  if (std::max(in_a.begin, in_b.begin) >= std::min(in_a.end, in_b.end)) return false;

  // Steps up from the lowest element of `a` must meet steps down from the highest of `b`.
  SmallVector<Multiples, 2 * max_axes> terms;
  for (const Footprint* array : {&a, &b}) {
    for (int axis = 0; axis < length(array->shape); ++axis) {
      const int64_t stride = std::abs(array->strides[axis]) * array->element_size;
      if (stride == 0 || array->shape[axis] == 1) continue;
      Multiples* same = std::ranges::find(terms, stride, &Multiples::stride);
      if (same == terms.end()) terms.push_back({stride, 0});
      same->most += array->shape[axis] - 1;
    }
  }
  terms.sort_by([](const Multiples& term) { return term.stride; });
  const int64_t distance = in_b.end - in_a.begin;
  int trials = 64;
  return may_add_up(terms.from(0), {distance - a.element_size - b.element_size + 1, distance}, trials);
}

}  // namespace pleat::PLEAT_DETAIL
