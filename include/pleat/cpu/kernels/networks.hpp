// Selection networks: fixed lists of comparisons that bring the elements of some ranks into their places, whatever the
// values are. So they run on a vector of lines at once.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <pleat/core/layout.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// It leaves the smaller of two elements at `low`, and the larger at `high`.
struct Comparator {
  uint16_t low;
  uint16_t high;
};

/// Calls `use` with the comparators of Batcher's merge exchange sort, from the last to the first, if the `wanted` ranks
/// depend on them. `needed` is a zero for each element.
constexpr void for_each_comparator(Range wanted, auto needed, const auto& use) {
  const auto count = static_cast<int>(needed.size());
  std::fill(needed.begin() + wanted.begin, needed.begin() + wanted.end, 1);
  const auto top = static_cast<int>(std::bit_ceil(needed.size()) / 2);
  for (int bit = 1; bit <= top; bit *= 2) {
    const auto round = [&](int distance, int low_bit) {
      for (int low = count - distance - 1; low >= 0; --low) {
        if ((low & bit) != low_bit || (needed[low] == 0 && needed[low + distance] == 0)) continue;
        needed[low] = needed[low + distance] = 1;
        use(Comparator{static_cast<uint16_t>(low), static_cast<uint16_t>(low + distance)});
      }
    };
    for (int reach = 2 * bit; reach <= top; reach *= 2) round(reach - bit, bit);
    round(bit, 0);
  }
}

/// The network for the median of an odd `Count`, for the compiler to unroll.
template <int Count>
inline constexpr auto median_network = [] {
  constexpr auto visit = [](const auto& use) {
    for_each_comparator({Count / 2, Count / 2 + 1}, std::array<char, Count>{}, use);
  };
  constexpr int length = [&] {
    int found = 0;
    visit([&](Comparator /*next*/) { ++found; });
    return found;
  }();
  std::array<Comparator, length> network{};
  auto place = network.end();
  visit([&](Comparator next) { *--place = next; });
  return network;
}();

/// A network that is made at run time, and kept while the same one is asked for.
class SelectionNetwork {
 public:
  const std::vector<Comparator>& of(int64_t count, Range wanted) {
    if (count == count_ && wanted == wanted_) return comparators_;
    count_ = 0;
    comparators_.clear();
    for_each_comparator(wanted, std::vector<char>(count), [&](Comparator next) { comparators_.push_back(next); });
    std::reverse(comparators_.begin(), comparators_.end());
    count_ = count;
    wanted_ = wanted;
    return comparators_;
  }

 private:
  std::vector<Comparator> comparators_;
  int64_t count_ = 0;
  Range wanted_{};
};

}  // namespace pleat::PLEAT_DETAIL
