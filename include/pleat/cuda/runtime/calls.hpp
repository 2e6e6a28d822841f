// The calls to CUDA's runtime that all else shares, with their failures as exceptions.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <pleat/core/error.hpp>

namespace pleat::PLEAT_DETAIL::gpu {

/// `what` says what could not be done.
inline void check(cudaError_t status, const auto&... what) {
  if (status == cudaSuccess) return;
  // Otherwise the application's next look at the last error would find this one.
  static_cast<void>(cudaGetLastError());
  fail<DeviceError>(status == cudaErrorMemoryAllocation ? "out of memory" : "CUDA", ": cannot ", what..., ": ",
                    cudaGetErrorString(status));
}

/// Whether anything in this process has used the GPU. Only the driver can say, and pleat does not link it.
inline bool has_context(int index) {
  static const auto get_state = [] {
    void* function = nullptr;
    check(cudaGetDriverEntryPointByVersion("cuDevicePrimaryCtxGetState", &function, 12000, cudaEnableDefault, nullptr),
          "reach the driver");
    return reinterpret_cast<decltype(&cuDevicePrimaryCtxGetState)>(function);
  }();
  unsigned flags = 0;
  int active = 0;
  return get_state(index, &flags, &active) == CUDA_SUCCESS && active != 0;
}

/// Makes a GPU this thread's current one, for as long as it lives. It does not go back to one that has never been used,
/// because that would make a context there, which takes hundreds of megabytes.
class CurrentDevice {
 public:
  explicit CurrentDevice(int index) {
    check(cudaGetDevice(&previous_), "find the current GPU");
    if (previous_ == index) return;
    check(cudaSetDevice(index), "use cuda:", index);
    goes_back_ = has_context(previous_);
  }
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice() {
    if (goes_back_) static_cast<void>(cudaSetDevice(previous_));
  }

 private:
  int previous_ = 0;
  bool goes_back_ = false;
};

/// While any stream is being captured in the global mode, CUDA refuses to allocate, free or wait on all the others.
/// This lifts the ban from this thread, for as long as it lives.
class RelaxedCapture {
 public:
  RelaxedCapture() { static_cast<void>(cudaThreadExchangeStreamCaptureMode(&mode_)); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { static_cast<void>(cudaThreadExchangeStreamCaptureMode(&mode_)); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// The state in which pleat makes its calls to a GPU.
class OnDevice {
 public:
  explicit OnDevice(int index) : current_(index) {}

 private:
  CurrentDevice current_;
  RelaxedCapture relaxed_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
