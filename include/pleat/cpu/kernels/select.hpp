// The innermost loops of medians and quantiles. A row of their block is a line of `taps` elements. Those may lie along
// several axes, as a filter's window does, so its table has their number, and then the extent and the step of each.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <pleat/core/lease.hpp>
#include <pleat/cpu/kernels/block.hpp>
#include <pleat/cpu/kernels/brackets.hpp>
#include <pleat/cpu/kernels/networks.hpp>
#include <pleat/cpu/kernels/panels.hpp>
#include <pleat/cpu/kernels/prefetch.hpp>
#include <pleat/cpu/kernels/rolling_ranks.hpp>
#include <pleat/cpu/runtime/scratch.hpp>
#include <span>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// A window that moves along a series is kept as a set of ranks, if it is so long that a network would be slower.
inline bool is_long_to_roll(int64_t taps, DType type) { return taps > 7 * vector_bytes / size_of(type) + 16; }

/// The longest lines that go through a network.
inline constexpr int64_t longest_network = 2048;
/// The longest lines of bytes whose bits are tried one by one, which is a window of 128 x 128.
inline constexpr int64_t longest_by_bits = 1 << 14;
/// A comparator takes several vectors, which hides the time to find its places.
inline constexpr int network_vectors = 4;

template <class T>
class Selection {
 public:
  static void run(const Block& block) {
    const Selection selection(block);
    const auto [data, row_step, column_step] = block.inputs[0];
    const bool rolls = block.tap_offsets[0] == 1 && row_step == column_step && block.rows > 2;
    if (rolls && is_long_to_roll(block.taps, dtype_of<T>)) return selection.by_rolling();
    // A network's work for each element grows with the line, so long lines have to fill more of its lanes.
    const bool suits_lanes = block.taps <= longest_network && 3 * block.rows >= width &&
                             (block.taps <= longest_network / 4 || block.rows >= 24);
    suits_lanes || selection.tries_bits() ? selection.in_lanes() : selection.line_by_line();
  }

 private:
  static constexpr int width = vector_bytes / sizeof(T);
  using V = Vector<T, width>;
  using Mask = decltype(V{} < V{});

  explicit Selection(const Block& block)
      : block_(block),
        quantile_(from_word<double>(block.constants[0])),
        skips_(std::is_floating_point_v<T> && from_word<Nans>(block.constants[1]) == Nans::skip) {}

  static bool is_nan(T x) { return x != x; }  // NOLINT(misc-redundant-expression)
  const std::byte* line(int64_t row) const { return block_.inputs[0].data + row * block_.inputs[0].row_step; }
  static T element(const std::byte* at) { return *reinterpret_cast<const T*>(at); }
  std::byte* result(int64_t row, int64_t part) const {
    return block_.output + row * block_.output_row_step + part * block_.part_step;
  }

  /// The rank of a part among `count` elements.
  int64_t rank_of(int64_t part, int64_t count) const {
    return std::min(static_cast<int64_t>(quantile_ * static_cast<double>(count - 1)) + part, count - 1);
  }

  /// Writes the results of a line that has `count` numbers. `nth` gives the one of a rank.
  void finish(int64_t row, int64_t count, const auto& nth) const {
    const bool is_spoilt = count == 0 || (count < block_.taps && !skips_);
    for (int64_t part = 0; part < block_.parts; ++part)
      *reinterpret_cast<T*>(result(row, part)) =
          is_spoilt ? std::numeric_limits<T>::quiet_NaN() : nth(rank_of(part, count));
  }

  /// Calls `use` with the offset of each element of a line.
  void for_each_tap(const auto& use, int64_t axis = 0, int64_t offset = 0) const {
    const int64_t* const loop = block_.tap_offsets + 1 + 2 * axis;
    for (int64_t i = 0; i < loop[0]; ++i, offset += loop[1])
      axis + 1 < block_.tap_offsets[0] ? for_each_tap(use, axis + 1, offset) : use(offset);
  }

  void line_by_line() const {
    const Lease<Scratch> scratch;
    T* const numbers = reinterpret_cast<T*>(scratch->reserve(block_.taps * int64_t{sizeof(T)}));
    for (int64_t row = 0; row < block_.rows; ++row) {
      T* end = numbers;
      for_each_tap([&](int64_t offset) { end += is_nan(*end = element(line(row) + offset)) ? 0 : 1; });
      const int64_t count = end - numbers;
      std::span<T> kept(numbers, end);
      const int64_t dropped = keep_around_ranks(kept, {rank_of(0, count), rank_of(block_.parts - 1, count) + 1});
      auto settled = kept.begin();  // all before it are no larger than the rest
      finish(row, count, [&](int64_t rank) {
        const auto wanted = kept.begin() + (rank - dropped);
        if (wanted == settled) std::iter_swap(settled, std::min_element(settled, kept.end()));
        if (wanted > settled) std::nth_element(settled, wanted, kept.end());
        settled = wanted + 1;
        return *wanted;
      });
    }
  }

