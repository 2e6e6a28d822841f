// A `cudaStream_t` that can be used from any thread, whatever default stream the program is compiled for.
#pragma once

#include <atomic>
#include <cstdint>
#include <pleat/cuda/runtime/calls.hpp>
#include <tuple>

namespace pleat::PLEAT_DETAIL::gpu {

class StreamHandle {
 public:
  /// Null is the legacy default stream, and `cudaStreamPerThread` is that of the calling thread.
  explicit StreamHandle(void* given)
      : address_(reinterpret_cast<uintptr_t>(given == nullptr ? cudaStreamLegacy : given)),
        thread_(given == cudaStreamPerThread ? this_thread() : any_thread) {}

  /// A thread cannot name the default stream of another. It gets the legacy stream, which CUDA orders with that.
  cudaStream_t get() const {
    return thread_ == any_thread || thread_ == this_thread() ? reinterpret_cast<cudaStream_t>(address_)
                                                             : cudaStreamLegacy;
  }

  bool is_capturing() const {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    check(cudaStreamIsCapturing(get(), &status), "use a stream");
    return status != cudaStreamCaptureStatusNone;
  }

  bool operator<(const StreamHandle& other) const {
    return std::tie(address_, thread_) < std::tie(other.address_, other.thread_);
  }

 private:
  static constexpr uint64_t any_thread = 0;

  /// Unlike a `std::thread::id`, it is not given to a later thread.
  static uint64_t this_thread() {
    static std::atomic<uint64_t> count = 0;
    thread_local const uint64_t number = ++count;
    return number;
  }

  uintptr_t address_;
  uint64_t thread_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
