// Gradients at zeros, ties, infinities, NaN and the ends of the range.
#include "support/gradients.hpp"

using namespace test;

namespace {

/// On this scale, a tolerance is relative for the smallest numbers too. record.py has the same function.
Values magnified(Values values) {
  for (long double& element : values.elements) element = std::asinh(element * 1e38L);
  return values;
}

}  // namespace

// `precision` is that in which PyTorch computes. In `float` it loses some results to their intermediate values.
#define CHECK_AT_POINTS(precision, python, ...)                                                                 \
  CHECK_EQ(torch.disagreement("magnified(gradients(lambda x, y: " python ", x." precision "(), y." precision    \
                              "()).float())",                                                                   \
                              [&] { return magnified(gradients_of(FUNCTION_OF_X_AND_Y(__VA_ARGS__), x, y)); }), \
           "")
#define CHECK_AS_FLOAT(...) CHECK_AT_POINTS("float", #__VA_ARGS__, __VA_ARGS__)
#define CHECK_AS_DOUBLE(...) CHECK_AT_POINTS("double", #__VA_ARGS__, __VA_ARGS__)

TEST_CASE("the derivatives of the functions of one operand") {
  // Every seventh gets an upstream gradient of 0.
  const auto x = tensor({0.F,    -0.F,  1.F, -1.F, 0.5F,  1e-40F, -2.F,   1e-30F, -1e-30F, 1e-13F, 1e30F,
                         -1e30F, 3e38F, 2.F, 87.F, -87.F, 200.F,  -200.F, inf,    -inf,    3.F,    test::nan});
  const auto y = tensor({0.F});
  const Torch torch(x, y);
  CHECK_AS_FLOAT(x.abs());
  CHECK_AS_FLOAT(x.relu());
  CHECK_AS_FLOAT(x.sign() + x.floor() + x.ceil() + x.round() - x);
  CHECK_AS_FLOAT(x.square());
  CHECK_AS_DOUBLE(x.reciprocal());
  CHECK_AS_FLOAT(x.sqrt());
  CHECK_AS_DOUBLE(x.rsqrt());
  CHECK_AS_FLOAT(x.exp());
  CHECK_AS_FLOAT(x.expm1());
  CHECK_AS_FLOAT(x.log());
  CHECK_AS_FLOAT(x.log1p());
  CHECK_AS_FLOAT(x.log2());
  CHECK_AS_FLOAT(x.sin());
  CHECK_AS_FLOAT(x.cos());
  CHECK_AS_FLOAT(x.tanh());
  CHECK_AS_FLOAT(x.erf());
  CHECK_AS_FLOAT(x.sigmoid());
  CHECK_AT_POINTS("float", "F.gelu(x)", nn::gelu(x));
  CHECK_AT_POINTS("float", "F.silu(x)", nn::silu(x));
  CHECK_AS_FLOAT(x.clamp(0, 1));
  CHECK_AS_FLOAT(x.clamp_min(0) + 3 * x.clamp_max(1));
  CHECK_AS_FLOAT(x.abs().pow(0.5));
  for (const float exponent : {0.F, 1.F, 2.F, 3.F, -1.F}) {
    const auto y = tensor({exponent});
    const Torch torch(x, y);
    CHECK_AT_POINTS("float", "x.pow(y.item())", x.pow(exponent));
  }
}

TEST_CASE("the derivatives of the functions of two operands") {
  const auto points = tensor({0.F, 1.F, -1.F, 2.F, -0.5F, 1e-25F, -1e25F, inf, -inf, test::nan});
  const Tensor x = points.unsqueeze(1).expand(10, 10).clone();
  const Tensor y = x.t().clone();
  const Torch torch(x, y);
  CHECK_AS_FLOAT(x * y);
  CHECK_AS_FLOAT(x / y);
  CHECK_AS_FLOAT(x.fmod(y));
  CHECK_AS_FLOAT(x.remainder(y));
  CHECK_AS_FLOAT(x.pow(y));
  CHECK_AS_DOUBLE(x.atan2(y));
  CHECK_AS_FLOAT(x.maximum(y));
  CHECK_AS_FLOAT(x.minimum(y));
  CHECK_AS_FLOAT(x.clamp_min(y));
  CHECK_AS_FLOAT(x.clamp(y, y.abs()));
  CHECK_AS_FLOAT(x.clamp(y, 0 * y.detach() + 1));
}

