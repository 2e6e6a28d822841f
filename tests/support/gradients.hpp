// Checks a gradient against PyTorch's, and in `double` against finite differences.
#pragma once

#include <numeric>
#include <span>

#include "torch.hpp"

namespace test {

/// An upstream gradient that differs from place to place. record.py makes the same one.
template <Expression E>
auto upstream_like(const E& result) {
  const auto upstream = empty<typename E::value_type>(result.shape());
  for (int64_t i = 0; i < upstream.numel(); ++i) upstream.data()[i] = static_cast<float>(i * 5 % 7 - 2);
  return upstream;
}

/// The elements of the gradients of all arguments, in one list.
Values gradients_of(const auto& function, const auto&... arguments) {
  const auto gradients = vjp(function, upstream_like(function(arguments...)), arguments...);
  Values all;
  const auto append = [&](const Values& one) {
    all.type = one.type;
    all.elements.insert(all.elements.end(), one.elements.begin(), one.elements.end());
  };
  std::apply([&](const auto&... each) { (append(values_of(each)), ...); }, gradients);
  all.shape = {std::ssize(all.elements)};
  return all;
}

/// How `gradients` differ from central differences of `loss` in each of `elements`, or nothing.
std::string slope_difference(const Values& gradients, const std::vector<std::span<double>>& elements,
                             const std::function<double()>& loss);

template <int... Ranks>
std::string difference_from_slopes(const auto& function, const Tensor<double, Ranks>&... arguments) {
  const auto loss = [&] {
    const auto result = function(arguments...).clone();
    const auto upstream = upstream_like(result);
    return std::inner_product(result.data(), result.data() + result.numel(), upstream.data(), 0.0);
  };
  return slope_difference(gradients_of(function, arguments...), {std::span(arguments.data(), arguments.numel())...},
                          loss);
}

}  // namespace test

// These differentiate an expression of `x` and `y`, and ask a `Torch` named `torch` that has those two as its inputs.
#define FUNCTION_OF_X_AND_Y(...) \
  [&]([[maybe_unused]] const auto& x, [[maybe_unused]] const auto& y) { return __VA_ARGS__; }
#define CHECK_GRADIENT(python, ...)                                                                        \
  CHECK_EQ(torch.disagreement(text("gradients(lambda x, y: ", python, ", x, y)"),                          \
                              [&] { return test::gradients_of(FUNCTION_OF_X_AND_Y(__VA_ARGS__), x, y); }), \
           "")
/// For where the function is smooth.
#define CHECK_SLOPES(python, ...)                               \
  [&](const auto& function) {                                   \
    CHECK_GRADIENT(python, function(x, y));                     \
    CHECK_EQ(test::difference_from_slopes(function, x, y), ""); \
  }(FUNCTION_OF_X_AND_Y(__VA_ARGS__))
#define CHECK_WITH_GRADIENT(python, ...) \
  CHECK_TORCH(python, __VA_ARGS__);      \
  CHECK_GRADIENT(python, __VA_ARGS__)
#define CHECK_SAME_GRADIENT(...) CHECK_GRADIENT(#__VA_ARGS__, __VA_ARGS__)
#define CHECK_SAME_SLOPES(...) CHECK_SLOPES(#__VA_ARGS__, __VA_ARGS__)
