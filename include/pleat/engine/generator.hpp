// The one generator of random numbers that all threads draw from.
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

namespace detail {

template <class Number>
void draw_into(const Draws::Sink<Number>& sink, auto draw) {
  auto& generator = common_detail::Generator::instance();
  const std::lock_guard lock(generator.mutex);
  for (int64_t i = 0; i < sink.count; ++i) sink.put(sink.data, i, draw(generator.engine));
}

// NOLINTBEGIN(misc-definitions-in-headers): they are inline, or else only one file includes them

PLEAT_ENGINE void Draws::seed(uint64_t seed) {
  auto& generator = common_detail::Generator::instance();
  const std::lock_guard lock(generator.mutex);
  generator.engine.seed(seed);
  generator.has_manual_seed = true;
}

PLEAT_ENGINE void Draws::uniform(const Sink<double>& sink, int digits) {
  const double unit = 1.0 / static_cast<double>(uint64_t{1} << digits);
  draw_into(sink, [&](auto& engine) { return static_cast<double>(engine() >> (64 - digits)) * unit; });
}

PLEAT_ENGINE void Draws::normal(const Sink<float>& sink) { draw_into(sink, std::normal_distribution<float>()); }

PLEAT_ENGINE void Draws::normal(const Sink<double>& sink) { draw_into(sink, std::normal_distribution<double>()); }

PLEAT_ENGINE void Draws::integers(const Sink<int64_t>& sink, int64_t least, int64_t most) {
  draw_into(sink, std::uniform_int_distribution<int64_t>(least, most));
}

// NOLINTEND(misc-definitions-in-headers)

}  // namespace detail
}  // namespace pleat
