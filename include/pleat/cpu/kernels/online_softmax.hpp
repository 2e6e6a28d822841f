// The innermost loops of an online softmax, which sees each row of scores a chunk at a time. It weighs a chunk against
// the largest score so far, and says how much all earlier weights fade when a larger one comes.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <numeric>
#include <pleat/cpu/kernels/block.hpp>
#include <pleat/cpu/kernels/lanes.hpp>
#include <pleat/cpu/kernels/prefetch.hpp>
#include <pleat/scalar/transcendental.hpp>

namespace pleat::PLEAT_DETAIL {

/// What is known of one row. It has a cache line to itself, and the weights of the latest chunk follow that.
template <class T>
struct SoftmaxState {
  T top = -std::numeric_limits<T>::infinity();
  T sum = 0;                                       // of all the weights so far
  T inverse = std::numeric_limits<T>::infinity();  // of that sum
  T fading = 1;                                    // the factor that the latest chunk put on the earlier weights
};

/// The factor on all weights. They then add up to 1 at most, so that a weighted sum overflows only if the mean would.
template <class T>
T share_of_weight(int64_t taps) {
  return 1 / static_cast<T>(std::bit_ceil(static_cast<uint64_t>(taps)));
}

template <class T>
void start_softmax(const Block& block) {
  for (int64_t row = 0; row < block.rows; ++row)
    *reinterpret_cast<SoftmaxState<T>*>(block.output + row * block.output_row_step) = {};
}

/// Takes in `columns` adjacent scores of each row, out of `taps` in all. They may lie where their weights go, and must
/// if they are fewer than a vector.
template <class T>
[[gnu::flatten]] void weigh_scores(const Block& given) {
  using V = xsimd::batch<T>;
  constexpr T hidden = -std::numeric_limits<T>::infinity();
  constexpr int64_t width = V::size;
  const Block::Input input = given.inputs[0];
  const BlockShape block = given;
  std::byte* const output = given.output;
  const auto scores_of = [&](int64_t row) { return reinterpret_cast<const T*>(input.data + row * input.row_step); };

  // What is left after the whole vectors is read with the scores before it, or else with the room after the weights.
  const int64_t whole = block.columns - block.columns % width;
  const int64_t last = input.data == output + cache_line ? whole : block.columns - width;
  std::array<T, width> lane_numbers;
  std::iota(lane_numbers.begin(), lane_numbers.end(), static_cast<T>(last - whole));
  const V places = V::load_unaligned(lane_numbers.data());
  const auto is_left = (V(0) <= places) & (places < V(static_cast<T>(block.columns - whole)));
  const auto rest_of = [&](const T* scores) PLEAT_INLINE_LAMBDA {
    return whole < block.columns ? select(is_left, V::load_unaligned(scores + last), V(hidden)) : V(hidden);
  };

  // It does not matter what a NaN does to the maximum, because its own weight spoils the row.
  const auto top_of = [&](const T* scores) PLEAT_INLINE_LAMBDA {
    V tops = rest_of(scores);
    for (int64_t i = 0; i < whole; i += width) tops = max(tops, V::load_unaligned(scores + i));
    return fold_lanes(tops, [](auto a, auto b) { return a < b ? b : a; });
  };

  const V share(share_of_weight<T>(block.taps));
  Prefetcher prefetcher;
  T next_top = top_of(scores_of(0));  // It is found a row ahead, so that nothing waits for it.
  for (int64_t row = 0; row < block.rows; ++row) {
    const T* const scores = scores_of(row);
    auto& state = *reinterpret_cast<SoftmaxState<T>*>(output + row * block.output_row_step);
    auto* const weights = reinterpret_cast<T*>(output + row * block.output_row_step + cache_line);
    const T top = std::max(state.top, next_top);
    if (row + 1 < block.rows) next_top = top_of(scores_of(row + 1));

    const V shift(top == hidden ? 0 : top);
    V sums(0);
    const auto weigh = [&](V score, int64_t column) PLEAT_INLINE_LAMBDA {
      const V weight = op::exp(score - shift) * share;
      weight.store_unaligned(weights + column);
      sums += weight;
      prefetcher.step(16);
    };
    if (whole < block.columns) weigh(rest_of(scores), last);
    for (int64_t i = 0; i < whole; i += width) weigh(V::load_unaligned(scores + i), i);

    state.fading = top == state.top || state.top == hidden ? 1 : op::exp(V(state.top) - shift).get(0);
    state.top = top;
    state.sum = state.sum * state.fading + fold_lanes(sums, std::plus());
    state.inverse = 1 / state.sum;
  }
}

/// Writes the `softmax_statistics` of each row of `taps` scores, given its last state.
template <class T>
void write_statistics(const Block& block) {
  for (int64_t row = 0; row < block.rows; ++row) {
    const auto& state =
        *reinterpret_cast<const SoftmaxState<T>*>(block.inputs[0].data + row * block.inputs[0].row_step);
    std::byte* const to = block.output + row * block.output_row_step;
    *reinterpret_cast<T*>(to) = state.top;
    *reinterpret_cast<T*>(to + block.output_column_step) = state.inverse * share_of_weight<T>(block.taps);
  }
}

/// Multiplies each row of the output by its one element of the input.
template <class T>
void scale_rows(const Block& block) {
  using V = xsimd::batch<T>;
  const int64_t columns = block.columns;
  for (int64_t row = 0; row < block.rows; ++row) {
    const T factor = *reinterpret_cast<const T*>(block.inputs[0].data + row * block.inputs[0].row_step);
    if (factor == 1) continue;
    auto* const totals = reinterpret_cast<T*>(block.output + row * block.output_row_step);
    int64_t i = 0;
    for (; i + int64_t{V::size} <= columns; i += V::size)
      (V::load_unaligned(totals + i) * factor).store_unaligned(totals + i);
    for (; i < columns; ++i) totals[i] *= factor;
  }
}

}  // namespace pleat::PLEAT_DETAIL
