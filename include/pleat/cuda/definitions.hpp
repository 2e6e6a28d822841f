// The functions that api.hpp declares.
#pragma once

#include <map>
#include <mutex>
#include <pleat/cuda/api.hpp>
#include <pleat/cuda/runtime/stream.hpp>
#include <string>
#include <utility>

namespace pleat::PLEAT_DETAIL {

namespace gpu {

struct Registry {
  /// It is never destroyed, because tensors with static lifetime outlive any destructor here.
  static Registry& instance() {
    static auto* const registry = new Registry;
    return *registry;
  }

  std::mutex mutex;
  std::map<int, Card> cards;
  std::map<std::pair<int, StreamHandle>, Stream> streams;
};

/// The program for the card that a graph is on, or else for a large one.
inline Program program_of(const Graph& graph) {
  const Device device = graph.device();
  return plan_for_gpu(graph, device.is_cuda() ? CudaEngine::target(Devices::backend(device).index()) : GpuTarget());
}

}  // namespace gpu

// NOLINTBEGIN(misc-definitions-in-headers): they are inline, or else only one file includes them

PLEAT_CUDA_ENGINE int CudaEngine::count() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  static_cast<void>(cudaGetLastError());
  return 0;
}

PLEAT_CUDA_ENGINE Device CudaEngine::device(int index, void* stream) {
  gpu::Registry& registry = gpu::Registry::instance();
  const gpu::StreamHandle handle(stream);
  const std::lock_guard lock(registry.mutex);
  if (const auto known = registry.streams.find({index, handle}); known != registry.streams.end()) {
    return Devices::of(known->second);
  }
  int count = 0;
  gpu::check(cudaGetDeviceCount(&count), "find a GPU");
  if (index < 0 || index >= count) fail<DeviceError>("cuda_device: there is no GPU ", index, " among ", count);
  const gpu::OnDevice current(index);
  const gpu::Card& card = registry.cards.try_emplace(index, index).first->second;
  return Devices::of(registry.streams.try_emplace({index, handle}, card, handle).first->second);
}

PLEAT_CUDA_ENGINE gpu::GpuTarget& CudaEngine::target(int index) {
  gpu::Registry& registry = gpu::Registry::instance();
  const std::lock_guard lock(registry.mutex);
  return registry.cards.at(index).target;
}

PLEAT_CUDA_ENGINE std::string CudaEngine::source(const Graph& graph) { return gpu::source_of(gpu::program_of(graph)); }

PLEAT_CUDA_ENGINE Plan CudaEngine::explain(const Graph& graph) { return gpu::plan_of(gpu::program_of(graph)); }

PLEAT_CUDA_ENGINE void CudaEngine::precompile(const Graph& graph, int architecture) {
  for (const gpu::Launch& launch : gpu::program_of(graph).launches)
    gpu::KernelCache::instance().precompile(launch, architecture);
}

PLEAT_CUDA_ENGINE void CudaEngine::configure(const CudaCacheOptions& options) {
  if (options.disk_bytes < 0 || options.kernels_in_memory < 0) {
    fail<Error>("set_cuda_cache: the limits ", options.disk_bytes, " and ", options.kernels_in_memory,
                " must not be negative");
  }
  gpu::KernelCache::instance().configure(options);
}

PLEAT_CUDA_ENGINE CudaCacheStatistics CudaEngine::statistics() { return gpu::KernelCache::instance().statistics(); }

// NOLINTEND(misc-definitions-in-headers)

}  // namespace pleat::PLEAT_DETAIL
