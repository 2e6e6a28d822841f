// The innermost loops of a matrix product, whose columns are padded to whole vectors. Its taps are the depth.
//
// The first input has the rows, and is read an element at a time at the sum of two offsets. The block's table has one
// for each tap. It then has a pair for each row, up to a whole register tile: into that input, and into the output.
// The second input is a packed panel of `taps` rows.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/cpu/kernels/block.hpp>
#include <pleat/cpu/kernels/prefetch.hpp>
#include <pleat/scalar/intrinsics.hpp>

namespace pleat::PLEAT_DETAIL {

/// One register tile of the product, `Vectors` wide.
template <class T, int Vectors>
[[gnu::noinline, gnu::flatten]] void multiply_tile(const Block& block, int64_t row, int64_t column) {
  using V = xsimd::batch<T>;
  constexpr int rows = gemm_tile_rows;
  const auto at = [](auto* start, int64_t offset) { return reinterpret_cast<const T*>(start + offset); };
  const int64_t step = block.inputs[1].row_step;
  const int64_t* const row_offsets = block.tap_offsets + block.taps + 2 * row;

  std::array<V, size_t{rows} * Vectors> total;
  PLEAT_UNROLL
  for (V& vector : total) vector = V(0);
  std::array<const std::byte*, rows> left;
  PLEAT_UNROLL
  for (int i = 0; i < rows; ++i) left[i] = block.inputs[0].data + row_offsets[2 * i];
  const std::byte* right = block.inputs[1].data + column * sizeof(T);
  const int64_t* offset = block.tap_offsets;
  const int64_t* const end = offset + block.taps;
  const auto add_term = [&]() PLEAT_INLINE_LAMBDA {
    std::array<V, Vectors> terms;
    PLEAT_UNROLL
    for (int j = 0; j < Vectors; ++j) terms[j] = V::load_aligned(at(right, j * sizeof(V)));
    PLEAT_UNROLL
    for (int i = 0; i < rows; ++i) {
      const V factor(*at(left[i], *offset));
      PLEAT_UNROLL
      for (int j = 0; j < Vectors; ++j) total[i * Vectors + j] = op::fma(factor, terms[j], total[i * Vectors + j]);
    }
    ++offset;
    right += step;
  };
  const bool fetches = block.reads_memory && column == 0 && row + rows < block.rows;
  Prefetcher prefetcher;
  while (offset != end) {
    prefetcher.step(32 * rows * Vectors);
    const int64_t* const pause = offset + std::min<int64_t>(end - offset, 64);
    for (int64_t term = 0; fetches && term < pause - offset; term += cache_line / sizeof(T)) {
      PLEAT_UNROLL
      for (int i = 0; i < rows; ++i)
        __builtin_prefetch(block.inputs[0].data + row_offsets[2 * (rows + i)] + offset[term], 0, 2);
    }
    // Four terms a round gain 5%, where registers are to spare.
    while (Vectors >= 3 && pause - offset >= 4) add_term(), add_term(), add_term(), add_term();
    while (offset != pause) add_term();
  }

  std::byte* const product = block.output + column * sizeof(T);
  const bool accumulate = block.adds;
  const int64_t wanted = (block.rows - row) * Vectors;
  PLEAT_UNROLL
  for (int i = 0; i < rows * Vectors; ++i) {
    T* const to = reinterpret_cast<T*>(product + row_offsets[i / Vectors * 2 + 1]) + i % Vectors * V::size;
    if (i < wanted) (accumulate ? total[i] + V::load_aligned(to) : total[i]).store_aligned(to);
  }
}

/// The columns from `first` on: in tiles `Vectors` wide while those fit, and then in narrower ones.
template <class T, int Vectors>
PLEAT_INLINE void multiply_columns(const Block& block, int64_t first) {
  constexpr int64_t width = Vectors * xsimd::batch<T>::size;
  int64_t end = block.columns - (block.columns - first) % width;
  // Two tiles of three vectors are faster than one of four and one of two.
  if (Vectors == 4 && end > first && block.columns - end == width / 2) end -= width;
  // All rows pass by a strip of the right panel if that stays in the first-level cache. Else a tile's rows do.
  const int64_t strip = block.taps * Vectors * vector_bytes <= (24 << 10) ? width : end - first;
  for (; first < end; first += strip) {
    for (int64_t row = 0; row < block.rows; row += gemm_tile_rows) {
      for (int64_t column = first; column < first + strip; column += width)
        multiply_tile<T, Vectors>(block, row, column);
    }
  }
  if constexpr (Vectors > 1) multiply_columns<T, Vectors - 1>(block, first);
}

template <class T>
void multiply_panels(const Block& block) {
  multiply_columns<T, gemm_tile_vectors>(block, 0);
}

}  // namespace pleat::PLEAT_DETAIL
