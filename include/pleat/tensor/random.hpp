// Tensors of random numbers. A seed repeats them on one standard library; they are not PyTorch's for that seed.
#pragma once

#include <cstdint>
#include <pleat/engine/engine.hpp>
#include <pleat/tensor/stored.hpp>

namespace pleat {
namespace detail {

/// A new tensor of the `Number`s that `draw` gives to a sink.
template <class T, class Number>
auto drawn(const char* operation, const auto& draw, const auto&... parts) {
  const auto result = allocate<T>(operation, list_of(parts...), cpu);
  const auto put = [](void* data, int64_t index, Number value) {
    static_cast<T*>(data)[index] = static_cast<T>(value);
  };
  draw(Draws::Sink<Number>{result.data(), result.numel(), put});
  return result.to(option_in(cpu, parts...));
}

}  // namespace detail

/// Restarts the one generator that all threads draw from. Without this, each process draws other numbers.
inline void manual_seed(uint64_t seed) { detail::Draws::seed(seed); }

/// Uniform from 0 up to, but without, 1.
template <class T = float, detail::ListPartOr<Device>... Parts>
auto rand(const Parts&... parts) requires(sizeof...(Parts) > 0) {
  static_assert(detail::Floating<T>, "pleat: rand needs a floating-point element type; for integers use randint");
  // With no more digits than `T` has, no value rounds up to 1.
  return detail::drawn<T, double>(
      "rand", [](const auto& sink) { detail::Draws::uniform(sink, detail::digits_of<T>); }, parts...);
}

/// Normal, with mean 0 and variance 1.
template <class T = float, detail::ListPartOr<Device>... Parts>
auto randn(const Parts&... parts) {
  static_assert(detail::Floating<T>, "pleat: randn needs a floating-point element type");
  return detail::drawn<T, detail::Compute<T>>(
      "randn", [](const auto& sink) { detail::Draws::normal(sink); }, parts...);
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
  return detail::drawn<T, int64_t>(
      "randint", [&](const auto& sink) { detail::Draws::integers(sink, low, high.value - 1); }, parts...);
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
