// The functions of CUDA's runtime that pleat and its tests call. Memory comes from the host's allocator, where
// AddressSanitizer guards it. Where CUDA's documents leave something open, it does what is worst for the caller.
#include <cuda.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "compiler.hpp"
#include "streams.hpp"

using namespace emulator;

struct CUevent_st {
  Task wait;
};

struct CUgraphExec_st : CUgraph_st {
  int launches = 0;
};

struct CUuserObject_st : std::shared_ptr<void> {};

struct CUlib_st {
  Target target;
  Library library;
};

namespace {

template <class T>
cudaError_t destroy(T* object) {
  const std::lock_guard lock(mutex);
  delete object;
  return cudaSuccess;
}

cudaError_t allocate(void** memory, size_t size) {
  constexpr size_t largest = size_t{8} << 30;
  if (size > largest || posix_memalign(memory, 256, size) != 0) return cudaErrorMemoryAllocation;
  // An element that is never written is then NaN, or -1.
  std::memset(*memory, 0xff, std::min<size_t>(size, 1 << 24));
  return cudaSuccess;
}

CUresult get_context_state(CUdevice device, unsigned* /*flags*/, int* active) {
  const std::lock_guard lock(mutex);
  *active = gpus[device].has_context ? 1 : 0;
  return CUDA_SUCCESS;
}

bool assertion_failed = false;

}  // namespace

// After an abort, doctest names the case and its kernels are printed. Some tests ask for more memory than there is.
extern "C" const char* __asan_default_options() { return "abort_on_error=1:allocator_may_return_null=1"; }
extern "C" const char* __ubsan_default_options() { return "abort_on_error=1"; }

extern "C" [[gnu::used]] void fail_assertion(const char* condition) {
  std::fprintf(stderr, "emulator: a kernel's assertion `%s` failed\n", condition);
  assertion_failed = true;
}

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory" : "refused by the emulator";
}

// Devices

cudaError_t cudaGetDeviceCount(int* count) { return give(count, gpus.size()); }
cudaError_t cudaGetDevice(int* device) { return gpus[current].stopped ? cudaErrorAssert : give(device, current); }
cudaError_t cudaSetDevice(int device) {
  if (device >= std::ssize(gpus)) return cudaErrorInvalidDevice;
  current = device;
  return on_gpu([] { return cudaSuccess; });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const Gpu& gpu = gpus[device];
  if (attribute == cudaDevAttrMultiProcessorCount) return give(value, 132);
  if (attribute == cudaDevAttrMemoryPoolsSupported) return give(value, gpu.has_pools ? 1 : 0);
  return give(value, attribute == cudaDevAttrComputeCapabilityMajor ? gpu.architecture / 10 : gpu.architecture % 10);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** function, unsigned /*version*/,
                                             unsigned long long /*flags*/, cudaDriverEntryPointQueryResult* /*found*/) {
  require(symbol == std::string_view("cuDevicePrimaryCtxGetState"), "the driver has only one function");
  return give(function, reinterpret_cast<void*>(get_context_state));
}

cudaError_t cudaDeviceSynchronize() {
  return on_gpu([] {
    const auto is_here = [](const CUstream_st& stream) { return stream.device == current; };
    if (const cudaError_t status = spoil_captures(is_here)) return status;
    for (CUstream_st& stream : streams()) {
      if (is_here(stream)) stream.run_until(stream.queued());
    }
    return cudaSuccess;
  });
}

// Memory

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  Gpu& gpu = gpus[properties->location.id];
  return gpu.has_pools ? give(pool, reinterpret_cast<cudaMemPool_t>(&gpu)) : cudaErrorNotSupported;
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*attribute*/, void* /*value*/) {
  return on_gpu([] { return unsafely([] { return cudaSuccess; }); });
}

cudaError_t cudaMalloc(void** memory, size_t size) {
  return on_gpu([&] { return unsafely([&] { return allocate(memory, size); }); });
}
cudaError_t cudaHostAlloc(void** memory, size_t size, unsigned /*flags*/) { return cudaMalloc(memory, size); }

// CUDA only says that it may wait.
cudaError_t cudaFree(void* memory) {
  return on_gpu([&] { return unsafely([&] { return std::free(memory), cudaSuccess; }); });
}

