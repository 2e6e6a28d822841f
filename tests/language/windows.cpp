#include "support/torch.hpp"

using namespace test;

namespace {

template <int N>
Shape<N> draw(Random& random, int64_t low, int64_t high) {
  Shape<N> shape;
  for (int64_t& extent : shape) extent = random.between(low, high);
  return shape;
}

const char* python(bool truth) { return truth ? "True" : "False"; }

/// Many of the options are invalid, and must then be refused as PyTorch refuses them.
template <int N>
void check_pools(const Expression auto& x, auto max_pool, auto avg_pool) {
  const Torch torch(x);
  Random random(N);
  for (int round = 0; round < 30; ++round) {
    const auto kernel = draw<N>(random, 1 + round % 2, 4);
    const auto stride = draw<N>(random, 1, 3);
    const auto padding = draw<N>(random, 0, 1);
    const auto dilation = draw<N>(random, 1, 2);
    const bool ceil_mode = random.one_in(2);
    const bool include_pad = random.one_in(2);
    const std::string geometry = text(N, "d(x, ", kernel, ", ", stride, ", ", padding, ", ");
    CHECK_TORCH(text("F.max_pool", geometry, dilation, ", ", python(ceil_mode), ")"),
                max_pool(x, nn::MaxPoolOptions<N>{kernel, stride, padding, dilation, ceil_mode}));
    CHECK_TORCH(text("F.avg_pool", geometry, python(ceil_mode), ", ", python(include_pad), ")"),
                avg_pool(x, nn::AvgPoolOptions<N>{kernel, stride, padding, ceil_mode, include_pad}));
  }
}

}  // namespace

