// Folds that compute their own windows, and products that keep an operand packed. Their terms are exact in any order.
#include <algorithm>
#include <cmath>
#include <random>

#include "support/plans.hpp"

using namespace test;

namespace {

/// How the one loop nest of a matrix product runs that product.
detail::StageTiling product_tiling(const detail::CpuPlan& plan) {
  REQUIRE_EQ(plan.nests.size(), 1);
  const detail::LoopNest& nest = plan.nests[0];
  const auto product = std::ranges::find_if(nest.stages, &detail::Stage::is_gemm);
  REQUIRE(product != nest.stages.end());
  return nest.tilings[product - nest.stages.begin()];
}

}  // namespace

TEST_CASE_TEMPLATE("a fold of a map is one stage, and agrees with a plain loop", T, float, double) {
  for (const int64_t step : {1, 2, 3}) {
    for (const int64_t width : {5, 17, 71}) {
      const int64_t size = 2 * step + 1;
      const Tensor<T, 2> x = cast<T>(arange(9 * width) % 7).reshape(9, width);
      const Tensor<T, 2> taper = cast<T>(arange(size * size) % 5).reshape(size, size);
      x.at(4, 2) = std::nan("");
      const int64_t rows = 8 * step + size;
      const int64_t columns = (width - 1) * step + size;
      const Tensor<T, 2> expected = zeros<T>(rows, columns);
      for (int64_t at = 0; at < x.numel() * taper.numel(); ++at) {
        const auto [window, tap] = std::div(at, taper.numel());
        expected.at(window / width * step + tap / size, window % width * step + tap % size) +=
            x.data()[window] * taper.data()[tap];
      }
      const auto folded = (x(ellipsis, newaxis, newaxis) * taper).fold(1, columns, step).fold(0, rows, step);
      INFO(explain(folded));
      CHECK_VALUES(folded, expected);
      if (width > 70) CHECK_NE(explain(folded).loops.find("fold(mul(in0, in1))"), std::string::npos);
    }
  }
}

TEST_CASE("a fold's middle and its borders meet, for any steps, dilations and layout") {
  std::mt19937 random(1);
  const auto up_to = [&](int64_t most) { return 1 + static_cast<int64_t>(random() % most); };
  for (int round = 0; round < 200; ++round) {
    const Shape<2> windows{up_to(20), up_to(200)};
    const Shape<2> size{up_to(5), up_to(5)};
    const Shape<2> step{up_to(3), up_to(3)};
    const Shape<2> dilation{up_to(2), up_to(2)};
    const auto length = [&](int i) { return (windows[i] - 1) * step[i] + (size[i] - 1) * dilation[i] + 1; };
    const auto counting = cast<float>(arange(windows[0] * windows[1]) % 7);
    const Tensor<float, 2> upright = counting.reshape(windows[0], windows[1]);
    const Tensor<float, 2> turned = counting.reshape(windows[1], windows[0]);
    const Tensor<float, 2> x = round % 4 == 0 ? turned.transpose(0, 1) : upright;
    const Tensor<float, 2> taper = cast<float>(arange(size[0] * size[1]) % 5).reshape(size[0], size[1]);
    const Tensor<float, 2> expected = zeros(length(0), length(1));
    for (int64_t at = 0; at < x.numel() * taper.numel(); ++at) {
      const auto [row, column] = std::div(at / taper.numel(), windows[1]);
      const auto [down, across] = std::div(at % taper.numel(), size[1]);
      expected.at(row * step[0] + down * dilation[0], column * step[1] + across * dilation[1]) +=
          x.at(row, column) * taper.at(down, across);
    }
    const auto fold = [&](const auto& terms) {
      return terms.fold(1, length(1), step[1], dilation[1]).fold(0, length(0), step[0], dilation[0]);
    };
    INFO(round);
    CHECK_VALUES(fold(x(ellipsis, newaxis, newaxis) * taper), expected);
    CHECK_VALUES(fold(eval(x(ellipsis, newaxis, newaxis) * taper)), expected);
  }
}

TEST_CASE("a cast to the same type is no stage") {
  CHECK_FALSE(mentions(cast<float>(empty(500, 500)).unfold(1, 3, 1).sum(2), "cast"));
}

TEST_CASE("a depthwise transposed convolution is one fold, which computes its products") {
  const auto y = nn::conv_transpose2d(empty(2, 16, 40, 40), empty(16, 1, 3, 3), {.stride = 2, .groups = 16});
  CHECK(mentions(y, "fold(mul(in0, in1)) over [3, 3]"));
}

TEST_CASE("weights that stay packed are read again by the next evaluation") {
  const Tensor x = cast<float>(arange(6000 * 500) % 3).reshape(6000, 500);
  const Tensor<float, 2> weights = ones(500, 24);
  const auto product = matmul(x, weights);
  REQUIRE_EQ(product_tiling(*plan_of(product)).kept_operand, 1);
  CHECK_VALUES(product, x.sum(1, keepdim).expand(6000, 24));
  weights.copy_(arange(24));
  CHECK_VALUES(product, x.sum(1, keepdim) * arange(24));
}

TEST_CASE("a product reads the patches of large images where they are") {
  const Tensor x = cast<float>(arange(3 * 368 * 304) % 5).reshape(1, 3, 368, 304);
  const auto patches = nn::unfold(x, {.kernel = 16, .stride = 16}).transpose(1, 2);
  const Tensor<float, 2> weights = cast<float>(arange(96)).expand(768, 96).contiguous();
  const auto plan = plan_of(matmul(patches, weights));
  CHECK(product_tiling(*plan).fetches_left);
  CHECK_EQ(plan->stages.size(), 3);  // two loads, and the product
  CHECK_VALUES(matmul(patches, weights), patches.sum(-1, keepdim) * arange(96));
}

