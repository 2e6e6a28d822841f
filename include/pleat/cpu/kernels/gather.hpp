// The innermost loops of a gather, and of a weighted gather, whose results each sum a few taps:
//
//   output[row, column] = sum(tap) source[row, index[row, column, tap]] * weight[row, column, tap]
//
// A row is a line along the gather's axis. The inputs are the source, the index and the weight, and the table of taps
// has offsets into the last two. Where all rows share those two, as the channels of an image do, vectors are used.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <pleat/core/layout.hpp>
#include <pleat/cpu/kernels/along_axis.hpp>
#include <pleat/cpu/kernels/byte_taps.hpp>
#include <pleat/cpu/kernels/float_taps.hpp>
#include <pleat/cpu/kernels/permute.hpp>
#include <span>
#include <type_traits>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// The most taps of a weighted gather.
inline constexpr int64_t most_gathered_taps = 128;

template <class T, bool Weighted>
class GatherLoops {
 public:
  using Result = std::conditional_t<!Weighted, T, std::conditional_t<sizeof(T) == 8, double, float>>;

  static void run(const Block& block) {
    const GatherLoops loops(block);
    const int64_t channels = loops.channels();
    const bool shared = block.inputs[1].row_step == 0 && (!Weighted || block.inputs[2].row_step == 0);
    const auto are_apart = [&](int64_t source_step, int64_t output_step, int64_t elements) {
      return source_step == elements * int64_t{sizeof(T)} && output_step == elements * int64_t{sizeof(Result)};
    };
    if (shared && block.rows >= lanes && are_apart(loops.source_.row_step, block.output_row_step, 1)) {
      if constexpr (Weighted) {
        return loops.sum_slices();
      } else {
        return loops.copy_slices();
      }
    }
    int64_t done = 0;
    if constexpr (permutes_by_vector && sizeof(T) <= 4) {
      if (shared && block.rows >= abreast && are_apart(loops.source_.column_step, block.output_column_step, channels))
        done = loops.by_windows() / channels;
    }
    if (done == block.columns) return;
    if constexpr (Weighted && std::is_same_v<T, uint8_t>) {
      if (done == 0 && ByteTaps<T>::run(block, shared)) return;
    } else if constexpr (Weighted && std::is_same_v<T, float>) {
      if (done == 0 && FloatTaps<T>::run(block, shared)) return;
    } else if constexpr (!Weighted) {
      const bool has_dense_bytes = block.index_type == DType::uint8 && block.inputs[1].column_step == 1;
      if (has_dense_bytes && channels == 1 && are_apart(loops.source_.column_step, block.output_column_step, 1))
        return loops.look_up(done);
      if (!shared && block.rows >= 8 && goes_across_lines(block, block.columns)) return loops.across_lines();
    }
    if (channels == 1) return loops.singly(done, shared);
    loops.by_pixels(done);
  }

 private:
  using Wide = Compute<Result>;
  /// The rows that go together, and so share the loads of an index and a weight.
  static constexpr int abreast = 4;

  explicit GatherLoops(const Block& block) : block_(block), source_(block.inputs[0]) {}

  PLEAT_INLINE int64_t taps() const { return Weighted ? block_.taps : 1; }
  PLEAT_INLINE int64_t channels() const { return block_.channels; }

  PLEAT_INLINE int64_t index(int64_t row, int64_t column, int64_t tap) const {
    return index_at(block_, row, column, Weighted ? block_.tap_offsets[2 * tap] : 0);
  }
  PLEAT_INLINE Wide weight(int64_t row, int64_t column, int64_t tap) const {
    if (!Weighted) return 1;
    const auto& [data, row_step, column_step] = block_.inputs[2];
    return *reinterpret_cast<const Wide*>(data + row * row_step + column * column_step +
                                          block_.tap_offsets[2 * tap + 1]);
  }

  PLEAT_INLINE static Pack<Wide> with_tap(const Pack<Wide>& total, const Pack<Compute<T>>& tap,
                                          const Pack<Wide>& weight) {
    if constexpr (Weighted) {
      return Simd::apply<op::MulAdd, Wide>(Simd::convert<Wide>(tap), weight, total);
    } else {
      return tap;
    }
  }

