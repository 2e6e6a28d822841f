// A target, a kernel cache and a stream that last for one test.
#pragma once

#include <cuda_runtime_api.h>

#include <filesystem>
#include <functional>
#include <random>

#include "gpu.hpp"
#include "support/values.hpp"

namespace test {

/// Changes the first GPU's target for as long as it lives.
struct UnderTarget {
  explicit UnderTarget(const std::function<void(GpuTarget&)>& change) { change(card_target()); }
  ~UnderTarget() { card_target() = before; }

  GpuTarget before = card_target();
};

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
