// Convolutions and pools of random geometry and layout, against plain loops. Their rows are longer than those of the
// random graphs, and so fill several groups of vectors, or else their planes are small and many. PLEAT_LAYERS sets how
// many.
#include <algorithm>
#include <array>
#include <pleat/ir/loop_steps.hpp>
#include <string>

#include "support/plans.hpp"

using namespace test;

namespace {

using StoredImages = Tensor<float, 4>;

/// Small integers, whose sums are exact, with the channels first or last, and often with gaps between the rows.
StoredImages random_images(Random& random, const Shape<4>& shape) {
  const auto [items, channels, height, width] = shape;
  const int64_t pitch = width + (random.one_in(4) ? 3 : 0);
  const bool is_last = random.one_in(2);
  const StoredImages all = is_last ? empty(items, height, pitch, channels) : empty(items, channels, height, pitch);
  std::generate_n(all.data(), all.numel(), [&] { return random.between(-3, 3); });
  return (is_last ? all.permute(0, 3, 1, 2) : all).narrow(3, 0, width);
}

struct RandomWindows {
  explicit RandomWindows(Random& random) : has_small_planes(random.one_in(3)) {
    for (const int axis : {0, 1}) {
      kernel[axis] = random.between(1, random.one_in(3) ? 11 : 4);
      stride[axis] = random.one_in(2) ? 1 : random.between(1, 5);
      dilation[axis] = random.one_in(4) ? random.between(2, 3) : 1;
      padding[axis] = random.between(0, kernel[axis] / 2);
      const int64_t span = (kernel[axis] - 1) * dilation[axis] + 1;
      extents[axis] = has_small_planes ? std::max<int64_t>(span - 2 * padding[axis], 1) + random.below(8)
                                       : span + random.below(axis == 1 && !random.one_in(4) ? 140 : 24);
      counts[axis] = (extents[axis] + 2 * padding[axis] - span) / stride[axis] + 1;
      spare[axis] = (extents[axis] + 2 * padding[axis] - span) % stride[axis];
    }
  }

  /// Calls `use` with the row and the column of each tap of a window that is inside, and then with those in the image.
  void for_each_tap(int64_t row, int64_t column, const auto& use) const {
    for (int64_t a = 0; a < kernel[0]; ++a) {
      for (int64_t b = 0; b < kernel[1]; ++b) {
        const int64_t i = row * stride[0] + a * dilation[0] - padding[0];
        const int64_t j = column * stride[1] + b * dilation[1] - padding[1];
        if (i >= 0 && i < extents[0] && j >= 0 && j < extents[1]) use(a, b, i, j);
      }
    }
  }

  void for_each_window(int64_t items, int64_t channels, const auto& use) const {
    for (int64_t plane = 0; plane < items * channels; ++plane) {
      for (int64_t at = 0; at < counts[0] * counts[1]; ++at)
        use(plane / channels, plane % channels, at / counts[1], at % counts[1]);
    }
  }

  bool has_small_planes;
  Shape<2> kernel, stride, dilation, padding, extents, counts, spare;
};

const uint64_t layer_count = setting("PLEAT_LAYERS", 90);

}  // namespace

