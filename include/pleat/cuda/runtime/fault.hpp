// What a kernel has found wrong with its data: an index out of range, or an integer division by zero. The kernel writes
// it to the host's memory, with `report` in the prelude.
#pragma once

#include <atomic>
#include <cstdint>
#include <new>
#include <pleat/cuda/runtime/calls.hpp>
#include <pleat/scalar/division.hpp>
#include <pleat/scalar/intrinsics.hpp>

namespace pleat::PLEAT_DETAIL::gpu {

struct Fault {
  /// A record that any GPU can write. It is never freed.
  static Fault& pinned(bool stops_the_gpu) {
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, sizeof(Fault), cudaHostAllocMapped | cudaHostAllocPortable), "allocate pinned memory");
    return *new (memory) Fault{.stops_the_gpu = stops_the_gpu ? 1 : 0};
  }

  /// Throws what the CPU would have thrown, if anything, and forgets it.
  void raise() {
    const Word found = cause.exchange(0);
    if (found == 1) op::checked_divisor(0);
    if (found != 0) op::fail_index(from_word<const char*>(found), index, extent);
  }

  std::atomic<Word> cause = 0;  // 1 for a division, or else the name of the operation that was given an index
  int64_t index = 0;
  int64_t extent = 0;
  int64_t stops_the_gpu;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
