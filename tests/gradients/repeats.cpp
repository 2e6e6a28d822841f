// Formulas that use one operand several times, or that have two halves of one form.
#include <string>

#include "support/gradients.hpp"

using namespace test;

namespace {

/// The gradient stages in the plan of a function's gradient.
int64_t count_partials(const auto& function, const auto& x) {
  const std::string loops = explain(std::get<0>(vjp(function, function(x).eval(), x))).loops;
  int64_t count = 0;
  for (size_t at = 0; (at = loops.find("gradient(", at)) != std::string::npos; ++at) ++count;
  return count;
}

}  // namespace

TEST_CASE("an operand gets the gradients of all its uses") {
  const auto x = tensor({{0.3, -1.2, 0.8}, {1.7, 0.1, -0.6}});
  const auto y = tensor({0.5, -0.9, 1.4});
  const Torch torch(x, y);
  CHECK_SAME_SLOPES(((0.1 * x + 0.2) * x + y) * x * x);
  CHECK_SAME_SLOPES((y * y * y * x - x * y) / (x * x + 2));
  CHECK_SAME_SLOPES(((x - y) * x * x * y).tanh());
  CHECK_SAME_SLOPES((x * y * x * y * y + x).sum(0));
  CHECK_SAME_GRADIENT(x * y * x.detach() * x * x);
}

TEST_CASE("twin operands keep their own inputs and constants") {
  const auto x = tensor({{0.3, -1.2, 0.8}, {1.7, 0.1, -0.6}});
  const auto y = tensor({0.5, -0.9, 1.4});
  const Torch torch(x, y);
  CHECK_SAME_SLOPES((2 * x - y) * (3 * y - x));
  CHECK_SAME_SLOPES((x - y) * (x - y));
  CHECK_SAME_SLOPES((x + 1) * (y + 2) + (y + 3) * (x.flip(0) + 4));
  CHECK_SAME_SLOPES(((x + y) * (y + x.flip(1))).exp());
  CHECK_SAME_SLOPES((x / (y + 3)) * (y / (x + 2)));
}

TEST_CASE("an infinite gradient of one operand does not reach another") {
  const auto x = tensor({1e200, 2., -3.});
  const auto y = tensor({1e-300, 0., 1.});
  const Torch torch(x, y);
  CHECK_SAME_GRADIENT(y * x * x * x);
}

TEST_CASE("the gradient of all pairs takes one pass for their rows and one for their columns") {
  const auto energy = [](const auto& x, const auto& y) {
    const auto dx = x.unsqueeze(1) - x;
    const auto dy = y.unsqueeze(1) - y;
    return (dx * dx + dy * dy + 0.1).rsqrt().sum(1);
  };
  const auto [of_x, of_y] = vjp(energy, empty(2000), empty(2000), empty(2000));
  CHECK_LE(explain(of_x, of_y).passes, 2);
}

TEST_CASE("the uses of an operand share one stage of the gradient") {
  const Tensor x = sample(100);
  const Tensor y = sample(100);
  CHECK_EQ(count_partials([](const auto& v) { return (((v + 1) * v + 2) * v + 3) * v; }, x), 1);
  CHECK_EQ(count_partials([&](const auto& v) { return (v - y) * (v - y); }, x), 1);
}