TEST_CASE("convolutions, their gradients and their transposes agree with a plain loop") {
  for (uint64_t seed = 0; seed < layer_count; ++seed) {
    Random random(seed);
    const RandomWindows own(random);
    const bool is_depthwise = random.one_in(2);
    const int64_t groups = is_depthwise ? random.between(1, 20) : random.between(1, 2);
    const int64_t inputs = is_depthwise ? 1 : random.between(1, random.one_in(2) ? 4 : 18);
    const int64_t outputs = random.between(1, is_depthwise ? 1 + random.below(2) : 18);
    const int64_t items = random.between(1, own.has_small_planes ? 20 : 2);
    const StoredImages x = random_images(random, {items, groups * inputs, own.extents[0], own.extents[1]});
    const StoredImages w = random_images(random, {groups * outputs, inputs, own.kernel[0], own.kernel[1]});
    const StoredImages g = random_images(random, {items, groups * outputs, own.counts[0], own.counts[1]});

    const auto [y, dx, dw] = eval(zeros_like(g), zeros_like(x), zeros_like(w));
    own.for_each_window(items, groups * outputs, [&, y = y, dx = dx, dw = dw](auto n, auto o, auto row, auto column) {
      own.for_each_tap(row, column, [&](auto a, auto b, auto i, auto j) {
        for (int64_t k = 0, c = o / outputs * inputs; k < inputs; ++k, ++c) {
          y.at(n, o, row, column) += x.at(n, c, i, j) * w.at(o, k, a, b);
          dx.at(n, c, i, j) += g.at(n, o, row, column) * w.at(o, k, a, b);
          dw.at(o, k, a, b) += g.at(n, o, row, column) * x.at(n, c, i, j);
        }
      });
    });

    INFO("seed ", seed);
    const auto layer = [&](const auto& images, const auto& filters) {
      return nn::conv2d(images, filters,
                        {.stride = own.stride, .padding = own.padding, .dilation = own.dilation, .groups = groups});
    };
    const auto written = [&](const auto& result) { return random_images(random, result.shape()).copy_(result); };
    const auto [lazy_dx, lazy_dw] = vjp(layer, g, x, w);
    const auto [both_dx, both_dw] = eval(lazy_dx, lazy_dw);
    CHECK(written(layer(x, w)).equal(y));
    CHECK(written(lazy_dx).equal(dx));
    CHECK(both_dx.equal(dx));
    CHECK(both_dw.equal(dw));
    CHECK(written(nn::conv_transpose2d(g, w,
                                       {.stride = own.stride,
                                        .padding = own.padding,
                                        .output_padding = own.spare,
                                        .groups = groups,
                                        .dilation = own.dilation}))
              .equal(dx));
  }
}

TEST_CASE("max pools and their gradients agree with a plain loop") {
  for (uint64_t seed = 0; seed < layer_count; ++seed) {
    Random random(seed);
    const RandomWindows own(random);
    const int64_t channels = random.between(1, 20);
    const StoredImages x = random_images(random, {1, channels, own.extents[0], own.extents[1]});
    const StoredImages g = random_images(random, {1, channels, own.counts[0], own.counts[1]});

    const StoredImages y = full_like(g, -inf);
    const StoredImages dx = zeros_like(x);
    own.for_each_window(1, channels, [&](auto n, auto c, auto row, auto column) {
      float* winner = nullptr;
      own.for_each_tap(row, column, [&](auto /*a*/, auto /*b*/, auto i, auto j) {
        if (x.at(n, c, i, j) <= y.at(n, c, row, column)) return;
        y.at(n, c, row, column) = x.at(n, c, i, j);
        winner = &dx.at(n, c, i, j);
      });
      if (winner != nullptr) *winner += g.at(n, c, row, column);
    });

    INFO("seed ", seed);
    const auto layer = [&](const auto& images) {
      return nn::max_pool2d(images, {own.kernel, own.stride, own.padding, own.dilation});
    };
    const auto written = [&](const auto& result) { return random_images(random, result.shape()).copy_(result); };
    CHECK(written(layer(x)).equal(y));
    CHECK(written(std::get<0>(vjp(layer, g, x))).equal(dx));
  }
}

TEST_CASE("the gradients of a depthwise convolution on small planes load whole vectors of planes") {
  const auto check = [](const Expression auto& gradient) {
    INFO(explain(gradient));
    const auto plan = plan_of(gradient);
    const auto sums = std::ranges::find_if(plan->stages, &detail::Stage::reduces);
    REQUIRE(sums != plan->stages.end());
    const int inner = sums->inner_axis();
    CHECK_GE(sums->extents[inner], 64);
    const detail::LoopSteps loops(plan->stages, *sums);
    CHECK((loops.of(0)[inner] == 1 || loops.of(1)[inner] == 1));
  };
  const int64_t widest = detail::CpuTarget{}.vector_width - 1;
  for (const auto& [kernel, stride, dilation] : {std::array{3, 1, 1}, {5, 1, 1}, {3, 2, 1}, {3, 1, 2}}) {
    for (int64_t width = 3; width <= widest; ++width) {
      const nn::ConvOptions<2> options{stride, kernel / 2 * dilation, dilation, 64};
      const auto layer = [&](const auto& images, const auto& filters) { return nn::conv2d(images, filters, options); };
      const StoredImages x = empty(200, 64, width, width), w = ones(64, 1, kernel, kernel);
      const auto [dx, dw] = vjp(layer, empty_like(layer(x, w)), x, w);
      check(dx);
      check(dw);
    }
  }
}
