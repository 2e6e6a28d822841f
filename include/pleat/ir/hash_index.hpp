// Finds the items of a list by their content, in constant time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <pleat/core/dims.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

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

/// An open-addressed table of places in a list that its owner keeps. Clearing it takes no time and keeps its memory,
/// for the sake of warm evaluations.
class HashIndex {
 public:
  static constexpr int absent = -1;

  /// The place that was inserted with this hash and that `matches`, or `absent`.
  int find(Hash hash, const auto& matches) const {
    if (count_ == 0) return absent;
    for (size_t at = wrapped(hash.value()); is_used(entries_[at]); at = wrapped(at + 1)) {
      if (entries_[at].hash == hash.value() && matches(entries_[at].place)) return entries_[at].place;
    }
    return absent;
  }

  void insert(Hash hash, size_t place) {
    if (2 * count_ >= entries_.size()) grow();
    put({hash.value(), static_cast<int>(place), epoch_});
    ++count_;
  }

  void clear() {
    ++epoch_;
    count_ = 0;
  }

 private:
  struct Entry {
    uint32_t hash;
    int place;
    uint64_t epoch;
  };

  bool is_used(const Entry& entry) const { return entry.epoch == epoch_; }
  size_t wrapped(size_t at) const { return at & (entries_.size() - 1); }

  void put(const Entry& entry) {
    size_t at = wrapped(entry.hash);
    while (is_used(entries_[at])) at = wrapped(at + 1);
    entries_[at] = entry;
  }

  void grow() {
    std::vector<Entry> old(entries_.empty() ? 32 : 2 * entries_.size());
    old.swap(entries_);
    for (const Entry& entry : old) {
      if (is_used(entry)) put(entry);
    }
  }

  std::vector<Entry> entries_;  // a power of two of them
  size_t count_ = 0;
  uint64_t epoch_ = 1;  // the entries of earlier ones are empty
};

}  // namespace pleat::PLEAT_DETAIL
