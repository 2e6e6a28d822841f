// The ways to copy a two-dimensional array. `T` is an unsigned integer of the elements' size.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <pleat/cpu/kernels/prefetch.hpp>
#include <pleat/scalar/simd.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// The most elements that an instruction or two can pick from two vectors. For small ones it is more than `lanes`.
template <class T>
inline constexpr int shuffled_elements =
#if defined(__AVX512VBMI__)
    64 / sizeof(T);
#elif defined(__AVX512BW__)
    (sizeof(T) == 1 ? 16 : 64) / sizeof(T);
#elif defined(__SSSE3__) || defined(__aarch64__)
    16 / sizeof(T);
#else
    0;
#endif

/// A plane of a block that is copied, in local variables, so that the compiler knows that no store changes it.
struct Plane {
  explicit Plane(const Block& block)
      : rows(block.rows),
        columns(block.columns),
        from(block.inputs[0]),
        to{block.output, block.output_row_step, block.output_column_step} {}

  struct Output {
    std::byte* data;
    int64_t row_step;
    int64_t column_step;
  };

  const std::byte* source(int64_t row) const { return from.data + row * from.row_step; }
  std::byte* target(int64_t row) const { return to.data + row * to.row_step; }

  int64_t rows;
  int64_t columns;
  Block::Input from;
  Output to;
};

PLEAT_INLINE void for_each_plane(const Block& block, const auto& copy) {
  Plane plane(block);
  const int64_t from_step = block.plane_steps[0];
  const int64_t to_step = block.output_plane_step;
  for (int64_t left = block.planes; left > 0; --left) {
    copy(std::as_const(plane));
    plane.from.data += from_step;
    plane.to.data += to_step;
  }
}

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
/// A piece takes about `work` cycles.
template <class T, int Size>
PLEAT_INLINE void write_rows(const Block& block, int64_t work, const auto& make) {
  const int64_t last = block.columns - Size;
  Prefetcher prefetcher;
  for_each_plane(block, [&](const Plane& plane) PLEAT_INLINE_LAMBDA {
    for (int64_t row = 0; row < plane.rows; ++row) {
      const std::byte* source = plane.source(row);
      std::byte* target = plane.target(row);
#ifdef __clang__  // Rows are often short, and would pay for the choice among versions of this loop.
#pragma clang loop vectorize(disable) unroll(disable)
#endif
      for (int64_t column = 0; column < last; column += Size) {
        prefetcher.step(work);
        write(target + column * sizeof(T), make(source, column));
      }
      write(target + last * sizeof(T), make(source, last));
    }
  });
}

/// For rows that are adjacent bytes on both sides.
template <int Bytes>
[[gnu::flatten]] void copy_rows(const Block& block) {
  write_rows<uint8_t, Bytes>(
      block, 2, [](const std::byte* row, int64_t column) { return read<Vector<uint8_t, Bytes>>(row + column); });
}

/// The same for rows of up to twice `Bytes`, as pixels are.
template <int Bytes>
[[gnu::flatten]] void copy_short_rows(const Block& block) {
  using V = Vector<uint8_t, Bytes>;
  const int64_t last = block.columns - Bytes;
  for_each_plane(block, [&](const Plane& plane) {
#pragma GCC unroll 4
    for (int64_t row = 0; row < plane.rows; ++row) {
      write(plane.target(row), read<V>(plane.source(row)));
      write(plane.target(row) + last, read<V>(plane.source(row) + last));
    }
  });
}

/// For rows that each repeat one element.
template <class T, int Size>
[[gnu::flatten]] void fill_rows(const Block& block) {
  write_rows<T, Size>(block, 2,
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
[[gnu::flatten]] void gather_rows(const Block& block) {
  write_rows<T, Size>(block, Step > 2 ? 8 : 3, [](const std::byte* row, int64_t column) {
    return read_every<T, Step>(row + column * Step * int64_t{sizeof(T)}, std::make_index_sequence<Size>{});
  });
}

template <class T>
PLEAT_INLINE void copy_each_element(const Plane plane, int64_t first_row) {
  for (int64_t row = first_row; row < plane.rows; ++row) {
    const std::byte* source = plane.source(row);
    std::byte* target = plane.target(row);
    for (int64_t column = 0; column < plane.columns; ++column)
      write(target + column * plane.to.column_step, read<T>(source + column * plane.from.column_step));
  }
}

/// For any steps.
template <class T>
[[gnu::flatten]] void copy_elements(const Block& block) {
  for_each_plane(block, [](const Plane& plane) { copy_each_element<T>(plane, 0); });
}

/// Writes a row of consecutive numbers. The first is the address of the input, which is not read.
inline void count_up(const Block& block) {
  using Counts = Vector<int64_t, lanes / 2>;
  const Plane plane(block);
  const auto first = static_cast<int64_t>(reinterpret_cast<intptr_t>(plane.from.data));
  Counts counts{};
  for (int lane = 0; lane < lanes / 2; ++lane) counts[lane] = first + lane;
  int64_t i = 0;
  for (; plane.to.column_step == sizeof(int64_t) && i + lanes / 2 <= plane.columns; i += lanes / 2, counts += lanes / 2)
    write(plane.to.data + i * sizeof(int64_t), counts);
  for (; i < plane.columns; ++i) write(plane.to.data + i * plane.to.column_step, first + i);
}

}  // namespace pleat::PLEAT_DETAIL