TEST_CASE("the gradients of reductions and scans") {
  const auto x = tensor({{0.F, 2.F, 0.F, -1.F},
                         {0.F, 0.F, 0.F, 0.F},
                         {3.F, 3.F, 3.F, 3.F},
                         {.5F, 1e-40F, .25F, 2.F},
                         {1.F, inf, 2.F, 3.F},
                         {1.F, -inf, 2.F, -inf},
                         {1.F, test::nan, 2.F, 3.F}});
  const auto y = tensor({{3e19F, -3e19F, 1e19F}, {1e-24F, 3e-24F, 7e-24F}});
  const Torch torch(x, y);
  CHECK_AS_FLOAT(x.norm(0.5, 1));
  CHECK_AS_FLOAT(x.norm(1, 1));
  CHECK_AS_FLOAT(x.norm(2, 1));
  CHECK_AS_FLOAT(x.norm(3, 1));
  CHECK_AS_FLOAT(x.norm(inf, 1));
  CHECK_AS_FLOAT(x.var(1));
  CHECK_AS_FLOAT(x.std(1));
  CHECK_AS_FLOAT(x.narrow(0, 0, 4).prod(1));
  CHECK_AS_FLOAT(x.narrow(0, 2, 5).prod(1));
  CHECK_AS_FLOAT(x.cumprod(1));
  CHECK_AS_FLOAT(x.logsumexp(1));
  CHECK_AS_FLOAT(x.log_softmax(1));
  CHECK_AS_FLOAT(x.amax(1));
  CHECK_AS_FLOAT(x.max());
  CHECK_AS_FLOAT(x.max(1).values);
  CHECK_AS_DOUBLE(y.std(1));
  CHECK_AS_DOUBLE(y.norm(2, 1));
  CHECK_AS_DOUBLE(y.norm(-1, 1));
  CHECK_AT_POINTS("double", "F.layer_norm(y, (3,), eps=0)", nn::layer_norm(y, ones(3), zeros(3), 0));
}

TEST_CASE("an infinite weight of a filter reaches only the gradients that it multiplies") {
  for (const float last : {3.F, std::numeric_limits<float>::infinity()}) {
    const Tensor weights = tensor({1.F, 2.F, last});
    const auto filter = [&](const auto& x) { return (x.unfold(0, 3, 1) * weights).sum(1); };
    const Tensor expected = zeros(200);
    for (int64_t i = 0; i < 198 * 3; ++i) expected.at(i / 3 + i % 3) += weights.at(i % 3);
    CHECK_VALUES(std::get<0>(vjp(filter, ones(198), sample(200))), expected);
  }
}

TEST_CASE("an infinite gradient reaches only the elements that are chosen") {
  const auto x = tensor({0.F, -1.F, 1.F});
  CHECK_VALUES(std::get<0>(grad([](auto v) { return v.median().sqrt(); }, x)), tensor({float{inf}, 0.F, 0.F}));
  CHECK_VALUES(std::get<0>(grad([](auto v) { return (v.max() - 1).sqrt(); }, x)), tensor({0.F, 0.F, float{inf}}));
}

TEST_CASE("losses keep NaN and small terms in their gradients") {
  const auto slopes = [](auto loss, const auto& x) { return std::get<0>(vjp(loss, ones(3), x)); };
  const auto x = tensor({test::nan, 0.5F, 3.F});
  const auto expected = tensor({test::nan, 0.5F, 1.F});
  CHECK_VALUES(slopes([](auto v) { return nn::smooth_l1_loss(v, zeros(3), Reduction::none); }, x), expected);
  CHECK_VALUES(slopes([](auto v) { return nn::huber_loss(v, zeros(3), Reduction::none); }, x), expected);
  CHECK_VALUES(nn::huber_loss(x, zeros(3), Reduction::none, inf), tensor({test::nan, 0.125F, 4.5F}));

  const auto targets = tensor({0.F, 0.F, 1.F});
  const auto entropy = [&](auto v) { return nn::binary_cross_entropy_with_logits(v, targets, Reduction::none); };
  const auto exact = tensor({2.0611536e-9F, 0.5F, -2.0611536e-9F});
  CHECK_VALUES(slopes(entropy, tensor({-20.F, 0.F, 20.F})) / exact, ones(3));
}

TEST_CASE("a gradient stays finite where its derivative is") {
  const auto softplus = [](auto x) { return map([](auto a) { return (1 + a.exp()).log(); }, x).sum() * 65536; };
  CHECK_VALUES(std::get<0>(grad(softplus, tensor({80.F}))), tensor({65536.F}));
  CHECK_VALUES(std::get<0>(grad([](auto x) { return x.exp().norm(); }, tensor({-90.F, -95.F, -200.F}))), zeros(3));
}
