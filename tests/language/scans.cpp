#include <numeric>

#include "support/torch.hpp"

using namespace test;

namespace {

/// Composes two maps `h -> gain * h + offset`, which does not commute.
constexpr auto then = [](auto first, auto second) {
  const auto [gain, offset] = first;
  const auto [later_gain, later_offset] = second;
  return std::tuple{gain * later_gain, later_gain * offset + later_offset};
};

/// The difference equation itself, along the rows of a matrix.
Tensor<double, 2> filtered_by_loop(const std::vector<double>& b, const std::vector<double>& a,
                                   const Tensor<double, 2>& x) {
  Tensor y = x.clone();
  for (int64_t row = 0; row < x.size(0); ++row) {
    for (int64_t t = 0; t < x.size(1); ++t) {
      double total = 0;
      for (int64_t k = 0; k < std::min(std::ssize(b), t + 1); ++k) total += b[k] * x.at(row, t - k);
      for (int64_t k = 1; k < std::min(std::ssize(a), t + 1); ++k) total -= a[k] * y.at(row, t - k);
      y.at(row, t) = total / a[0];
    }
  }
  return y;
}

}  // namespace

TEST_CASE("running extremes and totals along each axis") {
  Tensor x = sample(3, 2, 19);
  SUBCASE("contiguous") {}
  SUBCASE("strided") { x = sample(37, 3, 2).permute(1, 2, 0).slice(2, 0, 37, 2); }
  SUBCASE("empty") { x = sample(3, 0, 2); }
  SUBCASE("with NaN and infinities") {
    x.at(0, 0, 3) = x.at(0, 0, 17) = test::nan;
    x.at(1, 1, 0) = x.at(1, 1, 5) = inf;
    x(2, 0, Slice{0, 4}) = -inf;
  }
  const Torch torch(x);
  for (const int dim : {0, -1, 3}) {
    CHECK_TORCH(text("x.cummax(", dim, ").values"), x.cummax(dim).values);
    CHECK_TORCH(text("x.cummax(", dim, ").indices"), x.cummax(dim).indices);
    CHECK_TORCH(text("x.cummin(", dim, ").indices"), cummin(x, dim).indices);
    CHECK_TORCH(text("x.logcumsumexp(", dim, ")"), x.logcumsumexp(dim));
  }
}

TEST_CASE("cumsum takes a result type") {
  const Tensor x = sample<uint8_t>(5, 40);
  const Torch torch(x);
  CHECK_TORCH("x.cumsum(1, dtype=torch.int32)", cumsum<int32_t>(x, 1));
  CHECK_TORCH("x.cumsum(1, dtype=torch.uint8)", cumsum<uint8_t>(x, 1));
}

TEST_CASE("a scan fills gaps from either side") {
  const float gap = test::nan;
  const Tensor x = tensor({gap, 1.F, gap, gap, 4.F, gap});
  const auto fill = [](auto before, auto next) { return where(isnan(next), before, next); };
  CHECK_VALUES(scan(x, fill, 0), tensor({gap, 1.F, 1.F, 1.F, 4.F, 4.F}));
  CHECK_VALUES(scan(x, fill, 0, {.reverse = true}), tensor({1.F, 1.F, 4.F, 4.F, 4.F, gap}));
}

TEST_CASE("a scan and a reduce take functions of plain numbers" * doctest::test_suite("cpu")) {
  const Tensor x = tensor({12, 18, 8, 7});
  CHECK_VALUES(scan(
                   x, [](int64_t a, int64_t b) { return std::gcd(a, b); }, 0),
               cast<decltype(x)::value_type>(tensor({12, 6, 2, 1})));
  using Pair = std::tuple<int64_t, float>;
  const auto ends = [](Pair a, Pair b) { return Pair{get<0>(a), get<1>(b)}; };
  const auto [first, last] =
      reduce(std::tuple{arange(30).unfold(0, 9, 1), arange(30.).unfold(0, 9, 1)}, std::tuple{0, 0}, ends, 1);
  CHECK_VALUES(first, arange(22));
  CHECK_VALUES(last, arange(8., 30.));
}

