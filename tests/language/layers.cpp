#include "support/torch.hpp"

using namespace test;

TEST_CASE("convolutions") {
  const auto x = sample(2, 4, 6, 7);
  const auto y = sample(6, 4, 3, 2);
  const auto z = sample(6);
  const Torch torch(x, y, z);
  const auto half = y.narrow(1, 0, 2);
  CHECK_TORCH("F.conv2d(x, y)", nn::conv2d(x, y));
  CHECK_TORCH("F.conv2d(x, y, z, stride=(2, 1), padding=(1, 2))",
              nn::conv2d(x, y, z, {.stride = {2, 1}, .padding = {1, 2}}));
  CHECK_TORCH("F.conv2d(x, y, z, padding='same', dilation=(2, 3))",
              nn::conv2d(x, y, z, {.padding = same, .dilation = {2, 3}}));
  CHECK_TORCH("F.conv2d(x, y, padding='same', stride=2)", nn::conv2d(x, y, {.stride = 2, .padding = same}));
  CHECK_TORCH("F.conv2d(x, y[:, :2], groups=2)", nn::conv2d(x, half, {.groups = 2}));
  CHECK_TORCH("F.conv2d(x, y[:4, :1], groups=4)", nn::conv2d(x, y(Slice{0, 4}, Slice{0, 1}), {.groups = 4}));
  CHECK_TORCH("F.conv2d(x, y[:, :2])", nn::conv2d(x, half));
  CHECK_TORCH("F.conv2d(x, y, z[1:])", nn::conv2d(x, y, z(Slice{1})));
  CHECK_TORCH("F.conv2d(x, y, dilation=3)", nn::conv2d(x, y, {.dilation = 3}));
  CHECK_TORCH("F.conv2d(x[:0], y)", nn::conv2d(x.narrow(0, 0, 0), y));
  CHECK_TORCH("F.conv1d(x[0, :, 0], y[..., 0], z, padding=1)",
              nn::conv1d(x(0, Slice{}, 0), y(ellipsis, 0), z, {.padding = 1}));
  CHECK_TORCH("F.conv3d(x[None], y.view(3, 2, 4, 3, 2), stride=2)",
              nn::conv3d(x(newaxis), y.view(3, 2, 4, 3, 2), {.stride = 2}));
  CHECK_TORCH("F.conv2d(x, y, z).half()", nn::conv2d(cast<Half>(x), cast<Half>(y), cast<Half>(z)));
}

TEST_CASE("pools with indices, and adaptive ones") {
  const auto x = sample(2, 7, 10);
  SUBCASE("with ties") {}
  SUBCASE("with NaN and infinities") {
    x(0) = -inf;
    x.at(1, 2, 3) = x.at(1, 3, 3) = test::nan;
  }
  const Torch torch(x);
  const auto pooled = nn::max_pool2d_with_indices(x, {.kernel = 3, .stride = 2, .padding = 1, .ceil_mode = true});
  CHECK_TORCH("F.max_pool2d_with_indices(x, 3, 2, 1, ceil_mode=True)[0]", pooled.values);
  CHECK_TORCH("F.max_pool2d_with_indices(x, 3, 2, 1, ceil_mode=True)[1]", pooled.indices);
  for (const Shape<2> extents : {Shape{1, 1}, Shape{3, 5}, Shape{9, 4}, Shape{0, 2}}) {
    CHECK_TORCH(text("F.adaptive_avg_pool2d(x, ", extents, ")"), nn::adaptive_avg_pool2d(x, extents));
    CHECK_TORCH(text("F.adaptive_max_pool2d(x, ", extents, ")"), nn::adaptive_max_pool2d(x, extents));
  }
  CHECK_TORCH("F.adaptive_avg_pool1d(x, 3)", nn::adaptive_avg_pool1d(x, 3));
  CHECK_TORCH("F.adaptive_max_pool1d(x, 4)", nn::adaptive_max_pool1d(x, 4));
}

TEST_CASE("layers without windows") {
  const auto x = sample(3, 4, 5);
  const auto y = sample(4, 5);
  const auto z = sample<int64_t>(3, 5).remainder(4).eval();
  const Torch torch(x, y, z);
  CHECK_TORCH("F.linear(x, y)", nn::linear(x, y));
  CHECK_TORCH("F.linear(x, y, y[:, 0])", nn::linear(x, y, y.select(1, 0)));
  CHECK_TORCH("F.layer_norm(x, (4, 5), y, y * 2, 0.1)", nn::layer_norm(x, y, y * 2, 0.1));
  CHECK_TORCH("F.layer_norm(x, (5, 4), y.t(), y.t())", nn::layer_norm(x, y.t(), y.t()));
  CHECK_TORCH("F.gelu(x)", nn::gelu(x));
  CHECK_TORCH("F.silu(x)", nn::silu(x));
  CHECK_TORCH("F.embedding(z, y)", nn::embedding(z, y));
  CHECK_TORCH("F.embedding(z - 1, y)", nn::embedding(z - 1, y));
  for (const int classes : {3, 4}) CHECK_TORCH(text("F.one_hot(z, ", classes, ")"), nn::one_hot(z, classes));
  CHECK_TORCH("F.cross_entropy(x, z)", nn::cross_entropy(x, z));
  CHECK_TORCH("F.cross_entropy(x, z + 1)", nn::cross_entropy(x, z + 1));
  CHECK_TORCH("F.cross_entropy(x, z.masked_fill(z == 1, -100))", nn::cross_entropy(x, z.masked_fill(z == 1, -100)));
  CHECK_TORCH("F.cross_entropy(y[0], z[0, 0])", nn::cross_entropy(y(0), z(0, 0)));
  CHECK_TORCH("F.cross_entropy(y, (y * 2).softmax(1))", nn::cross_entropy(y, (y * 2).softmax(1)));
}

TEST_CASE("a bias does not broadcast the results of a linear layer") {
  CHECK_FAILS(ShapeError, "linear: a bias of shape [5] does not fit results of shape [1, 1]",
              nn::linear(ones(1, 2), ones(1, 2), ones(5)));
}

TEST_CASE("sampling keeps large labels, and a running variance stays infinite") {
  const Tensor labels = tensor({16'777'217, 2'147'483'001}).reshape(1, 1, 1, 2);
  const Tensor grid = tensor({-0.5F, 0.F, 0.5F, 0.F}).reshape(1, 1, 2, 2);
  CHECK_VALUES(nn::grid_sample(labels, grid, {.mode = Interpolation::nearest}), labels);

  const Tensor mean = zeros(1);
  const Tensor variance = full(inf, 1);
  nn::batch_norm(tensor({{0.F}, {2.F}}), mean, variance, {}, {}, true);
  CHECK_EQ(variance.item(), inf);
}
