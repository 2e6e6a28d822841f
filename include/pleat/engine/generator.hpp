// The one generator that all threads share. It only picks a stream of scalar/random.hpp for each draw.
#pragma once

#include <pthread.h>

#include <cstdint>
#include <mutex>
#include <pleat/engine/engine.hpp>
#include <random>

namespace pleat {
namespace common_detail {

class [[gnu::visibility("default")]] Generator {
 public:
  /// It is never destroyed, so destructors may draw from it.
  static Generator& instance() {
    static auto* const generator = new Generator;
    return *generator;
  }

  std::mutex mutex;
  std::mt19937_64 engine{fresh_seed()};
  bool has_manual_seed = false;

 private:
  /// A fork must not copy the mutex while another thread holds it.
  Generator() {
    pthread_atfork([] { instance().mutex.lock(); }, [] { instance().mutex.unlock(); },
                   [] {
                     if (!instance().has_manual_seed) instance().engine.seed(fresh_seed());
                     instance().mutex.unlock();
                   });
  }

  static uint64_t fresh_seed() {
    std::random_device entropy;
    return std::uniform_int_distribution<uint64_t>()(entropy);
  }
};

}  // namespace common_detail

namespace PLEAT_DETAIL {

// NOLINTBEGIN(misc-definitions-in-headers): they are inline, or else only one file includes them

PLEAT_ENGINE void Draws::seed(uint64_t seed) {
  auto& generator = common_detail::Generator::instance();
  const std::lock_guard lock(generator.mutex);
  generator.engine.seed(seed);
  generator.has_manual_seed = true;
}

PLEAT_ENGINE Draws::Stream Draws::next() {
  auto& generator = common_detail::Generator::instance();
  const std::lock_guard lock(generator.mutex);
  return {static_cast<int64_t>(generator.engine() >> 32), static_cast<int64_t>(generator.engine())};
}

// NOLINTEND(misc-definitions-in-headers)

}  // namespace PLEAT_DETAIL
}  // namespace pleat
