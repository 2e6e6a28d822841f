// The emulated GPUs and their streams. A stream runs nothing until something waits for it, so work that is not ordered
// gives wrong values, or touches memory that has been freed. None of this says anything about speed.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <type_traits>
#include <vector>

#include "threads.hpp"

namespace emulator {

using Task = std::function<void()>;

struct Gpu {
  int architecture;
  bool has_pools;
  bool has_context = false;
  bool stopped = false;  // by a failed assertion in a kernel
};

/// The second is newer than the emulated NVRTC, and has no memory pools.
inline std::array gpus{Gpu{90, true}, Gpu{990, false}, Gpu{90, true}};
inline thread_local int current = 0;
inline std::mutex mutex;

}  // namespace emulator

struct CUgraph_st {
  std::vector<emulator::Task> tasks;
  std::set<void*> unfreed;  // of the allocations that are its nodes
  std::vector<std::shared_ptr<void>> user_objects;
};

struct CUstream_st {
  struct Capture {
    cudaStreamCaptureMode mode;
    unsigned long long id;
    std::thread::id thread = std::this_thread::get_id();
    bool spoilt = false;
    CUgraph_st graph{};
  };

  int device;
  bool blocking;  // whether it is ordered with the legacy stream
  std::deque<emulator::Task> queue{};
  size_t done = 0;
  std::unique_ptr<Capture> capture{};

  void run_until(size_t count) {
    while (done < count) {
      const emulator::Task task = std::move(queue.front());
      queue.pop_front();
      ++done;
      if (!emulator::gpus[device].stopped) task();
    }
  }
  size_t queued() const { return done + queue.size(); }

  /// A task that waits for what is queued here now.
  emulator::Task marker() {
    return [this, position = queued()] { run_until(position); };
  }
};

namespace emulator {

/// Streams are never destroyed, as events may still refer to them. Each GPU's legacy stream comes first.
inline std::deque<CUstream_st>& streams() {
  static auto* const all = [] {
    auto* legacy = new std::deque<CUstream_st>;
    for (int device = 0; device < std::ssize(gpus); ++device) legacy->push_back({device, true});
    return legacy;
  }();
  return *all;
}

inline CUstream_st& stream_named(cudaStream_t given) {
  require(given != nullptr, "the null stream is one of two, by a flag of the compiler, so a library must not use it");
  if (given == cudaStreamLegacy) return streams()[current];
  if (given != cudaStreamPerThread) return *given;
  thread_local std::array<CUstream_st*, gpus.size()> own{};
  if (own[current] == nullptr) own[current] = &streams().emplace_back(CUstream_st{current, true});
  return *own[current];
}

/// Runs a call of the runtime, which makes a context on the current GPU.
cudaError_t on_gpu(const auto& action) {
  const std::lock_guard lock(mutex);
  Gpu& gpu = gpus[current];
  gpu.has_context = true;
  const cudaError_t status = gpu.stopped ? cudaErrorAssert : action();
  return gpu.stopped ? cudaErrorAssert : status;
}

cudaError_t with_stream(cudaStream_t given, const auto& action) {
  return on_gpu([&] {
    CUstream_st& stream = stream_named(given);
    return stream.device == current ? action(stream) : cudaErrorInvalidResourceHandle;
  });
}

/// Work on the legacy stream waits for the blocking streams, and theirs for it.
inline void order_with_legacy(CUstream_st& stream) {
  const CUstream_st* legacy = &streams()[stream.device];
  for (CUstream_st& other : streams()) {
    const bool one_is_legacy = (&stream == legacy) != (&other == legacy);
    if (other.device == stream.device && one_is_legacy && stream.blocking && other.blocking && !other.queue.empty())
      stream.queue.push_back(other.marker());
  }
}

inline cudaError_t push(CUstream_st& stream, const Task& task) {
  if (stream.capture) {
    stream.capture->graph.tasks.push_back(task);
  } else {
    order_with_legacy(stream);
    stream.queue.push_back(task);
  }
  return cudaSuccess;
}

inline cudaError_t enqueue(cudaStream_t given, const Task& task) {
  return with_stream(given, [&](CUstream_st& stream) { return push(stream, task); });
}

/// Spoils the captures for which `conflicts` holds. It is an error if there are any.
cudaError_t spoil_captures(const auto& conflicts) {
  cudaError_t status = cudaSuccess;
  for (CUstream_st& stream : streams()) {
    if (!stream.capture || !conflicts(stream)) continue;
    stream.capture->spoilt = true;
    status = cudaErrorStreamCaptureUnsupported;
  }
  return status;
}

inline thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

/// Runs what CUDA calls a potentially unsafe call, if the modes of this thread and of all captures allow it.
cudaError_t unsafely(const auto& action) {
  const cudaError_t status = spoil_captures([](const CUstream_st& stream) {
    const CUstream_st::Capture& capture = *stream.capture;
    if (capture_mode == cudaStreamCaptureModeRelaxed || capture.mode == cudaStreamCaptureModeRelaxed) return false;
    return capture.thread == std::this_thread::get_id() ||
           (capture_mode == cudaStreamCaptureModeGlobal && capture.mode == cudaStreamCaptureModeGlobal);
  });
  return status == cudaSuccess ? action() : status;
}

template <class T>
cudaError_t give(T* result, const std::type_identity_t<T>& value) {
  *result = value;
  return cudaSuccess;
}

}  // namespace emulator
