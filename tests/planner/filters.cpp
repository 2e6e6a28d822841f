// Weighted sums of windows against plain loops, at sizes that let a kernel slide. Their terms are exact in any order.
#include <cmath>

#include "support/plans.hpp"

using namespace test;

namespace {

template <class T>
void check_filter(const Tensor<T, 3>& x, const Tensor<T, 3>& weights, int64_t step, int64_t dilation) {
  const auto windows = x.unfold(1, weights.size(1), step, dilation).unfold(2, weights.size(2), step, dilation);
  const auto taps = weights(Slice{}, newaxis, newaxis);
  const auto [planes, rows, columns, height, width] = windows.shape();
  INFO(x.shape(), " under ", weights.shape(), " by ", step, ", ", dilation);
  const auto products = empty<T>(planes, rows, columns);
  const auto distances = empty<T>(planes, rows, columns);
  for (int64_t at = 0; at < products.numel(); ++at) {
    const int64_t plane = at / columns / rows;
    T product = 0;
    T distance = 0;
    for (int64_t i = 0; i < weights.size(1); ++i) {
      for (int64_t j = 0; j < weights.size(2); ++j) {
        const T value = x.at(plane, at / columns % rows * step + i * dilation, at % columns * step + j * dilation);
        product += value * weights.at(plane, i, j);
        distance += std::abs(value - weights.at(plane, i, j));
      }
    }
    products.data()[at] = product;
    distances.data()[at] = distance;
  }
  CHECK(equal(cast<T>((windows * taps).sum(-2, -1)), products));
  CHECK(equal(cast<T>((taps * windows).sum(-2, -1)), products));
  CHECK(equal(cast<T>(abs(windows - taps).sum(-2, -1)), distances));
}

}  // namespace

TEST_CASE_TEMPLATE("filters of images agree with a plain loop", T, float, double) {
  Random random(1);
  for (int round = 0; round < 60; ++round) {
    const int64_t planes = random.one_in(3) ? 17 : random.between(2, 3);
    const Tensor x = sample<T>(planes, random.between(21, 50), random.between(21, 110));
    const Tensor channels_last = x.permute(1, 2, 0).contiguous().permute(2, 0, 1);
    const Tensor weights = sample<T>(planes, random.between(1, 11), random.between(1, 5));
    const int64_t step = random.between(1, 3);
    check_filter<T>(round % 3 == 0 ? channels_last : x, weights, step, random.one_in(4) ? 2 : 1);
  }
}

TEST_CASE_TEMPLATE("long filters of signals agree with a plain loop", T, float, double) {
  Random random(2);
  for (int round = 0; round < 60; ++round) {
    const Tensor x = sample<T>(2, 1, random.between(600, 1500));
    const Tensor weights = sample<T>(2, 1, random.between(12, 280));
    const int64_t step = random.one_in(2) ? 1 : random.between(2, 7);
    check_filter<T>(x, weights, step, random.one_in(4) ? 2 : 1);
  }
}

TEST_CASE("a few filters of many channels agree with a plain loop") {
  const Tensor x = sample(5, 21, 37);
  const Tensor weights = sample(6, 5, 3, 3);
  const Tensor expected = zeros(6, 19, 35);
  for (int64_t at = 0; at < expected.numel(); ++at) {
    for (int tap = 0; tap < 45; ++tap) {
      expected.data()[at] +=
          x.at(tap / 9, at / 35 % 19 + tap / 3 % 3, at % 35 + tap % 3) * weights.data()[at / 35 / 19 * 45 + tap];
    }
  }
  CHECK(equal(nn::conv2d(x, weights), expected));
}

TEST_CASE("a correlation of small planes agrees with a plain loop") {
  const Tensor a = sample(40, 7, 7);
  const Tensor b = sample(40, 13, 13);
  const Tensor expected = zeros(7, 7, 7, 7);
  for (int at = 0; at < 49 * 49; ++at) {
    const int row = at / 49 / 7;
    const int column = at / 49 % 7;
    for (int channel = 0; channel < 40; ++channel)
      expected.data()[at] += a.at(channel, row, column) * b.at(channel, row + at / 7 % 7, column + at % 7);
  }
  CHECK(equal((a(ellipsis, newaxis, newaxis) * b.unfold(1, 7, 1).unfold(2, 7, 1)).sum(0), expected));
}

TEST_CASE("a NaN spoils only the filtered windows that it is in") {
  const Tensor x = ones(40, 400);
  x.at(20, 200) = test::nan;
  CHECK_EQ((x.unfold(0, 5, 1).unfold(1, 3, 1) * sample(5, 3)).sum(-2, -1).isnan().sum().item(), 15);
  CHECK_EQ((x.unfold(0, 6, 2).unfold(1, 4, 2) * sample(6, 4)).sum(-2, -1).isnan().sum().item(), 6);
  CHECK_EQ((x.unfold(1, 50, 1) * sample(50)).sum(-1).isnan().sum().item(), 50);
  CHECK_EQ((x.unfold(1, 50, 3) * sample(50)).sum(-1).isnan().sum().item(), 16);
}

TEST_CASE("a sum has the same bits in any tile") {
  const Tensor x = sample(90, 300) / 3;
  const auto check = [](const auto& sums) {
    const Tensor whole = sums;
    for (const int64_t outputs : {3, 50, 700}) {
      detail::CpuTarget target;
      target.tile_outputs = outputs;
      CHECK(eval_for(target, sums).equal(whole));
    }
  };
  for (const int64_t step : {1, 2}) {
    for (const auto& [rows, columns] : {std::pair{3, 3}, {9, 5}, {1, 40}})
      check((x.unfold(0, rows, step).unfold(1, columns, step) * (sample(rows, columns) / 7).eval()).sum(2, 3));
  }
  check(x.sum(1));
}
