// Tensors of random numbers. A seed repeats them on one standard library; they are not PyTorch's for that seed.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <pleat/tensor/stored.hpp>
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

template <class T>
auto drawn(const char* operation, auto draw, const auto&... parts) {
  const auto result = allocate<T>(operation, list_of(parts...), cpu);
  auto& source = common_detail::Generator::instance();
  const std::lock_guard lock(source.mutex);
  std::generate_n(result.data(), result.numel(), [&] { return static_cast<T>(draw(source.engine)); });
  return result.to(option_in(cpu, parts...));
}

}  // namespace detail

/// Restarts the one generator that all threads draw from. Without this, each process draws other numbers.
inline void manual_seed(uint64_t seed) {
  auto& generator = common_detail::Generator::instance();
  const std::lock_guard lock(generator.mutex);
  generator.engine.seed(seed);
  generator.has_manual_seed = true;
}

/// Uniform from 0 up to, but without, 1.
template <class T = float, detail::ListPartOr<Device>... Parts>
auto rand(const Parts&... parts) requires(sizeof...(Parts) > 0) {
  static_assert(detail::Floating<T>, "pleat: rand needs a floating-point element type; for integers use randint");
  // With no more digits than `T` has, no value rounds up to 1.
  constexpr int digits = detail::digits_of<T>;
  constexpr double unit = 1.0 / static_cast<double>(uint64_t{1} << digits);
  return detail::drawn<T>(
      "rand", [](auto& engine) { return static_cast<double>(engine() >> (64 - digits)) * unit; }, parts...);
}

/// Normal, with mean 0 and variance 1.
template <class T = float, detail::ListPartOr<Device>... Parts>
auto randn(const Parts&... parts) {
  static_assert(detail::Floating<T>, "pleat: randn needs a floating-point element type");
  return detail::drawn<T>("randn", std::normal_distribution<detail::Compute<T>>(), parts...);
}

/// Integers from `low` up to, but without, `high`.
template <class T = int64_t, detail::ListPartOr<Device>... Parts>
auto randint(detail::Integer low, detail::Integer high, const Parts&... parts) {
  if (low.value >= high.value)
    detail::fail<Error>("randint: the range from ", low.value, " to ", high.value, " is empty");
  if (!detail::Floating<T> && (low.value < detail::lowest<T>() || high.value - 1 > detail::highest<T>())) {
    detail::fail<Error>("randint: the range from ", low.value, " to ", high.value, " does not fit the element type ",
                        detail::name_of(detail::dtype_of<T>));
  }
  return detail::drawn<T>("randint", std::uniform_int_distribution<int64_t>(low, high.value - 1), parts...);
}

template <class T = float, size_t Rank>
auto rand(detail::Braced<Rank> shape, Device device = cpu) {
  return rand<T>(detail::to_shape<Rank>(shape), device);
}

template <class T = float, size_t Rank>
auto randn(detail::Braced<Rank> shape, Device device = cpu) {
  return randn<T>(detail::to_shape<Rank>(shape), device);
}

template <class T = int64_t, size_t Rank>
auto randint(detail::Integer low, detail::Integer high, detail::Braced<Rank> shape, Device device = cpu) {
  return randint<T>(low, high, detail::to_shape<Rank>(shape), device);
}

}  // namespace pleat
