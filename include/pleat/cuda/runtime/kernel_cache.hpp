// The process's compiled kernels: in memory, else on disk, else from the compiler.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <pleat/cuda/api.hpp>
#include <pleat/cuda/runtime/compiler.hpp>
#include <pleat/cuda/runtime/disk_cache.hpp>
#include <pleat/cuda/runtime/module.hpp>
#include <pleat/cuda/runtime/variants.hpp>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

struct Compiled {
  std::shared_ptr<const Module> module;
  std::vector<int64_t> numbers;  // its last parameters
};

class KernelCache {
 public:
  /// It is never destroyed, because the driver may be gone by then.
  static KernelCache& instance() {
    static auto* const cache = new KernelCache;
    return *cache;
  }

  void configure(const CudaCacheOptions& options) {
    const std::lock_guard lock(mutex_);
    disk_ = {options.folder ? std::filesystem::path(*options.folder) : DiskCache::default_folder(), options.disk_bytes};
    capacity_ = options.kernels_in_memory;
    variants_ = {};
    trim();
  }

  CudaCacheStatistics statistics() {
    const std::lock_guard lock(mutex_);
    return {compiled_, read_, std::ssize(modules_)};
  }

  /// The kernels of the launches. Those that are new are compiled side by side.
  std::vector<Compiled> get(const std::vector<const Launch*>& launches, int architecture) {
    const Compiler compiler(architecture);
    std::vector<Compiled> kernels;
    std::map<std::string, std::vector<size_t>> missing;  // who waits for each source
    for (const Launch* launch : launches) {
      std::unique_lock lock(mutex_);
      const Variant general = variants_.choose(*launch);
      lock.unlock();
      // The kernel for this very shape is the better one, and may have been compiled ahead of time.
      Compiled kernel{find(compiler.key_of(launch->source(launch->plain_body()))), {}};
      if (!kernel.module) kernel = {find(compiler.key_of(general.source)), general.numbers};
      if (!kernel.module) missing[general.source].push_back(kernels.size());
      kernels.push_back(std::move(kernel));
    }

    std::deque<std::future<std::string>> running;
    auto next = missing.begin();
    for (const auto& [source, waiting] : missing) {
      for (; next != missing.end() && running.size() <= std::thread::hardware_concurrency(); ++next)
        running.push_back(std::async(std::launch::async, &Compiler::compile, &compiler, next->first));
      std::string binary = running.front().get();
      running.pop_front();
      ++compiled_;
      disk().store(compiler.key_of(source), binary);
      const std::shared_ptr<const Module> module = keep(compiler.key_of(source), std::move(binary));
      for (const size_t launch : waiting) kernels[launch].module = module;
    }
    return kernels;
  }

  void precompile(const Launch& launch, int architecture) {
    const Compiler compiler(architecture);
    const std::string source = launch.source(launch.plain_body());
    const std::string key = compiler.key_of(source);
    const DiskCache cache = disk();
    if (cache.find(key)) return;
    const std::string binary = compiler.compile(source);
    ++compiled_;
    if (!cache.store(key, binary))
      fail<FileError>("cuda_precompile: cannot write to the cache's folder ", cache.folder);
  }

 private:
  struct Entry {
    std::shared_ptr<const Module> module;
    int64_t last_use;
  };

  KernelCache() { configure({}); }

  DiskCache disk() {
    const std::lock_guard lock(mutex_);
    return disk_;
  }

  std::shared_ptr<const Module> find(const std::string& key) {
    std::unique_lock lock(mutex_);
    if (const auto entry = modules_.find(key); entry != modules_.end()) {
      entry->second.last_use = ++clock_;
      return entry->second.module;
    }
    lock.unlock();
    std::optional<std::string> binary = disk().find(key);
    if (!binary) return nullptr;
    ++read_;
    return keep(key, std::move(*binary));
  }

  /// Threads compile side by side. If two made the same kernel, the first one's stays.
  std::shared_ptr<const Module> keep(const std::string& key, std::string binary) {
    const auto loaded = std::make_shared<const Module>(key, std::move(binary));
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const Module> module = modules_.try_emplace(key, Entry{loaded, ++clock_}).first->second.module;
    trim();
    return module;
  }

  /// Drops the oldest kernels that neither a thread's plan nor a CUDA graph refers to.
  void trim() {
    const auto age = [](const auto& entry) {
      const auto& [module, last_use] = entry.second;
      return module.use_count() > 1 || module->captured ? max_elements : last_use;
    };
    while (std::ssize(modules_) > capacity_) {
      const auto oldest = std::min_element(modules_.begin(), modules_.end(),
                                           [&](const auto& a, const auto& b) { return age(a) < age(b); });
      if (age(*oldest) == max_elements) return;
      modules_.erase(oldest);
    }
  }

  std::mutex mutex_;
  DiskCache disk_{};
  Variants variants_;
  std::unordered_map<std::string, Entry> modules_;
  int64_t capacity_ = 0;
  int64_t clock_ = 0;
  std::atomic<int64_t> compiled_ = 0;
  std::atomic<int64_t> read_ = 0;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
