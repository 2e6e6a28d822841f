// One stream of one GPU: its copies, its launches and their faults.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <pleat/core/device.hpp>
#include <pleat/core/lease.hpp>
#include <pleat/cuda/describe.hpp>
#include <pleat/cuda/runtime/allocator.hpp>
#include <pleat/cuda/runtime/executable.hpp>
#include <pleat/cuda/runtime/fault.hpp>
#include <pleat/cuda/runtime/observer.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

class Stream final : public Backend {
 public:
  Stream(const Card& card, StreamHandle handle) : card_(card), handle_(handle), allocator_(card, handle) {}

  int index() const override { return card_.index; }
  void* stream() const override { return handle_.get(); }

  std::shared_ptr<void> allocate(int64_t size) const override { return allocator_.allocate(size); }
  std::shared_ptr<void> hold(std::shared_ptr<void> owner) const override { return allocator_.hold(std::move(owner)); }
  void mark_exported(const std::shared_ptr<void>& owner, int64_t size) const override {
    allocator_.mark_exported(owner.get(), size);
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
    if (is_capturing() && !other.is_capturing())
      fail<DeviceError>("to: a stream that is being captured cannot wait for another; copy the tensor beforehand");
    follow(other);
    const OnDevice current(index());
    check(other.index() == index() ? cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, handle_.get())
                                   : cudaMemcpyPeerAsync(to, index(), from, other.index(), size, handle_.get()),
          "copy from cuda:", other.index(), " to cuda:", index());
    // The source may be freed, or written, as soon as this returns.
    other.follow(*this);
  }

  void synchronize() const override {
    wait_after([] {});
  }

  bool is_capturing() const override {
    const OnDevice current(index());
    return handle_.is_capturing();
  }

  void run(Graph& graph) const override {
    const OnDevice current(index());
    const std::shared_ptr<const Executable> executable = executable_for(graph, card_);
    std::vector<std::shared_ptr<void>> temporaries;
    for (const int64_t size : executable->program.temporaries) {
      graph.buffers.push_back(static_cast<std::byte*>(temporaries.emplace_back(allocate(size)).get()));
    }
    const bool capturing = handle_.is_capturing();
    if (capturing) {
      for (const Compiled& kernel : executable->kernels) kernel.module->captured = true;
    }
    if (capturing || !executable->may_fail) return launch_all(*executable, graph, replayed_fault_);

    // The lock keeps one thread from getting another's error.
    const std::lock_guard lock(fault_mutex_);
    fault_.cause = 0;
    launch_all(*executable, graph, fault_);
    synchronize();
    fault_.raise();
  }

  Plan explain(const Graph& graph) const override { return plan_of(plan_for_gpu(graph, card_.target)); }

 private:
  /// Calls `enqueue`, and waits for the stream. If a CUDA graph has stopped the GPU, the error is its cause.
  void wait_after(const auto& enqueue) const try {
    const OnDevice current(index());
    enqueue();
    check(cudaStreamSynchronize(handle_.get()), "wait for cuda:", index());
  } catch (const DeviceError&) {
    replayed_fault_.raise();
    throw;
  }

  void copy_and_wait(void* to, const void* from, int64_t size, cudaMemcpyKind kind) const {
    wait_after([&] {
      if (size == 0) return;
      check(cudaMemcpyAsync(to, from, size, kind, handle_.get()), "copy between the CPU and cuda:", index());
    });
  }

  /// Makes later work on this stream wait for what is queued on `other`.
  void follow(const Stream& other) const {
    const OnDevice theirs(other.index());
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "make an event");
    const std::shared_ptr<void> owner(event, cudaEventDestroy);
    check(cudaEventRecord(event, other.handle_.get()), "record an event on cuda:", other.index());
    const OnDevice ours(index());
    check(cudaStreamWaitEvent(handle_.get(), event, 0), "wait for an event on cuda:", index());
  }

  void launch_all(const Executable& executable, const Graph& graph, Fault& fault) const {
    const std::shared_ptr<void> workspace =
        executable.workspace_bytes > 0 ? allocate(executable.workspace_bytes) : nullptr;
    const Compiled* kernel = executable.kernels.data();
    for (size_t i = 0; i < executable.products.size(); ++i) {
      if (executable.products[i]) {
        executable.products[i]->run(graph.buffers, workspace.get(), handle_.get());
      } else {
        launch(executable.program.launches[i], *kernel++, graph, fault);
      }
    }
  }

  void launch(const Launch& launch, const Compiled& compiled, const Graph& graph, Fault& fault) const {
    // The first bytes of a word serve a parameter of any size.
    const Lease<std::vector<Word>> words;
    const Lease<std::vector<void*>> arguments;
    for (const Parameter& parameter : launch.parameters) {
      words->push_back(parameter.role == Parameter::constant ? graph.constants[parameter.index]
                       : parameter.role == Parameter::fault
                           ? to_word(&fault)
                           : to_word(graph.buffers[parameter.index]) - parameter.before * size_of(parameter.type));
    }
    words->insert(words->end(), compiled.numbers.begin(), compiled.numbers.end());
    for (Word& word : *words) arguments->push_back(&word);
    if (source_observer != nullptr) source_observer(compiled.module->source());
    check(cudaLaunchKernel(compiled.module->kernel(), dim3(launch.blocks), dim3(launch.block_threads),
                           arguments->data(), 0, handle_.get()),
          "launch a kernel on cuda:", index());
  }

  const Card& card_;
  StreamHandle handle_;
  mutable Allocator allocator_;
  mutable std::mutex fault_mutex_;
  Fault& fault_ = Fault::pinned(false);
  /// pleat takes no part in the launch of a CUDA graph, so a fault in one must stop the GPU to be noticed.
  Fault& replayed_fault_ = Fault::pinned(true);
};

}  // namespace pleat::PLEAT_DETAIL::gpu