  /// It rounds as the vectors do, so that no result depends on its tile.
  PLEAT_INLINE static Result with_tap(Result total, T tap, Wide weight) {
    if constexpr (Weighted && op::has_fma) {
      return std::fma(static_cast<Wide>(tap), weight, total);
    } else if constexpr (Weighted) {
      return static_cast<Wide>(tap) * weight + total;
    } else {
      return tap;
    }
  }

  /// Makes the columns from `first` on, from tables whose indices are bytes.
  void look_up(int64_t first) const {
    const int64_t columns = block_.columns;
    for (int64_t row = 0; row < block_.rows; ++row) {
      const T* const table = &input_at<T>(block_, 0, row, 0);
      const uint8_t* const indices = &input_at<uint8_t>(block_, 1, row, 0);
      T* const results = &output_at<T>(block_, row, 0);
#pragma GCC unroll 8
      for (int64_t column = first; column < columns; ++column) results[column] = table[indices[column]];
    }
  }

  /// Makes a column at a time, where each element has an index of its own.
  [[gnu::flatten]] void across_lines() const {
    const Block block = block_;  // No store can change a copy.
    with_index_type(block.index_type, [&]<class Index>(Index) PLEAT_INLINE_LAMBDA {
      visit_lines(block, block.columns, [&](int64_t row, int64_t column) PLEAT_INLINE_LAMBDA {
        output_at<T>(block, row, column) = input_at<T>(block, 0, row, input_at<Index>(block, 1, row, column));
      });
    });
  }

  /// Makes the columns from `first` on, an element at a time.
  void singly(int64_t first, bool shared) const {
    const int64_t together = shared ? block_.rows - block_.rows % abreast : 0;
    if (together > 0) rows_by<abreast>({0, together}, first);
    if (shared && block_.rows - together == 3) return rows_by<3>({together, block_.rows}, first);
    if (together < block_.rows) rows_by<1>({together, block_.rows}, first);
  }

  /// The same for columns that are pixels. The channels of a row take the place of rows, unless the row is short.
  void by_pixels(int64_t first) const {
    const bool by_rows = block_.columns >= lanes;
    GatherLoops part = *this;
    if (by_rows) {
      part.block_.rows = channels();
      part.block_.output_row_step = sizeof(Result);
      part.source_.row_step = sizeof(T);
    }
    for (int64_t i = 0; i < (by_rows ? block_.rows : channels()); ++i) {
      part.block_.output = block_.output + i * (by_rows ? block_.output_row_step : int64_t{sizeof(Result)});
      part.source_.data = source_.data + i * (by_rows ? source_.row_step : int64_t{sizeof(T)});
      part.singly(first, true);
    }
  }

  template <int Rows>
  [[gnu::flatten]] void rows_by(Range rows, int64_t first) const {
    if constexpr (!Weighted) {
      with_index_type(block_.index_type,
                      [&]<class Index>(Index) PLEAT_INLINE_LAMBDA { rows_by<Rows>(rows, first, dtype_of<Index>, 1); });
    } else if (taps() == 4 && block_.index_type == DType::int32) {
      // The loop over the four taps of a bilinear sample takes a third less time unrolled.
      rows_by<Rows>(rows, first, DType::int32, 4);
    } else {
      rows_by<Rows>(rows, first, block_.index_type, taps());
    }
  }

  template <int Rows>
  PLEAT_INLINE void rows_by(Range rows, int64_t first, DType index_type, int64_t count) const {
    GatherLoops own = *this;  // No store can change a copy.
    own.block_.index_type = index_type;
    for (int64_t row = rows.begin; row < rows.end; row += Rows) own.template some_rows<Rows>(row, first, count);
  }

