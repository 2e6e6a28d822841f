// The interface between `cuda.hpp` and the back end. With `PLEAT_CUDA_PRECOMPILED` defined, the back end comes from a
// library, and is not compiled again in each file.
#pragma once

#include <cstdint>
#include <optional>
#include <pleat/core/device.hpp>
#include <string>

#ifdef PLEAT_CUDA_PRECOMPILED
#define PLEAT_CUDA_ENGINE
#else
#define PLEAT_CUDA_ENGINE inline
#endif

namespace pleat {

struct CudaCacheOptions {
  /// Empty for no cache on disk. The default is `$PLEAT_CUDA_CACHE`, else `$XDG_CACHE_HOME/pleat`, else
  /// `~/.cache/pleat`.
  std::optional<std::string> folder{};
  int64_t disk_bytes = 512 << 20;
  /// Kernels that are in use are kept beyond this.
  int64_t kernels_in_memory = 1024;
};

/// Counts of this process's kernels.
struct CudaCacheStatistics {
  int64_t compiled;
  int64_t read_from_disk;
  int64_t in_memory;
};

namespace PLEAT_DETAIL {

namespace gpu {
struct GpuTarget;
}

struct CudaEngine {
  PLEAT_CUDA_ENGINE static int count();
  PLEAT_CUDA_ENGINE static Device device(int index, void* stream);
  /// What plans for a card are made for. Tests change it.
  PLEAT_CUDA_ENGINE static gpu::GpuTarget& target(int index);
  PLEAT_CUDA_ENGINE static std::string source(const Graph& graph);
  PLEAT_CUDA_ENGINE static Plan explain(const Graph& graph);
  PLEAT_CUDA_ENGINE static void precompile(const Graph& graph, int architecture);
  PLEAT_CUDA_ENGINE static void configure(const CudaCacheOptions& options);
  PLEAT_CUDA_ENGINE static CudaCacheStatistics statistics();
};

}  // namespace PLEAT_DETAIL
}  // namespace pleat