cudaError_t cudaMallocFromPoolAsync(void** memory, size_t size, cudaMemPool_t /*pool*/, cudaStream_t given) {
  return with_stream(given, [&](CUstream_st& stream) {
    if (!gpus[current].has_pools) return cudaErrorNotSupported;
    if (!stream.capture) return unsafely([&] { return allocate(memory, size); });
    const cudaError_t status = allocate(memory, size);
    if (status == cudaSuccess) stream.capture->graph.unfreed.insert(*memory);
    return status;
  });
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t given) {
  return with_stream(given, [&](CUstream_st& stream) {
    const auto queue = [&] {
      return push(stream, [freed_with_the_task = std::shared_ptr<void>(memory, std::free)] {});
    };
    if (!gpus[current].has_pools) return cudaErrorNotSupported;
    if (!stream.capture) return unsafely(queue);
    require(stream.capture->graph.unfreed.erase(memory) == 1, "a graph may free only its own allocations");
    return queue();
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  return enqueue(stream, [=] { std::memcpy(to, from, size); });
}

cudaError_t cudaMemcpyPeerAsync(void* to, int /*target*/, const void* from, int /*source*/, size_t size,
                                cudaStream_t stream) {
  return cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, stream);
}

// Streams and events

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  const bool blocking = flags != cudaStreamNonBlocking;
  return on_gpu([&] { return give(stream, &streams().emplace_back(CUstream_st{current, blocking})); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t given) {
  return with_stream(given, [](CUstream_st& stream) {
    if (stream.capture) return spoil_captures([&](const CUstream_st& other) { return &other == &stream; });
    return unsafely([&] {
      order_with_legacy(stream);
      stream.run_until(stream.queued());
      return cudaSuccess;
    });
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) { return cudaStreamSynchronize(stream); }

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) { return give(event, new CUevent_st{}); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t given) {
  return with_stream(given, [&](CUstream_st& stream) {
    order_with_legacy(stream);
    return give(event, {stream.marker()});
  });
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return enqueue(stream, event->wait);
}

// Graphs

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return on_gpu([] { return cudaSuccess; });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t given, cudaStreamCaptureMode mode) {
  return with_stream(given, [&](CUstream_st& stream) {
    static unsigned long long count = 0;
    stream.capture = std::make_unique<CUstream_st::Capture>(CUstream_st::Capture{mode, ++count});
    return cudaSuccess;
  });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t given, cudaStreamCaptureStatus* status, unsigned long long* id,
                                     cudaGraph_t* graph, const cudaGraphNode_t** /*dependencies*/,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData** /*edges*/,
#endif
                                     size_t* /*count*/) {
  return with_stream(given, [&](CUstream_st& stream) {
    if (!stream.capture) return give(status, cudaStreamCaptureStatusNone);
    if (id != nullptr) *id = stream.capture->id;
    if (graph != nullptr) *graph = &stream.capture->graph;
    return give(status, stream.capture->spoilt ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive);
  });
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return cudaStreamGetCaptureInfo(stream, status);
}

cudaError_t cudaStreamEndCapture(cudaStream_t given, cudaGraph_t* graph) {
  return with_stream(given, [&](CUstream_st& stream) {
    const auto capture = std::move(stream.capture);
    return capture->spoilt ? cudaErrorStreamCaptureInvalidated : give(graph, new CUgraph_st(capture->graph));
  });
}

cudaError_t cudaUserObjectCreate(cudaUserObject_t* object, void* pointer, cudaHostFn_t destructor, unsigned /*count*/,
                                 unsigned /*flags*/) {
  // It runs while the mutex is held, so a call to CUDA from it, which is forbidden, hangs.
  return give(object, new CUuserObject_st{{pointer, destructor}});
}
cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object, unsigned /*count*/, unsigned flags) {
  require(flags == cudaGraphUserObjectMove, "a graph must take its user objects over");
  graph->user_objects.push_back(*object);
  return destroy(object);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long /*flags*/) {
  return give(ready, new CUgraphExec_st{*graph});
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy(graph); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready) { return destroy(ready); }
cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) {
  if (ready->launches++ > 0 && !ready->unfreed.empty()) return cudaErrorInvalidValue;
  for (const Task& task : ready->tasks) enqueue(stream, task);
  return enqueue(stream, [kept_until_the_end = ready->user_objects] {});
}

// Kernels

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, cudaJitOption* /*options*/, void** /*values*/,
                                unsigned /*count*/, cudaLibraryOption* /*library_options*/, void** /*library_values*/,
                                unsigned /*library_count*/) {
  const auto* binary = static_cast<const char*>(code);
  const auto action = [&] { return give(library, new CUlib_st{Target::of(binary), load(std::strchr(binary, ' '))}); };
  return on_gpu([&] { return unsafely(action); });
}
cudaError_t cudaLibraryUnload(cudaLibrary_t library) { return destroy(library); }
cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  return dlsym(library->library.get(), name) != nullptr ? give(kernel, reinterpret_cast<cudaKernel_t>(library))
                                                        : cudaErrorSymbolNotFound;
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t /*shared*/,
                             cudaStream_t stream) {
  const auto& [target, library] = *static_cast<const CUlib_st*>(kernel);
  if (!target.runs_on(gpus[current].architecture)) return cudaErrorNoKernelImageForDevice;
  const auto entry = reinterpret_cast<Entry>(dlsym(library.get(), "entry"));
  std::vector<Word> words(entry(nullptr));
  if (grid.x == 0 || block.x % 32 != 0 || block.x > 1024 || words.size() > 512) return cudaErrorInvalidConfiguration;
  for (size_t i = 0; i < words.size(); ++i) std::memcpy(&words[i], arguments[i], sizeof words[i]);
  return enqueue(stream, [loaded = std::weak_ptr(library), entry, words, grid, block, &gpu = gpus[current]] {
    require(!loaded.expired(), "a kernel must stay loaded until its launches have ended");
    Block::instance().launch(entry, words.data(), grid.x, block.x);
    gpu.stopped = std::exchange(assertion_failed, false);
  });
}
