// The paths that `sort`, `topk`, quantiles, `bincount` and `index_add_` take on long inputs, against plain loops.
#include <algorithm>
#include <numeric>

#include "support/allocations.hpp"
#include "support/values.hpp"

using namespace test;

namespace {

template <class T>
void check_topk(const Tensor<T, 1>& x) {
  const std::vector<T> elements = x.to_vector();
  const auto is_less = [&](int64_t i, int64_t j) {
    const auto a = static_cast<long double>(elements[i]);
    const auto b = static_cast<long double>(elements[j]);
    return a < b || (std::isnan(b) && !std::isnan(a));
  };
  for (const bool largest : {true, false}) {
    std::vector<int64_t> order(elements.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](int64_t i, int64_t j) { return largest ? is_less(j, i) : is_less(i, j); });
    CHECK((x.argsort(0, {.descending = largest}).to_vector() == order));
    for (const int64_t most : {1, 6, 7, 30, 100, 400}) {
      const int64_t k = std::min(most, x.numel());
      CHECK((x.topk(k, 0, {.largest = largest}).indices.to_vector() == std::vector(order.begin(), order.begin() + k)));
      if (!largest) CHECK_EQ(x.kthvalue(k).indices.item(), order[k - 1]);
    }
  }
}

}  // namespace

TEST_CASE("topk selects what a stable sort puts first") {
  Tensor x = randn(1001);
  check_topk(x);
  check_topk<float>(x.sort().values);
  check_topk<float>(sample(1001, 2).select(1, 0));
  x(Slice{0, 1001, 9}) = test::nan;
  x(500) = inf;
  x(600) = -inf;
  check_topk(x);
  x(Slice{0, 300}) = test::nan;
  check_topk(x);
  x(Slice{0, 998}) = test::nan;
  check_topk(x);
  check_topk(randn(2048));
  check_topk(randn(2049));
  check_topk<int64_t>(sample<int64_t>(1001));
  check_topk<uint8_t>(sample<uint8_t>(1001));
}

