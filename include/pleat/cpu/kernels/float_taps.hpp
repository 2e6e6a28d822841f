// The innermost loops of a weighted gather of `float`s, with a vector of columns at a time. Only the elements are
// fetched one by one.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <pleat/cpu/kernels/block.hpp>
#include <pleat/cpu/kernels/prefetch.hpp>
#include <pleat/scalar/reducer.hpp>

namespace pleat::PLEAT_DETAIL {

template <std::same_as<float> T>
class FloatTaps {
 public:
  /// Returns false, and does nothing, unless the block suits vectors. `shared` is whether its rows have the same taps.
  static bool run(const Block& block, bool shared) {
    const auto is_adjacent = [](const Block::Input& input) { return input.column_step == sizeof(T); };
    if (block.index_type != DType::int32 || block.columns < lanes || block.output_column_step != sizeof(T) ||
        !std::all_of(block.inputs.begin(), block.inputs.begin() + 3, is_adjacent))
      return false;
    for (int64_t row = 0; row < block.rows;) {
      const int64_t left = shared ? block.rows - row : 1;
      row += left == 3 || left > 4 ? some_rows<3>(block, row)
             : left > 1            ? some_rows<2>(block, row)
                                   : some_rows<1>(block, row);
    }
    return true;
  }

 private:
  /// Returns their count.
  template <int Rows>
  [[gnu::flatten]] static int64_t some_rows(const Block& given, int64_t row) {
    const Block block = given;
    const auto row_of = [&](int input, int i) {
      return block.inputs[input].data + (row + i) * block.inputs[input].row_step;
    };
    Prefetcher prefetcher;
    for (int64_t next = 0; next < block.columns; next += lanes) {
      prefetcher.step(block.taps * Rows * lanes);
      const int64_t offset = std::min(next, block.columns - lanes) * int64_t{sizeof(T)};
      std::array<Pack<T>, Rows> totals;
      totals.fill(Simd::splat(T{0}));
      for (const int64_t* tap = block.tap_offsets; tap != block.tap_offsets + 2 * block.taps; tap += 2) {
        const auto* const indices = reinterpret_cast<const int32_t*>(row_of(1, 0) + offset + tap[0]);
        const Pack<T> weights = Simd::load<T>(row_of(2, 0) + offset + tap[1]);
        PLEAT_UNROLL
        for (int i = 0; i < Rows; ++i)
          totals[i] = Simd::apply<op::MulAdd, T>(fetched(row_of(0, i), indices), weights, totals[i]);
      }
      PLEAT_UNROLL
      for (int i = 0; i < Rows; ++i) Simd::store<T>(block.output_at(0, row + i) + offset, totals[i]);
    }
    return Rows;
  }

  /// x86 has an instruction for this, but on many processors that is slower.
  PLEAT_INLINE static Pack<T> fetched(const std::byte* line, const int32_t* indices) {
    return with_indices<lanes>([&](auto... lane) PLEAT_INLINE_LAMBDA {
      return std::bit_cast<Pack<T>>(Vector<T>{reinterpret_cast<const T*>(line)[indices[lane]]...});
    });
  }
};

}  // namespace pleat::PLEAT_DETAIL
