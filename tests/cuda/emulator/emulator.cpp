// Two emulated GPUs behind the functions of CUDA's runtime, NVRTC and cuBLASLt that pleat and its tests call.
//
// A stream runs nothing until something waits for it, so work that is not ordered gives wrong values. Memory comes from
// the host's allocator, where AddressSanitizer guards it. None of this says anything about speed.
#include <cuda_runtime_api.h>
#include <nvrtc.h>

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "compiler.hpp"
#include "matrices.hpp"

using Task = std::function<void()>;

struct CUgraph_st : std::vector<Task> {};
struct CUgraphExec_st : std::vector<Task> {};

struct CUstream_st {
  int device;
  std::deque<Task> queue{};
  size_t done = 0;
  std::optional<CUgraph_st> capture{};

  void run_until(size_t count) {
    while (done < count) {
      const Task task = std::move(queue.front());
      queue.pop_front();
      ++done;
      task();
    }
  }
  size_t queued() const { return done + queue.size(); }
};

struct CUevent_st {
  CUstream_st* stream;
  size_t position;
};

struct CUlib_st {
  emulator::Library library;
};

struct _nvrtcProgram {
  std::string source;
  std::string binary{};
};

namespace {

constexpr int devices = 2;
constexpr size_t memory_bytes = size_t{8} << 30;

thread_local int current = 0;
std::mutex mutex;

/// Streams are never destroyed, as events may still refer to them. Each GPU's default one comes first.
std::deque<CUstream_st>& streams() {
  static auto* const all = new std::deque<CUstream_st>{{0}, {1}};
  return *all;
}

cudaError_t with_stream(cudaStream_t given, const auto& action) {
  const std::lock_guard lock(mutex);
  CUstream_st& stream = given != nullptr ? *given : streams()[current];
  return stream.device == current ? action(stream) : cudaErrorInvalidResourceHandle;
}

cudaError_t enqueue(cudaStream_t given, const Task& task) {
  return with_stream(given, [&](CUstream_st& stream) {
    stream.capture ? stream.capture->push_back(task) : stream.queue.push_back(task);
    return cudaSuccess;
  });
}

template <class T>
cudaError_t give(T* result, const std::type_identity_t<T>& value) {
  *result = value;
  return cudaSuccess;
}

template <class T>
cudaError_t destroy(T* object) {
  const std::lock_guard lock(mutex);
  delete object;
  return cudaSuccess;
}

std::set<void*> graph_allocations;

bool is_capturing(cudaStream_t stream) { return stream != nullptr && stream->capture.has_value(); }

}  // namespace

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory" : "refused by the emulator";
}

cudaError_t cudaGetDeviceCount(int* count) { return give(count, devices); }
cudaError_t cudaGetDevice(int* device) { return give(device, current); }
cudaError_t cudaSetDevice(int device) { return device < devices ? give(&current, device) : cudaErrorInvalidDevice; }
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  return give(value, attribute == cudaDevAttrComputeCapabilityMajor ? 9 : 0);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* /*properties*/) {
  return give(pool, nullptr);
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*attribute*/, void* /*value*/) {
  return cudaSuccess;
}
cudaError_t cudaHostAlloc(void** memory, size_t size, unsigned /*flags*/) { return give(memory, std::malloc(size)); }

cudaError_t cudaMallocFromPoolAsync(void** memory, size_t size, cudaMemPool_t /*pool*/, cudaStream_t stream) {
  if (size > memory_bytes || posix_memalign(memory, 256, size) != 0) return cudaErrorMemoryAllocation;
  if (is_capturing(stream)) graph_allocations.insert(*memory);
  // An element that is never written is then NaN, or -1.
  return enqueue(stream, [bytes = *memory, size] { std::memset(bytes, 0xff, std::min<size_t>(size, 1 << 24)); });
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  if (is_capturing(stream))
    emulator::require(graph_allocations.erase(memory) == 1, "a graph may free only its own allocations");
  return enqueue(stream, [freed_with_the_task = std::shared_ptr<void>(memory, std::free)] {});
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  return enqueue(stream, [=] { std::memcpy(to, from, size); });
}

cudaError_t cudaMemcpyPeerAsync(void* to, int /*target*/, const void* from, int /*source*/, size_t size,
                                cudaStream_t stream) {
  return cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, stream);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const std::lock_guard lock(mutex);
  return give(stream, &streams().emplace_back(CUstream_st{current}));
}

