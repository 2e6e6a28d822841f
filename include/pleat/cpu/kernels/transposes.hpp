// The ways to copy a plane whose source is adjacent down the rows, and whose destination is adjacent along them.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/cpu/kernels/copies.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// Interleaves the vectors' elements, within each `Group` lanes. For as many vectors, that transposes each group.
template <size_t Group, class V, size_t Count, size_t... I>
PLEAT_INLINE void interleave(std::array<V, Count>& vectors, [[maybe_unused]] std::index_sequence<I...> all) {
  constexpr auto low = [](size_t lane) { return lane / Group * Group + lane % Group / 2 + lane % 2 * sizeof...(I); };
  if constexpr (Count == 3) {
    // The first two vectors fill their places, and the third the rest.
    constexpr auto two = [](size_t at) { return at / 3 + at % 3 % 2 * Group; };
    constexpr auto third = [](size_t at) { return at % 3 == 2 ? Group + at / 3 : at % Group; };
    const auto [a, b, c] = vectors;
    vectors = {shuffled<third(I)...>(shuffled<two(I)...>(a, b), c),
               shuffled<third(Group + I)...>(shuffled<two(Group + I)...>(a, b), c),
               shuffled<third(2 * Group + I)...>(shuffled<two(2 * Group + I)...>(a, b), c)};
  } else if constexpr (Count == 6) {
    std::array even{vectors[0], vectors[2], vectors[4]};
    std::array odd{vectors[1], vectors[3], vectors[5]};
    interleave<Group>(even, all);
    interleave<Group>(odd, all);
    PLEAT_UNROLL
    for (size_t i = 0; i < 3; ++i) {
      vectors[2 * i] = shuffled<low(I)...>(even[i], odd[i]);
      vectors[2 * i + 1] = shuffled<(low(I) + Group / 2)...>(even[i], odd[i]);
    }
  } else {
    PLEAT_UNROLL
    for (size_t round = 1; round < Count; round *= 2) {
      const std::array<V, Count> old = vectors;
      PLEAT_UNROLL
      for (size_t i = 0; i < Count / 2; ++i) {
        vectors[2 * i] = shuffled<low(I)...>(old[i], old[i + Count / 2]);
        vectors[2 * i + 1] = shuffled<(low(I) + Group / 2)...>(old[i], old[i + Count / 2]);
      }
    }
  }
}

/// The reverse, for whole vectors: each gets one of the `Count` phases of their elements.
template <class V, size_t Count, size_t... I>
PLEAT_INLINE void deinterleave(std::array<V, Count>& vectors, std::index_sequence<I...> all) {
  constexpr size_t size = sizeof...(I);
  if constexpr (Count == 3) {
    // The first two vectors fill the lanes that they reach, and the third the rest.
    constexpr auto two = [](size_t at) { return at % (2 * size); };
    constexpr auto third = [](size_t at) { return at < 2 * size ? at / 3 : at - size; };
    const auto [a, b, c] = vectors;
    vectors = {shuffled<third(3 * I)...>(shuffled<two(3 * I)...>(a, b), c),
               shuffled<third(3 * I + 1)...>(shuffled<two(3 * I + 1)...>(a, b), c),
               shuffled<third(3 * I + 2)...>(shuffled<two(3 * I + 2)...>(a, b), c)};
  } else if constexpr (Count > 1) {
    std::array<V, Count / 2> even;
    std::array<V, Count / 2> odd;
    PLEAT_UNROLL
    for (size_t i = 0; i < Count / 2; ++i) {
      even[i] = shuffled<(2 * I)...>(vectors[2 * i], vectors[2 * i + 1]);
      odd[i] = shuffled<(2 * I + 1)...>(vectors[2 * i], vectors[2 * i + 1]);
    }
    deinterleave(even, all);
    deinterleave(odd, all);
    PLEAT_UNROLL
    for (size_t i = 0; i < Count; ++i) vectors[i] = i % 2 == 0 ? even[i / 2] : odd[i / 2];
  }
}

/// Calls `move` with the addresses of each block of `Rows` by `Columns`. The last ones overlap those before them.
template <class T, int Rows, int Columns>
PLEAT_INLINE void for_each_block(const Block& whole, const auto& move) {
  for_each_plane(whole, [&](const Plane& plane) PLEAT_INLINE_LAMBDA {
    for (int64_t next_row = 0; next_row < plane.rows; next_row += Rows) {
      const int64_t row = std::min(next_row, plane.rows - Rows);
      for (int64_t next = 0; next < plane.columns; next += Columns) {
        const int64_t column = std::min(next, plane.columns - Columns);
        move(plane.from.data + row * sizeof(T) + column * plane.from.column_step,
             plane.target(row) + column * sizeof(T));
      }
    }
  });
}