// Integers wrap, so every grouping gives the same bits, and any other order gives others.
TEST_CASE("tuples that do not commute are scanned and reduced in order, in any layout") {
  Random random(7);
  for (int round = 0; round < (runs_on_gpu ? 6 : 150); ++round) {
    const int64_t rows = random.one_in(3) ? random.between(1, 3) : random.between(4, 70);
    const int64_t length = random.between(1, round % 5 == 0 && rows < 20 ? 5000 : 200);
    const auto laid_out = [&](auto element) {
      using T = decltype(element);
      const Tensor<T, 2> numbers = random.one_in(2) ? sample<T>(rows, length) : sample<T>(length, rows).t();
      return numbers.copy_(numbers | 1);
    };
    const Tensor gains = laid_out(int32_t{});
    const Tensor offsets = laid_out(int64_t{});
    using Map = std::tuple<int64_t, int64_t>;
    // The gain is 32 bits wide, so the offset is compared in those too.
    const auto by_loop = [&](int64_t row, int64_t begin, int64_t end) {
      std::tuple<uint32_t, uint32_t> total{1, 0};
      for (int64_t t = begin; t < end; ++t) total = then(total, decltype(total){gains.at(row, t), offsets.at(row, t)});
      return Map{static_cast<int32_t>(get<0>(total)), static_cast<int32_t>(get<1>(total))};
    };
    const int64_t taps = random.between(1, length);
    CAPTURE(text(gains.strides(), offsets.strides(), gains.shape(), taps));
    const auto [gain, offset] = eval(scan(std::tuple{gains, offsets}, then, 1));
    const auto [window_gain, window_offset] =
        eval(reduce(std::tuple{gains.unfold(1, taps, 1), offsets.unfold(1, taps, 1)}, std::tuple{1, 0}, then, -1));
    int wrong = 0;
    for (int probe = 0; probe < 200; ++probe) {
      const int64_t row = random.below(rows);
      const int64_t t = probe == 0 ? length - 1 : random.below(length);
      const int64_t start = std::max<int64_t>(t - taps + 1, 0);
      wrong += Map{gain.at(row, t), static_cast<int32_t>(offset.at(row, t))} != by_loop(row, 0, t + 1) ? 1 : 0;
      wrong += Map{window_gain.at(row, start), static_cast<int32_t>(window_offset.at(row, start))} !=
                       by_loop(row, start, start + taps)
                   ? 1
                   : 0;
    }
    CHECK_EQ(wrong, 0);
  }
}

TEST_CASE("a tuple is reduced over any axes") {
  Tensor x = sample(3, 4, 19);
  const auto widen = [](auto a, auto b) {
    return std::tuple{minimum(get<0>(a), get<0>(b)), maximum(get<1>(a), get<1>(b))};
  };
  const auto [low, high] = reduce(std::tuple{x, x}, std::tuple{inf, -inf}, widen, {0, 2}, keepdim);
  CHECK_VALUES(low, x.amin(0, 2, keepdim));
  CHECK_VALUES(high, x.amax(0, 2, keepdim));

  x = sample(3, 0, 2);
  CHECK_VALUES(get<1>(reduce(std::tuple{x, x}, std::tuple{inf, -inf}, widen, {1, 2}, keepdim)), full(-inf, 3, 1, 1));
  CHECK_FAILS(ShapeError, "reduce: shapes [3, 0, 2] and [3, 4, 19] do not broadcast together",
              reduce(std::tuple{x, sample(3, 4, 19)}, std::tuple{inf, -inf}, widen, {0, 2}, keepdim));
}

TEST_CASE("filters and recurrences agree with their difference equations") {
  std::vector<double> long_feedback(21, 0.02);
  long_feedback[0] = 1;
  const std::vector<std::vector<double>> feedbacks{
      {2}, {1, -0.9}, {2, -1.6, 0.7}, {1, -0.5, 0.2, 0.1, -0.05}, long_feedback};
  for (const Tensor<double, 2>& x : {sample<double>(1, 300), sample<double>(90, 21).t(), sample<double>(2, 0)}) {
    for (const std::vector<double>& a : feedbacks)
      CHECK_VALUES(lfilter({0.2, 0.5, -0.1}, a, x), filtered_by_loop({0.2, 0.5, -0.1}, a, x));
    CHECK_VALUES(linear_recurrence(0.9, x, 1), filtered_by_loop({1}, {1, -0.9}, x));
  }
  const Tensor x = sample<double>(2, 5);
  CHECK_FAILS(Error, "lfilter: a[0] must not be 0", lfilter({1.}, {0., 1.}, x));
  CHECK_FAILS(ShapeError, "lfilter: an order of 33 is past the limit of 32; chain filters of lower orders",
              lfilter({1.}, std::vector(34, 1.), x));
}

TEST_CASE("a recurrence that grows stays 0 until it is driven") {
  const Tensor drive = cast<float>(arange(3000) == 2997);
  CHECK_VALUES(linear_recurrence(tensor({10.F}), drive, 0)(Slice{2996}), tensor({0.F, 1.F, 10.F, 100.F}));
}
