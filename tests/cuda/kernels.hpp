// Checks of one generated kernel: what its source has, and what it computes.
#pragma once

#include <cstring>
#include <string>

#include "fixtures.hpp"

namespace test {

/// Whether the kernels of an expression, without their helpers, contain `feature`.
bool has(const auto& expression, const std::string& feature) {
  const std::string source = cuda_source(expression);
  return source.find(feature, source.find("\n// grid")) != std::string::npos;
}

/// Checks an expression of some inputs on the GPU against the CPU, and that its source has `feature`.
void check_schedule(const std::string& feature, const auto& expression, const auto&... inputs) {
  const auto there = expression(inputs.to(gpu())...);
  INFO(feature, " in ", explain(there));
  CHECK(has(there, feature));
  CHECK_VALUES(there, expression(inputs...));
}

/// A copy on the GPU with the same strides.
template <class T, int Rank>
Tensor<T, Rank> moved(const Tensor<T, Rank>& x) {
  const int64_t size = detail::reach("", x.shape(), x.strides()).size();
  return borrow(x.data(), Shape{size}).to(gpu()).as_strided(x.shape(), x.strides());
}

/// Checks that an expression of some inputs has `feature`, agrees with the CPU, and repeats bit for bit. The emulator
/// runs the threads of every other launch backwards.
void check_kernel(const std::string& feature, const auto& expression, const auto&... inputs) {
  const auto there = expression(moved(inputs)...);
  INFO(feature, " in ", explain(there));
  CHECK(has(there, feature));
  const auto first = there.to_vector();
  const auto second = there.to_vector();
  CHECK_EQ(std::memcmp(first.data(), second.data(), first.size() * sizeof(first[0])), 0);
  CHECK_VALUES(from_vector(first), from_vector(expression(inputs...).to_vector()));
}

}  // namespace test
