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

void for_each_row(const Block& block, const auto& use) {
  for (int64_t plane = 0; plane < block.planes; ++plane) {
    for (int64_t row = 0; row < block.rows; ++row) use(plane, row);
  }
}

/// Calls `use` for each vector of a row, and `move` with the columns to the next. The second overlaps the first by
/// `skew` columns, and the last overlaps the one before it.
template <int Width>
PLEAT_INLINE void for_each_vector(int64_t columns, int64_t skew, const auto& use, const auto& move) {
  int64_t after_first = skew == 0 ? 0 : std::exchange(columns, Width) - (Width - skew);
  while (true) {
    for (; columns >= Width; columns -= Width) {
      use();
      move(Width);
    }
    if (columns == 0 && after_first == 0) return;
    move(after_first == 0 ? columns - Width : -skew);
    columns = after_first == 0 ? Width : std::exchange(after_first, 0);
  }
}

/// A vector that may overlap the next is stored one round late, so the output may be an input too.
template <class Formula>
[[gnu::flatten]] void map_rows(const Block& block) {
  using T = typename Formula::value_type;
  using Machine = SimdFor<Formula>;
  constexpr int width = Machine::width;
  constexpr int64_t size = sizeof(T);
  Prefetcher prefetcher;
  Registers<Formula, Formula::constants> registers(block);
  std::array<std::byte, width * size> nowhere;
  std::byte* destination = nowhere.data();
  auto pending = Machine::splat(Compute<T>{0});
  [[maybe_unused]] const bool streams = block.streams && has_aligned_output(block);
  const bool aligns = width * size >= vector_bytes && is_worth_aligning(block, registers.inputs, size);
  for_each_row(block, [&](int64_t plane, int64_t row) PLEAT_INLINE_LAMBDA {
    auto inputs = registers.start_of(block, plane, row);
    std::byte* output = block.output_at(plane, row);
    for_each_vector<width>(
        block.columns, aligns ? reinterpret_cast<intptr_t>(output) % vector_bytes / size : 0,
        [&]() PLEAT_INLINE_LAMBDA {
          prefetcher.step(1 + Formula::cost);
          const auto value = registers.evaluate(inputs).raw;
          if constexpr (sizeof(T) >= 4) {
            if (streams) return Simd::stream(output, value);
          }
          Machine::template store<T>(std::exchange(destination, output), pending);
          pending = value;
        },
        [&](int64_t columns) {
          registers.advance(inputs, columns);
          output += columns * size;
        });
  });
  Machine::template store<T>(destination, pending);
}

/// Calls a user's function, which takes plain numbers, once for each element.
template <class Op, class... Ts>
void map_elements(const Block& block) {
  using R = typename Op::template Result<void>;
  const auto& function = *from_word<const typename Op::Function*>(block.constants[0]);
  [&, block ]<size_t... I>(std::index_sequence<I...> /*inputs*/) {
    for_each_row(block, [&](int64_t plane, int64_t row) {
      R* output = reinterpret_cast<R*>(block.output_at(plane, row));
      for (int64_t column = 0; column < block.columns; ++column) {
        output[column] = function(
            *reinterpret_cast<const Ts*>(block.input_at(I, plane, row) + column * block.inputs[I].column_step)...);
      }
    });
  }
  (std::index_sequence_for<Ts...>{});
}

}  // namespace pleat::PLEAT_DETAIL
