// The innermost loops of a sort, which gives the indices of some ranks of each line. See along_axis.hpp for its block.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <optional>
#include <pleat/core/layout.hpp>
#include <pleat/cpu/kernels/along_axis.hpp>
#include <pleat/scalar/reducer.hpp>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Integers that order as the elements do, with NaN last, for one element or a vector of them in their `Compute` type.
template <class Keys>
PLEAT_INLINE Keys keys_of(auto values, auto highest_key) {
  if constexpr (std::is_same_v<decltype(values), Keys>) {
    return values;
  } else {
    // The sum makes the two zeros one.
    const auto bits = std::bit_cast<Keys>(values + 0);
    return values != values ? highest_key : bits < 0 ? bits ^ highest_key : bits;  // NOLINT(misc-redundant-expression)
  }
}

/// It has 32 bits, unless `T` has more.
template <class T, class Key = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>>
Key sort_key(T value) {
  return keys_of<Key>(static_cast<Compute<T>>(value), highest<Key>());
}

/// With its index, no key equals another, and so any sort is stable.
template <class T>
using SortKeys = std::vector<std::pair<decltype(sort_key(T{})), int64_t>>;

/// Whether `x` surely does not sort before `bar`, for numbers or for the lanes of vectors. NaN is the largest.
template <class V>
PLEAT_INLINE auto fails_bar(const V& x, const V& bar, bool descending) {
  const V& low = descending ? x : bar;
  const V& high = descending ? bar : x;
  // xsimd's `!=` is false for NaN.
  return low <= high || !(high == high);  // NOLINT(misc-redundant-expression)
}

/// The place of an element that `count` others surely sort before, if an evenly spaced sample of a line has one.
template <class T>
std::optional<int64_t> sampled_bar(const Block& block, int64_t row, int64_t count, int reverse) {
  const auto step = static_cast<int64_t>(std::sqrt(block.taps / count));
  SortKeys<T> sample;
  for (int64_t i = block.taps - 1; i >= 0; i -= step)
    sample.emplace_back(sort_key(input_at<T>(block, 0, row, i)) ^ reverse, i);
  const auto last = sample.begin() + (count - 1);
  std::nth_element(sample.begin(), last, sample.end());
  const auto worse = std::partition(last + 1, sample.end(), [&](const auto& key) { return key.first == last->first; });
  return worse == sample.end() ? std::nullopt : std::optional(std::min_element(worse, sample.end())->second);
}

/// Fills `keys` with some of a line's, among which are the first `count`. The worst of the best so far is the bar that
/// later elements have to pass, and most fail it a vector at a time. A few keys are kept in order. Of more, the worse
/// half is dropped whenever there are twice as many as needed. If many more pass than would in a random order,
/// the line has a trend, and a sample of all of it raises the bar.
template <class T>
void select_candidates(const Block& block, int64_t row, int64_t count, int reverse, SortKeys<T>& keys) {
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
  const auto raise_bar = [&](Compute<T> other) { bar = fails_bar(other, bar, descending) ? bar : other; };
  int64_t patience = count * std::bit_width(static_cast<uint64_t>(block.taps / count)) + 64;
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
      if (count <= few || std::ssize(keys) == 2 * count) raise_bar(keep_best());
      if (--patience != 0) continue;
      if (const auto place = sampled_bar<T>(block, row, count, reverse))
        raise_bar(static_cast<Compute<T>>(element(*place)));
    }
  }
}

/// Sorts by the first of each pair, and keeps the order of equals. It is a radix sort of the leading bits that differ,
/// and then of each run in which those are alike. `spare` is as long as `keys`.
template <class Key>
void radix_sort(std::span<Key> keys, std::span<Key> spare) {
  using Unsigned = std::make_unsigned_t<typename Key::first_type>;
  Unsigned differing = 0;
  for (const Key& key : keys) differing |= key.first ^ keys[0].first;
  if (differing == 0) return;
  if (keys.size() < 48) return std::sort(keys.begin(), keys.end());
  constexpr int most_width = 11;
  const int width = keys.size() < 4096 ? 8 : most_width;
  const int top = std::bit_width(differing);
  const int bottom = std::max(top - 3 * width, 0);
  const auto bits_from = [](const Key& key, int bit) {
    return (static_cast<Unsigned>(key.first) ^ ~(~Unsigned{0} >> 1)) >> bit;
  };
  std::span<Key> from = keys;
  std::span<Key> to = spare;
  for (int bit = bottom; bit < top; bit += width) {
    const auto digit = [&](const Key& key) { return bits_from(key, bit) & ((1 << width) - 1); };
    std::array<int64_t, 1 << most_width> places;
    const auto end = std::fill_n(places.begin(), 1 << width, 0);
    for (const Key& key : from) ++places[digit(key)];
    std::exclusive_scan(places.begin(), end, places.begin(), int64_t{0});
    for (const Key& key : from) to[places[digit(key)]++] = key;
    std::swap(from, to);
  }
  if (from.data() != keys.data()) std::copy(from.begin(), from.end(), keys.begin());
  for (size_t first = 0, last = 1; bottom > 0 && first < keys.size(); first = last++) {
    while (last < keys.size() && bits_from(keys[last], bottom) == bits_from(keys[first], bottom)) ++last;
    if (last - first > 1) radix_sort(keys.subspan(first, last - first), spare.first(last - first));
  }
}

