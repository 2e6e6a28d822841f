// Sorts, scans, gathers and scatters along many lines of a few elements, against plain loops.
#include <algorithm>
#include <numeric>

#include "support/plans.hpp"

using namespace test;

TEST_CASE_TEMPLATE("short lines are sorted side by side as each is alone", T, float, double, Half, uint8_t, int64_t) {
  manual_seed(0);
  for (const int64_t length : {1, 2, 3, 8, 16, 17}) {
    INFO(length);
    Tensor x = cast<T>(randint(0, 5, {37, length}) - 2);
    if constexpr (detail::Floating<T>) x = where(x == 2, test::nan, where(x == 1, inf, where(x == -1, x * 0, x)));
    const auto is_less = [](double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
    for (const bool descending : {false, true}) {
      const Tensor expected = empty<int64_t>(x.shape());
      for (int64_t row = 0; row < x.size(0); ++row) {
        const std::vector<double> line = cast<double>(x(row)).to_vector();
        int64_t* const order = expected(row).data();
        std::iota(order, order + length, 0);
        std::stable_sort(order, order + length, [&](int64_t i, int64_t j) {
          return descending ? is_less(line[j], line[i]) : is_less(line[i], line[j]);
        });
      }
      CHECK_VALUES(x.argsort(1, {.descending = descending}), expected);
      CHECK_VALUES(x.t().contiguous().topk(1, 0, {.largest = descending}).indices.t(), expected.narrow(1, 0, 1));
      if (!descending) CHECK_VALUES(x.kthvalue(length, 1).indices, expected.select(1, -1));
    }
  }
}

TEST_CASE("scans and medians of short lines agree with a plain loop") {
  for (const int64_t length : {2, 3, 5, 16}) {
    const Tensor x = sample(301, length);
    const Tensor sums = x.clone();
    const Tensor medians = empty(x.size(0));
    for (int64_t row = 0; row < x.size(0); ++row) {
      std::vector<float> line = x(row).to_vector();
      std::partial_sum(line.begin(), line.end(), sums(row).data());
      std::sort(line.begin(), line.end());
      medians.at(row) = line[(length - 1) / 2];
    }
    CHECK_VALUES(x.cumsum(1), sums);
    CHECK_VALUES(x.flip(1).cumsum(1).select(1, -1), sums.select(1, -1));
    CHECK_VALUES(x.median(1), medians);
    CHECK_VALUES(x.nanmean(1) * length, sums.select(1, -1));
  }
}

TEST_CASE("a gather of a few elements from each line takes many lines in a call") {
  const auto calls = [](const auto& x) {
    const auto plan = plan_of(x);
    REQUIRE(plan->programs.back().nest == nullptr);
    return plan->programs.back().statements.size();
  };
  const Tensor one = empty<int64_t>(1);
  CHECK_LT(calls(empty(16'000, 4, 4).index_select(1, one)), 40);
  CHECK_LT(calls(empty(64, 12'000).repeat_interleave(2, 1).index_select(0, empty<int64_t>(64))), 40);

  for (const int64_t count : {1, 3, 9}) {
    const Tensor x = sample(50, 7, 3);
    const Tensor picks = sample<int64_t>(count).remainder(7).eval();
    const Tensor expected = empty(50, count, 3);
    for (int64_t i = 0; i < expected.numel(); ++i)
      expected.data()[i] = x.at(i / 3 / count, picks.at(i / 3 % count), i % 3);
    CHECK_VALUES(x.index_select(1, picks), expected);
  }
}

TEST_CASE_TEMPLATE("the largest of each segment's rows is found at any width", T, float, double, BFloat16, int8_t) {
  manual_seed(0);
  for (const int64_t width : {1, 7, 21}) {
    const Tensor rows = cast<T>(randint(-100, 100, {200, width}));
    const Tensor segments = randint(0, 8, {200, 1});
    const Tensor wide = cast<double>(rows), expected = full<double>(-inf, 9, width);
    for (int64_t i = 0; i < rows.numel(); ++i) {
      double& largest = expected.at(segments.at(i / width, 0), i % width);
      largest = std::max(largest, wide.data()[i]);
    }
    expected(8) = 120;
    const Tensor found = full<T>(120, 9, width);
    found.scatter_reduce_(0, segments.expand(rows.shape()), rows, Reduction::amax, false);
    CHECK_VALUES(cast<double>(found), expected);
  }
}

TEST_CASE_TEMPLATE("rows of 16-bit floats are added up in `float`, at any width", T, Half, BFloat16) {
  manual_seed(0);
  for (const int64_t width : {1, 7, 16, 21, 70}) {
    const Tensor table = cast<T>(randn(9, width)), rows = cast<T>(randn(200, width));
    const Tensor picks = randint(0, 8, 200);
    const Tensor expected = cast<float>(table), wide = cast<float>(rows);
    for (int64_t i = 0; i < wide.numel(); ++i) expected.at(picks.at(i / width), i % width) += wide.data()[i];
    CHECK(equal(table.index_add_(0, picks, rows), cast<T>(expected)));
  }
}
