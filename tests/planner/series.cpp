#include "support/plans.hpp"

using namespace test;

namespace {

/// The cycles that the planner expects of an expression.
double work_of(const Expression auto& x) {
  double cycles = 0;
  for (const auto plan = plan_of(x); const detail::LoopNest& nest : plan->nests) cycles += nest.cycles;
  return cycles;
}

}  // namespace

TEST_CASE("a rolling statistic stores nothing, and its work hardly grows with the window") {
  const Tensor x = empty<float>(1'000'000);
  const auto check = [&](const auto& statistic) {
    const auto over = [&](int taps) { return statistic(x.unfold(0, taps, 1)); };
    CHECK_LT(work_of(over(2000)), 2 * work_of(over(200)));
    CHECK_EQ(explain(over(2000)).temporary_bytes, 0);
    CHECK_LT(explain(over(20'000)).temporary_bytes, 16 * x.numel());
  };
  check([](const auto& windows) { return windows.argmax(-1); });
  check([](const auto& windows) { return windows.median(-1); });
}

TEST_CASE("windows share their work whatever their stride, dilation and direction") {
  const Tensor x = empty<float>(1'000'000);
  const auto check = [&](const auto& statistic) {
    const double plain = work_of(statistic(x.unfold(0, 1000, 1)));
    for (const auto& [step, dilation] : {std::pair{2, 1}, {7, 1}, {1, 3}})
      CHECK_LT(work_of(statistic(x.unfold(0, 1000, step, dilation))), 2 * plain);
    CHECK_LT(work_of(statistic(x.unfold(0, 1000, 1).flip(1))), 2 * plain);
  };
  check([](const auto& windows) { return windows.sum(-1); });
  check([](const auto& windows) { return windows.argmax(-1); });
  check([](const auto& windows) { return windows.median(-1); });
}

TEST_CASE("the columns of a table are not taken for dilated windows") {
  CHECK_FALSE(mentions(empty(500, 16).argmax(0), "aggregate"));
}

TEST_CASE("the gradient of a long window's sum takes little more work than that of a short one's") {
  const Tensor x = empty<float>(1'000'000);
  for (const int step : {1, 10}) {
    const auto gradient = [&](int taps) {
      const auto energy = [&](const auto& all) { return all.unfold(0, taps, step).square().sum(-1); };
      return get<0>(vjp(energy, empty(energy(x).shape()), x));
    };
    CHECK_LT(work_of(gradient(2003)), 2 * work_of(gradient(200)));
  }
}

TEST_CASE("the work for the gradient of a rolling product, or of a sum of them, hardly grows with the window") {
  const Tensor x = zeros(1'000'000), y = zeros(1'000'000);
  const auto check = [&](const auto& statistic) {
    const auto over = [&](int taps) {
      const auto rolled = [&](const auto& own) { return statistic(own.unfold(0, taps, 1), y.unfold(0, taps, 1)); };
      return get<0>(vjp(rolled, x(Slice{taps - 1}), x));
    };
    CHECK_LT(work_of(over(2000)), 2 * work_of(over(200)));
  };
  check([](const auto& a, const auto& b) { return (a * b).mean(-1); });
  check([](const auto& a, const auto& /*b*/) { return (exp(a) * a).sum(-1) / exp(a).sum(-1); });
}

TEST_CASE("the gradients of products over windows agree with a plain loop") {
  const Tensor x = sample<double>(23, 41), y = x.flip(1).eval();
  for (const auto& geometry : {std::array{3, 1, 1}, {9, 1, 1}, {17, 1, 1}, {9, 2, 1}, {5, 1, 3}}) {
    const int size = geometry[0], step = geometry[1], dilation = geometry[2];
    const auto windows = [&](const auto& image) {
      return image.unfold(0, size, step, dilation).unfold(1, size, step, dilation);
    };
    const auto layer = [&](const auto& own) {
      const auto a = windows(own);
      return (a * windows(y)).sum(-2, -1) + (a * a).sum(-2, -1) * (exp(a) * a).sum(-2, -1);
    };
    const Tensor squares = (windows(x) * windows(x)).sum(-2, -1), tilted = (exp(windows(x)) * windows(x)).sum(-2, -1);
    const Tensor upstream = sample<double>(squares.shape()), expected = zeros<double>(23, 41);
    for (int64_t place = 0; place < upstream.numel(); ++place) {
      for (int tap = 0; tap < size * size; ++tap) {
        const int64_t i = place / upstream.size(1) * step + int64_t{tap / size} * dilation;
        const int64_t j = place % upstream.size(1) * step + int64_t{tap % size} * dilation;
        const double a = x.at(i, j);
        expected.at(i, j) += upstream.data()[place] * (y.at(i, j) + 2 * a * tilted.data()[place] +
                                                       squares.data()[place] * std::exp(a) * (a + 1));
      }
    }
    INFO(size, " taps by ", step, ", ", dilation, " apart");
    CHECK_VALUES(get<0>(vjp(layer, upstream, x)), expected);
  }
}

TEST_CASE("the variance of long windows costs no more down a narrow table than along one series") {
  const double plain = work_of(empty(400'000).unfold(0, 1024, 1).var(-1));
  for (const int64_t columns : {2, 7, 17})
    CHECK_LT(work_of(empty(400'000 / columns, columns).unfold(0, 1024, 1).var(-1)), 2 * plain);
}

TEST_CASE("windows of two axes share their rows, or are read in place") {
  const Tensor image = empty<float>(1000, 1000);
  const auto windows = [&](int size) { return image.unfold(0, size, 1).unfold(1, size, 1); };
  CHECK_LT(work_of(windows(40).nanmean(-2, -1)), 2 * work_of(windows(10).nanmean(-2, -1)));
  CHECK_LT(work_of(windows(40).flatten(2_c).nanmean(-1)), 2 * work_of(windows(10).nanmean(-2, -1)));
  CHECK_EQ(plan_of(windows(5).median(-2, -1))->stages.size(), 2);
}

TEST_CASE("a recurrence whose states are summed does not store them") {
  const Tensor gains = empty<float>(2, 1024, 512, 1);
  const Tensor rates = empty<float>(16);
  CHECK_EQ(explain(linear_recurrence(gains * rates, gains, 1).sum(-1)).temporary_bytes, 0);
}

TEST_CASE("the gradients of a state-space layer share their scans") {
  const auto layer = [](const auto& u, const auto& step, const auto& rates, const auto& in, const auto& out) {
    const auto gains = (step.unsqueeze(-1) * rates).exp();
    return (linear_recurrence(gains, (step * u).unsqueeze(-1) * in.unsqueeze(2), 1) * out.unsqueeze(2)).sum(-1);
  };
  const auto signal = [] { return empty(2, 1024, 512); };
  const auto gradients =
      vjp(layer, signal(), signal(), signal(), empty(512, 16), empty(2, 1024, 16), empty(2, 1024, 16));
  const Plan plan = std::apply([](const auto&... each) { return explain(each...); }, gradients);
  INFO(plan);
  CHECK_LE(plan.passes, 3);
  constexpr int64_t bytes_of_states = 2 * 1024 * 512 * 16 * 4;
  CHECK_LT(plan.temporary_bytes, 2 * bytes_of_states);
}

TEST_CASE("the work of a rolling statistic's gradient hardly grows with the window") {
  const auto work = [](const auto& function, const auto& x) {
    return work_of(std::get<0>(vjp(function, empty(function(x).shape()), x)));
  };
  const auto check = [&](const auto& statistic) {
    const auto over = [&](int64_t down, int64_t across) {
      return work([&](const auto& x) { return statistic(x.unfold(0, down, 1).unfold(1, across, 1)); },
                  down > 1 ? empty(512, 512) : empty(1, 1 << 18));
    };
    CHECK_LT(over(1, 1000), 3 * over(1, 50));
    CHECK_LT(over(30, 30), 4 * over(7, 7));
  };
  check([](const auto& windows) { return windows.amax(2, 3); });
  check([](const auto& windows) { return windows.std(2, 3); });
  check([](const auto& windows) { return (windows * 2).logsumexp(2, 3); });
  check([](const auto& windows) { return windows.norm(2, {2, 3}); });
  check([](const auto& windows) { return windows.nanvar(2, 3); });
  check([](const auto& windows) {
    const auto [rows, columns, down, across] = windows.shape();
    return correlation(windows, empty(rows + down - 1, columns + across - 1).unfold(0, down, 1).unfold(1, across, 1), 2,
                       3);
  });
  const auto rolling_max = [&](int64_t size) {
    return work([&](const auto& x) { return x.unfold(0, size, 1).max(1).values; }, empty(1 << 18));
  };
  CHECK_LT(rolling_max(1000), 3 * rolling_max(50));
  const auto pool = [&](int64_t size) {
    return work([&](const auto& x) { return nn::max_pool1d(x, {.kernel = size, .stride = 1}); }, empty(1, 1 << 18));
  };
  CHECK_LT(pool(1000), 5 * pool(50));
}

TEST_CASE("an argmax or a logsumexp of square windows slides once they are wide enough, also behind nn::unfold") {
  const auto slides = [](const auto& x) { return explain(x).loops.find("aggregate") != std::string::npos; };
  const auto patches = [](int size) { return nn::unfold(empty(1, 1, 64, 64), {.kernel = size}); };
  CHECK_FALSE(slides(patches(3).logsumexp(1)));
  CHECK(slides(patches(5).logsumexp(1)));
  CHECK_FALSE(slides(patches(5).argmax(1)));
  CHECK(slides(patches(9).argmax(1)));
}

TEST_CASE("the gradient of a rolling statistic of each row takes work in proportion to the rows") {
  const auto work = [](int64_t rows) {
    const auto loss = [&](const auto& x) {
      Lazy<float, 0> total = x(0).sum();
      for (int64_t row = 0; row < rows; ++row) total = total + x(row).unfold(0, 40, 1).var(1).sum();
      return total;
    };
    return work_of(std::get<0>(grad(loss, empty(rows, 20'000))));
  };
  CHECK_LT(work(64), 5 * work(16));
}
