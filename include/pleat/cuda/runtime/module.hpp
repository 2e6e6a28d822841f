// A compiled kernel, loaded so that any GPU of its architecture can run it.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <pleat/cuda/codegen/launch.hpp>
#include <pleat/cuda/runtime/calls.hpp>
#include <pleat/cuda/runtime/quarantine.hpp>
#include <set>
#include <string>
#include <utility>

namespace pleat::PLEAT_DETAIL::gpu {

class Module {
 public:
  Module(std::string source, std::string binary) : source_(std::move(source)) {
    const RelaxedCapture relaxed;
    // The driver may read the binary as late as the first launch on each GPU.
    const auto kept = std::make_shared<const std::string>(std::move(binary));
    cudaLibrary_t library = nullptr;
    check(cudaLibraryLoadData(&library, kept->data(), nullptr, nullptr, 0, nullptr, nullptr, 0), "load a kernel");
    library_.reset(library, [kept](cudaLibrary_t unused) {
      const RelaxedCapture unloading;
      static_cast<void>(cudaLibraryUnload(unused));
    });
    check(cudaLibraryGetKernel(&kernel_, library, kernel_name), "find a kernel");
  }

  /// Unloading does not promise to wait for the launches that are queued.
  ~Module() {
    for (Quarantine* quarantine : quarantines_) quarantine->add(library_, 0);
  }

  const void* kernel() const { return kernel_; }
  const std::string& source() const { return source_; }

  /// Names the quarantine of a GPU that will launch the kernel.
  void retire_to(Quarantine& quarantine) const {
    const std::lock_guard lock(mutex_);
    quarantines_.insert(&quarantine);
  }

  /// A CUDA graph may run it at any later time.
  mutable std::atomic<bool> captured = false;

 private:
  std::string source_;
  std::shared_ptr<void> library_;
  cudaKernel_t kernel_ = nullptr;
  mutable std::mutex mutex_;
  mutable std::set<Quarantine*> quarantines_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
