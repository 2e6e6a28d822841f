// The plans that a thread has made for the CPU. A thread that ends leaves them to one that starts later, so a program
// with a thread for each request does not plan for each.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <pleat/cpu/plan.hpp>
#include <pleat/engine/engine.hpp>
#include <pleat/ir/plan_cache.hpp>

namespace pleat::PLEAT_DETAIL {

class ThreadPlans {
 public:
  using Cache = PlanCache<CpuExecutable>;

  ThreadPlans() : cache_(take_left()) {
    if (!cache_) cache_ = std::make_unique<Cache>();
  }
  ThreadPlans(const ThreadPlans&) = delete;
  ThreadPlans& operator=(const ThreadPlans&) = delete;
  ~ThreadPlans() {
    for (std::atomic<Cache*>& place : left) {
      if (cache_) cache_.reset(place.exchange(cache_.release()));
    }
  }

  Cache& cache() const { return *cache_; }

  /// The cache that was left last, or null.
  static std::unique_ptr<Cache> take_left() {
    for (std::atomic<Cache*>& place : left) {
      if (Cache* const found = place.exchange(nullptr)) return std::unique_ptr<Cache>(found);
    }
    return nullptr;
  }

 private:
  static inline std::array<std::atomic<Cache*>, 8> left{};

  std::unique_ptr<Cache> cache_;
};

// NOLINTNEXTLINE(misc-definitions-in-headers): it is inline, or else only one file includes it
PLEAT_ENGINE void Engine::forget_left_plans() {
  while (ThreadPlans::take_left()) continue;
}

}  // namespace pleat::PLEAT_DETAIL
