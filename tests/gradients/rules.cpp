#include "support/gradients.hpp"

using namespace test;

namespace {

/// Positive and distinct, and far from any kink.
auto smooth(const auto&... extents) {
  const auto result = empty<double>(extents...);
  for (int64_t i = 0; i < result.numel(); ++i)
    result.data()[i] = 1.3 + std::sin(static_cast<double>(i + result.numel()));
  return result;
}

}  // namespace

TEST_CASE("the derivatives of the scalar operations") {
  const auto x = smooth(2, 3);
  const auto y = smooth(3);
  const Torch torch(x, y);
  CHECK_SAME_SLOPES((x * y + 2 - y) / (x.square() - y.neg()));
  CHECK_SAME_SLOPES(x.fmod(y) + x.remainder(-y) + x.pow(y) + x.atan2(y));
  CHECK_SAME_SLOPES(x.reciprocal().sqrt().log() + y.rsqrt().exp().log1p() + x.expm1().log2());
  CHECK_SAME_SLOPES(x.sin().cos().tanh() * y.erf().sigmoid());
  CHECK_SAME_SLOPES((x / 3).asin().tan() + (y / 3).acos().sinh() + x.atan().cosh().exp2().log10());
  CHECK_SAME_SLOPES(x.hypot(y).logaddexp(y).lerp(x, y).nan_to_num() + x.trunc());
  CHECK_SAME_SLOPES(x.floor() * y.ceil() + x.round().sign() * y);
  CHECK_SLOPES("torch.where(x > y, (x * y).exp(), x / y) + (x - y).relu().sqrt().nan_to_num()",
               map([](auto a, auto b) { return where(a > b, exp(a * b), a / b) + sqrt(relu(a - b)); }, x, y));
}

TEST_CASE("kinks and ties follow PyTorch") {
  const auto x = tensor({{-1., 0., 1., 1.}, {0., 2., 0., -2.}, {0., 0., 0., 0.}});
  const auto y = tensor({0., 0., 1., 2.});
  const Torch torch(x, y);
  CHECK_SAME_GRADIENT(x.relu() + y.abs() + x.maximum(y) * 3 + x.minimum(y) * 5);
  CHECK_SAME_GRADIENT(x.clamp(0, 1) + x.clamp_min(y) * 3 + x.clamp_max(y) * 5);
  CHECK_SAME_GRADIENT(x.abs().pow(y));
  CHECK_SAME_GRADIENT(x.amax(1) + x.min());
  CHECK_SAME_GRADIENT(x.max(1).values);
  CHECK_SAME_GRADIENT(x.norm(2, 1) + x.norm(3, 1) + x.std(1));
  CHECK_SAME_GRADIENT((x + y).prod(1) + x.prod(1));
  CHECK_SAME_GRADIENT((x + y).cumprod(1) + x.cumprod(1));
  CHECK_GRADIENT("F.max_pool2d(x[None], 2, 1, 1)",
                 nn::max_pool2d(x(newaxis), {.kernel = 2, .stride = 1, .padding = 1}));
}

TEST_CASE("the gradients of reductions, scans, joins and indices") {
  const auto x = smooth(3, 4);
  const auto y = smooth(4, 2);
  const auto rows = tensor({2, 0, 2});
  const Torch torch(x, y);
  CHECK_SAME_SLOPES(x.mean(0) * y.var(1) + x.logsumexp(0) + y.amin(1));
  CHECK_SAME_SLOPES(x.softmax(1).matmul(y.log_softmax(0)));
  CHECK_SAME_SLOPES(x.cumsum(1) * y.cumprod(0).prod(1));
  CHECK_SLOPES("torch.cat((x, y.t(), x.detach() * 0, x))", cat(std::tuple{x, y.t(), x.detach() * 0, x}));
  CHECK_SLOPES("x[[2, 0, 2]].sort().values * y.median(1).values", x(rows).sort().values * y.median(1));
  CHECK_SLOPES("x.topk(2).values * y.sort(0, True).values[1:]",
               x.topk(2).values * y.sort(0, {.descending = true}).values(Slice{1}));
  CHECK_SLOPES("x[x > 1]", x(x > 1));
  CHECK_SLOPES("torch.einsum('ij,jk,ii->k', x, y, x[:, 1:])", einsum<"ij,jk,ii->k">(x, y, x(Slice{}, Slice{1})));
}

TEST_CASE("the gradients of layers") {
  const auto x = smooth(2, 2, 5, 4);
  const auto y = smooth(4, 2, 3, 2);
  const auto labels = tensor({3, 1});
  const Torch torch(x, y);
  CHECK_SLOPES("F.conv2d(x, y, padding=1, stride=(2, 1))", nn::conv2d(x, y, {.stride = {2, 1}, .padding = 1}));
  CHECK_SLOPES("F.avg_pool2d(F.pad(x, (1, 2, 2, 0), 'reflect'), 3, 2, 1)",
               nn::avg_pool2d(nn::pad(x, {1, 2, 2, 0}, PadMode::reflect), {.kernel = 3, .stride = 2, .padding = 1}));
  CHECK_SLOPES("F.adaptive_avg_pool2d(x, (3, 2))", nn::adaptive_avg_pool2d(x, {3, 2}));
  CHECK_SLOPES(
      "F.cross_entropy(F.gelu(F.layer_norm(x[:, 0, 0], (4,), y[:, 0, 0, 0], y[:, 1, 0, 0])), torch.tensor([3, 1]))",
      nn::cross_entropy(nn::gelu(nn::layer_norm(x(Slice{}, 0, 0), y(Slice{}, 0, 0, 0), y(Slice{}, 1, 0, 0))), labels));
}

TEST_CASE("the inputs of an activation share its costly derivative") {
  const auto layer = [](const auto& x, const auto& weight, const auto& bias) { return nn::silu(x * weight + bias); };
  const Tensor x = sample(6, 40);
  const Tensor weight = sample(40) * 0.5;
  const auto [of_x, of_weight, of_bias] = vjp(layer, ones(6, 40), x, weight, ones(40));
  const detail::Graph graph = detail::rehearsal("test", of_x, of_weight, of_bias);
  const auto is_costly = [](const detail::Node& node) { return node.kernel != nullptr && node.kernel->cost >= 16; };
  CHECK_EQ(std::ranges::count_if(graph.nodes, is_costly), 2);  // the layer itself, and one derivative

  const Tensor sum = x * weight + 1;
  const Tensor slopes = sum.sigmoid() * (1 + sum * (1 - sum.sigmoid()));
  CHECK(allclose(of_x, slopes * weight, 1e-5, 1e-5));
  CHECK(allclose(of_weight, (slopes * x).sum(0), 1e-5, 1e-5));
  CHECK(allclose(of_bias, slopes.sum(0), 1e-5, 1e-5));
}
