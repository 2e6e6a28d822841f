// The innermost loops of scatters, and what gathers and sorts share with them. A row of their block is a line along the
// axis that they work on: `columns` long in the output, and `taps` long in the last input. Their steps may be anything.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <memory>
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

/// Visits the first `count` points of each line in order: line by line, or abreast where memory runs that way.
PLEAT_INLINE void visit_lines(const Block& block, int64_t count, const auto& visit) {
  if (block.rows > 1 && std::abs(block.output_row_step) < std::abs(block.output_column_step)) {
    for (int64_t column = 0; column < count; ++column) {
      for (int64_t row = 0; row < block.rows; ++row) visit(row, column);
    }
  } else {
    for (int64_t row = 0; row < block.rows; ++row) {
#pragma GCC unroll 4
      for (int64_t column = 0; column < count; ++column) visit(row, column);
    }
  }
}

/// What plain C++ arithmetic on `T` is done in, so that integers wrap.
template <class T>
using Wrapping = std::conditional_t<Floating<T>, Compute<T>, uint64_t>;

/// Adds 16-bit floats up in `float`, and rounds each total once. Only the elements that are named are touched, for a
/// cache line of neighbouring lines at a time.
template <class T>
void scatter_wide_sums(const Block& block) {
  const bool abreast = std::abs(block.output_row_step) < std::abs(block.output_column_step);
  const int64_t together = abreast ? std::min<int64_t>(block.rows, cache_line / sizeof(T)) : 1;
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would set all its elements
  const auto totals = std::make_unique_for_overwrite<float[]>(together * block.columns);
  for (int64_t first = 0; first < block.rows; first += together) {
    const auto for_each_update = [&](const auto& use) {
      for (int64_t update = 0; update < block.taps; ++update) {
        for (int64_t row = first; row < std::min(first + together, block.rows); ++row) {
          const int64_t index = index_at(block, row, update);
          use(totals[index * together + row - first], output_at<T>(block, row, index),
              input_at<T>(block, 2, row, update));
        }
      }
    };
    for_each_update([](float& total, const T& element, const T& /*value*/) { total = element; });
    for_each_update([](float& total, const T& /*element*/, const T& value) { total += value; });
    for_each_update([](const float& total, T& element, const T& /*value*/) { element = total; });
  }
}

template <class T>
PLEAT_INLINE T wrapping_sum(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

/// Asks for the start of a slice that an index will soon name. The processor follows a long one by itself.
PLEAT_INLINE void prefetch_slice(const void* first, int64_t bytes) {
  for (int64_t at = 0; at < std::min<int64_t>(bytes + cache_line - 1, 8 * cache_line); at += cache_line)
    __builtin_prefetch(static_cast<const std::byte*>(first) + std::min(at, bytes - 1));
}
inline constexpr int64_t slices_ahead = 16;

/// Adds whole slices, each of which has one index for the adjacent elements of all the lines.
template <class T>
void add_slices(const Block& block) {
  const auto bytes = [](auto* element) { return reinterpret_cast<const std::byte*>(element); };
  const int64_t whole = sizeof(T) >= 4 ? block.rows - block.rows % lanes : 0;
  for (int64_t slice = 0; slice < block.taps; ++slice) {
    if (const int64_t later = slice + slices_ahead; later < block.taps)
      prefetch_slice(&output_at<T>(block, 0, index_at(block, 0, later)), block.rows * sizeof(T));
    T* const to = &output_at<T>(block, 0, index_at(block, 0, slice));
    const T* const from = &input_at<T>(block, 2, 0, slice);
    for (int64_t i = 0; i < whole; i += lanes) {
      Simd::store<T>(reinterpret_cast<std::byte*>(to + i),
                     Simd::apply<op::Add, T>(Simd::load<T>(bytes(to + i)), Simd::load<T>(bytes(from + i))));
    }
    for (int64_t i = whole; i < block.rows; ++i) to[i] = wrapping_sum(to[i], from[i]);
  }
}

/// Adds one value at each index of a line. The indices are adjacent, and so are the totals.
template <class T, class Index>
void count_indices(const Block& block) {
  for (int64_t row = 0; row < block.rows; ++row) {
    T* const totals = &output_at<T>(block, row, 0);
    const Index* const indices = &input_at<Index>(block, 1, row, 0);
    const T value = input_at<T>(block, 2, row, 0);
#pragma GCC unroll 8
    for (int64_t i = 0, count = block.taps; i < count; ++i)
      totals[indices[i]] = wrapping_sum(totals[indices[i]], value);
  }
}

/// The output already holds the base.
template <class T, bool Adds>
void scatter_lines(const Block& given) {
  const Block block = given;
  if constexpr (Adds && Reduced16<T>) {
    return scatter_wide_sums<T>(block);
  } else if constexpr (Adds) {
    if (block.inputs[1].row_step == 0 && block.inputs[2].row_step == sizeof(T) && block.output_row_step == sizeof(T))
      return add_slices<T>(block);
  }
  with_index_type(block.index_type, [&]<class Index>(Index) PLEAT_INLINE_LAMBDA {
    if constexpr (Adds && std::is_same_v<T, int64_t>) {
      const bool is_dense = block.output_column_step == sizeof(T) && block.inputs[1].column_step == sizeof(Index);
      if (is_dense && block.inputs[2].column_step == 0) return count_indices<T, Index>(block);
    }
    visit_lines(block, block.taps, [&](int64_t row, int64_t column) PLEAT_INLINE_LAMBDA {
      T& element = output_at<T>(block, row, input_at<Index>(block, 1, row, column));
      const T value = input_at<T>(block, 2, row, column);
      element = Adds ? wrapping_sum(element, value) : value;
    });
  });
}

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

template <class T, bool Adds>
inline constexpr Kernel scatter_kernel = line_kernel<T, T, int64_t, T>(
    &scatter_lines<T, Adds>, 2, Adds ? combine_kernel<op::Add, std::conditional_t<Reduced16<T>, float, T>> : nullptr);

}  // namespace pleat::PLEAT_DETAIL
