// One stream of one GPU: its memory, its copies and its launches.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <pleat/core/device.hpp>
#include <pleat/cuda/describe.hpp>
#include <pleat/cuda/executable.hpp>
#include <pleat/cuda/runtime.hpp>
#include <vector>

namespace pleat::detail::gpu {

class Stream final : public Backend {
 public:
  Stream(const Card& card, cudaStream_t stream) : card_(card), stream_(stream) {
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, sizeof(Fault), cudaHostAllocMapped | cudaHostAllocPortable), "allocate pinned memory");
    fault_ = new (memory) Fault;
  }

  int index() const override { return card_.index; }
  void* stream() const override { return stream_; }

  std::shared_ptr<void> allocate(int64_t size) const override {
    const OnDevice current(index());
    void* memory = nullptr;
    check(cudaMallocFromPoolAsync(&memory, std::max<int64_t>(size, 1), card_.pool, stream_), "allocate ", size,
          " bytes on cuda:", index());
    return {memory, [this, in_graph = is_capturing()](void* bytes) { release(bytes, in_graph); }};
  }

  void upload(void* to, const void* host, int64_t size) const override {
    copy_and_wait(to, host, size, cudaMemcpyHostToDevice);
  }
  void download(void* host, const void* from, int64_t size) const override {
    copy_and_wait(host, from, size, cudaMemcpyDeviceToHost);
  }

  void fetch(void* to, const Backend& source, const void* from, int64_t size) const override {
    if (size == 0) return;
    const auto& other = static_cast<const Stream&>(source);
    follow(other);
    const OnDevice current(index());
    check(other.index() == index() ? cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream_)
                                   : cudaMemcpyPeerAsync(to, index(), from, other.index(), size, stream_),
          "copy from cuda:", other.index(), " to cuda:", index());
    // The source may be freed, or written, as soon as this returns.
    other.follow(*this);
  }

  void synchronize() const override {
    const OnDevice current(index());
    check(cudaStreamSynchronize(stream_), "wait for cuda:", index());
    fault_->raise();
  }

  void run(Graph& graph) const override {
    const OnDevice current(index());
    const std::shared_ptr<const Executable> executable = executable_for(graph, card_.architecture);
    std::vector<std::shared_ptr<void>> temporaries;
    for (const int64_t size : executable->program.temporaries) {
      graph.buffers.push_back(static_cast<std::byte*>(temporaries.emplace_back(allocate(size)).get()));
    }
    const bool capturing = is_capturing();
    const Compiled* kernel = executable->kernels.data();
    for (size_t i = 0; i < executable->products.size(); ++i) {
      if (executable->products[i]) {
        executable->products[i]->run(graph.buffers, stream_);
        continue;
      }
      if (capturing) kernel->module->captured = true;
      launch(executable->program.launches[i], *kernel++, graph);
    }
  }

  Plan explain(const Graph& graph) const override { return plan_of(Planner::of(graph)); }

 private:
  /// What a kernel has found wrong with its data. See the prelude for what it writes.
  struct Fault {
    std::atomic<Word> cause = 0;  // 1 for a division, or else the name of the operation that was given an index
    int64_t index = 0;
    int64_t extent = 0;

    void raise() {
      const Word found = cause.exchange(0);
      if (found == 1) op::checked_divisor(0);
      if (found != 0) op::fail_index(from_word<const char*>(found), index, extent);
    }
  };

  bool is_capturing() const {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    check(cudaStreamIsCapturing(stream_, &status), "use the stream of cuda:", index());
    return status != cudaStreamCaptureStatusNone;
  }

  /// A CUDA graph may free only what it has allocated, so other memory waits until the capture is over.
  /// It cannot fail usefully: at the end of the process the runtime may be gone already.
  void release(void* memory, bool in_graph) const noexcept {
    try {
      const OnDevice current(index());
      const bool capturing = is_capturing();
      if (capturing && in_graph) return check(cudaFreeAsync(memory, stream_), "free memory");
      const std::lock_guard lock(mutex_);
      unused_.push_back(memory);
      if (capturing) return;
      for (void* block : std::exchange(unused_, {})) check(cudaFreeAsync(block, stream_), "free memory");
    } catch (const std::exception&) {
    }
  }

  void copy_and_wait(void* to, const void* from, int64_t size, cudaMemcpyKind kind) const {
    const OnDevice current(index());
    if (size > 0) check(cudaMemcpyAsync(to, from, size, kind, stream_), "copy between the CPU and cuda:", index());
    synchronize();
  }

  /// Makes later work on this stream wait for what is queued on `other`.
  void follow(const Stream& other) const {
    const OnDevice theirs(other.index());
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "make an event");
    const std::shared_ptr<void> owner(event, cudaEventDestroy);
    check(cudaEventRecord(event, other.stream_), "record an event on cuda:", other.index());
    const OnDevice ours(index());
    check(cudaStreamWaitEvent(stream_, event, 0), "wait for an event on cuda:", index());
  }

  void launch(const Launch& launch, const Compiled& compiled, const Graph& graph) const {
    // The first bytes of a word serve a parameter of any size.
    thread_local std::vector<Word> words;
    thread_local std::vector<void*> arguments;
    words.clear();
    arguments.clear();
    for (const Parameter& parameter : launch.parameters) {
      words.push_back(parameter.role == Parameter::constant ? graph.constants[parameter.index]
                      : parameter.role == Parameter::fault
                          ? to_word(fault_)
                          : to_word(graph.buffers[parameter.index]) - parameter.before * size_of(parameter.type));
    }
    words.insert(words.end(), compiled.numbers.begin(), compiled.numbers.end());
    for (Word& word : words) arguments.push_back(&word);
    check(cudaLaunchKernel(compiled.module->kernel(), dim3(launch.blocks), dim3(launch.block_threads), arguments.data(),
                           0, stream_),
          "launch a kernel on cuda:", index());
  }

  const Card& card_;
  cudaStream_t stream_;
  Fault* fault_;
  mutable std::mutex mutex_;
  mutable std::vector<void*> unused_;
};

}  // namespace pleat::detail::gpu
