// A thread's working memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <pleat/core/storage.hpp>

namespace pleat::detail {

/// A buffer that only grows, so that a warm evaluation does not allocate.
class Scratch {
 public:
  /// Room for `size` bytes. What it held is lost if it has to grow.
  std::byte* reserve(int64_t size) {
    if (size > size_) {
      // Buffers that start at the same place in a page would compete for the same cache sets.
      const int64_t stagger = ++version() * 11 % 64 * 64;
      *this = {};
      bytes_ = allocate_bytes(stagger + size + size / 8);
      data_ = bytes_.get() + stagger;
      size_ = size + size / 8;
    }
    return data_;
  }

  int64_t size() const { return size_; }

  /// It changes whenever a buffer of this thread moves.
  static int64_t& version() {
    thread_local int64_t buffers = 0;
    return buffers;
  }

 private:
  Bytes bytes_;
  std::byte* data_ = nullptr;
  int64_t size_ = 0;
};

}  // namespace pleat::detail
