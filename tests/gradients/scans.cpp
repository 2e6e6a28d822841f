#include "support/gradients.hpp"

using namespace test;

namespace {

/// Distinct numbers, so that no rank or extreme has a tie.
Tensor<double, 2> distinct(int64_t rows, int64_t columns, int step) {
  return (cast<double>(arange(1, 1 + rows * columns) * step % 31 * 2 - 31) / 32).reshape(rows, columns);
}

}  // namespace

#define CHECK_OWN_SLOPES(...) CHECK_EQ(difference_from_slopes(FUNCTION_OF_X_AND_Y(__VA_ARGS__), x, y), "")

TEST_CASE("gradients of running and ranked statistics") {
  const Tensor x = distinct(5, 6, 17);
  const Tensor y = distinct(1, 6, 23);
  const Torch torch(x, y);
  CHECK_SLOPES("x.logcumsumexp(1)", x.logcumsumexp(1));
  CHECK_SLOPES("x.cummax(0).values", x.cummax(0).values);
  CHECK_SLOPES("x.quantile(0.3, 1)", x.quantile(0.3, 1));
  CHECK_SLOPES("torch.corrcoef(torch.vstack([y, x]))[0, 1:]", correlation(x, y, 1));
  CHECK_OWN_SLOPES(covariance(x, y, 1));
}

TEST_CASE("a NaN that is skipped gets no gradient") {
  const Tensor x = distinct(5, 6, 17);
  const Tensor y = distinct(1, 6, 23);
  x.at(1, 2) = x.at(3, 0) = test::nan;
  CHECK_OWN_SLOPES(x.nanstd(1) + x.nanmean(1));
  CHECK_OWN_SLOPES(x.nanmax(1) + x.nanmedian(1));
}

TEST_CASE("gradients of recurrences") {
  const Tensor x = distinct(5, 6, 17);
  const Tensor y = distinct(1, 6, 23);
  CHECK_OWN_SLOPES(linear_recurrence(y, x, 1));
  CHECK_OWN_SLOPES(lfilter(y(0, Slice{1, 3}), y(0, Slice{2}), x, 1));

  const auto then = [](auto first, auto second) {
    return std::tuple{get<0>(first) * get<0>(second), get<0>(second) * get<1>(first) + get<1>(second)};
  };
  CHECK_OWN_SLOPES(get<1>(scan(std::tuple{y, x}, then, 1, {.reverse = true})));
  CHECK_OWN_SLOPES(get<1>(reduce(std::tuple{y, x}, std::tuple{1, 0}, then, 1)));
  CHECK_OWN_SLOPES(scan(
      x, [](auto before, auto next) { return before + next + before * next; }, 0));
}

TEST_CASE("a filter's feedback has a gradient when nothing else is a variable") {
  const auto total = [](auto a) { return lfilter(tensor({1.0}), a, tensor({1.0, 2.0, 3.0, 4.0})).sum(); };
  CHECK_VALUES(std::get<0>(grad(total, tensor({1.0, -0.5}))), tensor({-18.75, -9.75}));
  const auto sealed_total = [&](auto a) { return Lazy<double, 0>(total(a)); };
  CHECK_VALUES(std::get<1>(value_and_grad(sealed_total, tensor({1.0, -0.5}))), tensor({-18.75, -9.75}));
}