  template <int Rows>
  PLEAT_INLINE void some_rows(int64_t row, int64_t first, int64_t count) const {
    constexpr int64_t columns_ahead = 64;
    const int64_t row_step = source_.row_step;
    const int64_t column_step = source_.column_step;
    const std::byte* const lines = source_.data + row * row_step;
    const auto make = [&](int64_t column) PLEAT_INLINE_LAMBDA {
      std::array<Result, Rows> totals{};
#pragma GCC unroll 4
      for (int64_t tap = 0; tap < count; ++tap) {
        const std::byte* const from = lines + index(row, column, tap) * column_step;
        const Wide factor = weight(row, column, tap);
        PLEAT_UNROLL
        for (int i = 0; i < Rows; ++i)
          totals[i] = with_tap(totals[i], *reinterpret_cast<const T*>(from + i * row_step), factor);
      }
      PLEAT_UNROLL
      for (int i = 0; i < Rows; ++i) output_at<Result>(block_, row + i, column) = totals[i];
    };
    int64_t column = first;
    for (const int64_t end = Weighted || block_.reads_memory ? block_.columns - columns_ahead : 0; column < end;
         ++column) {
      const int64_t coming = index(row, column + columns_ahead, count - 1);
      PLEAT_UNROLL
      for (int i = 0; i < Rows; ++i) __builtin_prefetch(lines + coming * column_step + i * row_step);
      make(column);
    }
#pragma GCC unroll 2
    for (; column < block_.columns; ++column) make(column);
  }

  /// The rows are adjacent, so each column is a run of memory.
  [[gnu::flatten]] void copy_slices() const {
    const int64_t bytes = block_.rows * sizeof(T);
    const auto slice = [&](int64_t column) { return source_.data + index(0, column, 0) * source_.column_step; };
    Prefetcher prefetcher;
    for (int64_t column = 0; column < block_.columns; ++column) {
      if (block_.reads_memory && column + slices_ahead < block_.columns)
        prefetch_slice(slice(column + slices_ahead), bytes);
      prefetcher.step(3 * bytes / vector_bytes);
      std::memcpy(block_.output + column * block_.output_column_step, slice(column), bytes);
    }
  }

  /// Vectors run across adjacent rows, so that each tap is one load.
  [[gnu::flatten]] void sum_slices() const {
    const int64_t rows = block_.rows;
    const int64_t count = taps();
    std::array<const std::byte*, most_gathered_taps> from;
    std::array<Wide, most_gathered_taps> weights;
    Prefetcher prefetcher;
    for (int64_t column = 0; column < block_.columns; ++column) {
      for (int64_t tap = 0; tap < count; ++tap) {
        from[tap] = source_.data + index(0, column, tap) * source_.column_step;
        weights[tap] = weight(0, column, tap);
      }
      std::byte* const to = block_.output + column * block_.output_column_step;
      const auto make = [&]<int Vectors>(int64_t row) PLEAT_INLINE_LAMBDA {
        prefetcher.step(Vectors * (2 * count + 1));
        std::array<Pack<Wide>, Vectors> totals;
        PLEAT_UNROLL
        for (auto& total : totals) total = Simd::splat(Wide{0});
        for (int64_t tap = 0; tap < count; ++tap) {
          PLEAT_UNROLL
          for (int i = 0; i < Vectors; ++i) {
            totals[i] = with_tap(totals[i], Simd::load<T>(from[tap] + (row + i * lanes) * sizeof(T)),
                                 Simd::splat(weights[tap]));
          }
        }
        PLEAT_UNROLL
        for (int i = 0; i < Vectors; ++i) Simd::store<Result>(to + (row + i * lanes) * sizeof(Result), totals[i]);
      };
      int64_t row = 0;
      for (; row + abreast * lanes <= rows; row += abreast * lanes) make.template operator()<abreast>(row);
      for (; row < rows; row += lanes) make.template operator()<1>(std::min(row, rows - lanes));
    }
  }

  /// Where one tap of a vector of columns lies within two vectors of the source, it is a permutation of those.
  struct Window {
    std::array<int32_t, lanes> places;
    std::array<Wide, lanes> weights;
    int64_t start;
  };

