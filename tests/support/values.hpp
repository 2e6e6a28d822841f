// Inputs that are the same on every machine, and results in a form that plain code compares.
#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <cstdlib>
#include <limits>
#include <pleat/pleat.hpp>
#include <string>
#include <vector>

namespace test {

using namespace pleat;
using detail::text;

inline constexpr float nan = std::numeric_limits<float>::quiet_NaN();

/// Whether the tests of the language are linked with an engine that sends their work to a GPU.
inline bool runs_on_gpu = false;

/// The number in an environment variable, if that is set.
inline uint64_t setting(const char* variable, uint64_t otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoull(text) : otherwise;
}

/// SplitMix64. The standard's distributions differ between libraries, and recorded values must not.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  /// From `low` to `high`, both included.
  int64_t between(int64_t low, int64_t high) {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return low + static_cast<int64_t>((bits ^ (bits >> 31)) % static_cast<uint64_t>(high - low + 1));
  }
  int below(int64_t count) { return static_cast<int>(between(0, count - 1)); }
  bool one_in(int count) { return below(count) == 0; }

 private:
  uint64_t state_;
};

/// Eighths from -4 to 4, or integers from -32 to 32: every element type holds them exactly. The shape is the seed.
template <class T = float>
auto sample(const auto&... extents) {
  const auto result = empty<T>(extents...);
  uint64_t seed = 0;
  for (const int64_t extent : result.shape()) seed = seed * 1009 + extent;
  Random random(seed);
  for (int64_t i = 0; i < result.numel(); ++i) {
    const int64_t number = random.between(std::is_unsigned_v<T> ? 0 : -32, std::is_same_v<T, bool> ? 1 : 32);
    result.data()[i] = detail::Floating<T> ? static_cast<T>(static_cast<float>(number) / 8) : static_cast<T>(number);
  }
  return result;
}

struct Values {
  std::string type;  // PyTorch's name for it, or "error" if there is no result
  std::vector<int64_t> shape{};
  std::vector<long double> elements{};
};

template <Expression E>
Values values_of(const E& x) {
  const auto shape = x.shape();
  const auto elements = x.to_vector();
  return {name_of(detail::dtype_of<typename E::value_type>),
          {shape.begin(), shape.end()},
          {elements.begin(), elements.end()}};
}

/// The first way in which the two differ, or nothing. Floating-point elements may differ by a few roundings.
std::string difference(const Values& actual, const Values& expected);

/// The message of the `E` that `action` throws.
template <class E = ShapeError>
std::string message_of(const auto& action) {
  try {
    action();
  } catch (const E& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace test

/// Checks the type, shape and elements of one expression against another's.
#define CHECK_VALUES(actual, ...) CHECK_EQ(test::difference(test::values_of(actual), test::values_of(__VA_ARGS__)), "")

/// Checks that the expression throws an `E`, and what that says.
#define CHECK_FAILS(E, message, ...) CHECK_EQ(test::message_of<E>([&] { static_cast<void>(__VA_ARGS__); }), message)
