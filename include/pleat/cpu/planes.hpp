// The ways to copy a two-dimensional array. `T` is an unsigned integer of the elements' size.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <pleat/cpu/loops.hpp>
#include <pleat/cpu/prefetch.hpp>
#include <pleat/scalar/simd.hpp>
#include <utility>

namespace pleat::detail {

/// The arrays of a copy's loops.
enum Side { from_side, to_side };

struct Plane {
  Loop<2> rows;
  Loop<2> columns;
};

using PlaneCopy = void (*)(const Plane&, const std::byte* from, std::byte* to);

template <class V>
PLEAT_INLINE V read(const std::byte* from) {
  V value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
PLEAT_INLINE void write(std::byte* to, V value) {
  std::memcpy(to, &value, sizeof value);
}

/// Fills rows of adjacent `T` with `make(row, column)`, `Size` at a time. A row's last piece overlaps the one before.
template <class T, int Size>
PLEAT_INLINE void write_rows(Plane plane, const std::byte* from, std::byte* to, const auto& make) {
  const int64_t last = plane.columns.extent - Size;
  Prefetcher prefetcher;
  for (int64_t row = 0; row < plane.rows.extent; ++row) {
    const std::byte* source = from + row * plane.rows.steps[from_side];
    std::byte* target = to + row * plane.rows.steps[to_side];
    prefetcher.refill();
#ifdef __clang__  // Rows are often short, and would pay for the choice among versions of this loop.
#pragma clang loop vectorize(disable) unroll(disable)
#endif
    for (int64_t column = 0; column < last; column += Size) {
      prefetcher.step();
      write(target + column * sizeof(T), make(source, column));
    }
    write(target + last * sizeof(T), make(source, last));
  }
}

/// For rows that are adjacent bytes on both sides.
template <int Bytes>
void copy_rows(const Plane& plane, const std::byte* from, std::byte* to) {
  write_rows<uint8_t, Bytes>(
      plane, from, to, [](const std::byte* row, int64_t column) { return read<Vector<uint8_t, Bytes>>(row + column); });
}

/// For rows that each repeat one element.
template <class T, int Size>
void fill_rows(const Plane& plane, const std::byte* from, std::byte* to) {
  write_rows<T, Size>(plane, from, to,
                      [](const std::byte* row, int64_t /*column*/) { return Vector<T, Size>{} + read<T>(row); });
}

/// Every `Step`th element. It reads nothing before the first or past the last of them.
template <class T, int Step, size_t... I>
PLEAT_INLINE auto read_every(const std::byte* first, std::index_sequence<I...> /*lanes*/) {
  constexpr int size = sizeof...(I);
  using V = Vector<T, size>;
  if constexpr (Step == -1) {
    const V all = read<V>(first - (size - 1) * sizeof(T));
    return shuffled<(size - 1 - I)...>(all, all);
  } else if constexpr (Step == 2) {
    return every_other_of(read<V>(first), read<V>(first + (size - 1) * sizeof(T)), std::index_sequence<I...>{});
  } else {
    // Each half of the result comes from two vectors, the second of which ends at that half's last element.
    constexpr int gap = (size / 2 - 1) * Step + 1 - size;
    constexpr auto place = [](int lane) { return lane * Step < size ? lane * Step : lane * Step - gap + size; };
    std::array<V, 2> halves;
    PLEAT_UNROLL
    for (int half = 0; half < 2; ++half) {
      const std::byte* start = first + sizeof(T) * half * (size / 2) * Step;
      halves[half] = shuffled<place(I % (size / 2))...>(read<V>(start), read<V>(start + gap * sizeof(T)));
    }
    return shuffled<(I < size / 2 ? I : I + size)...>(halves[0], halves[1]);
  }
}

template <class T, int Size, int Step>
void gather_rows(const Plane& plane, const std::byte* from, std::byte* to) {
  write_rows<T, Size>(plane, from, to, [](const std::byte* row, int64_t column) {
    return read_every<T, Step>(row + column * Step * int64_t{sizeof(T)}, std::make_index_sequence<Size>{});
  });
}

/// For any steps.
template <class T>
void copy_elements(const Plane& plane, const std::byte* from, std::byte* to) {
  const auto [rows, columns] = plane;
  for (int64_t row = 0; row < rows.extent; ++row) {
    const std::byte* source = from + row * rows.steps[from_side];
    std::byte* target = to + row * rows.steps[to_side];
    for (int64_t column = 0; column < columns.extent; ++column) {
      write(target + column * columns.steps[to_side], read<T>(source + column * columns.steps[from_side]));
    }
  }
}

}  // namespace pleat::detail
