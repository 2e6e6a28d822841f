// What the streams of one GPU share.
#pragma once

#include <cstdint>
#include <pleat/core/element.hpp>
#include <pleat/cuda/runtime/calls.hpp>
#include <pleat/cuda/runtime/quarantine.hpp>
#include <pleat/cuda/target.hpp>

namespace pleat::PLEAT_DETAIL::gpu {

struct Card {
  explicit Card(int number) : index(number) {
    architecture = 10 * attribute(cudaDevAttrComputeCapabilityMajor) + attribute(cudaDevAttrComputeCapabilityMinor);
    target.multiprocessors = attribute(cudaDevAttrMultiProcessorCount);
    if (attribute(cudaDevAttrMemoryPoolsSupported) == 0) return;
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
  GpuTarget target;
  cudaMemPool_t pool = nullptr;  // Some virtual GPUs have none.
  mutable Quarantine quarantine;

 private:
  int attribute(cudaDeviceAttr which) const {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, index), "ask cuda:", index, " for its properties");
    return value;
  }
};

}  // namespace pleat::PLEAT_DETAIL::gpu
