// How a reduction's kernel covers its block.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <pleat/cpu/kernels/block.hpp>
#include <pleat/scalar/moments.hpp>

namespace pleat::PLEAT_DETAIL {

/// Vectors of results that are reduced together: 2^`down` rows of 2^`across`.
struct Patch {
  int down;
  int across;

  int64_t count_in(const Block& block, int width) const {
    return (((block.rows - 1) >> down) + 1) * (((block.columns - 1) / width >> across) + 1);
  }
};

/// The patch of 2^`size` vectors that covers a block with the least overlap. A wide one wins ties, and more than
/// ties if the processor has to see a stream in its reads.
PLEAT_INLINE Patch best_patch(const Block& block, int width, int size) {
  Patch best{0, size};
  for (Patch patch{1, size - 1}; patch.across >= 0; ++patch.down, --patch.across) {
    if (patch.count_in(block, width) * (block.reads_memory ? 3 : 2) < 2 * best.count_in(block, width)) best = patch;
  }
  return best;
}

/// Whether the reduction takes inputs that step by two elements. It does so by also reducing the windows in between,
/// and dropping their totals, so these must be cheap and unable to fail.
template <class Op, class Formula>
constexpr bool takes_every_other() {
  const auto is_word = [](DType type) { return size_of(type) == 4; };
  return Formula::cost <= 4 && !Stateful<Op> && !std::is_same_v<Op, op::SumAround> &&
         sizeof(typename Formula::value_type) == 4 &&
         std::all_of(Formula::inputs.begin(), Formula::inputs.end(), is_word);
}

/// Calls `use` with the inputs and the output of each patch of `rows` by `columns`. The last overlap those before them.
/// With `PLEAT_INLINE`, g++ 12 would not flatten `use` into the kernel.
template <class T>
void for_each_patch(const Block& block, const auto& registers, int64_t rows, int64_t columns, const auto& use) {
  constexpr int64_t size = sizeof(T);
  const int64_t last_row = block.rows - rows;
  const int64_t last_column = block.columns - columns;
  const int64_t output_row_step = block.output_row_step;
  // Rows are often a patch or two, so the usual moves are worked out once.
  const auto across = registers.distance(block, 0, columns);
  const auto down = registers.distance(block, rows, -last_column);
  for (int64_t plane = 0; plane < block.planes; ++plane) {
    auto start = registers.start_of(block, plane, 0);
    std::byte* output = block.output_at(plane, 0);
    for (int64_t below = last_row, left = last_column;;) {
      use(start, output);
      if (left >= columns) [[likely]] {
        registers.skip(start, across);
        output += columns * size;
        left -= columns;
      } else if (left > 0) {
        registers.advance(start, left);
        output += std::exchange(left, 0) * size;
      } else if (below >= rows) [[likely]] {
        registers.skip(start, down);
        output += rows * output_row_step - last_column * size;
        below -= rows;
        left = last_column;
      } else if (below > 0) {
        start = registers.start_of(block, plane, last_row);
        output = block.output_at(plane, last_row);
        below = 0;
        left = last_column;
      } else {
        break;
      }
    }
  }
}

}  // namespace pleat::PLEAT_DETAIL
