// Rewrites that depend on where the elements lie: short rows, long windows, and weights in another order.
#include <algorithm>
#include <numeric>
#include <span>

#include "support/plans.hpp"

using namespace test;

namespace {

bool mentions(const Expression auto& x, const char* part) { return explain(x).loops.find(part) != std::string::npos; }

/// The taps of all the reductions in an expression's plan.
int64_t taps_of(const Expression auto& x) {
  const auto plan = plan_of(x);
  int64_t taps = 0;
  for (const detail::Stage& stage : plan->stages) taps += stage.reduces() ? stage.taps() : 0;
  return taps;
}

}  // namespace

TEST_CASE_TEMPLATE("groups of channels that come last agree with a plain loop", T, float, double) {
  for (const int64_t channels : {2, 3, 10, 16, 31}) {
    for (const int64_t groups : {2, 7, 32}) {
      const Tensor x = sample<T>(2, 41, groups, channels);
      const Tensor<T, 4> sums = zeros<T>(2, 1, groups, 1), tops = full<T>(-inf, 2, 1, groups, 1);
      const Tensor<T, 4> variances = sums.clone(), centred = x.clone();
      const auto count = static_cast<T>(41 * channels);
      const auto group_of = [&](int64_t i) { return i / (x.numel() / 2) * groups + i / channels % groups; };
      for (int64_t i = 0; i < x.numel(); ++i) {
        sums.data()[group_of(i)] += x.data()[i];
        tops.data()[group_of(i)] = std::max(tops.data()[group_of(i)], x.data()[i]);
      }
      for (int64_t i = 0; i < x.numel(); ++i) {
        centred.data()[i] -= sums.data()[group_of(i)] / count;
        variances.data()[group_of(i)] += centred.data()[i] * centred.data()[i] / (count - 1);
      }
      CHECK_VALUES(x.amax(1, 3, keepdim), tops);
      CHECK_VALUES(x.var(1, 3, keepdim), variances);
      CHECK_VALUES(x - x.mean(1, 3, keepdim), centred);
    }
  }
}

TEST_CASE("short rows are reduced last, and a value for each is spread along it") {
  const Tensor x = empty(64, 196, 32, 3);
  CHECK(mentions(x.var(1, 3), "over [196]"));
  CHECK(mentions(x - empty(64, 1, 32, 1), "copy(in1)"));
  CHECK_FALSE(mentions(x - empty(64, 196, 32, 1), "copy("));
}

TEST_CASE("windows of any length agree with a plain loop, and long ones take few taps") {
  const Tensor x = sample(3000);
  Random random(5);
  for (int round = 0; round < 60; ++round) {
    const int64_t size = random.between(2, round < 30 ? 100 : 2500);
    const int64_t step = random.one_in(2) ? 1 : random.between(2, 20);
    const auto windows = x.unfold(0, size, step);
    const Tensor sums = empty(windows.size(0)), variances = empty(windows.size(0));
    for (int64_t i = 0; i < sums.numel(); ++i) {
      const std::span<const float> window(x.data() + i * step, size);
      const double sum = std::accumulate(window.begin(), window.end(), 0.0);
      const double squares = std::inner_product(window.begin(), window.end(), window.begin(), 0.0);
      const auto count = static_cast<double>(size);
      sums.at(i) = static_cast<float>(sum);
      variances.at(i) = static_cast<float>((squares - sum * sum / count) / (count - 1));
    }
    INFO(size, " by ", step);
    CHECK_VALUES(windows.sum(1), sums);
    CHECK_VALUES(windows.var(1), variances);
  }
  for (const int64_t size : {997, 1000}) {
    const auto windows = empty(1 << 20).unfold(0, size, 1);
    CHECK_LE(taps_of(windows.sum(1)), 40);
    CHECK_LE(taps_of(windows.var(1)), 80);
  }
}

TEST_CASE("convolutions with channels last agree with a plain loop") {
  constexpr int64_t channels = 48;
  const Tensor x = sample(2, 11, 12, channels);
  const Tensor weights = sample(channels, channels, 3, 3);
  const Tensor own_weights = weights.diagonal(0, 0, 1).permute(2, 0, 1).unsqueeze(1).contiguous();
  const Tensor dense = zeros(2, channels, 9, 10), depthwise = zeros(2, channels, 9, 10);
  for (int64_t i = 0; i < dense.numel(); ++i) {
    const int64_t filter = i / 90 % channels;
    for (int64_t tap = 0; tap < channels * 9; ++tap) {
      const float term = x.at(i / 90 / channels, i / 10 % 9 + tap / 3 % 3, i % 10 + tap % 3, tap / 9) *
                         weights.data()[filter * channels * 9 + tap];
      dense.data()[i] += term;
      if (tap / 9 == filter) depthwise.data()[i] += term;
    }
  }
  const auto last = [](const auto& y) { return y.permute(0, 2, 3, 1); };
  const Tensor first = x.permute(0, 3, 1, 2);
  CHECK_VALUES(last(nn::conv2d(first, weights)), last(dense));
  CHECK_VALUES(last(nn::conv2d(first, own_weights, {.groups = channels})), last(depthwise));
}

TEST_CASE("a roll does not make the tiles of its reader small") {
  const Tensor x = empty(1024, 1024);
  const int64_t tiles = plan_of(x + x.flip(0) + x.flip(1))->nests[0].tiles;
  CHECK_LE(plan_of(x + x.roll(1, 0) + x.roll(-1, 0))->nests[0].tiles, 2 * tiles);
}