TEST_CASE("topk is right on a line that has a trend, with or without ties and gaps") {
  manual_seed(0);
  const Tensor rising = (randn(20'000) + 0.5).cumsum(0);
  for (const float step : {0.001F, 40.F, 3000.F}) {
    Tensor x = (rising / step).floor();
    check_topk(x);
    check_topk(cast<int32_t>(-x).eval());
    x(Slice{5000, 20'000, 301}) = test::nan;
    check_topk(x);
    check_topk(eval(-x));
  }
}

TEST_CASE("a sort is stable at any length, however few of the bits differ") {
  manual_seed(0);
  for (const int64_t length : {1, 2, 15, 16, 17, 24, 25, 47, 48, 49, 96, 97, 192, 193, 4095, 4096, 20'000}) {
    INFO(length);
    const Tensor x = randn<double>(length);
    const Tensor ties = randint(-4, 4, {length});
    const Tensor<double, 1> odd = where(ties == 0, test::nan, where(ties == 1, x * 0, where(ties == 2, x * inf, x)));
    check_topk(odd);
    check_topk(cast<float>(odd).eval());
    check_topk(cast<Half>(odd).eval());
    check_topk(ties);
    for (const int least : {-4, 0, 3}) check_topk(eval(ties > least));
    check_topk(eval(x > 2));
    check_topk(cast<int8_t>(ties).eval());
    // Clusters within clusters, which the leading bits do not tell apart.
    check_topk(eval(ties + ties.flip(0) * 1e-8 + x * 1e-15));
    check_topk(eval(ties * (int64_t{1} << 61) + ties.flip(0) * (1 << 20) + ties.roll(1, 0)));
  }
}

TEST_CASE("nonzero finds few or many flags, in their order") {
  manual_seed(0);
  const Tensor x = randn(100'003);
  for (const float least : {-9.F, -2.F, 0.F, 2.F, 4.F, 9.F}) {
    std::vector<int64_t> expected;
    for (int64_t i = 0; i < x.numel(); ++i) {
      if (x.at(i) > least) expected.push_back(i);
    }
    CHECK(((x > least).nonzero().to_vector() == expected));
  }
}

TEST_CASE("a quantile of a long line is right however its elements lie") {
  manual_seed(0);
  for (const int64_t length : {511, 512, 3000, 70'000}) {
    const auto count = cast<float>(arange(length));
    const Tensor noise = randn(length);
    for (const Tensor<float, 1>& x :
         {noise, count.eval(), eval(count % 64), eval(noise.round()), eval(0 * count),
          where(noise > 1, inf, where(noise < -2, -inf, noise)).eval(), where(noise > 0.5, test::nan, noise).eval()}) {
      std::vector<float> sorted = x.to_vector();
      std::erase_if(sorted, [](float each) { return std::isnan(each); });
      std::sort(sorted.begin(), sorted.end());
      const auto last = static_cast<double>(sorted.size() - 1);
      CHECK_EQ(x.nanmedian().item(), sorted[(sorted.size() - 1) / 2]);
      for (const double q : {0.0, 0.001, 0.3, 0.97, 1.0}) {
        const float low = sorted[std::floor(q * last)];
        const float high = sorted[std::ceil(q * last)];
        const float found = x.nanquantile(q).item();
        if (std::isfinite(high - low)) CHECK((low <= found && found <= high));
      }
    }
  }
}

TEST_CASE("a long bincount") {
  Tensor x = sample<uint8_t>(50'001);
  std::vector<int64_t> counts(40);
  for (const uint8_t element : x.to_vector()) ++counts[element];
  CHECK((x.bincount(40).to_vector() == counts));
  CHECK_FAILS(IndexError, "bincount: index -1 is out of range for an extent of 32", (cast<int>(x) - 1).bincount());
}

TEST_CASE("many rows that were picked from a small table all add to its gradient") {
  const Tensor index = sample<int64_t>(70'001).abs();
  const Tensor given = cast<float>(sample<int32_t>(70'001, 3));  // Whole numbers add up exactly in any order.
  const Tensor expected = zeros(33, 3);
  for (int64_t i = 0; i < index.size(0); ++i) {
    for (int64_t j = 0; j < 3; ++j) expected.at(index.at(i), j) += given.at(i, j);
  }
  const auto [gradient] = vjp([&](const auto& table) { return table(index); }, given, sample(33, 3));
  CHECK(equal(gradient, expected));
  CHECK(equal(index.bincount(given.select(1, 0), 33), expected.select(1, 0)));
}

TEST_CASE("index_add_ does not copy a source that lies apart from its target") {
  const Tensor rows = sample(1000, 256);
  const Tensor index = sample<int64_t>(1000).abs();
  const Tensor sums = zeros(33, 256);
  const auto add = [&] { sums.index_add_(0, index, rows); };
  add();
  CHECK_LT(bytes_allocated_in(add), 16'000);
}

TEST_CASE("index_add_ of rows") {
  for (const int64_t width : {3, 37}) {
    const Tensor rows = sample(1000, width);
    const Tensor index = sample<int64_t>(1000).abs();
    std::vector<float> sums(33 * width, 1);
    for (int64_t i = 0; i < rows.numel(); ++i) sums[index.data()[i / width] * width + i % width] += rows.data()[i];
    CHECK((ones(33, width).eval().index_add_(0, index, rows).to_vector() == sums));
  }
}

TEST_CASE("scatter_reduce_ takes the same means in a short table and in a long one") {
  const Tensor rows = sample(40, 5);
  const Tensor each = sample<int64_t>(40, 5).abs();
  for (const Tensor<int64_t, 2>& index : {each, each.narrow(1, 0, 1).expand(40, 5)}) {
    for (const bool include_self : {true, false}) {
      const Tensor table = sample(1000, 5);
      const Tensor expected = table.clone();
      expected.narrow(0, 0, 33).scatter_reduce_(0, index, rows, Reduction::mean, include_self);
      CHECK(table.scatter_reduce_(0, index, rows, Reduction::mean, include_self).equal(expected));
    }
  }
}

TEST_CASE("few or many 16-bit updates are added in float") {
  for (const int64_t length : {3, 100'000}) {
    const Tensor totals = zeros<BFloat16>(length);
    totals.index_add_(0, arange(3072) % 3, ones<BFloat16>(3072));
    CHECK(totals.narrow(0, 0, 3).equal(full<BFloat16>(1024, 3)));
  }
}

TEST_CASE("the median of a large square of bytes is the middle one of its sorted elements") {
  const Tensor image = cast<uint8_t>(sample<int32_t>(45, 115) * 3 + 128);
  for (const int64_t size : {16, 17, 33}) {
    const auto windows = image.unfold(0, size, 1).unfold(1, size, 1);
    CHECK_VALUES(windows.median(2, 3), windows.flatten(2_c).sort().values.select(2, (size * size - 1) / 2));
  }
}

TEST_CASE("a middle rank of a long line is that of a stable sort") {
  const Tensor x = sample(3, 5000);
  CHECK_VALUES(x.kthvalue(2345).indices, x.argsort().select(1, 2344));
}
