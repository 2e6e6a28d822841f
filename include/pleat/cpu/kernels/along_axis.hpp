// The innermost loops of sorts and scatters. A row of their block is a line along the axis that they work on:
// `columns` long in the output, and `taps` long in the last input. Their steps may be anything.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <pleat/cpu/kernels/kernels.hpp>
#include <utility>
#include <vector>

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

/// An integer that orders as `value` does, with NaN last.
template <class T>
int64_t sort_key(T value) {
  if constexpr (Floating<T>) {
    const double wide = static_cast<double>(value) + 0.0;  // makes the two zeros one
    const auto bits = std::bit_cast<int64_t>(wide);
    return std::isnan(wide) ? highest<int64_t>() : bits < 0 ? bits ^ highest<int64_t>() : bits;
  } else {
    return value;
  }
}

/// With its index, no key equals another, and so any sort is stable. The type depends on `T` only so that files without
/// a sort do not compile one.
template <class T>
using SortKeys = std::vector<std::pair<decltype(sort_key(T{})), int64_t>>;

/// Whether `x` surely does not sort before `bar`, for numbers or for the lanes of vectors.
PLEAT_INLINE auto fails_bar(const auto& x, const auto& bar, bool descending) {
  return descending ? x <= bar : bar <= x;
}

/// Fills `keys` with some of a line's, among which are the first `count`. The worst of the best so far is the bar that
/// later elements have to pass, and most fail it a vector at a time. A few keys are kept in order. Of more, the worse
/// half is dropped whenever there are twice as many as needed.
template <class T>
void select_candidates(const Block& block, int64_t row, int64_t count, int64_t reverse, SortKeys<T>& keys) {
  constexpr int64_t few = 64;
  const bool descending = reverse != 0;
  const auto element = [&](int64_t i) -> const T& { return input_at<T>(block, 0, row, i); };
  const auto keep_best = [&] {
    if (count > few) std::nth_element(keys.begin(), keys.begin() + (count - 1), keys.end());
    keys.resize(count);
    return static_cast<Compute<T>>(element(keys.back().second));
  };
  const auto add = [&](int64_t i) {
    const std::pair key{sort_key(element(i)) ^ reverse, i};
    int64_t place = std::ssize(keys);
    keys.emplace_back();
    for (; count <= few && place > 0 && key.first < keys[place - 1].first; --place) keys[place] = keys[place - 1];
    keys[place] = key;
  };
  keys.clear();
  for (int64_t i = 0; i < count; ++i) add(i);
  Compute<T> bar = keep_best();
  const auto all_fail = [&](const auto& part) {
    return all(fails_bar(part, xsimd::batch<Compute<T>>(bar), descending));
  };
  for (int64_t first = count; first < block.taps; first += lanes) {
    if (block.inputs[0].column_step == sizeof(T) && first + lanes <= block.taps) {
      const auto pack = Simd::load<T>(reinterpret_cast<const std::byte*>(&element(first)));
      if (std::all_of(pack.part.begin(), pack.part.end(), all_fail)) continue;
    }
    for (int64_t i = first; i < std::min(first + lanes, block.taps); ++i) {
      if (fails_bar(static_cast<Compute<T>>(element(i)), bar, descending)) continue;
      add(i);
      if (count <= few || std::ssize(keys) == 2 * count) bar = keep_best();
    }
  }
}

/// It finds the indices of `columns` ranks, from the second constant on. Only those are sorted.
template <class T>
void sort_lines(const Block& given) {
  const Block block = given;
  const int64_t reverse = block.constants[0] != 0 ? -1 : 0;
  const auto skipped = static_cast<int64_t>(block.constants[1]);
  const int64_t count = skipped + block.columns;
  SortKeys<T> keys;
  for (int64_t row = 0; row < block.rows; ++row) {
    if (count > 0 && count <= block.taps / 4) {
      select_candidates<T>(block, row, count, reverse, keys);
    } else {
      keys.resize(block.taps);
      for (int64_t i = 0; i < block.taps; ++i) keys[i] = {sort_key(input_at<T>(block, 0, row, i)) ^ reverse, i};
    }
    const auto first = keys.begin() + skipped;
    const auto last = keys.begin() + count;
    if (skipped > 0) std::nth_element(keys.begin(), first, keys.end());
    if (block.columns < std::ssize(keys) / 16) {
      std::partial_sort(first, last, keys.end());
    } else {
      std::nth_element(first, last, keys.end());
      std::sort(first, last);
    }
    for (int64_t i = 0; i < block.columns; ++i) output_at<int64_t>(block, row, i) = first[i].second;
  }
}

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

/// Adds whole slices, each of which has one index for the adjacent elements of all the lines.
template <class T>
void add_slices(const Block& block) {
  const auto bytes = [](auto* element) { return reinterpret_cast<const std::byte*>(element); };
  const int64_t whole = sizeof(T) >= 4 ? block.rows - block.rows % lanes : 0;
  for (int64_t slice = 0; slice < block.taps; ++slice) {
    T* const to = &output_at<T>(block, 0, index_at(block, 0, slice));
    const T* const from = &input_at<T>(block, 2, 0, slice);
    for (int64_t i = 0; i < whole; i += lanes) {
      Simd::store<T>(reinterpret_cast<std::byte*>(to + i),
                     Simd::apply<op::Add, T>(Simd::load<T>(bytes(to + i)), Simd::load<T>(bytes(from + i))));
    }
    for (int64_t i = whole; i < block.rows; ++i) to[i] = wrapping_sum(to[i], from[i]);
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

template <class T>
inline constexpr Kernel sort_kernel = line_kernel<int64_t, T>(&sort_lines<T>, 100);
template <class T, bool Adds>
inline constexpr Kernel scatter_kernel = line_kernel<T, T, int64_t, T>(
    &scatter_lines<T, Adds>, 2, Adds ? combine_kernel<op::Add, std::conditional_t<Reduced16<T>, float, T>> : nullptr);

}  // namespace pleat::PLEAT_DETAIL
