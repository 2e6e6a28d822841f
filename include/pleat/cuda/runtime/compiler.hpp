// NVRTC, set for one architecture, such as 90 for `sm_90`.
#pragma once

#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <memory>
#include <pleat/core/error.hpp>
#include <pleat/cuda/runtime/observer.hpp>
#include <string>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

class Compiler {
 public:
  /// For an architecture that NVRTC does not know, it makes the PTX of the last one before, which the driver compiles.
  explicit Compiler(int architecture) {
    int count = 0;
    nvrtcGetNumSupportedArchs(&count);
    std::vector<int> known(count);
    nvrtcGetSupportedArchs(known.data());
    const auto later = std::upper_bound(known.begin(), known.end(), architecture);
    makes_ptx_ = later != known.begin() && later[-1] != architecture;
    target_ = makes_ptx_ ? "--gpu-architecture=compute_" + std::to_string(later[-1])
                         : "--gpu-architecture=sm_" + std::to_string(architecture);
  }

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
      if (source_observer != nullptr) source_observer(source);
      fail<DeviceError>("CUDA: cannot compile a kernel with ", target_, ": ", nvrtcGetErrorString(result), '\n',
                        read(nvrtcGetProgramLogSize, nvrtcGetProgramLog).c_str());
    }
    return makes_ptx_ ? read(nvrtcGetPTXSize, nvrtcGetPTX) : read(nvrtcGetCUBINSize, nvrtcGetCUBIN);
  }

 private:
  /// The source says where a product and a sum are fused.
  std::array<const char*, 3> options() const { return {target_.c_str(), "--std=c++17", "--fmad=false"}; }

  bool makes_ptx_;
  std::string target_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