/// If the blocks are not square, they span the destination's rows, which follow one another.
template <class T, int Rows, int Columns>
[[gnu::flatten]] void transpose_blocks(const Block& whole) {
  const int64_t from_step = whole.inputs[0].column_step;
  const int64_t to_step = Rows == Columns ? whole.output_row_step : Rows * int64_t{sizeof(T)};
  Prefetcher prefetcher;
  for_each_block<T, Rows, Columns>(whole, [&](const std::byte* source, std::byte* target) {
    prefetcher.step(3 * Columns);
    std::array<Vector<T, Rows>, Columns> block;
    PLEAT_UNROLL
    for (int i = 0; i < Columns; ++i) block[i] = read<Vector<T, Rows>>(source + i * from_step);
    interleave<Rows>(block, std::make_index_sequence<Rows>{});
    PLEAT_UNROLL
    for (int i = 0; i < Columns; ++i) write(target + i * to_step, block[i]);
  });
}

/// For a source whose columns are `Rows` elements apart, as the pixels of so many channels are.
template <class T, int Rows, int Columns>
[[gnu::flatten]] void deinterleave_blocks(const Block& whole) {
  using V = Vector<T, Columns>;
  const int64_t to_step = whole.output_row_step;
  Prefetcher prefetcher;
  for_each_block<T, Rows, Columns>(whole, [&](const std::byte* source, std::byte* target) {
    prefetcher.step(3 * Rows);
    std::array<V, Rows> block;
    PLEAT_UNROLL
    for (int i = 0; i < Rows; ++i) block[i] = read<V>(source + i * sizeof(V));
    deinterleave(block, std::make_index_sequence<Columns>{});
    PLEAT_UNROLL
    for (int i = 0; i < Rows; ++i) write(target + i * to_step, block[i]);
  });
}

/// A vector of runs of four elements, which begin `step` bytes apart.
template <class T, size_t... I>
PLEAT_INLINE auto read_fours(const std::byte* from, int64_t step, std::index_sequence<I...> /*lanes*/) {
  constexpr int size = sizeof...(I);
  if constexpr (size == 4) {
    return read<Vector<T, 4>>(from);
  } else {
    constexpr auto half = std::make_index_sequence<size / 2>{};
    return shuffled<I...>(read_fours<T>(from, step, half), read_fours<T>(from + size / 8 * step, step, half));
  }
}

template <class V, size_t... I>
PLEAT_INLINE void write_fours(std::byte* to, int64_t step, V value, std::index_sequence<I...> /*half*/) {
  constexpr int half = sizeof...(I);
  if constexpr (half == 2) {
    write(to, value);
  } else {
    write_fours(to, step, shuffled<I...>(value, value), std::make_index_sequence<half / 2>{});
    write_fours(to + half / 4 * step, step, shuffled<(I + half)...>(value, value),
                std::make_index_sequence<half / 2>{});
  }
}

/// For fewer rows than a vector has lanes, or with `Tall`, fewer columns. The short side goes four at a time.
template <class T, int Size, bool Tall>
[[gnu::flatten]] void transpose_fours(const Block& whole) {
  constexpr auto all = std::make_index_sequence<Size>{};
  const int64_t from_step = whole.inputs[0].column_step;
  const int64_t to_step = whole.output_row_step;
  Prefetcher prefetcher;
  for_each_block<T, Tall ? Size : 4, Tall ? 4 : Size>(whole, [&](const std::byte* source, std::byte* target) {
    prefetcher.step(Size);
    std::array<Vector<T, Size>, 4> block;
    PLEAT_UNROLL
    for (int i = 0; i < 4; ++i)
      block[i] = Tall ? read<Vector<T, Size>>(source + i * from_step)
                      : read_fours<T>(source + i * from_step, 4 * from_step, all);
    interleave<4>(block, all);
    PLEAT_UNROLL
    for (int i = 0; i < 4; ++i) {
      if constexpr (Tall) {
        write_fours(target + i * to_step, 4 * to_step, block[i], std::make_index_sequence<Size / 2>{});
      } else {
        write(target + i * to_step, block[i]);
      }
    }
  });
}

}  // namespace pleat::PLEAT_DETAIL
