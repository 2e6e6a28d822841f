// The innermost loops of a map.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/cpu/kernels/prefetch.hpp>
#include <pleat/cpu/kernels/registers.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

inline bool has_aligned_output(const Block& block) {
  const int64_t steps = block.output_row_step | block.output_plane_step;
  return (reinterpret_cast<intptr_t>(block.output) | steps) % vector_bytes == 0 && block.columns % lanes == 0;
}

/// Whether rows are long, and at least half of the inputs are aligned wherever the output is.
inline bool is_worth_aligning(const Block& block, int inputs, int64_t element_size) {
  int alike = 0;
  for (int i = 0; i < inputs; ++i) {
    const auto [data, row_step, column_step] = block.inputs[i];
    const intptr_t distance = reinterpret_cast<intptr_t>(data) - reinterpret_cast<intptr_t>(block.output);
    const int64_t drift = (row_step - block.output_row_step) | (block.plane_steps[i] - block.output_plane_step);
    if (column_step == 0 || (column_step == element_size && (distance | drift) % vector_bytes == 0)) ++alike;
  }
  return 2 * alike >= inputs && block.columns * element_size >= 8 * vector_bytes;
}

/// As a lambda around `round`, this would make g++ 12 keep the addresses in memory.
template <int Width, int Count>
PLEAT_INLINE void in_rounds_of(int64_t& columns, const auto& round, const auto& move) {
  for (; columns >= Count * Width; columns -= Count * Width) {
    round(std::integral_constant<int, Count>{});
    move(Count * Width);
  }
}

/// Covers a row with calls of `round`, which takes a constant count of vectors, and of `move`, which takes the columns
/// to the next. The second vector overlaps the first by `skew` columns, and the last overlaps the one before it.
/// The row must hold one vector, or two if there is a skew.
template <int Width, int Count>
PLEAT_INLINE void for_each_round(int64_t columns, int64_t skew, bool one_by_one, const auto& round, const auto& move) {
  for (int64_t step = Width - skew; columns > 0; step = Width) {
    if constexpr (Count > 1) {
      if (!one_by_one && step == Width) {
        in_rounds_of<Width, Count>(columns, round, move);
        if (columns == 0) return;
        if (columns < Width) move(std::exchange(columns, Width) - Width);
      }
    }
    round(std::integral_constant<int, 1>{});
    if (columns > Width) step = std::min(step, columns - Width);
    move(step);
    columns -= step;
  }
}

/// The bytes from the start of a round to one of its vectors, in each input.
template <class Formula>
struct VectorOfRound {
  PLEAT_INLINE int64_t operator[](int input) const {
    return int64_t{vector} * SimdFor<Formula>::width * size_of(Formula::inputs[input]);
  }
  int vector;
};

/// A vector that may overlap the next is stored one round late, so the output may be an input too.
template <class Formula>
[[gnu::flatten]] void map_rows(const Block& block) {
  using T = typename Formula::value_type;
  using Machine = SimdFor<Formula>;
  constexpr int width = Machine::width;
  constexpr int64_t size = sizeof(T);
  // Moving the addresses takes as long as a cheap formula does. A costly one would only grow.
  constexpr int most_vectors = Formula::cost <= 24 ? map_round : 1;
  Prefetcher prefetcher;
  Registers<Formula, Formula::constants> registers(block);
  std::array<std::byte, width * size> nowhere;
  std::byte* destination = nowhere.data();
  auto pending = Machine::splat(Compute<T>{0});
  [[maybe_unused]] const bool streams = block.streams && has_aligned_output(block);
  const bool aligns = width * size >= vector_bytes && is_worth_aligning(block, registers.inputs, size);
  const auto write = [&](std::byte* output, const auto& value) PLEAT_INLINE_LAMBDA {
    if constexpr (sizeof(T) >= 4) {
      if (streams) return Simd::stream(output, value);
    }
    Machine::template store<T>(std::exchange(destination, output), pending);
    pending = value;
  };
  const int64_t columns = block.columns;
  const bool one_by_one = block.has_short_splats;
  const int64_t output_gap = block.output_row_step - columns * size;
  const auto gaps = registers.distance(block, 1, -columns);
  for (int64_t plane = 0; plane < block.planes; ++plane) {
    auto inputs = registers.start_of(block, plane, 0);
    std::byte* output = block.output_at(plane, 0);
    const auto round = [&]<int Count>(std::integral_constant<int, Count>) PLEAT_INLINE_LAMBDA {
      prefetcher.step(Count * (1 + Formula::cost));
      PLEAT_UNROLL
      for (int vector = 0; vector < Count; ++vector)
        write(output + vector * (width * size), registers.evaluate(inputs, VectorOfRound<Formula>{vector}).raw);
    };
    const auto move = [&](int64_t count) PLEAT_INLINE_LAMBDA {
      registers.advance(inputs, count);
      output += count * size;
    };
    for (int64_t rows = block.rows; rows > 0; --rows, output += output_gap, registers.skip(inputs, gaps)) {
      const int64_t skew = aligns ? reinterpret_cast<intptr_t>(output) % vector_bytes / size : 0;
      for_each_round<width, most_vectors>(columns, skew, one_by_one, round, move);
    }
  }
  Machine::template store<T>(destination, pending);
}

/// Calls a user's function, which takes plain numbers, once for each element.
template <class Op, class... Ts>
void map_elements(const Block& block) {
  using R = typename Op::template Result<void>;
  const auto& function = *from_word<const typename Op::Function*>(block.constants[0]);
  [&, block ]<size_t... I>(std::index_sequence<I...> /*inputs*/) {
    for (int64_t plane = 0; plane < block.planes; ++plane) {
      for (int64_t row = 0; row < block.rows; ++row) {
        R* output = reinterpret_cast<R*>(block.output_at(plane, row));
        for (int64_t column = 0; column < block.columns; ++column) {
          output[column] = function(
              *reinterpret_cast<const Ts*>(block.input_at(I, plane, row) + column * block.inputs[I].column_step)...);
        }
      }
    }
  }
  (std::index_sequence_for<Ts...>{});
}

}  // namespace pleat::PLEAT_DETAIL