/// The longest line that is ranked by counting.
template <class T>
inline constexpr int64_t most_counted = 12 * vector_bytes / sizeof(sort_key(T{}));

/// Calls `use` with the index and the rank of each element of a short line. That is the count of those that sort before
/// it, which takes no branch.
template <class T>
void count_ranks(const Block& block, int64_t row, int reverse, const auto& use) {
  using Key = decltype(sort_key(T{}));
  constexpr int width = vector_bytes / sizeof(Key);
  using Keys = Vector<Key, width>;
  std::array<Key, most_counted<T>> keys{};
  const auto count = static_cast<int>(block.taps);
  for (int i = 0; i < count; ++i) keys[i] = sort_key(input_at<T>(block, 0, row, i)) ^ reverse;
  for (int first = 0; first < count; first += width) {
    Keys own;
    std::memcpy(&own, &keys[first], sizeof(own));
    Keys places{};
    for (int lane = 0; lane < width; ++lane) places[lane] = first + lane;
    Keys ranks{};
    const int last = std::min(first + width, count);
    for (int i = 0; i < first; ++i) ranks = keys[i] <= own ? ranks + 1 : ranks;
    for (int i = first; i < last; ++i) ranks -= (keys[i] < own) | ((keys[i] == own) & (Key{i} < places));
    for (int i = last; i < count; ++i) ranks = keys[i] < own ? ranks + 1 : ranks;
    for (int i = first; i < last; ++i) use(i, ranks[i - first]);
  }
}

/// The longest lines that are ranked side by side.
inline constexpr int64_t most_abreast = 16;

/// Finds the indices of the `wanted` ranks of all lines by counting, with a line in each lane.
template <class T>
void count_ranks_abreast(const Block& block, Range wanted, int reverse) {
  using Key = decltype(sort_key(T{}));
  constexpr int width = vector_bytes / sizeof(Key);
  using Keys = Vector<Key, width>;
  const auto count = static_cast<int>(block.taps);
  for (int64_t next = 0; next < block.rows; next += width) {
    const int64_t first = std::min(next, block.rows - width);
    std::array<Keys, most_abreast> keys;
    std::array<Keys, most_abreast> ranks;
    for (int i = 0; i < count; ++i) {
      const auto values = with_indices<width>([&](auto... lane) PLEAT_INLINE_LAMBDA {
        return Vector<Compute<T>, width>{static_cast<Compute<T>>(input_at<T>(block, 0, first + lane, i))...};
      });
      const Keys own = keys[i] = keys_of<Keys>(values, highest<Key>()) ^ reverse;
      Keys rank = Keys{} + i;
      for (int earlier = 0; earlier < i; ++earlier) {
        const Keys overtakes = own < keys[earlier];
        ranks[earlier] -= overtakes;
        rank += overtakes;
      }
      ranks[i] = rank;
    }
    for (int64_t rank = wanted.begin; rank < wanted.end; ++rank) {
      Keys indices{};
      for (int i = 1; i < count; ++i) indices |= (ranks[i] == static_cast<Key>(rank)) & i;
      PLEAT_UNROLL
      for (int lane = 0; lane < width; ++lane)
        output_at<int64_t>(block, first + lane, rank - wanted.begin) = indices[lane];
    }
  }
}

/// The longest line whose first ranks are found one after another.
inline constexpr int64_t most_searched = 2048;

/// Fills in the indices of a line's first ranks, with a search of all its keys for each. It gives up if it comes to the
/// highest key, which marks those that are taken.
template <class T>
bool find_least(const Block& block, int64_t row, int64_t count, int reverse, SortKeys<T>& found) {
  using Key = decltype(sort_key(T{}));
  constexpr int width = vector_bytes / sizeof(Key);
  using Keys = Vector<Key, width>;
  std::array<Keys, most_searched / width> keys;
  const int64_t vectors = ceil_div(block.taps, width);
  keys[vectors - 1] = Keys{} + highest<Key>();
  Key* const each = reinterpret_cast<Key*>(keys.data());
  for (int64_t i = 0; i < block.taps; ++i) each[i] = sort_key(input_at<T>(block, 0, row, i)) ^ reverse;
  Keys lane_numbers{};
  for (int lane = 0; lane < width; ++lane) lane_numbers[lane] = lane;
  found.resize(count);
  for (auto& [key, index] : found) {
    Keys least = keys[0];
    Keys places = lane_numbers;
    Keys next = lane_numbers;
    for (int64_t i = 1; i < vectors; ++i) {
      next += width;
      places = keys[i] < least ? next : places;
      least = keys[i] < least ? keys[i] : least;
    }
    key = least[0];
    PLEAT_UNROLL
    for (int lane = 1; lane < width; ++lane) key = std::min(key, Key{least[lane]});
    if (key == highest<Key>()) return false;
    places = least == key ? places : highest<Key>();
    index = places[0];
    PLEAT_UNROLL
    for (int lane = 1; lane < width; ++lane) index = std::min(index, int64_t{places[lane]});
    keys[index / width] = lane_numbers == Key(index % width) ? highest<Key>() : keys[index / width];
  }
  return true;
}

