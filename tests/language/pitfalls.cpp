// Small inputs that other libraries have got wrong.
#include "support/values.hpp"

using namespace test;

TEST_CASE("options that are not square keep their axes apart") {
  CHECK_VALUES(nn::unfold(tensor({{{1, 2}, {3, 4}}}), {.kernel = {3, 1}, .padding = {1, 0}}),
               tensor({{0, 0, 1, 2}, {1, 2, 3, 4}, {3, 4, 0, 0}}));
}

TEST_CASE("two negative window counts do not multiply to a plausible one") {
  CHECK_THROWS_AS(nn::fold(ones(1, 4, 4), {3, 3}, {.kernel = 2, .dilation = 5}), ShapeError);
}

TEST_CASE("the window's axis goes last") {
  CHECK_EQ(zeros(4, 100, 8).unfold(1, 10, 5).shape(), Shape{4, 19, 8, 10});
  CHECK_EQ(zeros(10000).unfold(0, 60, 20).shape(), Shape{498, 60});
  CHECK_VALUES(nn::unfold(arange(8).reshape(2, 2, 2), {.kernel = 2}), arange(8).unsqueeze(1));
}

TEST_CASE("fold adds, and fold_mean averages") {
  const auto x = arange(9.0).reshape(1, 3, 3);
  const auto columns = nn::unfold(x, {.kernel = 2});
  CHECK_VALUES(nn::fold(columns, {3, 3}, {.kernel = 2}),
               tensor({{{0.F, 2.F, 2.F}, {6.F, 16.F, 10.F}, {6.F, 14.F, 8.F}}}));
  CHECK_VALUES(nn::fold_mean(columns, {3, 3}, {.kernel = 2}), x);
}

TEST_CASE("the edges under ceil_mode") {
  CHECK_VALUES(nn::max_pool1d(tensor({{1.F, 2.F, 3.F}}), {.kernel = 2, .stride = 2, .padding = 1, .ceil_mode = true}),
               tensor({{1.F, 3.F}}));
  const auto x = tensor({{2.F, 4.F, 6.F, 8.F}});
  CHECK_VALUES(nn::avg_pool1d(x, {3, 2, 1, true}), tensor({{2.F, 6.F, 4.F}}));
  CHECK_VALUES(nn::avg_pool1d(x, {3, 2, 1, true, false}), tensor({{3.F, 6.F, 8.F}}));
}

