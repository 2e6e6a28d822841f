// The innermost loops of a product with a band of weights: `y[i, c] = sum(a) p[i, a] * v[i + a, c]`. The rows of a
// register tile share what they load of `v`, as in a matrix product, but none touches a row of `v` outside its window.
//
// The first input is `p`, whose columns are the taps. The second is `v`, with adjacent columns. The block has at least
// one register tile of rows, as many taps, and one vector of columns.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/cpu/kernels/block.hpp>
#include <pleat/scalar/intrinsics.hpp>

namespace pleat::PLEAT_DETAIL {

template <class T, int Vectors>
[[gnu::noinline, gnu::flatten]] void multiply_band_tile(const Block& block, int64_t row, int64_t column) {
  using V = xsimd::batch<T>;
  constexpr int rows = gemm_tile_rows;
  const Block::Input weights = block.inputs[0];
  const Block::Input values = block.inputs[1];
  const int64_t taps = block.taps;
  std::array<V, size_t{rows} * Vectors> total;
  PLEAT_UNROLL
  for (V& vector : total) vector = V(0);

  // The row `row + j` of the values is the tap `j - i` of the tile's row `i`.
  const auto add_values = [&](int64_t j, bool is_in_all_windows) PLEAT_INLINE_LAMBDA {
    const T* const from = reinterpret_cast<const T*>(values.data + (row + j) * values.row_step) + column;
    std::array<V, Vectors> terms;
    PLEAT_UNROLL
    for (int k = 0; k < Vectors; ++k) terms[k] = V::load_unaligned(from + k * V::size);
    PLEAT_UNROLL
    for (int i = 0; i < rows; ++i) {
      if (!is_in_all_windows && (j < i || j - i >= taps)) continue;
      const V factor(
          *reinterpret_cast<const T*>(weights.data + (row + i) * weights.row_step + (j - i) * weights.column_step));
      PLEAT_UNROLL
      for (int k = 0; k < Vectors; ++k) total[i * Vectors + k] = op::fma(factor, terms[k], total[i * Vectors + k]);
    }
  };
  for (int64_t j = 0; j < rows - 1; ++j) add_values(j, false);
  for (int64_t j = rows - 1; j < taps; ++j) add_values(j, true);
  for (int64_t j = taps; j < taps + rows - 1; ++j) add_values(j, false);

  PLEAT_UNROLL
  for (int i = 0; i < rows * Vectors; ++i) {
    T* const to = reinterpret_cast<T*>(block.output + (row + i / Vectors) * block.output_row_step) + column;
    total[i].store_unaligned(to + i % Vectors * V::size);
  }
}

/// The last tile along each axis overlaps the one before it.
template <class T, int Vectors = gemm_tile_vectors>
void multiply_band(const Block& block) {
  constexpr int64_t width = Vectors * xsimd::batch<T>::size;
  if constexpr (Vectors > 1) {
    if (block.columns < width) return multiply_band<T, Vectors / 2>(block);
  }
  for (int64_t column = 0; column < block.columns; column += width) {
    for (int64_t row = 0; row < block.rows; row += gemm_tile_rows) {
      multiply_band_tile<T, Vectors>(block, std::min(row, block.rows - gemm_tile_rows),
                                     std::min(column, block.columns - width));
    }
  }
}

}  // namespace pleat::PLEAT_DETAIL
