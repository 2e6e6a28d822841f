// How much an evaluation computes and stores.
#include <atomic>
#include <numeric>
#include <thread>

#include "support/allocations.hpp"
#include "support/plans.hpp"

using namespace test;

namespace {

std::atomic<int64_t> calls = 0;

auto counted(const Expression auto& x) {
  return map([](float value) noexcept { return ++calls, value; }, x);
}

int64_t calls_in(const Expression auto& x) {
  calls = 0;
  static_cast<void>(x.eval());
  return calls;
}

/// All that a thread with no scratch and no plans yet allocates.
int64_t cold_bytes(const std::function<void()>& action) {
  return bytes_allocated_in([&] { std::thread(action).join(); });
}

template <int Rounds>
auto iterate(const auto& step, const Expression auto& x) {
  if constexpr (Rounds == 0) {
    return x;
  } else {
    return iterate<Rounds - 1>(step, step(x));
  }
}

}  // namespace

TEST_CASE("a reduction is computed once for each of its results, not for each use") {
  const auto x = sample(1000, 1000);
  CHECK_EQ(calls_in(x - counted(x).mean()), x.numel());
  CHECK_EQ(calls_in(x - counted(x).mean(1, keepdim)), x.numel());
  CHECK_EQ(calls_in(x - counted(x).mean(0)), x.numel());
  const auto sums = counted(x).sum(1);
  CHECK_EQ(calls_in(sums * sums + sums), x.numel());
}

TEST_CASE("a sort is not repeated for the halos of tiles, nor for each sum of a norm") {
  const auto sorts = [](const auto& y) {
    const auto plan = plan_of(y);
    double count = 0;
    for (const detail::LoopNest& nest : plan->nests) {
      for (const int id : nest.members)
        count += nest.stages[id].kind == detail::StageKind::sort ? repeats(nest, id) : 0;
    }
    return count;
  };
  const auto sorted = Lazy(empty(128, 8, 1800)).sort(1).values;
  CHECK_LE(sorts(sorted.square().sum(1, 2).unfold(0, 5, 1).sum(1)), 1.3);
  CHECK_LE(sorts(sorted.reshape(8, -1).var(1)), 1.3);
}

TEST_CASE("a long formula that is squared or broadcast is computed once, and so is a conversion of coordinates") {
  const auto x = sample(64, 64);
  const auto row = sample(64);
  const auto ratio = x / (x + 1);
  CHECK(mentions(ratio * ratio, "= mul(s0, s0)"));
  CHECK(mentions(x * (row / (row + 1)), "s0[64] = div("));
  CHECK(mentions(x * arange(64), "[64] = cast("));
  CHECK(mentions((x + 1) * (x + 1), "= mul(add("));
}

TEST_CASE("a map of overlapping windows is computed on their source") {
  const auto x = sample(300, 300);
  CHECK_LE(calls_in(counted(x.unfold(0, 7, 1).unfold(1, 7, 1)).sum(-2, -1)), 2 * x.numel());
}