  void by_rolling() const {
    const Lease<RollingRanks<T>> window;
    const int64_t taps = block_.taps;
    // A stretch has a power of two of elements, which merge evenly. Half of them or more begin a window.
    const auto stretch = static_cast<int64_t>(std::bit_ceil<uint64_t>(3 * taps));
    for (int64_t first = 0; first < block_.rows; first += stretch - taps + 1) {
      const int64_t count = std::min(stretch - taps + 1, block_.rows - first);
      window->reset(count + taps - 1, [&](int64_t place) { return element(line(first + place)); });
      for (int64_t place = 0; place < taps - 1; ++place) window->enter(place);
      for (int64_t i = 0; i < count; window->leave(i++)) {
        window->enter(i + taps - 1);
        finish(first + i, window->size(), [&](int64_t rank) { return window->nth(rank); });
      }
    }
  }

  PLEAT_INLINE static void compare(V& low, V& high) {
    const V a = low;
    const V b = high;
    low = a < b ? a : b;
    high = a > b ? a : b;
  }

  /// Each lane takes a line.
  void in_lanes() const {
    const Lease<std::vector<int64_t>> offsets;
    offsets->clear();
    for_each_tap([&](int64_t offset) { offsets->push_back(offset); });
    const int64_t* const table = offsets->data();
    if (is_adjacent() && !skips_ && block_.parts == 1 && quantile_ == 0.5) {
      if (unrolled<3>(table) || unrolled<5>(table) || unrolled<9>(table) || unrolled<25>(table)) return;
    }
    if constexpr (std::is_same_v<T, uint8_t>) {
      if (tries_bits()) return bit_by_bit(table);
    }
    by_network(table);
  }

  bool tries_bits() const {
    return std::is_same_v<T, uint8_t> && block_.inputs[0].row_step == 1 && block_.rows >= 4 && block_.parts == 1 &&
           block_.taps > 16 && block_.taps <= longest_by_bits;
  }

  int64_t lines() const { return std::min<int64_t>(width, block_.rows); }
  /// The first line of a vector. The last overlaps the one before it.
  int64_t first_of(int64_t vector) const { return std::min(vector * width, block_.rows - lines()); }
  bool is_adjacent() const { return lines() == width && block_.inputs[0].row_step == sizeof(T); }

  void by_network(const int64_t* offsets) const {
    constexpr int together = network_vectors;
    const int64_t taps = block_.taps;
    const Lease<Scratch> scratch;
    using Tap = std::array<V, together>;
    Tap* const values = reinterpret_cast<Tap*>(scratch->reserve(taps * int64_t{sizeof(Tap)}));
    const Lease<SelectionNetwork> networks;
    // Where NaN is skipped, a line may want any lower rank.
    const std::vector<Comparator>& network =
        networks->of(taps, {skips_ ? 0 : rank_of(0, taps), rank_of(block_.parts - 1, taps) + 1});
    Panel panel;
    panel.point_at(line(0), block_.inputs[0].row_step, block_.tap_offsets[2], dtype_of<T>, width);

    for (int64_t vector = 0; vector * width < block_.rows; vector += together) {
      std::array<Mask, together> nans{};
      for (int i = 0; i < together; ++i) {
        for_each_vector(first_of(vector + i), offsets, panel,
                        [&](int64_t tap, V value) { values[tap][i] = without_nans(value, nans[i]); });
      }
      for (const Comparator comparator : network) {
        PLEAT_UNROLL
        for (int i = 0; i < together; ++i) compare(values[comparator.low][i], values[comparator.high][i]);
      }
      for (int i = 0; i < together; ++i) {
        const int64_t row = first_of(vector + i);
        for (int lane = 0; lane < lines() && skips_; ++lane)
          finish(row + lane, taps + nans[i][lane], [&](int64_t rank) { return values[rank][i][lane]; });
        for (int64_t part = 0; part < block_.parts && !skips_; ++part)
          store(row, part, values[rank_of(part, taps)][i], nans[i]);
      }
    }
  }

  /// Calls `use` with each tap of the vector of lines from `first` on. Long lines are transposed in a panel.
  PLEAT_INLINE void for_each_vector(int64_t first, const int64_t* offsets, Panel& panel, const auto& use) const {
    const int64_t taps = block_.taps;
    if (is_adjacent() || block_.tap_offsets[0] > 1 || taps < width) {
      for (int64_t tap = 0; tap < taps; ++tap) use(tap, across_lines(line(first) + offsets[tap]));
      return;
    }
    for (int64_t begin = 0; begin < taps; begin += Panel::length) {
      const Range places{begin, std::min(begin + Panel::length, taps)};
      const Strip strip = panel.read(first, lines(), places);
      for (int64_t i = 0; i < places.size(); ++i) use(begin + i, load(strip.at(i)));
    }
  }

  /// NaN is sorted as infinity. `nans` counts them, downwards.
  PLEAT_INLINE static V without_nans(V value, [[maybe_unused]] Mask& nans) {
    if constexpr (std::is_floating_point_v<T>) {
      const Mask is_nan = value != value;  // NOLINT(misc-redundant-expression)
      nans += is_nan;
      return is_nan ? inf : value;
    }
    return value;
  }

