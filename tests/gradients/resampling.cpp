// The values and the gradients of the layers that resize, sample or shuffle images.
#include "support/gradients.hpp"

using namespace test;

namespace {

const char* python(bool truth) { return truth ? "True" : "False"; }

const char* python(Interpolation mode, const char* linear = "bilinear") {
  return std::array{"nearest", "nearest-exact", linear, "bicubic", "area"}[static_cast<int>(mode)];
}

const char* python(PadMode mode) { return std::array{"zeros", "reflection", "border"}[static_cast<int>(mode)]; }

}  // namespace

TEST_CASE("interpolate") {
  using enum Interpolation;
  const auto x = sample(1, 5, 7, 2).permute(0, 3, 1, 2);
  const auto y = sample(1);
  const Torch torch(x, y);
  for (const nn::InterpolateOptions options : std::vector<nn::InterpolateOptions>{{nearest},
                                                                                  {nearest_exact},
                                                                                  {area},
                                                                                  {linear},
                                                                                  {linear, true},
                                                                                  {linear, false, true},
                                                                                  {bicubic},
                                                                                  {bicubic, true},
                                                                                  {bicubic, true, true},
                                                                                  {nearest, true}}) {
    for (const Shape<2> extents : {Shape{8, 3}, Shape{2, 9}, Shape{1, 7}}) {
      CHECK_WITH_GRADIENT(text("F.interpolate(x, ", extents, ", mode='", python(options.mode), "', align_corners=",
                               python(options.align_corners), " or None, antialias=", python(options.antialias), ")"),
                          nn::interpolate(x, extents, options));
    }
  }
  CHECK_TORCH("F.interpolate(x, (5, 7))", nn::interpolate(x, {5, 7}));
  CHECK_TORCH("F.interpolate(x, (5, 0))", nn::interpolate(x, {5, 0}));
  CHECK_TORCH("F.interpolate(x[:0], (2, 2), mode='bilinear')", nn::interpolate(x.narrow(0, 0, 0), {2, 2}, {linear}));
  CHECK_TORCH("F.interpolate(x[0], 10, mode='linear')", nn::interpolate(x(0), {10}, {linear}));
  CHECK_TORCH("F.interpolate(x[None], (3, 2, 4), mode='trilinear')", nn::interpolate(x(newaxis), {3, 2, 4}, {linear}));
  CHECK_FAILS(ShapeError, "interpolate: the bicubic mode needs two extents, not [3]",
              nn::interpolate(x(0), {3}, {bicubic}));
}

TEST_CASE("an 8-bit resize rounds once, and saturates") {
  const Tensor x = cast<uint8_t>((sample(1, 2, 4, 5) > 0) * 255);
  const Torch torch(x);
  CHECK_TORCH("F.interpolate(x.float(), (7, 9), mode='bicubic').round().clamp(0, 255).byte()",
              nn::interpolate(x, {7, 9}, {Interpolation::bicubic}));
}

TEST_CASE("the gradient of a resize is its adjoint, at any ratio") {
  Random random(1);
  for (int round = 0; round < 60; ++round) {
    const auto mode = static_cast<Interpolation>(round % 4);
    const bool filters = mode >= Interpolation::linear;
    const nn::InterpolateOptions options{mode, filters && random.one_in(2), filters && random.one_in(2)};
    // The gradient of a few lines is scattered.
    const int channels = random.one_in(2) ? 2 : 100;
    const Tensor x = sample(1, channels, random.between(1, 9), random.between(1, 90)).abs();
    const Tensor y = sample(1, channels, random.between(1, 9), random.between(1, 90)).abs();
    const auto resize = [&](const auto& image) { return nn::interpolate(image, {y.size(2), y.size(3)}, options); };
    INFO(text(x.shape(), " to ", y.shape(), " in round ", round));
    const Tensor gradient = std::get<0>(vjp(resize, y, x));
    const Tensor resized = resize(x);
    CHECK_VALUES((gradient * x).sum(), (resized * y).sum());
  }
}