TEST_CASE("twenty chained window means take linear work") {
  const auto x = sample(100'000);
  const auto smooth = [](const auto& u) { return u.unfold(0, 3, 1).mean(-1); };
  CHECK_LE(calls_in(iterate<20>(smooth, counted(x))), 2 * x.numel());
  Tensor expected = x;
  for (int round = 0; round < 20; ++round) expected = smooth(expected);
  CHECK_VALUES(iterate<20>(smooth, x), expected);
}

TEST_CASE("twenty rounds of x * x + x compile and run") {
  float expected = -0.25;
  for (int round = 0; round < 20; ++round) expected += expected * expected;
  CHECK_VALUES(iterate<20>([](const auto& u) { return u * u + u; }, tensor({-0.25F})), tensor({expected}));
}

TEST_CASE("huge windows are never stored" * doctest::test_suite("large")) {
  const auto x = sample(1, 1, 2048, 2048);
  const nn::WindowOptions<2> window{.kernel = 65};
  const auto columns = nn::unfold(x, window);
  const auto sums = empty(1, 1984 * 1984);
  CHECK_LT(cold_bytes([&] { sums.copy_(columns.sum(1)); }), 16'000'000);
  CHECK_EQ(sums.at(0, 1984 * 1000 + 7), x(0, 0, Slice{1000, 1065}, Slice{7, 72}).sum().item());

  const auto back = empty(1, 1, 2048, 2048);
  const auto centred = (columns - columns.mean(1, keepdim)).relu();
  CHECK_LT(cold_bytes([&] { back.copy_(nn::fold(centred, {2048, 2048}, window)); }), 16'000'000);
  const auto around = nn::unfold(x(ellipsis, Slice{436, 565}, Slice{936, 1065}), window);
  CHECK_EQ(back.at(0, 0, 500, 1000), doctest::Approx((x(0, 0, 500, 1000) - around.mean(1)).relu().sum().item()));
}

TEST_CASE("long sums give the same bits on any number of threads") {
  const auto x = randn(3'000'001);
  const int threads = get_num_threads();
  const float total = x.sum().item();
  for (const int count : {1, 3, 8}) {
    set_num_threads(count);
    CHECK_EQ(x.sum().item(), total);
  }
  set_num_threads(threads);
  CHECK_THROWS_AS(set_num_threads(0), Error);
}

TEST_CASE("a new thread finds the plans of one that has ended") {
  const Tensor x = sample(7, 90);
  const auto layer = x.unfold(1, 40, 1).var(2).softmax(1);
  const Tensor y = empty(layer.shape());
  const auto on_threads = [&](int count) {
    return bytes_allocated_in([&] {
      for (int i = 0; i < count; ++i) std::thread([&] { y.copy_(layer); }).join();
    });
  };
  const int64_t first = on_threads(1);
  CHECK_LT(on_threads(2) - first, first / 2);
  CHECK_VALUES(y, layer.eval());
}

TEST_CASE("a user's function can evaluate another expression") {
  const auto table = tensor({1.F, 2.F, 3.F});
  CHECK_VALUES(map([&](float scale) { return (table * scale).sum().item(); }, table), tensor({6.F, 12.F, 18.F}));
}

TEST_CASE("long rolling windows stay accurate on offset data, and a NaN spoils only its own") {
  const Tensor x = sample(5000) / 3 + 1e4;
  x.at(4500) = test::nan;
  for (const int size : {50, 997, 1000}) {
    const auto windows = x.unfold(0, size, 1);
    const auto [means, variances] = eval(windows.mean(1), windows.var(1));
    CHECK_EQ(variances.isnan().sum().item(), std::min(size, 500));
    for (int first = 0; first + size <= 4500; first += 111) {
      const std::span<const float> window(x.data() + first, size);
      const double mean = std::accumulate(window.begin(), window.end(), 0.0) / size;
      double squares = 0;
      for (const double value : window) squares += (value - mean) * (value - mean);
      CHECK_EQ(means.at(first), doctest::Approx(mean).epsilon(1e-6));
      CHECK_EQ(variances.at(first), doctest::Approx(squares / (size - 1)).epsilon(1e-4));
    }
  }
}

TEST_CASE("scratch does not grow with the input") {
  const auto scratch = [](int64_t rows) { return explain(empty(rows, 4096).unfold(1, 9, 1).mean(2)).scratch_bytes; };
  CHECK_GT(scratch(1000), 0);
  CHECK_LE(scratch(100'000), 2 * scratch(1000));
}

TEST_CASE("a generic lambda that divides integers leaves its destination whole when it fails") {
  const Tensor x = arange(2e5) - 19e4;
  const Tensor y = zeros(200'000);
  CHECK_THROWS_AS(y.copy_(map([](auto v) { return cast<float>(7 % cast<int32_t>(v)); }, x)), Error);
  CHECK_FALSE(y.any().item());
}

TEST_CASE("threads share a deep product that has few results") {
  const int threads = get_num_threads();
  set_num_threads(2);
  const Tensor x = ones(50'000, 32);
  CHECK_EQ(explain(matmul(x.t(), x)).threads, 2);
  CHECK_VALUES(matmul(x.t(), x), ones(32, 32) * 50'000);
  set_num_threads(threads);
}

TEST_CASE("threads share the rows behind a result that has few elements") {
  const auto check = [](const Expression auto& result) {
    INFO(explain(result));
    const auto plan = plan_of(result);
    CHECK_GE(std::ranges::max(plan->nests, {}, &detail::LoopNest::cycles).tiles, 8);
  };
  const Tensor x = empty(2000, 4000);
  const Tensor labels = empty<int64_t>(2000);
  check(x.norm(2, 1).mean());
  check(nn::cross_entropy(x, labels));
  check((x.argmax(1) == labels).sum());
  check(matmul(x, x(0)).softmax(0));
  check(x.exp().sum(1).cumsum(0));
  check(x.reshape(2000, 10, 400).tanh().sum(2).square().mean(0));

  // Any tile of a sparse product may need all of the product before it.
  const Tensor neighbours = empty<int64_t>(100'000, 7);
  const Tensor weights = empty(100'000, 7);
  const auto step = [&](const auto& y) { return (y(neighbours) * weights).sum(1); };
  check(step(step(step(empty(100'000)))));
}

TEST_CASE("a pool with channels last pads only its borders") {
  const Tensor x = ones(2, 40, 40, 32);
  const auto sums = nn::pad(x, {0, 0, 1, 1, 1, 1}).unfold(1, 3, 2).unfold(2, 3, 2).sum(-2, -1);
  const Tensor taps = where(arange(20) == 0, 2.F, 3.F);
  CHECK_NE(explain(sums).loops.find("only at the borders"), std::string::npos);
  CHECK_VALUES(sums, (taps.reshape(20, 1, 1) * taps.unsqueeze(1)).expand(2, 20, 20, 32));
}

TEST_CASE("a stencil of rolls, or of slices of a pad, pads only its borders") {
  const int64_t rows = 30;
  for (const int64_t columns : {1024, 1025, 1100}) {
    const Tensor u = sample(rows, columns);
    const auto p = nn::pad(u, {1, 1, 1, 1}, PadMode::circular);
    const Slice before{0, -2}, inner{1, -1}, after{2};
    const auto by_slices = p(before, inner) + 2 * p(after, inner) + 3 * p(inner, before) + 4 * p(inner, after);
    const auto by_rolls = u.roll(1, 0) + 2 * u.roll(-1, 0) + 3 * u.roll(1, 1) + 4 * u.roll(-1, 1);
    const Tensor expected = empty(rows, columns);
    const auto at = [&](int64_t i, int64_t j) { return u.at((i + rows) % rows, (j + columns) % columns); };
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j)
        expected.at(i, j) = at(i - 1, j) + 2 * at(i + 1, j) + 3 * at(i, j - 1) + 4 * at(i, j + 1);
    }
    CHECK(mentions(by_slices, "only at the borders"));
    CHECK(mentions(by_rolls, "only at the borders"));
    CHECK_VALUES(by_slices, expected);
    CHECK_VALUES(by_rolls, expected);
    u.copy_(by_rolls);
    CHECK_VALUES(u, expected);
  }
}

TEST_CASE("a large lookup is written in place, unless an index is bad") {
  const Tensor table = sample(50, 512);
  const Tensor rows = arange(1000) % 50;
  const Tensor out = zeros(1000, 512);
  const auto lookup = table.index_select(0, rows);
  CHECK_LT(cold_bytes([&] { out.copy_(lookup); }), out.numel() * 2);
  CHECK_VALUES(out, table.repeat(20, 1));

  out.zero_();
  rows.at(999) = 50;
  CHECK_THROWS_AS(out.copy_(lookup), IndexError);
  CHECK_FALSE(out.any().item());
  out.narrow(0, 0, 900).copy_(lookup.narrow(0, 0, 900));
  CHECK_VALUES(out.narrow(0, 0, 900), table.repeat(18, 1));
}

TEST_CASE("a stack of many small tensors is one input of the plan that reads it") {
  std::vector<Tensor<float, 1>> parts;
  parts.reserve(500);
  for (int i = 0; i < 500; ++i) parts.emplace_back(tensor({1.F, 2.F}) * i);
  const auto means = stack(parts, 1).mean(1);
  CHECK_LE(plan_of(means)->stages.size(), 4);
  CHECK_VALUES(means, tensor({249.5F, 499.F}));
}
