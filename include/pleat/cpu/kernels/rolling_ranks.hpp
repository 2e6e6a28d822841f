// Order statistics of a long window that moves along a series. A stretch of the series is sorted once. The window is
// then a set of ranks, a bit for each, and the wanted one moves by a few bits at each step.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <pleat/core/linkage.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

template <class T>
class RollingRanks {
 public:
  /// Sorts the `length` elements that `element` gives, and empties the window. NaN has no rank, and never enters it.
  void reset(int64_t length, const auto& element) {
    sorted_.clear();
    for (int64_t place = 0; place < length; ++place) {
      if (const T value = element(place); value == value)
        sorted_.push_back({value, place});  // NOLINT(misc-redundant-expression)
    }
    sort();
    ranks_.assign(length, no_rank);
    for (int64_t rank = 0; rank < std::ssize(sorted_); ++rank) ranks_[sorted_[rank].place] = rank;
    members_.assign(length / 64 + 1, 0);
    size_ = cursor_ = below_ = 0;
  }

  void enter(int64_t place) { toggle(ranks_[place], 1); }
  void leave(int64_t place) { toggle(ranks_[place], -1); }
  int64_t size() const { return size_; }

  /// The element of the window that has `rank` others below it.
  T nth(int64_t rank) {
    for (; below_ > rank; --below_) cursor_ = member_before(cursor_);
    for (cursor_ = member_from(cursor_); below_ < rank; ++below_) cursor_ = member_from(cursor_ + 1);
    return sorted_[cursor_].value;
  }

 private:
  struct Entry {
    T value;
    int64_t place;
  };
  static constexpr int64_t no_rank = -1;

  /// A merge sort that fills each run from both ends without a branch, which is several times as fast as `std::sort`
  /// on a noisy series.
  void sort() {
    spare_.resize(sorted_.size());
    const auto length = std::ssize(sorted_);
    for (int64_t run = 1; run < length; run *= 2, sorted_.swap(spare_)) {
      const Entry* const from = sorted_.data();
      int64_t begin = 0;
      for (; begin + 2 * run <= length; begin += 2 * run) merge_equal_runs(from + begin, run, spare_.data() + begin);
      const Entry* const middle = from + std::min(begin + run, length);
      std::merge(from + begin, middle, middle, from + length, spare_.data() + begin,
                 [](const Entry& a, const Entry& b) { return a.value < b.value; });
    }
  }

  static void merge_equal_runs(const Entry* from, int64_t run, Entry* to) {
    int64_t left = 0;
    int64_t left_last = run - 1;
    for (int64_t i = 0; i < run; ++i) {
      const int64_t right = run + i - left;
      const int64_t takes_left = from[right].value < from[left].value ? 0 : 1;
      to[i] = from[right + (left - right) * takes_left];
      left += takes_left;

      const int64_t right_last = 3 * run - 2 - i - left_last;
      const int64_t takes_left_last = from[right_last].value < from[left_last].value ? 1 : 0;
      to[2 * run - 1 - i] = from[right_last + (left_last - right_last) * takes_left_last];
      left_last -= takes_left_last;
    }
  }

  void toggle(int64_t rank, int64_t change) {
    if (rank == no_rank) return;
    members_[rank / 64] ^= uint64_t{1} << (rank % 64);
    size_ += change;
    below_ += rank < cursor_ ? change : 0;
  }

  int64_t member_from(int64_t rank) const {
    int64_t word = rank / 64;
    uint64_t bits = members_[word] & (~uint64_t{0} << (rank % 64));
    while (bits == 0) bits = members_[++word];
    return 64 * word + std::countr_zero(bits);
  }

  int64_t member_before(int64_t rank) const {
    int64_t word = rank / 64;
    uint64_t bits = members_[word] & ~(~uint64_t{0} << (rank % 64));
    while (bits == 0) bits = members_[--word];
    return 64 * word + 63 - std::countl_zero(bits);
  }

  std::vector<Entry> sorted_;
  std::vector<Entry> spare_;
  std::vector<int64_t> ranks_;     // of each place
  std::vector<uint64_t> members_;  // a bit for each rank
  int64_t size_ = 0;
  int64_t cursor_ = 0;  // a rank
  int64_t below_ = 0;   // the members below the cursor
};

}  // namespace pleat::PLEAT_DETAIL
