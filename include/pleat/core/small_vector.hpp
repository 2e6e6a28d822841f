// A vector of per-axis values that never touches the heap.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <pleat/core/error.hpp>
#include <span>

namespace pleat::PLEAT_DETAIL {

/// The most axes that a loop nest may have. Merged axes count once for each of their parts.
inline constexpr int max_axes = 32;

template <class T, int Capacity = max_axes>
class SmallVector {
 public:
  // Not `= default`, which would let `SmallVector{}` zero the unused capacity.
  SmallVector() {}  // NOLINT(modernize-use-equals-default)
  SmallVector(int count, const T& value) { resize(count, value); }
  SmallVector(std::span<const T> items) { append(items); }
  SmallVector(std::initializer_list<T> items) { append({items.begin(), items.size()}); }
  // Without `noexcept`, a growing `std::vector` would copy all that has one of these as a member, and not move it.
  SmallVector(const SmallVector& other) noexcept { *this = other; }
  SmallVector& operator=(const SmallVector& other) noexcept {
    size_ = other.size_;
    for (int i = 0; i < size_; ++i) items_[i] = other.items_[i];
    return *this;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() { return items_.data(); }
  T* end() { return begin() + size_; }
  const T* begin() const { return items_.data(); }
  const T* end() const { return begin() + size_; }
  T& operator[](int64_t i) { return items_[i]; }
  const T& operator[](int64_t i) const { return items_[i]; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }
  std::span<const T> first(int count) const { return {begin(), begin() + count}; }
  std::span<const T> from(int start) const { return {begin() + start, end()}; }

  void push_back(const T& item) {
    if (size_ >= Capacity) fail("the expression needs more than ", Capacity, " axes at once");
    items_[size_++] = item;
  }
  T pop_back() { return items_[--size_]; }
  void append(std::span<const T> items) {
    for (const T& item : items) push_back(item);
  }
  void insert(int at, const T& item) {
    push_back(item);
    for (int i = size_ - 1; i > at; --i) std::swap(items_[i], items_[i - 1]);
  }
  T erase(int at) {
    for (int i = at + 1; i < size_; ++i) std::swap(items_[i], items_[i - 1]);
    return pop_back();
  }
  void resize(int count, const T& value = {}) {
    while (size_ < count) push_back(value);
    size_ = count;
  }

  /// A stable sort, ascending in `key(item)`.
  void sort_by(const auto& key) {
    for (int i = 1; i < size_; ++i) {
      for (int j = i; j > 0 && key(items_[j]) < key(items_[j - 1]); --j) std::swap(items_[j], items_[j - 1]);
    }
  }

  /// `std::equal` would call `memcmp`, which takes longer than comparing these few items.
  bool operator==(const SmallVector& other) const {
    if (size_ != other.size_) return false;
    for (int i = 0; i < size_; ++i) {
      if (items_[i] != other.items_[i]) return false;
    }
    return true;
  }

 private:
  int size_ = 0;
  std::array<T, Capacity> items_;
};

}  // namespace pleat::PLEAT_DETAIL
