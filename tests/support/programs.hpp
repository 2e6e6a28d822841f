// What random programs use beyond the language: depth, and inputs that are hard to round.
#pragma once

#include "gradients.hpp"

namespace test {

/// The same values behind `Depth` more nodes. Each `Run`th ends a stage, and the others lengthen a formula.
template <int Depth, int Run, Expression E>
auto deepened(const E& x) {
  if constexpr (Depth == 0) {
    return x;
  } else if constexpr (Depth % Run == 0) {
    return deepened<Depth - 1, Run>(x.reshape(x.shape()));
  } else {
    return deepened<Depth - 1, Run>(cast<typename E::value_type>(x));
  }
}

/// A sample of another size and around an offset, of which the second quarter is constant.
auto awkward_sample(double size, double offset, const auto&... extents) {
  const auto result = sample(extents...);
  float* const data = result.data();
  const int64_t count = result.numel();
  for (int64_t i = 0; i < count; ++i)
    data[i] =
        i > count / 4 && i < count / 2 ? data[i - 1] : static_cast<float>(static_cast<float>(data[i] * size) + offset);
  return result;
}

}  // namespace test
