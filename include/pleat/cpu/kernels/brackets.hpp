// Floyd and Rivest's first step of a selection: two elements of a sample bracket the wanted ranks, and all outside them
// are dropped. Unlike a partition, that takes no branch which depends on the elements.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <pleat/core/element.hpp>
#include <pleat/core/layout.hpp>
#include <span>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// Shortens `numbers`, none of which is NaN, to some that include the `wanted` ranks. Returns how many smaller ones it
/// dropped.
template <class T>
int64_t keep_around_ranks(std::span<T>& numbers, Range wanted) {
  constexpr int64_t largest_sample = 1024;
  int64_t dropped = 0;
  for (int64_t count = std::ssize(numbers); count >= 512; count = std::ssize(numbers)) {
    const int64_t size = std::min(count / 16, largest_sample);
    std::array<T, largest_sample> sample;
    // The uneven steps keep a period of the elements from showing in the sample.
    for (int64_t i = 0, step = count / size; i < size; ++i) sample[i] = numbers[i * step + i * i % step];
    // The margin is three standard deviations of a rank in the sample.
    const auto margin = static_cast<int64_t>(1.5 * std::sqrt(size));
    const auto bound = [&](int64_t rank, int64_t beyond) {
      const int64_t place = (rank - dropped) * size / count + beyond;
      if (place < 0 || place >= size) return place < 0 ? lowest<T>() : highest<T>();
      std::nth_element(sample.begin(), sample.begin() + place, sample.begin() + size);
      return sample[place];
    };
    const T low = bound(wanted.begin, -margin);
    const T high = bound(wanted.end, margin);
    Range kept{0, 0};
    for (const T x : numbers) kept = {kept.begin + (x < low), kept.end + (x <= high)};
    if (kept.begin > wanted.begin - dropped || kept.end < wanted.end - dropped || kept.size() > count / 4 * 3) break;
    T* next = numbers.data();
    for (const T x : numbers) *std::exchange(next, next + ((low <= x) & (x <= high))) = x;
    numbers = numbers.first(kept.size());
    dropped += kept.begin;
  }
  return dropped;
}

}  // namespace pleat::PLEAT_DETAIL
