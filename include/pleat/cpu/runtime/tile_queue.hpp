// Deals a nest's tiles out to threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <pleat/core/layout.hpp>
#include <pleat/core/lease.hpp>
#include <pleat/cpu/kernels/block.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Each thread has the same stretch of tiles in every evaluation, so that a loop of small ones finds its data in that
/// thread's cache. It takes half of what is left at a time, and then helps the others, so that all finish together.
class TileQueue {
 public:
  TileQueue(int64_t tiles, int threads) {
    for (int thread = 0; thread < threads; ++thread)
      stretches_->push_back({tiles * thread / threads, tiles * (thread + 1) / threads});
  }

  /// Calls `use` with runs of neighbouring tiles, until none is left.
  void drain(int thread, const auto& use) {
    const auto count = std::ssize(*stretches_);
    for (int64_t i = 0; i < count; ++i) {
      Stretch& stretch = (*stretches_)[(thread + i) % count];
      std::atomic_ref next(stretch.next);
      for (int64_t begin = next; begin < stretch.end;) {
        const int64_t end = count == 1 ? stretch.end : begin + ceil_div(stretch.end - begin, 2);
        if (next.compare_exchange_weak(begin, end)) use(Range{std::exchange(begin, end), end});
      }
    }
  }

  void abandon() {
    for (Stretch& stretch : *stretches_) std::atomic_ref(stretch.next) = stretch.end;
  }

 private:
  struct alignas(cache_line) Stretch {
    int64_t next;
    int64_t end;
  };

  Lease<std::vector<Stretch>> stretches_;
};

}  // namespace pleat::PLEAT_DETAIL