  /// A byte of some rank is the largest that has no more than that many below it. Its bits are tried from the top.
  void bit_by_bit(const int64_t* offsets) const {
    using Pairs = Vector<uint16_t, width / 2>;
    constexpr int counts = 4;  // which grow side by side
    constexpr int64_t most_counted = highest<uint8_t>() / counts * counts;
    const auto rank = static_cast<uint16_t>(rank_of(0, block_.taps));
    const int64_t taps = round_up(block_.taps, counts);
    const Lease<Scratch> scratch;
    V* const values = reinterpret_cast<V*>(scratch->reserve(taps * int64_t{sizeof(V)}));
    std::fill(values + block_.taps, values + taps, ~V{});  // They are below none.
    for (int64_t vector = 0; vector * width < block_.rows; ++vector) {
      const std::byte* const start = line(first_of(vector));
      if (lines() == width) {
        for (int64_t tap = 0, count = block_.taps; tap < count; ++tap) values[tap] = load(start + offsets[tap]);
      } else {
        std::fill_n(values, block_.taps, V{});
        for (int64_t tap = 0; tap < block_.taps; ++tap) std::memcpy(values + tap, start + offsets[tap], lines());
      }
      V found{};
      for (T bit = 128; bit > 0; bit /= 2) {
        const V trial = found | bit;
        // Before the counts outgrow their bytes, those of even and of odd lanes go to totals of 16 bits.
        Pairs even{};
        Pairs odd{};
        for (int64_t tap = 0; tap < taps;) {
          std::array<V, counts> below{};
          for (const int64_t end = std::min(tap + most_counted, taps); tap < end; tap += counts) {
            PLEAT_UNROLL
            for (int i = 0; i < counts; ++i) below[i] = values[tap + i] < trial ? below[i] + 1 : below[i];
          }
          const auto both = std::bit_cast<Pairs>((below[0] + below[1]) + (below[2] + below[3]));
          even += both & 0xff;
          odd += both >> 8;
        }
        const Pairs fits = (even <= rank ? Pairs{} + 0xff : Pairs{}) | (odd <= rank ? Pairs{} + 0xff00 : Pairs{});
        found |= std::bit_cast<V>(fits) & bit;
      }
      store(first_of(vector), 0, found, Mask{});
    }
  }

  /// The commonest medians fit the registers. Returns whether the lines have `Taps` elements.
  template <int Taps>
  [[gnu::flatten]] bool unrolled(const int64_t* table) const {
    if (block_.taps != Taps) return false;
    const Block block = block_;
    const Selection own(block);  // in local variables, which no store can change
    std::array<int64_t, Taps> offsets;
    std::copy_n(table, Taps, offsets.begin());
    Prefetcher prefetcher;
    for (int64_t vector = 0; vector * width < block.rows; ++vector) {
      prefetcher.step(32);
      const int64_t row = own.first_of(vector);
      std::array<V, Taps> values;
      V nans{};
      PLEAT_UNROLL
      for (int tap = 0; tap < Taps; ++tap) {
        values[tap] = load(own.line(row) + offsets[tap]);
        if constexpr (std::is_floating_point_v<T>)
          nans = values[tap] != values[tap] ? values[tap] : nans;  // NOLINT(misc-redundant-expression)
      }
      _Pragma("GCC unroll 256") for (const Comparator comparator : median_network<Taps>)
          compare(values[comparator.low], values[comparator.high]);
      own.store(row, 0, values[Taps / 2], nans != nans);  // NOLINT(misc-redundant-expression)
    }
    return true;
  }

  PLEAT_INLINE static V load(const std::byte* from) {
    V value;
    std::memcpy(&value, from, sizeof value);
    return value;
  }

  /// The same element of each line of a vector.
  PLEAT_INLINE V across_lines(const std::byte* first) const {
    if (is_adjacent()) return load(first);
    V value{};
    for (int lane = 0; lane < lines(); ++lane) value[lane] = element(first + lane * block_.inputs[0].row_step);
    return value;
  }

  PLEAT_INLINE void store(int64_t row, int64_t part, V value, [[maybe_unused]] Mask nans) const {
    if constexpr (std::is_floating_point_v<T>) value = nans != 0 ? std::numeric_limits<T>::quiet_NaN() : value;
    if (lines() == width && block_.output_row_step == sizeof(T)) {
      std::memcpy(result(row, part), &value, sizeof value);
    } else {
      for (int lane = 0; lane < lines(); ++lane) *reinterpret_cast<T*>(result(row + lane, part)) = value[lane];
    }
  }

  const Block& block_;
  double quantile_;
  bool skips_;  // NaN
};

template <class T>
inline constexpr Kernel select_kernel{.run = &Selection<T>::run,
                                      .width = vector_bytes / sizeof(T),
                                      .result = dtype_of<T>,
                                      .inputs = Input<T>::inputs,
                                      .tokens = {},
                                      .cost = 8};

}  // namespace pleat::PLEAT_DETAIL
