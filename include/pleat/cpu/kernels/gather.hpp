// The innermost loops of a gather, and of a weighted gather, whose results each sum a few taps:
//
//   output[row, column] = sum(tap) source[row, index[row, column, tap]] * weight[row, column, tap]
//
// A row is a line along the gather's axis. The inputs are the source, the index and the weight, and the table of taps
// has offsets into the last two. Where all rows share those two, as the channels of an image do, vectors are used.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <pleat/cpu/kernels/along_axis.hpp>
#include <span>
#include <type_traits>

namespace pleat::detail {

#if defined(__AVX512F__) || defined(__AVX2__)
inline constexpr bool permutes_by_vector = true;
#else
inline constexpr bool permutes_by_vector = false;
#endif

/// The lanes of two vectors at `places`, counted through both.
template <class C>
PLEAT_INLINE Pack<C> permuted([[maybe_unused]] const Pack<C>& low, [[maybe_unused]] const Pack<C>& high,
                              [[maybe_unused]] const int32_t* places) {
  static_assert(sizeof(C) == 4 && permutes_by_vector);
  using Register = typename xsimd::batch<C>::register_type;
#ifdef __AVX512F__
  return {std::bit_cast<Register>(
      _mm512_permutex2var_ps(std::bit_cast<__m512>(low), _mm512_loadu_si512(places), std::bit_cast<__m512>(high)))};
#elif defined(__AVX2__)
  const __m256i at = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(places));
  return {std::bit_cast<Register>(_mm256_blendv_ps(_mm256_permutevar8x32_ps(std::bit_cast<__m256>(low), at),
                                                   _mm256_permutevar8x32_ps(std::bit_cast<__m256>(high), at),
                                                   std::bit_cast<__m256>(_mm256_slli_epi32(at, 28))))};
#else
  return {Register{}};
#endif
}

/// The most taps of a weighted gather.
inline constexpr int64_t most_gathered_taps = 128;

template <class T, bool Weighted>
class GatherLoops {
 public:
  using Result = std::conditional_t<!Weighted, T, std::conditional_t<sizeof(T) == 8, double, float>>;

  static void run(const Block& block) {
    const GatherLoops loops(block);
    const bool shared = block.inputs[1].row_step == 0 && (!Weighted || block.inputs[2].row_step == 0);
    const auto adjacent = [&](int64_t source_step, int64_t output_step) {
      return source_step == sizeof(T) && output_step == sizeof(Result);
    };
    if (shared && block.rows >= lanes && adjacent(loops.source_.row_step, block.output_row_step))
      return loops.across_rows();
    int64_t done = 0;
    if constexpr (permutes_by_vector && sizeof(T) <= 4) {
      if (shared && block.rows >= abreast && adjacent(loops.source_.column_step, block.output_column_step))
        done = loops.by_windows();
    }
    for (int64_t row = 0; row < block.rows && done < block.columns;) {
      const int64_t left = shared ? block.rows - row : 1;
      row += left >= abreast ? loops.singly<abreast>(row, done)
             : left == 3     ? loops.singly<3>(row, done)
                             : loops.singly<1>(row, done);
    }
  }

 private:
  using Wide = Compute<Result>;
  /// The rows that go together, and so share the loads of an index and a weight.
  static constexpr int abreast = 4;

  explicit GatherLoops(const Block& block) : block_(block), source_(block.inputs[0]) {}

  PLEAT_INLINE int64_t taps() const { return Weighted ? block_.taps : 1; }

  template <class U>
  PLEAT_INLINE U entry(int input, int64_t row, int64_t column, int64_t tap) const {
    const auto& [data, row_step, column_step] = block_.inputs[input];
    const int64_t offset = Weighted ? block_.tap_offsets[2 * tap + input - 1] : 0;
    return *reinterpret_cast<const U*>(data + row * row_step + column * column_step + offset);
  }
  PLEAT_INLINE int64_t index(int64_t row, int64_t column, int64_t tap) const {
    return entry<int64_t>(1, row, column, tap);
  }
  PLEAT_INLINE Wide weight(int64_t row, int64_t column, int64_t tap) const {
    return Weighted ? entry<Wide>(2, row, column, tap) : 1;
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
    if constexpr (Weighted) {
#if defined(__FMA__) || defined(__AVX512F__) || XSIMD_WITH_NEON64
      return std::fma(static_cast<Wide>(tap), weight, total);
#else
      return static_cast<Wide>(tap) * weight + total;
#endif
    } else {
      return tap;
    }
  }

