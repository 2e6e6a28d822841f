// Compares results with PyTorch's, which tests/record.py has recorded. The tests themselves need no Python.
#pragma once

#include <functional>
#include <string>

#include "values.hpp"

namespace test {

/// Answers questions in Python about its `inputs`, the first of which it also knows as `x`, `y`, `z` and `w`.
class Torch {
 public:
  explicit Torch(const Expression auto&... inputs) { (add_input(values_of(inputs)), ...); }

  /// How `ours` differs from the value of `python`. Throwing an `Error` agrees with raising an exception.
  std::string disagreement(const std::string& python, const std::function<Values()>& ours) const;

  /// The same for what `print` shows.
  std::string misprint(const std::string& python, const std::string& ours) const;

 private:
  void add_input(const Values& input);

  std::string inputs_;
};

}  // namespace test

// Both ask a `Torch` named `torch`.
#define CHECK_TORCH(python, ...) CHECK_EQ(torch.disagreement(python, [&] { return test::values_of(__VA_ARGS__); }), "")
/// For an expression that is spelled the same in Python.
#define CHECK_SAME(...) CHECK_TORCH(#__VA_ARGS__, __VA_ARGS__)
