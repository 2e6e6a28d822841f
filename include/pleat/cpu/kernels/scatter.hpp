// The innermost loops of scatters. See along_axis.hpp for their block, whose output already holds the base.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <pleat/core/layout.hpp>
#include <pleat/cpu/kernels/along_axis.hpp>
#include <pleat/cpu/kernels/ways.hpp>
#include <pleat/scalar/resizing.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL {

/// A scatter merges each update into its element by an operation such as `op::Add`, or with this, replaces the element.
struct Put {};

template <class Merge, class Way, class T>
PLEAT_INLINE void merge_into(T& element, const T& update) {
  if constexpr (std::is_same_v<Merge, Put>) {
    std::memcpy(&element, &update, Way::width * sizeof(T));
  } else if constexpr (std::is_same_v<Merge, op::Add> && Integral<T> && Way::width == 1) {
    // A count waits for the one before it, which takes longer through a vector.
    element = static_cast<T>(static_cast<uint64_t>(element) + static_cast<uint64_t>(update));
  } else {
    const auto load = [](const T& first) { return Way::template load<T>(reinterpret_cast<const std::byte*>(&first)); };
    Way::store(reinterpret_cast<std::byte*>(&element), compute<Merge, T>(load(element), load(update)));
  }
}

/// Whether each index of a scatter is for the adjacent elements of all its lines.
template <class T>
bool scatters_slices(const Block& block) {
  return block.inputs[1].row_step == 0 && block.inputs[2].row_step == sizeof(T) && block.output_row_step == sizeof(T);
}

/// Converts as many elements as `Way` loads.
template <class Way, class To, class From>
PLEAT_INLINE void convert(To& to, const From& from) {
  if constexpr (Way::width == 1) {
    to = converted_element<To>(from);
  } else {
    Way::store(reinterpret_cast<std::byte*>(&to),
               cast<To>(Way::template load<From>(reinterpret_cast<const std::byte*>(&from))));
  }
}

/// Merges 16-bit floats in `float`, and rounds each total once. Only the elements that are named are touched. The
/// lines go `together` at a time, in steps of what `Way` loads.
template <class T, class Index, class Merge, class Way>
void merge_widely(const Block& block, Range rows, int64_t together) {
  if (rows.size() == 0) return;
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would set all its elements
  const auto totals = std::make_unique_for_overwrite<float[]>(together * block.columns);
  for (int64_t first = rows.begin; first < rows.end; first += together) {
    const int64_t count = std::min(together, rows.end - first);
    const auto for_each_update = [&](const auto& use) {
      const auto visit = [&](int64_t line, int64_t update) {
        const int64_t index = input_at<Index>(block, 1, first + line, update);
        use(totals[index * together + line], output_at<T>(block, first + line, index),
            input_at<T>(block, 2, first + line, update));
      };
      for (int64_t update = 0; update < block.taps; ++update) {
        if (count == Way::width) {
          visit(0, update);
        } else {
          for (int64_t line = 0; line < count; line += Way::width) visit(line, update);
        }
      }
    };
    for_each_update([](float& total, const T& element, const T& /*value*/) { convert<Way>(total, element); });
    for_each_update([](float& total, const T& /*element*/, const T& value) {
      std::array<float, Way::width> wide;
      convert<Way>(wide[0], value);
      merge_into<Merge, Way>(total, wide[0]);
    });
    for_each_update([](const float& total, T& element, const T& /*value*/) { convert<Way>(element, total); });
  }
}

template <class T, class Index, class Merge>
void scatter_halves(const Block& block) {
  const bool abreast = lie_abreast(block);
  const int64_t together = abreast ? std::min<int64_t>(block.rows, cache_line / sizeof(T)) : 1;
  const int64_t whole = abreast && scatters_slices<T>(block) ? block.rows - block.rows % lanes : 0;
  merge_widely<T, Index, Merge, Abreast>(block, {0, whole}, together - together % lanes);
  merge_widely<T, Index, Merge, Alone>(block, {whole, block.rows}, together);
}

/// Merges whole slices, each of which has one index for the adjacent elements of all the lines.
template <class T, class Merge>
[[gnu::flatten]] void merge_slices(const Block& block) {
  const int64_t whole = block.rows - block.rows % lanes;
  for (int64_t slice = 0; slice < block.taps; ++slice) {
    if (const int64_t later = slice + slices_ahead; later < block.taps)
      prefetch_slice(&output_at<T>(block, 0, index_at(block, 0, later)), block.rows * sizeof(T));
    T* const to = &output_at<T>(block, 0, index_at(block, 0, slice));
    const T* const from = &input_at<T>(block, 2, 0, slice);
    for (int64_t i = 0; i < whole; i += lanes) merge_into<Merge, Abreast>(to[i], from[i]);
    for (int64_t i = whole; i < block.rows; ++i) merge_into<Merge, Alone>(to[i], from[i]);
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
    for (int64_t i = 0, count = block.taps; i < count; ++i) merge_into<op::Add, Alone>(totals[indices[i]], value);
  }
}

template <class T, class Merge>
[[gnu::flatten]] void scatter_lines(const Block& given) {
  const Block block = given;
  if constexpr (Reduced16<T> && !std::is_same_v<Merge, Put>) {
    return with_index_type(block.index_type,
                           [&]<class Index>(Index) PLEAT_INLINE_LAMBDA { scatter_halves<T, Index, Merge>(block); });
  }
  if (scatters_slices<T>(block)) return merge_slices<T, Merge>(block);
  with_index_type(block.index_type, [&]<class Index>(Index) PLEAT_INLINE_LAMBDA {
    if constexpr (std::is_same_v<Merge, op::Add> && std::is_same_v<T, int64_t>) {
      const bool is_dense = block.output_column_step == sizeof(T) && block.inputs[1].column_step == sizeof(Index);
      if (is_dense && block.inputs[2].column_step == 0) return count_indices<T, Index>(block);
    }
    visit_lines(block, block.taps, [&](int64_t row, int64_t column) PLEAT_INLINE_LAMBDA {
      merge_into<Merge, Alone>(output_at<T>(block, row, input_at<Index>(block, 1, row, column)),
                               input_at<T>(block, 2, row, column));
    });
  });
}

template <class T, class Merge>
inline constexpr Kernel scatter_kernel = [] {
  Kernel kernel = line_kernel<T, T, int64_t, T>(&scatter_lines<T, Merge>, 2,
                                                combine_kernel<Merge, std::conditional_t<Reduced16<T>, float, T>>);
  if constexpr (std::is_same_v<Merge, op::Add> && sizeof(T) >= 4) kernel.sum = &reduce_kernel<op::Sum, Input<T>>;
  return kernel;
}();
template <class T>
inline constexpr Kernel scatter_kernel<T, Put> = line_kernel<T, T, int64_t, T>(&scatter_lines<T, Put>, 2);

}  // namespace pleat::PLEAT_DETAIL
