// What a GPU may still be using on streams that pleat cannot follow: memory that was exported or belonged to a CUDA
// graph, and kernels that have left the cache. Only a wait for the whole GPU shows that these are unused, so they are
// collected, and one wait serves many.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <pleat/cuda/runtime/calls.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

class Quarantine {
 public:
  /// Keeps `owner` alive. It makes no call to CUDA, so it is safe during a capture and in CUDA's callbacks.
  void add(std::shared_ptr<const void> owner, int64_t size) {
    const std::lock_guard lock(mutex_);
    owners_.push_back(std::move(owner));
    bytes_ += std::max(size, capacity_bytes / capacity_owners);
  }

  bool empty() const { return bytes_ == 0; }
  bool is_full() const { return bytes_ >= capacity_bytes; }

  /// Waits for the current GPU, and lets go of what was added before the wait began.
  void clear() {
    const auto owners = std::make_shared<Owners>();
    {
      const std::lock_guard lock(mutex_);
      owners->swap(owners_);
      bytes_ = 0;
    }
    const cudaError_t status = cudaDeviceSynchronize();
    if (status != cudaSuccess) add(owners, 0);
    check(status, "wait for the GPU before its memory is reused");
  }

 private:
  using Owners = std::vector<std::shared_ptr<const void>>;

  static constexpr int64_t capacity_bytes = 256 << 20;
  static constexpr int64_t capacity_owners = 256;

  std::mutex mutex_;
  Owners owners_;
  std::atomic<int64_t> bytes_ = 0;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
