// Freed blocks of memory, kept for the next tensors of their size. `malloc` would give them back to the system, and
// faulting them in again takes up to ten times as long as an operation that fills them.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <new>
#include <pleat/core/linkage.hpp>
#include <utility>

namespace pleat::common_detail {

/// All threads share them. A thread that finds another at work here goes to the heap instead, so none ever waits, not
/// even in a forked child.
class [[gnu::visibility("default")]] SpareBlocks {
 public:
  /// The capacity in bytes grows when a size is asked for that had to be dropped before, as in a loop. It shrinks for
  /// any other size that is missing, as the program has then moved on.
  static constexpr size_t least_capacity = 32 << 20;
  static constexpr size_t most_capacity = 256 << 20;

  /// Sizes are rounded up by at most an eighth, so that similar ones share their blocks.
  static size_t rounded(size_t size) {
    const size_t step = size > most_capacity ? 1 : std::bit_floor(size) / 8;
    return (size + step - 1) / step * step;
  }

  /// The block of that size which was freed last, or null.
  void* take(size_t size) {
    void* found = nullptr;
    if_idle([&] {
      int i = count_ - 1;
      while (i >= 0 && blocks_[i].size != size) --i;
      if (i >= 0) {
        found = remove(i).data;
      } else if ((dropped_sizes_ & std::bit_floor(size)) != 0) {
        capacity_ = std::min(capacity_ + size, most_capacity);
      } else {
        capacity_ = std::max(capacity_, least_capacity + size) - size;
        shrink_to(capacity_);
      }
    });
    return found;
  }

  /// Keeps a block of `operator new`, or frees it.
  void give(void* data, size_t size) {
    if_idle([&] {
      if (size > capacity_) return note_dropped(size);
      shrink_to(capacity_ - size);
      blocks_[count_++] = {std::exchange(data, nullptr), size};
      bytes_ += size;
    });
    ::operator delete(data);
  }

  /// Frees all blocks, and forgets their sizes. Returns whether there were any.
  bool clear() {
    bool had_any = false;
    if_idle([&] {
      had_any = count_ > 0;
      shrink_to(0);
      capacity_ = least_capacity;
      dropped_sizes_ = 0;
    });
    return had_any;
  }

 private:
  struct Block {
    void* data;
    size_t size;
  };

  void if_idle(const auto& action) {
    if (is_busy_.test_and_set(std::memory_order_acquire)) return;
    action();
    is_busy_.clear(std::memory_order_release);
  }

  Block remove(int i) {
    const Block block = blocks_[i];
    std::copy(blocks_.begin() + i + 1, blocks_.begin() + count_, blocks_.begin() + i);
    --count_;
    bytes_ -= block.size;
    return block;
  }

  /// It also leaves room in the list.
  void shrink_to(size_t bytes) {
    while (bytes_ > bytes || count_ == most_blocks) {
      const Block oldest = remove(0);
      note_dropped(oldest.size);
      ::operator delete(oldest.data);
    }
  }

  void note_dropped(size_t size) {
    if (size <= most_capacity) dropped_sizes_ |= std::bit_floor(size);
  }

  static constexpr int most_blocks = 512;

  std::atomic_flag is_busy_;
  std::array<Block, most_blocks> blocks_{};  // the oldest first
  int count_ = 0;
  size_t bytes_ = 0;
  size_t capacity_ = least_capacity;
  size_t dropped_sizes_ = 0;  // a bit for each power of two
};

/// It has no destructor, so tensors may be freed at any time.
[[gnu::visibility("default")]] inline constinit SpareBlocks spare_blocks;

}  // namespace pleat::common_detail