  /// Returns whether the results from `first` on have such a window, within the first `known` elements of a line.
  bool find_window(Window& window, int64_t first, int64_t tap, int64_t known) const {
    std::array<int64_t, lanes> places;
    int64_t column = first / channels();
    int64_t channel = first % channels();
    int64_t start = known - 2 * lanes;
    for (int i = 0; i < lanes; ++i) {
      places[i] = index(0, column, tap) * channels() + channel;
      window.weights[i] = weight(0, column, tap);
      start = std::min(start, places[i]);
      if (++channel == channels()) channel = 0, ++column;
    }
    int64_t all = 0;
    for (int i = 0; i < lanes; ++i)
      all |= places[i] - start, window.places[i] = static_cast<int32_t>(places[i] - start);
    window.start = start;
    return all < 2 * lanes;
  }

  /// Makes the first results of all rows from windows, as long as there are any. Returns how many of each it made.
  int64_t by_windows() const {
    const int64_t count = taps();
    const int64_t results = block_.columns * channels();
    // A line is at least as long as any index says.
    const int64_t known = (std::max(index(0, 0, 0), index(0, block_.columns - 1, count - 1)) + 1) * channels();
    if (known < 2 * lanes || results < lanes) return 0;

    std::array<Window, most_gathered_taps> windows;
    std::array<int64_t, most_gathered_taps> firsts;
    int64_t done = 0;
    for (bool found = true; found && done < results;) {
      int64_t vectors = 0;
      while (found && done < results && (vectors + 1) * count <= most_gathered_taps) {
        const int64_t first = firsts[vectors] = std::min(done, results - lanes);
        for (int64_t tap = 0; tap < count && found; ++tap)
          found = find_window(windows[vectors * count + tap], first, tap, known);
        if (found) done = first + lanes, ++vectors;
      }
      for (int64_t row = 0; row < block_.rows; row += abreast)
        permute_rows(std::min(row, block_.rows - abreast), windows.data(), std::span(firsts).first(vectors));
    }
    return done;
  }

  void permute_rows(int64_t row, const Window* window, std::span<const int64_t> columns) const {
    const int64_t count = taps();
    const int64_t source_step = source_.row_step;
    const int64_t output_step = block_.output_row_step;
    const std::byte* const lines = source_.data + row * source_step;
    std::byte* const output = block_.output + row * output_step;
    for (const int64_t column : columns) {
      std::array<Pack<Wide>, abreast> totals;
      PLEAT_UNROLL
      for (auto& total : totals) total = Simd::splat(Wide{0});
      for (int64_t tap = 0; tap < count; ++tap, ++window) {
        const auto weights = Simd::load<Wide>(reinterpret_cast<const std::byte*>(window->weights.data()));
        PLEAT_UNROLL
        for (int i = 0; i < abreast; ++i) {
          const std::byte* const from = lines + i * source_step + window->start * sizeof(T);
          const auto picked =
              permuted(Simd::load<T>(from), Simd::load<T>(from + lanes * sizeof(T)), window->places.data());
          totals[i] = with_tap(totals[i], picked, weights);
        }
      }
      PLEAT_UNROLL
      for (int i = 0; i < abreast; ++i)
        Simd::store<Result>(output + i * output_step + column * sizeof(Result), totals[i]);
    }
  }

  Block block_;
  Block::Input source_;
};

/// A gather only moves bits, so all types of one size share its loops.
template <class T>
using Bits = std::conditional_t<
    sizeof(T) == 1, uint8_t,
    std::conditional_t<sizeof(T) == 2, uint16_t, std::conditional_t<sizeof(T) == 4, int32_t, int64_t>>>;

template <class T, class Loops = GatherLoops<T, true>>
inline constexpr Kernel weighted_gather_kernel =
    line_kernel<typename Loops::Result, T, int64_t, typename Loops::Result>(&Loops::run, 1);

template <class T>
inline constexpr Kernel plain_gather_kernel_of = line_kernel<T, T, int64_t>(&GatherLoops<Bits<T>, false>::run, 1);

template <class T>
constexpr Kernel gather_with_weighted_form() {
  Kernel kernel = plain_gather_kernel_of<T>;
  if constexpr (Floating<T> || std::is_same_v<T, uint8_t>) kernel.weighted = &weighted_gather_kernel<T>;
  return kernel;
}

template <class T>
inline constexpr Kernel gather_kernel = gather_with_weighted_form<T>();

}  // namespace pleat::PLEAT_DETAIL