TEST_CASE("NaN, infinity and ties") {
  CHECK_VALUES(nn::max_pool1d(tensor({{1.F, test::nan, 3.F, 2.F}}), {.kernel = 2}), tensor({{test::nan, 3.F}}));
  CHECK_VALUES(nn::max_pool1d(tensor({{5.F, 1.F, -inf, -inf}}), {.kernel = 2}), tensor({{5.F, -inf}}));
  CHECK_VALUES(nn::max_pool1d_with_indices(tensor({{5.F, 1.F, -inf, -inf}}), {.kernel = 2}).indices,
               tensor<int64_t>({{0, 2}}));
  const Tensor sparse = zeros(100'000);
  sparse(3) = sparse(70'000) = 7;
  CHECK_EQ(sparse.argmax().item(), 3);
  CHECK_EQ(tensor({1.F, test::nan, 9.F, test::nan}).argmax().item(), 1);
  CHECK_VALUES(tensor({-inf, -inf}).softmax(0), tensor({test::nan, test::nan}));
  CHECK_EQ(tensor({-inf, -inf}).logsumexp(0).item(), -inf);
}

TEST_CASE("past 2^31 elements" * doctest::test_suite("large")) {
  const Tensor x = ones<uint8_t>(1, 1, 16384, 16384);
  CHECK_EQ(nn::unfold(x, {.kernel = 3, .padding = 1}).sum().item(), 2'415'722'500);
}

TEST_CASE("an axis past 65535") {
  const Tensor x = tensor({1.F, 2.F, 3.F}).repeat(70'000, 1, 1);
  CHECK_VALUES(nn::pad(x, {1, 1}, PadMode::reflect), tensor({2.F, 1.F, 2.F, 3.F, 2.F}).expand(70'000, 1, 5));
}

TEST_CASE("empty tensors") {
  CHECK_EQ(nn::unfold(empty(0, 2, 4, 4), {.kernel = 3}).eval().shape(), Shape{0, 18, 4});
  CHECK_VALUES(empty(3, 0).sum(1), zeros(3));
  CHECK_VALUES(empty(3, 0).mean(1), full(test::nan, 3));
  CHECK_THROWS_AS(empty(3, 0).max(), ShapeError);
  CHECK_VALUES(nn::cross_entropy(empty(3, 0), empty(3, 0)), tensor(test::nan));
}

TEST_CASE("accumulators keep their accuracy" * doctest::test_suite("large")) {
  CHECK_EQ(ones(1 << 25, 2).eval().mean(0).to_vector(), std::vector{1.F, 1.F});
  CHECK_EQ(ones<Half>(5000).eval().sum().item(), 5000.F);
  CHECK_EQ(tensor({10000.F, 10001.F, 10002.F}).var().item(), 1);
}

TEST_CASE("integer division") {
  const auto a = tensor({-9, 9});
  const auto b = tensor({4, -4});
  CHECK_VALUES(floor_divide(a, b), tensor({-3, -3}));
  CHECK_VALUES(remainder(a, b), tensor({3, -3}));
  CHECK_VALUES(fmod(a, b), tensor({-1, 1}));
  CHECK_THROWS_AS(floor_divide(a, b * 0).eval(), Error);
  CHECK_THROWS_AS(a % 0, Error);
  CHECK_VALUES(floor_divide(tensor({INT32_MIN}), tensor({-1})), tensor({INT32_MIN}));
}

TEST_CASE("a column is subtracted from its own matrix") {
  const auto a = tensor({{2, 5, 9}, {1, 4, 6}});
  const Tensor wide = a.repeat(1, 11);
  a -= a.narrow(1, 0, 1);
  wide -= wide.narrow(1, 0, 1);
  CHECK_VALUES(a, tensor({{0, 3, 7}, {0, 3, 5}}));
  CHECK_VALUES(wide, a.repeat(1, 11));
}

TEST_CASE("a write through overlapping windows is refused") {
  const Tensor x = zeros(4);
  CHECK_THROWS_AS(x.unfold(0, 2, 1) += 1, ShapeError);
  CHECK_VALUES(x, zeros(4));
  x.unfold(0, 2, 2) += 1;
  CHECK_VALUES(x, ones(4));
}

TEST_CASE("an expression outlives its operands' names") {
  const auto make = [] {
    const auto x = tensor({1, 2});
    const int k = 3;
    return x * k;
  };
  CHECK_VALUES(make(), tensor({3, 6}));
}

TEST_CASE("a view that is not aligned") {
  CHECK_VALUES(arange<Half>(10).eval()(Slice{1, 9}) * 2, arange<Half>(2, 18, 2));
}

TEST_CASE("plans are not shared between element types") {
  CHECK_VALUES(cast<float>(tensor<int8_t>({1, 2})) + 0.5, tensor({1.5F, 2.5F}));
  CHECK_VALUES(cast<float>(tensor<int32_t>({1, 2})) + 0.5, tensor({1.5F, 2.5F}));
}

TEST_CASE("the smallest probabilities keep their logarithm and its gradient") {
  const auto [loss, slope] = value_and_grad([](auto x) { return -x.softmax(0).log()(1); }, tensor({0.F, -88.F}));
  CHECK_VALUES(loss, tensor(88.F));
  CHECK_VALUES(slope, tensor({1.F, -1.F}));
  CHECK_VALUES(expm1(tensor(88.4F)), tensor(static_cast<float>(std::expm1(double{88.4F}))));
}

TEST_CASE_TEMPLATE("16-bit totals at an index do not stall", T, BFloat16, Half) {
  const Tensor first = zeros<int64_t>(3072);
  const Tensor line = zeros<T>(2);
  CHECK_VALUES(line.scatter_add_(0, first, 1), cast<T>(tensor({3072, 0})));
  CHECK_VALUES(line.scatter_reduce_(0, first, ones<T>(3072), Reduction::sum, false), cast<T>(tensor({3072, 0})));
  const Tensor table = ones<T>(3, 40);
  table.index_add_(0, 2 * (arange(6000) % 2), ones<T>(6000, 40));
  CHECK_VALUES(table, cast<T>(tensor({{3001}, {1}, {3001}})).expand(3, 40));

  // Alone, each of these few would be rounded away.
  const Tensor large = full<T>(4096, 1);
  const float step = std::is_same_v<T, Half> ? 1 : 8;
  CHECK_EQ(large.index_add_(0, first.narrow(0, 0, 4), full<T>(step, 4)).item(), 4096 + 4 * step);
}

TEST_CASE("an integer that the elements cannot hold is compared as it is") {
  const auto x = tensor<uint8_t>({0, 7, 255});
  CHECK((x < 256).all().item());
  CHECK((x > -1).all().item());
  CHECK((256 > x).all().item());
  CHECK((x != 263).all().item());
  CHECK((x < int64_t{1} << 40).all().item());
  CHECK((x < tensor(256)).all().item());
  CHECK(map([](auto v) { return v <= 256; }, x).all().item());
  CHECK((tensor({INT32_MIN, INT32_MAX}) < 1U << 31).all().item());
  CHECK((tensor({INT32_MIN, INT32_MAX}) > -(int64_t{1} << 32)).all().item());
  CHECK((tensor<int64_t>({-1, 5}) < UINT64_MAX).all().item());
}

TEST_CASE("an integer that the elements cannot hold is never wrapped into a bound, a divisor or an exponent") {
  const auto x = tensor<uint8_t>({0, 7, 255});
  CHECK_VALUES(minimum(x, 256), x);
  CHECK_VALUES(maximum(-1, x), x);
  CHECK_FAILS(Error, "maximum: 256 does not fit the element type uint8", maximum(x, 256));
  CHECK_FAILS(Error, "where: 256 does not fit the element type uint8", where(x > 0, x, 256));
  CHECK_VALUES(x % 256, x);
  CHECK_VALUES(x.floor_divide(300), zeros<uint8_t>(3));
  CHECK_VALUES(tensor<uint8_t>({0, 1, 2}).pow(256), tensor<uint8_t>({0, 1, 0}));
  CHECK_THROWS_AS(tensor({5}) % (int64_t{1} << 32), Error);
  CHECK_VALUES(x + 257, tensor<uint8_t>({1, 8, 0}));
}

TEST_CASE("steps that the elements cannot hold are refused") {
  CHECK_FAILS(Error, "arange: float32 cannot hold the steps of 1 from 1.7e+09 to 1.7e+09; use arange<double>",
              arange(1.7e9, 1.7e9 + 4));
  CHECK_VALUES(arange<double>(1.7e9, 1.7e9 + 2) - 1.7e9, tensor({0.0, 1.0}));
  CHECK_EQ(arange(0x1p24 + 1)(-1).item(), 0x1p24F);
  CHECK_THROWS_AS(arange(0x1p24 + 2), Error);
  CHECK_THROWS_AS(arange<BFloat16>(1000), Error);
  CHECK_THROWS_AS(arange<Half>(0, 1e5, 1e3), Error);
  CHECK_THROWS_AS(arange<uint8_t>(300), Error);
  CHECK_THROWS_AS(linspace(1.7e9, 1.7e9 + 4, 5), Error);
  CHECK_EQ(arange<uint8_t>(256)(-1).item(), 255);
  CHECK_VALUES(linspace(1.7e9, 1.7e9, 2), full(1.7e9, 2));
}

TEST_CASE("`empty` of a shape is a tensor, and not the standard library's answer") {
  CHECK_EQ(empty(sample(2, 3).shape()).shape(), Shape{2, 3});
}
