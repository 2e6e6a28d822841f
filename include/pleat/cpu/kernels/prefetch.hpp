// Fetches the next tile's memory while this tile is computed.
//
// A tile's stages take turns, and only its first and last touch memory. Left to the hardware, memory would idle during
// the others. So every inner loop asks for a little more in each round.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/cpu/kernels/block.hpp>

namespace pleat::PLEAT_DETAIL {

/// The runs of addresses that a thread is yet to fetch.
struct Upcoming {
  static constexpr int most_runs = 256;

  struct Run {
    uintptr_t next = 0;
    uintptr_t end = 0;
  };

  Run current;
  int pace = cache_line;  // the bytes for each round of a loop
  int taken = 0;
  int count = 0;
  std::array<Run, most_runs> runs;

  /// Starts on another tile. The pace follows the work, so that the runs last just about as long as a tile does.
  void clear() {
    const bool finished = taken == count && current.next >= current.end;
    if (count > 0) pace = std::clamp(finished ? pace - 2 : pace + 4, 4, cache_line);
    current = {};
    taken = count = 0;
  }
  bool full() const { return count == most_runs; }
  void add(const std::byte* first, int64_t bytes) {
    const auto start = reinterpret_cast<uintptr_t>(first);
    if (!full()) runs[count++] = {start / cache_line * cache_line, start + bytes};
  }
};

/// It is not inlined, because g++ would look the thread's address up again inside the loops.
[[gnu::noinline]] inline Upcoming& upcoming() {
  thread_local Upcoming queue{};
  return queue;
}

/// Queues the rows of a block's input, each of `columns` bytes.
inline void expect_rows(const Block& block) {
  Upcoming& queue = upcoming();
  for (int64_t row = 0; row < block.rows; ++row)
    queue.add(block.inputs[0].data + row * block.inputs[0].row_step, block.columns);
}

/// Keeps the current run in registers while a loop lives.
class Prefetcher {
 public:
  Prefetcher() = default;
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher() { queue_.current = run_; }

  PLEAT_INLINE void step() {
    if (run_.next < run_.end) {
      __builtin_prefetch(reinterpret_cast<const void*>(run_.next), 0, 2);
      run_.next += queue_.pace;
    }
  }

  /// Moves on to the next run, if this one is done. Outer loops call it.
  PLEAT_INLINE void refill() {
    if (run_.next >= run_.end && queue_.taken < queue_.count) run_ = queue_.runs[queue_.taken++];
  }

 private:
  Upcoming& queue_ = upcoming();
  Upcoming::Run run_ = queue_.current;
};

}  // namespace pleat::PLEAT_DETAIL