TEST_CASE("interleaved channels are resized as planes are, and no tap is stored") {
  for (const int channels : {3, 20}) {
    const Tensor x = sample<uint8_t>(1, 30, 70, channels).permute(0, 3, 1, 2);
    for (const Shape<2> extents : {Shape{41, 150}, Shape{21, 47}, Shape{9, 17}}) {
      const auto resized = nn::interpolate(x, extents, {Interpolation::bicubic});
      CHECK_VALUES(resized, nn::interpolate(x.contiguous(), extents, {Interpolation::bicubic}));
    }
  }
  CHECK_EQ(explain(nn::grid_sample(empty(4, 32, 128, 128), empty(4, 128, 128, 2))).temporary_bytes, 0);
  const int64_t columns = 64 * 9 * 56 * 56 * sizeof(float);
  const Plan plan =
      explain(nn::deform_conv2d(empty(1, 64, 56, 56), empty(1, 18, 56, 56), empty(64, 64, 3, 3), {.padding = 1}));
  CHECK_LT(plan.temporary_bytes + plan.scratch_bytes, columns / 3);
}

TEST_CASE("grid_sample") {
  const auto x = sample(2, 2, 3, 5);
  const Tensor y = sample(2, 3, 4, 2) / 2;
  const Torch torch(x, y);
  for (const Interpolation mode : {Interpolation::linear, Interpolation::nearest, Interpolation::bicubic}) {
    for (const PadMode border : {PadMode::constant, PadMode::replicate, PadMode::reflect}) {
      for (const bool corners : {false, true}) {
        const auto options = text(", '", python(mode), "', '", python(border), "', ", python(corners), ")");
        CHECK_WITH_GRADIENT("F.grid_sample(x, y" + options, nn::grid_sample(x, y, {mode, border, corners}));
        CHECK_TORCH("F.grid_sample(x[..., :1], y[:, :1]" + options,
                    nn::grid_sample(x.narrow(3, 0, 1), y.narrow(1, 0, 1), {mode, border, corners}));
      }
    }
  }
  CHECK_TORCH("F.grid_sample(x, y[:, :0])", nn::grid_sample(x, y.narrow(1, 0, 0)));
  CHECK_TORCH("F.grid_sample(x, y[:1])", nn::grid_sample(x, y.narrow(0, 0, 1)));
  CHECK_TORCH("F.grid_sample(x[None], y.view(1, 2, 4, 2, 3))", nn::grid_sample(x(newaxis), y.view(1, 2, 4, 2, 3)));
  CHECK_FAILS(Error, "grid_sample: the padding mode must be constant, replicate or reflect",
              nn::grid_sample(x, y, {.padding_mode = PadMode::circular}));
}

TEST_CASE("images of bytes are sampled as their floats are, up to their last pixel") {
  const Tensor grid = sample(1, 3, 111, 2);
  for (const int channels : {1, 2, 3, 4, 5}) {
    for (const int width : {1, 2, 9}) {
      const Tensor x = sample<uint8_t>(1, 2, width, channels).permute(0, 3, 1, 2);
      const Tensor floats = cast<float>(x);
      const nn::GridSampleOptions options{.padding_mode = PadMode::replicate};
      const Tensor expected = saturate_cast<uint8_t>(nn::grid_sample(floats, grid, options));
      CHECK_VALUES(nn::grid_sample(x, grid, options), expected);
      CHECK_VALUES(nn::grid_sample(x.contiguous(), grid, options), expected);
    }
  }
}

TEST_CASE("a point outside the image reads none of it") {
  const Tensor image = full(inf, 1, 1, 2, 2);
  const Tensor grid = tensor({-9.F, 0.F, 0.F, 1e30F}).view(1, 1, 2, 2);
  CHECK_VALUES(nn::grid_sample(image, grid), zeros(1, 1, 1, 2));
}

