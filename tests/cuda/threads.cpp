// Many threads share the kernel cache, under ThreadSanitizer. It cannot see into NVRTC or the driver, so here a
// kernel's binary is its source, and loading one does nothing.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include <cstring>
#include <pleat/cuda/runtime/kernel_cache.hpp>
#include <thread>
#include <vector>

using namespace pleat::detail;

struct _nvrtcProgram : std::string {};  // NOLINT(bugprone-reserved-identifier)

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/, int /*count*/,
                               const char* const* /*headers*/, const char* const* /*names*/) {
  return *program = new _nvrtcProgram{source}, NVRTC_SUCCESS;
}
nvrtcResult nvrtcCompileProgram(nvrtcProgram /*program*/, int /*count*/, const char* const* /*options*/) {
  return NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) { return *size = program->size(), NVRTC_SUCCESS; }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* binary) {
  return program->copy(binary, program->size()), NVRTC_SUCCESS;
}
nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) { return delete *program, NVRTC_SUCCESS; }

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, cudaJitOption* /*options*/, void** /*values*/,
                                unsigned /*count*/, cudaLibraryOption* /*own*/, void** /*own_values*/,
                                unsigned /*own_count*/) {
  return *library = static_cast<cudaLibrary_t>(const_cast<void*>(code)), cudaSuccess;
}
cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* /*name*/) {
  return *kernel = reinterpret_cast<cudaKernel_t>(library), cudaSuccess;
}
cudaError_t cudaLibraryUnload(cudaLibrary_t /*library*/) { return cudaSuccess; }
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* /*mode*/) { return cudaSuccess; }

TEST_CASE("each thread gets the kernels that it asks for, while others fill and trim the cache") {
  gpu::KernelCache& cache = gpu::KernelCache::instance();
  const pleat::CudaCacheOptions small{.folder = "shared-kernels", .disk_bytes = 50'000, .kernels_in_memory = 4};
  cache.configure(small);
  const auto ask = [&](int thread) {
    for (int round = 0; round < 30; ++round) {
      const gpu::Launch first{.body = text("// first ", (thread + round) % 11, '\n')};
      const gpu::Launch second{.body = text("// second ", round % 7, '\n')};
      const std::vector<const gpu::Launch*> launches{&first, &second, &first};
      const std::vector<gpu::Compiled> kernels = cache.get(launches, 90);
      for (size_t i = 0; i < launches.size(); ++i)
        CHECK(std::strstr(static_cast<const char*>(kernels[i].module->kernel()), launches[i]->body.c_str()));
      if (round == thread) cache.configure(small);
    }
  };
  std::vector<std::jthread> threads(8);
  for (int thread = 0; thread < 8; ++thread) threads[thread] = std::jthread(ask, thread);
}
