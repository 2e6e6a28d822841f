// A target, a kernel cache and a stream that last for one test, and the check of one schedule.
#pragma once

#include <cuda_runtime_api.h>

#include <filesystem>
#include <functional>
#include <random>
#include <string>

#include "gpu.hpp"
#include "support/values.hpp"

namespace test {

/// Changes the first GPU's target for as long as it lives.
struct UnderTarget {
  explicit UnderTarget(const std::function<void(GpuTarget&)>& change) { change(card_target()); }
  ~UnderTarget() { card_target() = before; }

  GpuTarget before = card_target();
};

/// Checks an expression of some inputs on the GPU against the CPU, and that its source has `feature`.
void check_schedule(const std::string& feature, const auto& expression, const auto&... inputs) {
  const auto there = expression(inputs.to(gpu())...);
  INFO(feature, " in ", explain(there));
  const std::string source = cuda_source(there);
  CHECK(source.find(feature, source.find("\n// grid")) != std::string::npos);
  CHECK_VALUES(there, expression(inputs...));
}

/// A cache of its own, with nothing on disk and nothing in memory that this thread's plans do not hold.
struct FreshCache {
  FreshCache() {
    set_cuda_cache({.folder = folder, .kernels_in_memory = 0});
    set_cuda_cache({.folder = folder});
  }
  ~FreshCache() {
    set_cuda_cache({});
    std::filesystem::remove_all(folder);
  }

  int64_t compiled() const { return cuda_cache_statistics().compiled - before; }

  std::filesystem::path folder =
      std::filesystem::temp_directory_path() / text("pleat-kernels-", std::random_device()());
  int64_t before = cuda_cache_statistics().compiled;
};

/// A stream of the current GPU, whose number is `index`. It is not ordered with the default stream.
struct OwnStream {
  explicit OwnStream(int index = 0) {
    require_gpu();
    REQUIRE_EQ(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking), cudaSuccess);
    device = cuda_device(index, handle);
  }
  ~OwnStream() { cudaStreamDestroy(handle); }

  cudaStream_t handle = nullptr;
  Device device;
};

}  // namespace test