TEST_CASE("a tall matrix of a few columns is multiplied by its transpose as a matrix product") {
  const Tensor x = cast<float>(arange(50'000 * 6) % 7).reshape(50'000, 6);
  const auto gram = matmul(x.t(), x);
  // Narrow vectors are filled by the columns as they are.
  if (detail::lanes > 6) CHECK_NE(explain(gram).loops.find("a matrix product"), std::string::npos);
  const Tensor expected = zeros(6, 6);
  for (int64_t at = 0; at < x.numel() * 6; ++at)
    expected.at(at / 6 % 6, at % 6) += x.data()[at / 6] * x.at(at / 36, at % 6);
  CHECK_VALUES(gram, expected);
  // Where the terms are adjacent, vectors run along them.
  const Tensor wide = x.t().contiguous();
  CHECK_EQ(explain(matmul(wide, wide.t())).loops.find("a matrix product"), std::string::npos);
}

TEST_CASE("the gradient of a convolution with few filters agrees with a plain loop, whatever is infinite") {
  for (const int infinite : {0, 1, 2}) {
    const Tensor weights = cast<float>(arange(2 * 20 * 9) % 5).reshape(2, 20, 3, 3);
    const Tensor upstream = cast<float>(arange(2 * 26 * 26) % 7 + 1).reshape(2, 26, 26);
    if (infinite == 1) weights.at(1, 3, 0, 2) = inf;
    if (infinite == 2) upstream.at(0, 0, 5) = inf;
    const Tensor expected = zeros(20, 30, 30);
    for (int64_t at = 0; at < upstream.numel() * 20 * 9; ++at) {
      const auto [place, tap] = std::div(at, int64_t{20} * 9);
      const auto [filter, pixel] = std::div(place, int64_t{26} * 26);
      expected.at(tap / 9, pixel / 26 + tap / 3 % 3 * 2, pixel % 26 + tap % 3 * 2) +=
          upstream.data()[place] * weights.data()[filter * 20 * 9 + tap];
    }
    const auto layer = [&](const auto& x) { return nn::conv2d(x, weights, {.dilation = 2}); };
    const auto [gradient] = vjp(layer, upstream, zeros(20, 30, 30).eval());
    CHECK_VALUES(gradient, expected);
    CHECK_EQ(explain(gradient).loops.find("fold(") == std::string::npos, infinite != 1);
  }
}

TEST_CASE("a few columns of a long table are reduced as long rows") {
  const Tensor x = cast<float>(arange(20'011 * 7) % 11).reshape(20'011, 7);
  const Tensor expected = zeros(7);
  for (int64_t at = 0; at < x.numel(); ++at) expected.at(at % 7) += x.data()[at] - static_cast<float>(at % 7);
  CHECK_VALUES((x - cast<float>(arange(7)).eval()).sum(0), expected);
  const Tensor wider = cast<float>(arange(20'011 * 13) % 13).reshape(20'011, 13);
  CHECK_VALUES(wider.sum(0), cast<float>(arange(13)) * 20'011);
  CHECK_VALUES(wider.var(0), zeros(13));
}

TEST_CASE("a long chain of products is cut into nests of a few") {
  const Tensor<float, 2> shift = eye(32).roll(1, 1);
  const Tensor x = sample(64, 32);
  auto chain = einsum<"ij,jk->ik">(x, shift);
  for (int round = 1; round < 40; ++round) chain = einsum<"ij,jk->ik">(chain, shift);
  const auto plan = plan_of(chain);
  for (const detail::LoopNest& nest : plan->nests)
    CHECK_LE(std::ranges::count_if(nest.members, [&](int id) { return nest.stages[id].is_gemm(); }), 4);
  CHECK_VALUES(chain, x.roll(8, 1));
}

TEST_CASE("the terms of a sum share one gradient, and that of a roll is a roll") {
  const auto count_stages = [](const auto& function, detail::StageKind kind) {
    const auto plan = plan_of(std::get<0>(vjp(function, empty(64, 64), empty(64, 64))));
    return std::count_if(plan->stages.begin(), plan->stages.end(),
                         [&](const auto& stage) { return stage.kind == kind; });
  };
  // One gradient, and one sum of its three copies.
  CHECK_EQ(count_stages([](const auto& x) { return (x + x.t() + x.flip(0)).square(); }, detail::StageKind::compute), 2);
  CHECK_EQ(count_stages([](const auto& x) { return x.roll(-1, 1); }, detail::StageKind::pad), 1);
}

TEST_CASE("the gradients of a tensor's channels are joined, and not padded and added") {
  const Tensor x = sample(50, 3);
  const auto product = [](const auto& of) { return of.select(1, 0) * of.select(1, 1) + of.select(1, 2); };
  const auto gradient = std::get<0>(vjp(product, ones(50), x));
  const auto plan = plan_of(gradient);
  for (const auto& stage : plan->stages) CHECK(stage.kind != detail::StageKind::pad);
  const Tensor expected = ones(50, 3);
  for (int row = 0; row < 50; ++row) {
    for (int channel = 0; channel < 2; ++channel) expected.at(row, channel) = x.at(row, 1 - channel);
  }
  CHECK_VALUES(gradient, expected);
}