/// Leaves the indices of the `wanted` ranks at those places of `keys`.
template <class T>
PLEAT_INLINE void order_line(const Block& block, int64_t row, Range wanted, int reverse, SortKeys<T>& keys,
                             SortKeys<T>& spare) {
  if (block.taps <= most_counted<T>) {
    keys.resize(block.taps);
    count_ranks<T>(block, row, reverse, [&](int index, int64_t rank) { keys[rank].second = index; });
  } else if (wanted.end > 0 && wanted.end <= block.taps / 16) {
    select_candidates<T>(block, row, wanted.end, reverse, keys);
    std::nth_element(keys.begin(), keys.begin() + (wanted.end - 1), keys.end());
    std::nth_element(keys.begin(), keys.begin() + wanted.begin, keys.begin() + wanted.end);
    std::sort(keys.begin() + wanted.begin, keys.begin() + wanted.end);
  } else {
    keys.resize(block.taps);
    for (int64_t i = 0; i < block.taps; ++i) keys[i] = {sort_key(input_at<T>(block, 0, row, i)) ^ reverse, i};
    if (wanted.size() == 1) return std::nth_element(keys.begin(), keys.begin() + wanted.begin, keys.end());
    spare.resize(block.taps);
    radix_sort(std::span(keys), std::span(spare));
  }
}

/// Lists the indices of a line's flags that are `first`, and then those of the others, until it has enough.
inline void sort_flags(const Block& given, int64_t row, bool first) {
  const Block block = given;
  constexpr int64_t word = sizeof(uint64_t);
  int64_t found = 0;
  for (const bool wanted : {first, !first}) {
    const auto take = [&](int64_t i) PLEAT_INLINE_LAMBDA {
      output_at<int64_t>(block, row, found) = i;
      found += input_at<bool>(block, 0, row, i) == wanted ? 1 : 0;
    };
    const uint64_t none = wanted ? 0 : ~uint64_t{0} / 255;
    for (int64_t i = 0; i < block.taps && found < block.columns; i += word) {
      const bool is_whole = i + word <= block.taps;
      if (is_whole && block.inputs[0].column_step == 1 &&
          std::memcmp(&input_at<bool>(block, 0, row, i), &none, word) == 0)
        continue;
      if (is_whole && found + word <= block.columns) {
        PLEAT_UNROLL
        for (int k = 0; k < word; ++k) take(i + k);
      } else {
        for (int64_t k = i; k < std::min(i + word, block.taps) && found < block.columns; ++k) take(k);
      }
    }
  }
}

/// It finds the indices of `columns` ranks, from the second constant on.
template <class T>
void sort_lines(const Block& given) {
  const Block block = given;
  const int reverse = block.constants[0] != 0 ? -1 : 0;
  const auto skipped = static_cast<int64_t>(block.constants[1]);
  const int64_t count = skipped + block.columns;
  if (block.taps <= most_abreast && block.rows >= lanes)
    return count_ranks_abreast<T>(block, {skipped, count}, reverse);
  if (std::is_same_v<T, bool> && skipped == 0) {
    for (int64_t row = 0; row < block.rows; ++row) sort_flags(block, row, reverse != 0);
    return;
  }
  const bool is_searched = block.taps >= 48 && block.taps <= most_searched &&
                           count <= std::min(block.taps / 8, 16 * most_searched / block.taps);
  SortKeys<T> keys;
  SortKeys<T> spare;
  for (int64_t row = 0; row < block.rows; ++row) {
    if (!is_searched || !find_least<T>(block, row, count, reverse, keys))
      order_line<T>(block, row, {skipped, count}, reverse, keys, spare);
    for (int64_t i = 0; i < block.columns; ++i) output_at<int64_t>(block, row, i) = keys[skipped + i].second;
  }
}

template <class T>
inline constexpr Kernel sort_kernel = line_kernel<int64_t, T>(&sort_lines<T>, 40);

}  // namespace pleat::PLEAT_DETAIL
