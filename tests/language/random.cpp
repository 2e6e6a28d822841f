#include "support/values.hpp"

using namespace test;

TEST_CASE("Philox gives the known answers of its authors") {
  const auto bits = [](uint64_t counter, int64_t key) {
    const auto words = tensor({static_cast<int64_t>(counter)});
    return static_cast<uint64_t>(detail::elementwise(detail::op::Philox{}, words, key).item());
  };
  CHECK_EQ(bits(0, 0), 0x6cd1'0df2'ff1d'ae59U);
  CHECK_EQ(bits(0xffff'ffff'ffff'ffffU, 0xffff'ffff), 0xab4f'd7ad'2c3f'628bU);
  CHECK_EQ(bits(0x85a3'08d3'243f'6a88U, 0x1319'8a2e), 0xf62a'4c12'dd7c'e038U);
}

TEST_CASE_TEMPLATE("normal numbers have the right tails, and neighbours are independent", T, float, double) {
  const Tensor x = randn<T>(200'000);
  for (const double bound : {-3.0, -1.0, 0.0, 0.5, 2.0}) {
    const double share = std::erfc(-bound / std::numbers::sqrt2) / 2;
    const double expected = share * x.numel();
    CHECK_LT(std::abs((x < bound).sum().item() - expected), 4 * std::sqrt(expected * (1 - share)));
  }
  CHECK_LT(std::abs((x * x.roll(1, 0)).mean().item()), 0.01);
}

TEST_CASE("a seed gives the same numbers on any number of threads, and each draw gives others") {
  const int threads = get_num_threads();
  const auto draw = [](int count) {
    set_num_threads(count);
    manual_seed(5);
    return randn(300, 1000);
  };
  CHECK(equal(draw(1), draw(3)));
  CHECK_FALSE(equal(draw(threads)(0), randn(1000)));
}

TEST_CASE("integers cover their range, however wide") {
  const Tensor wide = randint(INT64_MIN, INT64_MAX, 4000);
  CHECK_LT(std::abs((wide < 0).sum().item() - 2000), 150);
  CHECK_LT(std::abs((wide & 1).sum().item() - 2000), 150);
  const Tensor counts = (randint(-2, 3, 5000) + 2).bincount();
  CHECK_EQ(counts.numel(), 5);
  CHECK_LT((counts - 1000).abs().max().item(), 130);
  CHECK_LT(rand<BFloat16>(5000).max().item(), 1);
}

TEST_CASE("randperm") {
  const Tensor order = randperm(100);
  CHECK(equal(order.sort().values, arange(100)));
  CHECK_FALSE(equal(order, arange(100)));
  CHECK_EQ(randperm(0).numel(), 0);
  CHECK_THROWS_AS(randperm(-1), ShapeError);
}

TEST_CASE("a lazy draw has the same values wherever it is used") {
  const Tensor p = tensor({{0.F}, {0.25F}, {1.F}}).expand(3, 4000);
  const auto coins = bernoulli(p);
  CHECK(allclose(coins.mean(1), p.select(1, 0), 0.1, 0));
  CHECK(equal(coins.t(), coins.eval().t()));
  const auto noise = randn_like(p);
  CHECK(equal(noise, noise.eval()));
  CHECK_FALSE(equal(noise, randn_like(p)));
}

TEST_CASE("dropout scales what it keeps, and its gradient keeps the same") {
  const Tensor x = sample(64, 100).abs() + 1;
  const auto dropped = [](const auto& input) {
    manual_seed(3);
    return nn::dropout(input, 0.2);
  };
  const Tensor y = dropped(x);
  CHECK_LT(std::abs((y == 0).sum().item() - 1280), 130);
  CHECK_VALUES(y, where(y == 0, 0, x * 1.25));
  CHECK_VALUES(std::get<0>(vjp(dropped, x, x)), y);
  CHECK_VALUES(nn::dropout(x, 0.9, false), x);
  CHECK_VALUES(nn::dropout(x, 1), zeros_like(x));
  CHECK_FAILS(Error, "dropout: the probability must be from 0 to 1, but is 1.5", nn::dropout(x, 1.5));
}

TEST_CASE("dropout stores no mask") {
  const auto x = empty(1024, 1024);
  const Plan plan = explain(nn::dropout(x.relu(), 0.1) + x);
  CHECK_EQ(plan.passes, 1);
  CHECK_EQ(plan.temporary_bytes, 0);
}
