// What fusion stores in blocks of several layers: lazy is no more work than stored, and takes no more memory.
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "support/plans.hpp"

using namespace test;

namespace {

using Rows = Lazy<float, 2>;
using Images = Lazy<float, 4>;

/// The cycles of all the stages of a plan, with what its tiles repeat.
double work_of(const Expression auto& x) {
  const auto plan = plan_of(x);
  double cycles = 0;
  for (const detail::LoopNest& nest : plan->nests) cycles += nest.cycles;
  return cycles;
}

int count_of(const std::string& part, const std::string& text) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

/// Applies layers to a lazy value, and to a stored one of the same shape. Nothing is evaluated.
template <class Value>
struct Composition {
  void apply(const char* name, const std::function<Value(const Value&)>& layer) {
    stored_work += work_of(layer(empty(lazy.shape())));
    lazy = layer(lazy);
    story += std::string(" ") + name + detail::text(lazy.shape());
  }

  void check() const {
    INFO(story, "\n", explain(lazy));
    // So little work is not worth one more evaluation.
    const auto tolerated = static_cast<double>(detail::CpuTarget().tolerated_waste);
    CHECK_LE(work_of(lazy), 1.15 * stored_work + tolerated);
    CHECK_LE(explain(lazy).scratch_bytes, 4 << 20);
  }

  Value lazy;
  double stored_work = 0;
  std::string story{};
};

Rows attend(const Rows& x) { return matmul(matmul(x, x.t()).softmax(1), x); }

}  // namespace

TEST_CASE("random dense layers are no more work lazy than stored") {
  std::mt19937 random(1);
  const auto size = [&](int least, int doublings) {
    return int64_t{least + static_cast<int>(random() % least)} << random() % doublings;
  };
  for (int round = 0; round < 40; ++round) {
    Composition<Rows> block{empty(size(8, 9), size(8, 7))};
    for (int layer = 0; layer < 6; ++layer) {
      const int64_t width = block.lazy.size(1);
      const Tensor weights = empty(size(8, 7), width);
      const Tensor square = empty(width, width);
      const Tensor gain = empty(width);
      switch (random() % 6) {
        case 0:
          block.apply("linear", [&](const Rows& x) { return nn::gelu(nn::linear(x, weights)); });
          break;
        case 1:
          block.apply("residual", [&](const Rows& x) { return x + nn::linear(x, square); });
          break;
        case 2:
          block.apply("layer_norm", [&](const Rows& x) { return nn::layer_norm(x, gain, gain); });
          break;
        case 3:
          block.apply("centre", [](const Rows& x) { return x - x.mean(0); });
          break;
        case 4:
          block.apply("shift", [](const Rows& x) { return x.roll(x.size(0) / 3, 0).tanh() * x; });
          break;
        default:
          block.apply("attend", attend);
      }
    }
    block.check();
  }
}

TEST_CASE("random layers of images are no more work lazy than stored") {
  std::mt19937 random(2);
  const auto size = [&](int least, int doublings) {
    return int64_t{least + static_cast<int>(random() % least)} << random() % doublings;
  };
  for (int round = 0; round < 30; ++round) {
    const int64_t side = size(32, 3);
    Composition<Images> block{empty(size(1, 5), size(4, 4), side, side)};
    for (int layer = 0; layer < 5; ++layer) {
      const int64_t channels = block.lazy.size(1);
      const int64_t kernel = 1 + 2 * static_cast<int64_t>(random() % 3);
      const Tensor filters = empty(size(4, 5), channels, kernel, kernel);
      const Tensor own_filters = empty(channels, 1, 5, 5);
      switch (random() % 5) {
        case 0:
        case 1:
          block.apply("conv", [&](const Images& x) { return nn::conv2d(x, filters, {.padding = kernel / 2}).relu(); });
          break;
        case 2:
          block.apply("depthwise", [&](const Images& x) {
            return nn::silu(nn::conv2d(x, own_filters, {.padding = 2, .groups = channels}));
          });
          break;
        case 3:
          block.apply("gate", [](const Images& x) { return x * x.mean(2, 3, keepdim).sigmoid(); });
          break;
        default:
          block.apply("pool",
                      [](const Images& x) { return nn::max_pool2d(x, {.kernel = 3, .stride = 2, .padding = 1}); });
      }
    }
    block.check();
  }
}