#define CHECK_POOLS(n, x)                                                                           \
  check_pools<n>(                                                                                   \
      x, [](const auto& input, const auto& options) { return nn::max_pool##n##d(input, options); }, \
      [](const auto& input, const auto& options) { return nn::avg_pool##n##d(input, options); })

TEST_CASE("pools with random options") {
  CHECK_POOLS(1, sample(2, 2, 11));
  CHECK_POOLS(2, sample(2, 6, 7));
  CHECK_POOLS(3, sample(1, 1, 4, 5, 6));
}

TEST_CASE("pools of other element types, with default options") {
  const auto x = sample<int64_t>(1, 2, 5, 7);
  const auto y = sample<Half>(2, 5, 7);
  const Torch torch(x, y);
  CHECK_TORCH("F.max_pool2d(x, 3, padding=1)", nn::max_pool2d(x, {.kernel = 3, .padding = 1}));
  CHECK_TORCH("F.avg_pool2d(x, (2, 3))", nn::avg_pool2d(x, {.kernel = {2, 3}}));
  CHECK_TORCH("F.avg_pool2d(y, 3, (1, 2))", nn::avg_pool2d(y, {.kernel = 3, .stride = {1, 2}}));
}

TEST_CASE("unfold and fold with random options") {
  const auto x = sample(1, 2, 4, 5);
  const Torch torch(x);
  Random random(0);
  for (int round = 0; round < 20; ++round) {
    const nn::WindowOptions<2> options{draw<2>(random, 1, 3), draw<2>(random, 1, 3), draw<2>(random, 0, 1),
                                       draw<2>(random, 1, 2)};
    const std::string rest =
        text(options.kernel, ", ", options.dilation, ", ", options.padding, ", ", options.stride, ")");
    const auto there_and_back = [&](const char* input) {
      return text("F.fold(F.unfold(", input, ", ", rest, ", (4, 5), ", rest);
    };
    CHECK_TORCH("F.unfold(x, " + rest, nn::unfold(x, options));
    CHECK_TORCH(there_and_back("x"), nn::fold(nn::unfold(x, options).eval(), {4, 5}, options));
    CHECK_TORCH(there_and_back("x") + " / " + there_and_back("x * 0 + 1") + ".clamp_min(1)",
                nn::fold_mean(nn::unfold(x, options), {4, 5}, options));
  }
  CHECK_TORCH("F.unfold(x[0], 2)", nn::unfold(x(0), {.kernel = 2}));
  CHECK_TORCH("F.fold(x[0, 0], (2, 6), 2)", nn::fold(x(0, 0), {2, 6}, {.kernel = 2}));
  CHECK_TORCH("F.fold(x[0], (3, 6), 2)", nn::fold(x(0), {3, 6}, {.kernel = 2}));
}

TEST_CASE("unfold and fold in one and three dimensions") {
  const auto x = sample(2, 2, 7);
  const auto y = sample(1, 2, 3, 4, 3);
  const Torch torch(x, y);
  const nn::WindowOptions<1> line{.kernel = 3, .stride = 2, .padding = 1};
  CHECK_TORCH("F.unfold(x[:, :, None], (1, 3), 1, (0, 1), 2)", nn::unfold1d(x, line));
  CHECK_TORCH("x * torch.tensor([1, 2] * 3 + [1])", nn::fold1d(nn::unfold1d(x, line), 7, line));
  CHECK_TORCH("y.unfold(2, 2, 1).unfold(3, 2, 1).unfold(4, 2, 1).permute(0, 1, 5, 6, 7, 2, 3, 4).reshape(1, 16, -1)",
              nn::unfold3d(y, {.kernel = 2}));
  CHECK_VALUES(nn::fold_mean3d(nn::unfold3d(y, {.kernel = 2}), {3, 4, 3}, {.kernel = 2}), y);
}

TEST_CASE("fold is the adjoint of unfold") {
  const auto x = sample(2, 4, 3);
  const Torch torch(x);
  CHECK_TORCH("torch.ops.aten.unfold_backward(x, (2, 10), 1, 3, 2)", x.fold(1, 10, 2));
  CHECK_TORCH("torch.ops.aten.unfold_backward(x, (8, 4), 0, 3, 5)", x.fold(0, 8, 5));
  CHECK_VALUES(tensor({{1, 2}, {3, 4}}).fold(0, 4, 1, 2), tensor({1, 3, 2, 4}));
  CHECK_VALUES(tensor({{1, 2}, {4, 4}}).fold_mean(0, 3, 1), tensor({1.F, 3.F, 4.F}));
  CHECK_FAILS(ShapeError, "fold: a length of 11 holds 5 windows, but axis 1 of shape [2, 4, 3] has 4",
              x.fold(1, 11, 2));
}

TEST_CASE("pad") {
  const auto x = sample(1, 3, 4);
  const Torch torch(x);
  for (const auto& amounts :
       {Shape{1, 2, 2, 0}, Shape{3, 3, 0, 1}, Shape{-1, 2, 1, -1}, Shape{4, 0, 0, 3}, Shape{5, 0, 0, 0}}) {
    CHECK_TORCH(text("F.pad(x, ", amounts, ")"), nn::pad(x, amounts));
    CHECK_TORCH(text("F.pad(x, ", amounts, ", 'reflect')"), nn::pad(x, amounts, PadMode::reflect));
    CHECK_TORCH(text("F.pad(x, ", amounts, ", 'replicate')"), nn::pad(x, amounts, PadMode::replicate));
    CHECK_TORCH(text("F.pad(x, ", amounts, ", 'circular')"), nn::pad(x, amounts, PadMode::circular));
  }
  CHECK_TORCH("F.pad(x, (1, 1), value=-inf)", nn::pad(x, {1, 1}, -inf));
  CHECK_TORCH("F.pad(x, (-3, -2))", nn::pad(x, {-3, -2}));
  CHECK_TORCH("F.pad(x[:, :0], (0, 0, 1, 1), value=2)", nn::pad(x.narrow(1, 0, 0), {0, 0, 1, 1}, 2));
  CHECK_VALUES(nn::pad(tensor({1, 2, 3}), {3, 2}, PadMode::symmetric), tensor({3, 2, 1, 1, 2, 3, 3, 2}));
}
