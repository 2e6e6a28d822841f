// A thread's working memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <pleat/core/storage.hpp>

namespace pleat::PLEAT_DETAIL {

/// A buffer that only grows, so that a warm evaluation does not allocate.
class Scratch {
 public:
  /// A thread frees its scratch after a loop nest if it has more than this.
  static constexpr int64_t worth_keeping = 8 << 20;

  /// Room for `size` bytes. What it held is lost if it has to grow.
  std::byte* reserve(int64_t size) {
    if (size > size_) {
      *this = {};
      bytes_ = allocate_bytes(size);
      size_ = size;
    }
    return bytes_.get();
  }

  /// Gives the memory back if it has become large.
  void clear() {
    if (size_ > worth_keeping) *this = {};
  }

  int64_t size() const { return size_; }

 private:
  Bytes bytes_;
  int64_t size_ = 0;
};

}  // namespace pleat::PLEAT_DETAIL
