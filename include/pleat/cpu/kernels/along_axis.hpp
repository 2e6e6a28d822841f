// What the innermost loops of gathers, scatters and sorts share. A row of their block is a line along the axis that
// they work on: `columns` long in the output, and `taps` long in the last input. Their steps may be anything.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <pleat/cpu/kernels/kernels.hpp>

namespace pleat::PLEAT_DETAIL {

template <class T>
PLEAT_INLINE const T& input_at(const Block& block, int input, int64_t row, int64_t column) {
  const auto& [data, row_step, column_step] = block.inputs[input];
  return *reinterpret_cast<const T*>(data + row * row_step + column * column_step);
}

template <class T>
PLEAT_INLINE T& output_at(const Block& block, int64_t row, int64_t column) {
  return *reinterpret_cast<T*>(block.output + row * block.output_row_step + column * block.output_column_step);
}

/// Calls `use` with an index of the type that a gather's or a scatter's have.
PLEAT_INLINE auto with_index_type(DType type, const auto& use) {
  return type == DType::int64 ? use(int64_t{}) : type == DType::int32 ? use(int32_t{}) : use(uint8_t{});
}

/// The index of a gather or a scatter, which is its second input.
PLEAT_INLINE int64_t index_at(const Block& block, int64_t row, int64_t column, int64_t offset = 0) {
  const auto& [data, row_step, column_step] = block.inputs[1];
  const std::byte* const at = data + row * row_step + column * column_step + offset;
  return with_index_type(block.index_type, [&]<class Index>(Index) PLEAT_INLINE_LAMBDA {
    return int64_t{*reinterpret_cast<const Index*>(at)};
  });
}

/// Whether the output's lines lie side by side.
inline bool lie_abreast(const Block& block) {
  return block.rows > 1 && std::abs(block.output_row_step) < std::abs(block.output_column_step);
}

/// Whether the innermost loop had better go from line to line: where memory runs that way, or `count` points are few.
inline bool goes_across_lines(const Block& block, int64_t count) {
  return lie_abreast(block) || (count < 8 && block.rows > count);
}

/// Visits the first `count` points of each line in order.
PLEAT_INLINE void visit_lines(const Block& block, int64_t count, const auto& visit) {
  if (goes_across_lines(block, count)) {
    for (int64_t column = 0; column < count; ++column) {
#pragma GCC unroll 4
      for (int64_t row = 0; row < block.rows; ++row) visit(row, column);
    }
  } else {
    for (int64_t row = 0; row < block.rows; ++row) {
#pragma GCC unroll 4
      for (int64_t column = 0; column < count; ++column) visit(row, column);
    }
  }
}

/// Asks for the start of a slice that an index will soon name. The processor follows a long one by itself.
PLEAT_INLINE void prefetch_slice(const void* first, int64_t bytes) {
  for (int64_t at = 0; at < std::min<int64_t>(bytes + cache_line - 1, 8 * cache_line); at += cache_line)
    __builtin_prefetch(static_cast<const std::byte*>(first) + std::min(at, bytes - 1));
}
inline constexpr int64_t slices_ahead = 16;

template <class... Ts>
inline constexpr std::array<DType, sizeof...(Ts)> dtypes_of{dtype_of<Ts>...};

/// `cycles` is the rough cost of one element.
template <class Result, class... Inputs>
constexpr Kernel line_kernel(Routine run, int cycles, const Kernel* combine = nullptr) {
  return {.run = run,
          .width = 1,
          .result = dtype_of<Result>,
          .inputs = dtypes_of<Inputs...>,
          .tokens = {},
          .cost = cycles * lanes,
          .combine = combine};
}

}  // namespace pleat::PLEAT_DETAIL
