// The OpenMP threads that one thread of the program starts for its loop nests.
//
// A parallel region waits for all its threads, also for those that have no work. If one has lost its core to another
// program, that takes milliseconds, and so hundreds of times as long as a small nest does. A team that keeps waiting is
// halved for a while.
#pragma once

#include <algorithm>
#include <chrono>
#include <pleat/core/threads.hpp>

namespace pleat::PLEAT_DETAIL {

class Team {
 public:
  using Seconds = std::chrono::duration<double>;

  static Seconds now() { return std::chrono::steady_clock::now().time_since_epoch(); }

  /// How many of `limit` threads to start at `time`, for rough `cycles` of work.
  int size(int limit, double cycles, Seconds time) {
    if (most_ < limit && time >= shrunk_until_) {
      most_ *= 2;
      shrunk_until_ = time + pause_;
    }
    return cycles >= long_cycles ? limit : std::min(limit, most_);
  }

  /// Takes note of a region of `size` threads that has ended at `time`: how long this thread worked in it, and waited.
  void record(int size, Seconds working, Seconds waiting, Seconds time) {
    credit_ = std::min(credit_ + working - (waiting < ordinary_wait ? Seconds::zero() : waiting), most_credit);
    if (credit_ >= Seconds::zero()) return;
    const bool persists = time < shrunk_until_ + pause_ + 2 * most_credit;
    pause_ = persists ? std::min(2 * pause_, longest_pause) : most_credit;
    shrunk_until_ = time + pause_;
    most_ = std::clamp(size / 2, 1, most_);
    credit_ = most_credit;
  }

 private:
  /// Beside so much work, a wait does not matter.
  static constexpr double long_cycles = 5e7;
  /// Waking a thread that has a core takes less.
  static constexpr Seconds ordinary_wait{0.001};
  /// By so much, waiting may exceed working.
  static constexpr Seconds most_credit{0.01};
  static constexpr Seconds longest_pause{0.3};

  int most_ = max_threads;
  Seconds credit_ = most_credit;
  Seconds pause_ = most_credit;  // it doubles each time that the team has to shrink again
  Seconds shrunk_until_{};
};

}  // namespace pleat::PLEAT_DETAIL
