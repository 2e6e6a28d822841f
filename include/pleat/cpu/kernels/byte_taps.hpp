// The innermost loops of a weighted gather from an image of bytes. All the channels of a tap are fetched as one word,
// and vectors of such words are then taken apart, converted and weighted.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <pleat/cpu/kernels/block.hpp>
#include <tuple>

namespace pleat::PLEAT_DETAIL {

template <std::same_as<uint8_t> T>
class ByteTaps {
 public:
  /// Returns false, and does nothing, unless the block suits vectors. `shared` is whether its rows have the same taps.
  static bool run(const Block& block, bool shared) {
    const auto& [source, index, weight] = std::tie(block.inputs[0], block.inputs[1], block.inputs[2]);
    const int64_t last_pixel = (block.parts - 1) * source.column_step;
    const bool are_adjacent =
        block.output_column_step == word && index.column_step == word && weight.column_step == word;
    if (!are_adjacent || block.index_type != DType::int32 || block.columns < lanes || last_pixel < word ||
        last_pixel > highest<int32_t>() - word)
      return false;
    const int64_t channels = shared && source.row_step == 1 ? word : 1;
    for (int64_t row = 0; row < block.rows; row += channels)
      ByteTaps(block, row, std::min(channels, block.rows - row)).make_rows();
    return true;
  }

 private:
  using Words = xsimd::batch<int32_t>;
  static constexpr int64_t word = 4;
  /// The columns that are fetched at a time. A vector that was loaded right after its words were stored would stall.
  static constexpr int64_t most_columns = 256;

  ByteTaps(const Block& block, int64_t row, int64_t channels) : block_(block), row_(row), channels_(channels) {}

  const std::byte* row_of(int input) const { return block_.inputs[input].data + row_ * block_.inputs[input].row_step; }

  void make_rows() const {
    const int64_t columns = std::min(most_columns, block_.columns / lanes * lanes);
    for (int64_t next = 0; next < block_.columns; next += columns) {
      for (int64_t tap = 0; tap < block_.taps; ++tap) add_tap(tap, std::min(next, block_.columns - columns), columns);
    }
  }

  void add_tap(int64_t tap, int64_t first, int64_t columns) const {
    const auto* const indices = reinterpret_cast<const int32_t*>(row_of(1) + block_.tap_offsets[2 * tap]) + first;
    const std::byte* const weights = row_of(2) + block_.tap_offsets[2 * tap + 1] + first * word;
    const int64_t output_step = block_.output_row_step;
    std::byte* const output = block_.output + row_ * output_step + first * word;
    const std::byte* const line = row_of(0);
    const int64_t channels = channels_;

    // The words at the end of a line start early, so that none reaches past it.
    const auto step = static_cast<int32_t>(block_.inputs[0].column_step);
    const Words latest(static_cast<int32_t>((block_.parts - 1) * step + channels - word));
    const auto offsets = [&](int64_t column) { return Words::load_unaligned(indices + column) * step; };
    std::array<int32_t, most_columns> words;
    for (int64_t i = 0; i < columns; i += lanes) min(offsets(i), latest).store_unaligned(&words[i]);
#pragma GCC unroll 8
    for (int64_t i = 0; i < columns; ++i) std::memcpy(&words[i], line + words[i], word);

    for (int64_t i = 0; i < columns; i += lanes) {
      Words pixels = Words::load_unaligned(&words[i]) >> (max(offsets(i) - latest, Words(0)) << 3);
      const Pack<float> factors = Simd::load<float>(weights + i * word);
      for (int64_t channel = 0; channel < channels; ++channel, pixels = pixels >> 8) {
        std::byte* const to = output + channel * output_step + i * word;
        const Pack<float> total = tap == 0 ? Simd::splat(0.0F) : Simd::load<float>(to);
        Simd::store<float>(
            to, Simd::apply<op::MulAdd, float>(Simd::convert<float>(Pack<int32_t>{pixels & 255}), factors, total));
      }
    }
  }

  const Block& block_;
  int64_t row_;
  int64_t channels_;  // the rows that are made together
};

}  // namespace pleat::PLEAT_DETAIL
