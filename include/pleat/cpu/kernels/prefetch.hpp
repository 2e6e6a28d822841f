// Fetches the next tile's memory while this tile is computed.
//
// A tile's stages take turns, and only its first and last touch memory. Left to the hardware, memory would idle during
// the others. So every inner loop asks for a little more in each round.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/core/dims.hpp>
#include <pleat/cpu/kernels/block.hpp>

namespace pleat::PLEAT_DETAIL {

/// The runs of addresses that a thread is yet to fetch. They go in bursts, which are spread evenly over as much work as
/// the last tile had.
class Upcoming {
 public:
  static constexpr int most_runs = 256;

  /// Starts on another tile.
  void clear() {
    last_work_ = fetched_ * interval_ - wait;
    bursts_ = taken_ = count_ = 0;
    spread();
  }

  void add(const std::byte* first, int64_t bytes) {
    if (count_ == most_runs) return;
    const int64_t bursts = ceil_div(bytes + cache_line, burst_lines * cache_line);
    runs_[count_++] = {reinterpret_cast<intptr_t>(first),
                       std::min<int64_t>(ceil_div(bytes, bursts * burst_lines - 1), cache_line), bursts};
    bursts_ += bursts;
  }

  /// Ends the runs so far with one that fetches nothing, and sets a pace at which they are done a little early.
  void spread() {
    runs_[count_] = {reinterpret_cast<intptr_t>(this)};
    interval_ = count_ == 0 ? idle_interval : std::max(least_interval, last_work_ / (bursts_ + bursts_ / 8 + 1));
    wait = interval_;
    fetched_ = 1;
  }

  /// Fetches one burst, and returns the work until the next. Kernels inline it, so it has no branch and few variables.
  PLEAT_INLINE int64_t fetch() {
    Run& run = runs_[taken_];
    const int64_t step = run.step;
    intptr_t next = run.next;
    PLEAT_UNROLL
    for (int line = 0; line < burst_lines; ++line, next += step)
      __builtin_prefetch(reinterpret_cast<void*>(next), 0, 2);
    run.next = next;
    taken_ += --run.bursts == 0 ? 1 : 0;
    ++fetched_;
    return interval_;
  }

  int64_t wait = 0;  // the work that is left until the next burst

 private:
  static constexpr int burst_lines = 8;
  /// A loop that does less work than this for a burst only moves memory, and the processor's own prefetcher keeps up.
  static constexpr int64_t least_interval = 32;
  static constexpr int64_t idle_interval = 1 << 16;

  struct Run {
    intptr_t next = 0;
    int64_t step = 0;    // at most a line
    int64_t bursts = 0;  // that are left. From 0 the count never ends.
  };

  int64_t interval_ = idle_interval;
  int64_t last_work_ = 0;
  int64_t bursts_ = 0;  // in all runs
  int64_t fetched_ = 0;
  int taken_ = 0;
  int count_ = 0;
  std::array<Run, most_runs + 1> runs_;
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
  queue.spread();
}

/// Counts a loop's work in one register.
class Prefetcher {
 public:
  Prefetcher() = default;
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher() { queue_.wait = wait_; }

  /// A loop calls it for each round, with the rough cycles of that. It stores, so within a loop over taps it would keep
  /// the compiler from moving loads out of that.
  PLEAT_INLINE void step(int64_t work) {
    // A long round would stall on all that it owes.
    constexpr int64_t longest = 192;
    for (wait_ -= std::min(work, longest); __builtin_expect(wait_ < 0, 0) != 0;) wait_ += queue_.fetch();
  }

 private:
  Upcoming& queue_ = upcoming();
  int64_t wait_ = queue_.wait;
};

}  // namespace pleat::PLEAT_DETAIL