  /// Makes `Rows` rows from the column `first` on, an element at a time. Returns their count.
  template <int Rows>
  int64_t singly(int64_t row, int64_t first) const {
    const GatherLoops own = *this;  // No store can change a copy.
    const std::byte* const lines = source_.data + row * source_.row_step;
    for (int64_t column = first; column < own.block_.columns; ++column) {
      std::array<Result, Rows> totals{};
      for (int64_t tap = 0; tap < own.taps(); ++tap) {
        const std::byte* const from = lines + own.index(row, column, tap) * own.source_.column_step;
        const Wide weight = own.weight(row, column, tap);
        PLEAT_UNROLL
        for (int i = 0; i < Rows; ++i)
          totals[i] = with_tap(totals[i], *reinterpret_cast<const T*>(from + i * own.source_.row_step), weight);
      }
      PLEAT_UNROLL
      for (int i = 0; i < Rows; ++i) output_at<Result>(own.block_, row + i, column) = totals[i];
    }
    return Rows;
  }

  /// Vectors run across adjacent rows, so that each tap is one load.
  void across_rows() const {
    const int64_t rows = block_.rows;
    const int64_t count = taps();
    std::array<const std::byte*, Weighted ? most_gathered_taps : 1> from;
    std::array<Wide, Weighted ? most_gathered_taps : 1> weights;
    for (int64_t column = 0; column < block_.columns; ++column) {
      for (int64_t tap = 0; tap < count; ++tap) {
        from[tap] = source_.data + index(0, column, tap) * source_.column_step;
        weights[tap] = weight(0, column, tap);
      }
      std::byte* const to = block_.output + column * block_.output_column_step;
      const auto make = [&]<int Vectors>(int64_t row) PLEAT_INLINE_LAMBDA {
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

  /// Returns whether there is such a window. It ends at the latest with the element `last`.
  bool find_window(Window& window, int64_t column, int64_t tap, int64_t last) const {
    window.start = last + 1 - 2 * lanes;
    for (int i = 0; i < lanes; ++i) window.start = std::min(window.start, index(0, column + i, tap));
    for (int i = 0; i < lanes; ++i) {
      const int64_t place = index(0, column + i, tap) - window.start;
      if (place >= 2 * lanes) return false;
      window.places[i] = static_cast<int32_t>(place);
      window.weights[i] = weight(0, column + i, tap);
    }
    return true;
  }

  /// Makes the first columns of all rows from windows, as long as there are any. Returns how many it made.
  int64_t by_windows() const {
    const int64_t count = taps();
    int64_t last = 0;  // of the elements that are known to be there
    for (int64_t column = 0; column < block_.columns; ++column) last = std::max(last, index(0, column, count - 1));
    if (last + 1 < 2 * lanes || block_.columns < lanes) return 0;

    std::array<Window, most_gathered_taps> windows;
    std::array<int64_t, most_gathered_taps> columns;
    int64_t done = 0;
    for (bool found = true; found && done < block_.columns;) {
      int64_t vectors = 0;
      while (found && done < block_.columns && (vectors + 1) * count <= most_gathered_taps) {
        const int64_t column = columns[vectors] = std::min(done, block_.columns - lanes);
        for (int64_t tap = 0; tap < count && found; ++tap)
          found = find_window(windows[vectors * count + tap], column, tap, last);
        if (found) done = column + lanes, ++vectors;
      }
      for (int64_t row = 0; row < block_.rows; row += abreast)
        permute_rows(std::min(row, block_.rows - abreast), windows.data(),
                     {columns.data(), static_cast<size_t>(vectors)});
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
using Carrier = std::conditional_t<
    sizeof(T) == 1, uint8_t,
    std::conditional_t<sizeof(T) == 2, uint16_t, std::conditional_t<sizeof(T) == 4, int32_t, int64_t>>>;

template <class T, class Loops = GatherLoops<T, true>>
inline constexpr Kernel weighted_gather_kernel =
    line_kernel<typename Loops::Result, T, int64_t, typename Loops::Result>(&Loops::run, 1);

template <class T>
constexpr Kernel gather_with_weighted_form() {
  Kernel kernel = line_kernel<T, T, int64_t>(&GatherLoops<Carrier<T>, false>::run, 1);
  if constexpr (Floating<T> || std::is_same_v<T, uint8_t>) kernel.weighted = &weighted_gather_kernel<T>;
  return kernel;
}

template <class T>
inline constexpr Kernel picking_kernel = gather_with_weighted_form<T>();

}  // namespace pleat::detail
