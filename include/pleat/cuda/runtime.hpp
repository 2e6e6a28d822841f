// The calls to CUDA's runtime and compiler that all else shares, with their failures as exceptions.
#pragma once

#include <cuda_runtime_api.h>
#include <nvrtc.h>

#include <array>
#include <memory>
#include <pleat/core/element.hpp>
#include <pleat/core/error.hpp>
#include <string>

namespace pleat::detail::gpu {

/// `what` says what could not be done.
inline void check(cudaError_t status, const auto&... what) {
  if (status == cudaSuccess) return;
  // Otherwise the application's next look at the last error would find this one.
  static_cast<void>(cudaGetLastError());
  fail<DeviceError>(status == cudaErrorMemoryAllocation ? "out of memory" : "CUDA", ": cannot ", what..., ": ",
                    cudaGetErrorString(status));
}

/// Makes a GPU this thread's current one, for as long as it lives.
class OnDevice {
 public:
  explicit OnDevice(int index) : index_(index) {
    check(cudaGetDevice(&previous_), "find the current GPU");
    if (previous_ != index) check(cudaSetDevice(index), "use cuda:", index);
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice() {
    if (previous_ != index_) static_cast<void>(cudaSetDevice(previous_));
  }

 private:
  int index_;
  int previous_ = 0;
};

/// Lets this thread set things up while a graph is being captured, for as long as it lives.
class OutsideCapture {
 public:
  OutsideCapture() { static_cast<void>(cudaThreadExchangeStreamCaptureMode(&mode_)); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;
  ~OutsideCapture() { static_cast<void>(cudaThreadExchangeStreamCaptureMode(&mode_)); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// What the streams of a GPU share.
struct Card {
  explicit Card(int number) : index(number) {
    for (const cudaDeviceAttr digit : {cudaDevAttrComputeCapabilityMajor, cudaDevAttrComputeCapabilityMinor}) {
      int value = 0;
      check(cudaDeviceGetAttribute(&value, digit, index), "ask cuda:", index, " for its architecture");
      architecture = 10 * architecture + value;
    }
    // The default pool gives its memory back at every wait, and its settings are the application's.
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = index;
    uint64_t kept = highest<uint64_t>();
    check(cudaMemPoolCreate(&pool, &properties), "make a memory pool on cuda:", index);
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept), "set up a memory pool");
  }

  int index;
  int architecture = 0;
  cudaMemPool_t pool = nullptr;
};

/// NVRTC, set for one architecture, such as 90 for `sm_90`.
class Compiler {
 public:
  explicit Compiler(int architecture) : target_("--gpu-architecture=sm_" + std::to_string(architecture)) {}

  /// All that the result depends on.
  std::string key_of(const std::string& source) const {
    int major = 0;
    int minor = 0;
    nvrtcVersion(&major, &minor);
    std::string key = text("// NVRTC ", major, '.', minor);
    for (const char* option : options()) key += text(' ', option);
    return key + '\n' + source;
  }

  std::string compile(const std::string& source) const {
    nvrtcProgram program = nullptr;
    nvrtcResult result = nvrtcCreateProgram(&program, source.c_str(), "pleat.cu", 0, nullptr, nullptr);
    const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program, nvrtcDestroyProgram);
    if (result == NVRTC_SUCCESS) result = nvrtcCompileProgram(program, options().size(), options().data());
    const auto read = [&](auto get_size, auto get) {
      size_t size = 0;
      get_size(program, &size);
      std::string bytes(size, '\0');
      get(program, bytes.data());
      return bytes;
    };
    if (result != NVRTC_SUCCESS) {
      fail<DeviceError>("CUDA: cannot compile a kernel with ", target_, ": ", nvrtcGetErrorString(result), '\n',
                        read(nvrtcGetProgramLogSize, nvrtcGetProgramLog).c_str());
    }
    return read(nvrtcGetCUBINSize, nvrtcGetCUBIN);
  }

 private:
  /// The source says where a product and a sum are fused.
  std::array<const char*, 3> options() const { return {target_.c_str(), "--std=c++17", "--fmad=false"}; }

  std::string target_;
};

}  // namespace pleat::detail::gpu
