// Tensors of random numbers. A seed repeats them on one standard library; they are not PyTorch's for that seed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <mutex>
#include <pleat/tensor/stored.hpp>
#include <random>
#include <type_traits>

namespace pleat {
namespace detail {

struct Generator {
  std::mutex mutex;
  std::mt19937_64 engine;
};

inline Generator& generator() {
  static Generator instance;
  return instance;
}

template <class T>
auto drawn(const char* operation, auto draw, const auto&... parts) {
  const auto result = allocate<T>(operation, list_of(parts...), cpu);
  Generator& source = generator();
  const std::lock_guard lock(source.mutex);
  std::generate_n(result.data(), result.numel(), [&] { return static_cast<T>(draw(source.engine)); });
  return result.to(option_in(cpu, parts...));
}

}  // namespace detail

/// Restarts the one generator that all threads draw from.
inline void manual_seed(uint64_t seed) {
  const std::lock_guard lock(detail::generator().mutex);
  detail::generator().engine.seed(seed);
}

/// Uniform from 0 up to, but without, 1.
template <class T = float, detail::ListPartOr<Device>... Parts>
auto rand(const Parts&... parts) requires(sizeof...(Parts) > 0) {
  static_assert(detail::Floating<T>, "pleat: rand needs a floating-point element type; for integers use randint");
  // With no more digits than `T` has, no value rounds up to 1.
  constexpr int digits = std::is_same_v<T, Half>       ? 11
                         : std::is_same_v<T, BFloat16> ? 8
                                                       : std::numeric_limits<T>::digits;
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