TEST_CASE("affine_grid") {
  const auto x = sample(2, 2, 3);
  const auto y = sample(1, 3, 4);
  const Torch torch(x, y);
  for (const bool corners : {false, true}) {
    CHECK_WITH_GRADIENT(text("F.affine_grid(x, (2, 1, 3, 4), ", python(corners), ")"),
                        nn::affine_grid(x, {2, 1, 3, 4}, corners));
    CHECK_TORCH(text("F.affine_grid(y, (1, 1, 2, 1, 3), ", python(corners), ")"),
                nn::affine_grid(y, {1, 1, 2, 1, 3}, corners));
  }
  CHECK_TORCH("F.affine_grid(y, (1, 1, 3, 4))", nn::affine_grid(y, {1, 1, 3, 4}));
}

TEST_CASE("deform_conv2d") {
  const auto x = sample(2, 4, 4, 5);
  // The offsets, the weights, the bias and the mask are all parts of `y`.
  const Tensor y = sample(2, 16, 3, 2) / 2;
  const Torch torch(x, y);
  for (const int offsets : {8, 16, 12}) {
    for (const int inputs : {4, 2}) {
      CHECK_WITH_GRADIENT(
          text("torchvision.ops.deform_conv2d(x, y[:, :", offsets, "], y[:, :", inputs,
               ", 1:], y[:, 0, 0, 0], (2, 2), (1, 0), (1, 2), y[:, :", offsets / 2, "])"),
          nn::deform_conv2d(x, y.narrow(1, 0, offsets), y(Slice{}, Slice{0, inputs}, Slice{1}), y(Slice{}, 0, 0, 0),
                            {.stride = 2, .padding = {1, 0}, .dilation = {1, 2}}, y.narrow(1, 0, offsets / 2)));
    }
  }
  const auto weight = sample(3, 4, 2, 2);
  CHECK_VALUES(nn::deform_conv2d(x, zeros(2, 8, 3, 4).eval(), weight), nn::conv2d(x, weight));
}

TEST_CASE("transposed convolutions") {
  const auto x = sample(2, 4, 3, 2);
  const auto y = sample(4, 2, 3, 2);
  const Torch torch(x, y);
  for (const nn::ConvTransposeOptions<2>& options : std::vector<nn::ConvTransposeOptions<2>>{
           {},
           {.stride = 2, .padding = 1, .output_padding = 1},
           {.stride = {3, 1}, .padding = {0, 1}, .groups = 2},
           {.stride = {4, 2}, .output_padding = {1, 2}, .groups = 4, .dilation = {1, 3}},
           {.output_padding = 1},
           {.padding = 2},
           {.groups = 3}}) {
    CHECK_WITH_GRADIENT(text("F.conv_transpose2d(x, y, None, ", options.stride, ", ", options.padding, ", ",
                             options.output_padding, ", ", options.groups, ", ", options.dilation, ")"),
                        nn::conv_transpose2d(x, y, options));
  }
  CHECK_TORCH("F.conv_transpose2d(x[:0], y)", nn::conv_transpose2d(x.narrow(0, 0, 0), y));
  CHECK_TORCH("F.conv_transpose1d(x[0, :, 0], y[..., 0], y[0, 0, 0], 2)",
              nn::conv_transpose1d(x(0, Slice{}, 0), y(ellipsis, 0), y(0, 0, 0), {.stride = 2}));
  CHECK_TORCH("F.conv_transpose3d(x, y.view(2, 2, 2, 3, 2), stride=2, padding=1)",
              nn::conv_transpose3d(x, y.view(2, 2, 2, 3, 2), {.stride = 2, .padding = 1}));
}