TEST_CASE("a pairwise loss takes quadratic work at any size") {
  const auto loss = [](const Rows& a, const Rows& b) {
    const auto scores = matmul(a, b.t());
    return (scores - scores.diagonal() + 0.2).relu().mean();
  };
  const auto work_per_pair = [&](int64_t n) { return work_of(loss(empty(n, 32), empty(n, 32))) / (n * n); };
  for (const int64_t n : {600, 2000, 5000, 6000, 20'000}) CHECK_LE(work_per_pair(n), 3 * work_per_pair(500));
  CHECK_LT(explain(loss(empty(100'000, 32), empty(100'000, 32))).temporary_bytes, 4 << 20);

  // The diagonal is computed apart, and has the same bits all the same.
  const auto scores = matmul(randn(2000, 32), randn(32, 2000));
  CHECK((scores == scores.diagonal()).any(0).all().item());

  // Row i of these scores is all i + 1, and so is element i of their diagonal.
  const int64_t n = 700;
  const Tensor a = ((arange(700.F) + 1) / 4).unsqueeze(1).expand(n, 4).contiguous();
  double expected = 0;
  for (int64_t gap = 0; gap < n; ++gap) expected += static_cast<double>(n - gap) * (static_cast<double>(gap) + 0.2);
  CHECK_EQ(loss(a, ones(n, 4)).item(), doctest::Approx(expected / (n * n)));
}

TEST_CASE("a generated signal times its shifted self takes linear work") {
  const auto work_per_sample = [](int64_t n) {
    const auto signal = (cast<float>(arange(n)) * 0.01).sin();
    const auto total = (signal.narrow(0, 0, n / 2) * signal.narrow(0, n / 2, n / 2)).sum();
    CHECK_LE(explain(total).scratch_bytes, 4 << 20);
    return work_of(total) / static_cast<double>(n);
  };
  for (const int64_t n : {1'000'000, 10'000'000, 100'000'000})
    CHECK_LE(work_per_sample(n), 2 * work_per_sample(100'000));
}

TEST_CASE("attention computes its scores once and stores none") {
  const auto attention = [](int64_t length) {
    return explain(matmul((matmul(empty(4, length, 64), empty(4, 64, length)) / 8).softmax(-1), empty(4, length, 64)));
  };
  for (const int64_t length : {256, 2048, 30'000}) {
    const Plan plan = attention(length);
    INFO(plan);
    CHECK_EQ(count_of("a matrix product", plan.loops), 2);
    CHECK_EQ(plan.temporary_bytes, 0);
  }
}

TEST_CASE("a convolution stands once in a gradient") {
  const auto loss = [](const auto& filters) {
    const auto y = nn::conv2d(empty(64, 32, 16, 16), filters, {.padding = 1});
    return ((y - y.mean(0, 2, 3, keepdim)) * y.var(0, 2, 3, keepdim).rsqrt()).relu().sum();
  };
  CHECK_EQ(count_of("a matrix product", explain(std::get<0>(vjp(loss, tensor(1.F), empty(64, 32, 3, 3)))).loops), 2);
}

TEST_CASE("a deep model's temporaries take turns in the same memory") {
  const Tensor<float, 2> shift = eye(64).roll(1, 1);
  const Tensor x = sample(500, 64);
  Rows hidden = x;
  for (int layer = 0; layer < 100; ++layer) hidden = matmul(hidden, shift).flip(0) + hidden.amax(0) * 0;
  CHECK_LE(explain(hidden).temporary_bytes, 4 * x.numel() * 4);
  CHECK_VALUES(hidden, x.roll(100, 1));
}

TEST_CASE("explain shows where the time goes, and what is repeated") {
  const Tensor x = empty(2000, 2000);
  CHECK_EQ(count_of("% of the time", explain(x - x.mean()).loops), 2);
  CHECK_EQ(count_of("times over", explain(x.exp() * 2).loops), 0);
  // Many tiles need each row of factors, which is too little work to be worth storing.
  const auto factors = empty(2, 1, 2000).exp() * empty(1, 1, 1).exp();
  const Plan plan = explain(empty(4, 2, 200, 2000) * factors);
  INFO(plan);
  CHECK_GE(count_of("times over", plan.loops), 1);
}

TEST_CASE("an activation that two passes need is stored, and not its input") {
  const auto features = nn::silu(nn::conv2d(empty(8, 240, 28, 28), empty(240, 1, 5, 5), {.padding = 2, .groups = 240}));
  const auto gates = nn::linear(features.mean(2, 3), empty(240, 240));
  const auto plan = plan_of(nn::conv2d(features * gates(ellipsis, newaxis, newaxis), empty(40, 240, 1, 1)));
  const auto is_activation = [](const detail::Stage& stage) {
    return stage.is_map() && std::string_view(stage.kernel->tokens[0].name) == "silu";
  };
  const auto activation = std::ranges::find_if(plan->stages, is_activation);
  REQUIRE(activation != plan->stages.end());
  CHECK(activation->stored());
  CHECK_FALSE(plan->stages[activation->operands[0].source].stored());
}