cudaError_t cudaStreamSynchronize(cudaStream_t given) {
  return with_stream(given, [](CUstream_st& stream) {
    if (stream.capture) return cudaErrorStreamCaptureUnsupported;
    stream.run_until(stream.queued());
    return cudaSuccess;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) { return cudaStreamSynchronize(stream); }

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) { return give(event, new CUevent_st{}); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t given) {
  return with_stream(given, [&](CUstream_st& stream) { return give(event, {&stream, stream.queued()}); });
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return enqueue(stream, [recorded = *event] { recorded.stream->run_until(recorded.position); });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* /*mode*/) { return cudaSuccess; }
cudaError_t cudaStreamIsCapturing(cudaStream_t given, cudaStreamCaptureStatus* status) {
  return with_stream(given, [&](CUstream_st& stream) {
    return give(status, stream.capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone);
  });
}
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  return give(&stream->capture, CUgraph_st{});
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return give(graph, new CUgraph_st{*std::exchange(stream->capture, {})});
}
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long /*flags*/) {
  return give(ready, new CUgraphExec_st{*graph});
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy(graph); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready) { return destroy(ready); }
cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) {
  for (const Task& task : *ready) enqueue(stream, task);
  return cudaSuccess;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, cudaJitOption* /*options*/, void** /*values*/,
                                unsigned /*count*/, cudaLibraryOption* /*library_options*/, void** /*library_values*/,
                                unsigned /*library_count*/) {
  return give(library, new CUlib_st{emulator::load(static_cast<const char*>(code))});
}
cudaError_t cudaLibraryUnload(cudaLibrary_t library) { return destroy(library); }
cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  return dlsym(library->library.get(), name) != nullptr ? give(kernel, reinterpret_cast<cudaKernel_t>(library))
                                                        : cudaErrorSymbolNotFound;
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t /*shared*/,
                             cudaStream_t stream) {
  const emulator::Library library = static_cast<const CUlib_st*>(kernel)->library;
  const auto entry = reinterpret_cast<emulator::Entry>(dlsym(library.get(), "entry"));
  std::vector<emulator::Word> words(entry(nullptr));
  if (grid.x == 0 || block.x % 32 != 0 || block.x > 1024 || words.size() > 512) return cudaErrorInvalidConfiguration;
  for (size_t i = 0; i < words.size(); ++i) std::memcpy(&words[i], arguments[i], sizeof words[i]);
  return enqueue(stream, [library, entry, words, grid, block] {
    emulator::Block::instance().launch(entry, words.data(), grid.x, block.x);
  });
}

// The version keeps these kernels apart from real ones in a cache, and from those of an older header.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  static const size_t hash = std::hash<std::string>{}(PLEAT_HOST_COMPILER + emulator::contents_of(PLEAT_DEVICE_HEADER));
  *major = 0;
  *minor = static_cast<int>(hash % 1'000'000'000);
  return NVRTC_SUCCESS;
}

const char* nvrtcGetErrorString(nvrtcResult /*result*/) { return "refused by the host's compiler"; }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/, int /*headers*/,
                               const char* const* /*texts*/, const char* const* /*names*/) {
  *program = new _nvrtcProgram{source};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int /*count*/, const char* const* /*options*/) {
  program->binary = emulator::compile(program->source);
  return program->binary.empty() ? NVRTC_ERROR_COMPILATION : NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  *size = program->binary.size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* bytes) {
  program->binary.copy(bytes, program->binary.size());
  return NVRTC_SUCCESS;
}

// The compiler has printed its messages, so the log is the source that they refer to.
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  *size = program->source.size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* bytes) {
  program->source.copy(bytes, program->source.size());
  return NVRTC_SUCCESS;
}

namespace {

template <class Handle, class T>
cublasStatus_t describe(Handle* handle, const T& description) {
  *handle = reinterpret_cast<Handle>(new T(description));
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
T& described(void* handle) {
  return *static_cast<T*>(handle);
}

template <class T>
cublasStatus_t forget(void* handle) {
  delete static_cast<T*>(handle);
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t assign(T& field, const void* value, size_t size) {
  field = *static_cast<const T*>(value);
  return size == sizeof field ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

using emulator::Layout;
using emulator::Transposes;

}  // namespace

const char* cublasLtGetStatusString(cublasStatus_t /*status*/) { return "refused by the emulator"; }
cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) { return describe(handle, current); }

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product, cublasComputeType_t /*compute*/,
                                        cudaDataType_t /*scale*/) {
  return describe(product, Transposes{});
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product) { return forget<Transposes>(product); }
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t product, cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t size) {
  auto& transposes = described<Transposes>(product);
  return assign(attribute == CUBLASLT_MATMUL_DESC_TRANSA ? transposes.a : transposes.b, value, size);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  return describe(layout, Layout{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return forget<Layout>(layout); }
cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void* value,
                                                size_t size) {
  auto& own = described<Layout>(layout);
  return attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT ? assign(own.batch, value, size)
                                                         : assign(own.next, value, size);
}

// Of the preferences it keeps the alignment of A.
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return describe(preference, uint32_t{256});
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return forget<uint32_t>(preference);
}
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void* value,
                                                    size_t size) {
  return attribute == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES ? assign(described<uint32_t>(preference), value, size)
                                                                 : CUBLAS_STATUS_SUCCESS;
}

// It has no algorithm for a poorly aligned A, so that the generated kernel has to step in.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t /*product*/,
                                              cublasLtMatrixLayout_t /*a*/, cublasLtMatrixLayout_t /*b*/,
                                              cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t /*d*/,
                                              cublasLtMatmulPreference_t preference, int /*wanted*/,
                                              cublasLtMatmulHeuristicResult_t* /*results*/, int* found) {
  *found = described<uint32_t>(preference) >= 8 ? 1 : 0;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t product, const void* /*one*/, const void* a,
                              cublasLtMatrixLayout_t of_a, const void* b, cublasLtMatrixLayout_t of_b,
                              const void* /*zero*/, const void* /*c*/, cublasLtMatrixLayout_t /*of_c*/, void* d,
                              cublasLtMatrixLayout_t of_d, const cublasLtMatmulAlgo_t* /*algorithm*/,
                              void* /*workspace*/, size_t /*size*/, cudaStream_t stream) {
  const Task task = [=, transposes = described<Transposes>(product),
                     layouts = std::array{described<Layout>(of_a), described<Layout>(of_b), described<Layout>(of_d)}] {
    emulator::multiply(transposes, a, layouts[0], b, layouts[1], d, layouts[2]);
  };
  return described<int>(handle) == current && enqueue(stream, task) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                                                   : CUBLAS_STATUS_EXECUTION_FAILED;
}