TEST_CASE("shuffles, and more pools") {
  const Tensor x = sample(4, 4, 6).round();
  const auto y = sample(1);
  const Torch torch(x, y);
  for (const int factor : {2, 3}) {
    CHECK_TORCH(text("F.pixel_shuffle(x, ", factor, ")"), nn::pixel_shuffle(x, factor));
    CHECK_TORCH(text("F.pixel_unshuffle(x.mT, ", factor, ")"), nn::pixel_unshuffle(x.mT(), factor));
  }
  for (const Shape<2> extents : {Shape{2, 3}, Shape{3, 4}}) {
    CHECK_GRADIENT(text("F.adaptive_max_pool2d(x, ", extents, ")"), nn::adaptive_max_pool2d(x, extents));
  }
  CHECK_TORCH("F.adaptive_avg_pool3d(x[None], (3, 2, 4))", nn::adaptive_avg_pool3d(x(newaxis), {3, 2, 4}));
  for (const float p : {2.F, 0.F, inf}) {
    CHECK_WITH_GRADIENT(text("F.lp_pool2d(x, ", p, ", 3, 2, True)"), nn::lp_pool2d(x, p, {3, 2, true}));
  }
}

TEST_CASE("max_unpool2d") {
  const auto x = sample(2, 2, 3);
  const auto y = sample(1);
  const Tensor z = nn::max_pool2d_with_indices(sample(2, 4, 7), {.kernel = 2}).indices;
  const Torch torch(x, y, z);
  for (const int width : {5, 7, 8}) {
    CHECK_WITH_GRADIENT(text("F.max_unpool2d(x, z, 2, output_size=(4, ", width, "))"),
                        nn::max_unpool2d(x, z, {.kernel = 2, .output_size = {4, width}}));
  }
}

TEST_CASE("the gradient of resizing keeps all its terms where positions are rounded" * doctest::test_suite("cpu")) {
  const auto total = [](auto x) { return nn::interpolate(x, {512 * 35'000}).sum(); };
  CHECK_EQ(sum<double>(std::get<0>(grad(total, ones(1, 1, 35'000)))).item(), 512 * 35'000);
}

TEST_CASE("the gradient of resizing is the same for one line as for many") {
  for (const Interpolation mode : {Interpolation::nearest, Interpolation::linear, Interpolation::bicubic}) {
    for (const int64_t count : {3, 37, 150}) {
      const bool antialias = mode != Interpolation::nearest && count == 37;
      const auto resize = [&](const auto& x) { return nn::interpolate(x, {1, count}, {mode, false, antialias}); };
      const Tensor upstream = sample(1, 1, 1, count);
      const Tensor one = std::get<0>(vjp(resize, upstream, ones(1, 1, 1, 50)));
      const Tensor many = std::get<0>(vjp(resize, upstream.expand(1, 1000, 1, count), ones(1, 1000, 1, 50)));
      CHECK_VALUES(many, one.expand(many.shape()));
    }
  }
}

TEST_CASE("the gradient of shrinking one long line makes no table of its length" * doctest::test_suite("cpu")) {
  const auto shrink = [](const auto& x) { return nn::interpolate(x, {100}, {Interpolation::linear}); };
  CHECK_LT(explain(std::get<0>(vjp(shrink, ones(1, 1, 100), ones(1, 1, 100'000)))).temporary_bytes, 10'000);
}

TEST_CASE("a point outside an image takes no NaN from its border") {
  const Tensor image = ones(1, 1, 3, 3);
  image(0, 0, 0, 1) = test::nan;
  const auto total = [&](auto grid) { return nn::grid_sample(image, grid).sum(); };
  CHECK_VALUES(std::get<0>(grad(total, tensor({0.1F, -5.F}).reshape(1, 1, 1, 2))), zeros(1, 1, 1, 2));
}

TEST_CASE("the 16-bit gradient of nearest resizing is rounded once") {
  const Tensor across = tensor({2048.F, -2048.F, 1.F, 1.F}).reshape(1, 1, 2, 2);
  const auto doubled = [](auto x) { return nn::interpolate(x, {2, 2}); };
  for (const Tensor<float, 4>& each : {across, across.mT()})
    CHECK_VALUES(std::get<0>(vjp(doubled, cast<Half>(each), ones<Half>(1, 1, 1, 1))), full<Half>(2, 1, 1, 1, 1));
}
