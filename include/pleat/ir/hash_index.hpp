// Finds the items of a list by their content, in constant time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <pleat/core/dims.hpp>
#include <vector>

namespace pleat::detail {

/// A hash of integers, addresses and lists of integers.
class Hash {
 public:
  explicit Hash(const auto&... parts) { (add(parts), ...); }

  void add(uint64_t number) { bits_ = ((bits_ << 5 | bits_ >> 59) ^ number) * 0x9e3779b97f4a7c15U; }
  void add(const void* address) { add(reinterpret_cast<uintptr_t>(address)); }
  void add(const Dims& numbers) {
    for (const int64_t number : numbers) add(number);
  }

  uint32_t value() const { return static_cast<uint32_t>(bits_ >> 32); }

 private:
  uint64_t bits_ = 1;
};

/// An open-addressed table of places in a list that its owner keeps. Clearing it keeps its memory, so that a warm
/// evaluation does not allocate.
class HashIndex {
 public:
  static constexpr int absent = -1;

  /// The place that was inserted with this hash and that `matches`, or `absent`.
  int find(Hash hash, const auto& matches) const {
    if (count_ == 0) return absent;
    for (size_t at = wrapped(hash.value()); entries_[at].place != absent; at = wrapped(at + 1)) {
      if (entries_[at].hash == hash.value() && matches(entries_[at].place)) return entries_[at].place;
    }
    return absent;
  }

  void insert(Hash hash, size_t place) {
    if (entries_.empty()) entries_.resize(first_size);
    if (2 * ++count_ > entries_.size()) grow();
    put({hash.value(), static_cast<int>(place)});
  }

  void clear() {
    entries_.clear();
    count_ = 0;
  }

 private:
  static constexpr size_t first_size = 16;

  struct Entry {
    uint32_t hash = 0;
    int place = absent;
  };

  size_t wrapped(size_t at) const { return at & (entries_.size() - 1); }

  void put(Entry entry) {
    size_t at = wrapped(entry.hash);
    while (entries_[at].place != absent) at = wrapped(at + 1);
    entries_[at] = entry;
  }

  void grow() {
    moving_ = entries_;
    entries_.assign(4 * moving_.size(), {});
    for (const Entry entry : moving_) {
      if (entry.place != absent) put(entry);
    }
  }

  std::vector<Entry> entries_;  // a power of two of them
  std::vector<Entry> moving_;   // the old entries, while the table grows
  size_t count_ = 0;
};

}  // namespace pleat::detail
