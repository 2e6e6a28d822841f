// The language on NVIDIA's GPUs. Link `pleat::cuda`; any C++ compiler will do, as kernels are compiled at run time.
#pragma once

#include <pleat/cuda/api.hpp>
#include <pleat/pleat.hpp>
#include <string>

#ifndef PLEAT_CUDA_PRECOMPILED
#include <pleat/cuda/definitions.hpp>
#endif

namespace pleat {

/// It is 0 on a machine without a driver.
inline int cuda_device_count() { return detail::CudaEngine::count(); }
inline bool cuda_available() { return cuda_device_count() > 0; }

/// A GPU, and the `cudaStream_t` on which its work is queued. The stream must outlive the tensors that are made on it.
inline Device cuda_device(int index = 0, void* stream = nullptr) { return detail::CudaEngine::device(index, stream); }

namespace PLEAT_DETAIL {

/// Lets `from_dlpack` and `from_torch` take the tensors of a GPU.
inline const bool cuda_is_linked = (Devices::open_cuda = &cuda_device) != nullptr;

/// The graph that the back end would be given for some expressions.
Graph graph_for_gpu(const char* operation, const Expression auto&... all) {
  Graph graph = rehearsal(operation, all...);
  Engine::sink_slices(graph);
  return graph;
}

}  // namespace PLEAT_DETAIL

// The next three need no GPU. They go by the shapes, strides and alignment of the operands, wherever those are.

/// The kernels that would write the expressions to new tensors, as one file of CUDA C++.
std::string cuda_source(const Expression auto& first, const Expression auto&... rest) {
  return detail::CudaEngine::source(detail::graph_for_gpu("cuda_source", first, rest...));
}

/// What `explain` would say if the operands were on a GPU.
Plan cuda_explain(const Expression auto& first, const Expression auto&... rest) {
  return detail::CudaEngine::explain(detail::graph_for_gpu("cuda_explain", first, rest...));
}

/// Compiles those kernels into the cache on disk, for an architecture such as 90.
void cuda_precompile(int architecture, const Expression auto& first, const Expression auto&... rest) {
  detail::CudaEngine::precompile(detail::graph_for_gpu("cuda_precompile", first, rest...), architecture);
}

inline void set_cuda_cache(const CudaCacheOptions& options) { detail::CudaEngine::configure(options); }
inline CudaCacheStatistics cuda_cache_statistics() { return detail::CudaEngine::statistics(); }

}  // namespace pleat
