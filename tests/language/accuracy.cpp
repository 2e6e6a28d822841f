// The vectorized functions against the C library's, in `long double`.
#include <cmath>
#include <limits>

#include "support/values.hpp"

using namespace test;

namespace {

/// In units of the last place. A zero, an infinity or a NaN has to be the right one.
template <class T>
long double error_of(T value, long double exact) {
  const auto rounded = static_cast<T>(exact);
  if (std::isnan(rounded) || std::isnan(value)) return std::isnan(rounded) == std::isnan(value) ? 0 : inf;
  if (std::signbit(rounded) != std::signbit(value)) return inf;
  if (value == rounded) return 0;
  return std::abs(value - exact) / (std::abs(rounded) - std::nextafter(std::abs(rounded), T{-1}));
}

template <class T>
void check_within(double units, const Tensor<T, 2>& x, const Tensor<T, 2>& y, const auto& function, const auto& exact) {
  const Tensor<T, 2> result = function(x, y);
  for (int64_t row = 0; row < x.size(0); ++row) {
    for (int64_t column = 0; column < x.size(1); ++column) {
      const long double a = x.at(row, column);
      const long double b = y.at(row, column);
      if (!(error_of(result.at(row, column), exact(a, b)) <= units))
        FAIL("of ", a, " and ", b, " it gives ", result.at(row, column), ", and not ", exact(a, b));
    }
  }
}

/// One special lane may send a whole vector another way, so each pair of special numbers fills a row of its own.
template <class T>
void check_all_within(double units, const auto& function, const auto& exact) {
  const Tensor special =
      cast<T>(tensor({0.F,  -0.F, 1.F,  -1.F,   0.5F,    -0.5F,           1.5F,  -2.F, 3.F,  4.F,
                      -7.F, 9.F,  0.3F, 1e-40F, 0x1p23F, -0x1.000002p23F, 3e38F, inf,  -inf, test::nan}));
  const int64_t count = special.size(0);
  const auto rows = [&](const auto& pairs) { return pairs.expand(count, count, 16).flatten(0_c, 1_c); };
  check_within<T>(units, rows(special.reshape(-1, 1, 1)), rows(special.reshape(1, -1, 1)), function, exact);

  manual_seed(1);
  for (const double spread : {0.5, 3.0, 20.0}) {
    const Tensor x = randn<T>(200, 64).sign() * exp(spread * randn<T>(200, 64));
    const Tensor y = spread * randn<T>(200, 64);
    check_within<T>(units, x, y, function, exact);
    check_within<T>(units, x.abs(), y, function, exact);
    check_within<T>(units, x.abs(), (y(Slice{}, Slice{0, 1}).round() / 2).expand(200, 64), function, exact);
  }
}

}  // namespace

#define CHECK_WITHIN(T, units, call)                                             \
  check_all_within<T>(                                                           \
      units, [](const auto& x, [[maybe_unused]] const auto& y) { return call; }, \
      [](long double x, [[maybe_unused]] long double y) { return std::call; })

TEST_CASE_TEMPLATE("pow, atan2 and fmod are accurate, and keep C's special cases", T, float, double) {
  CHECK_WITHIN(T, 2, pow(x, y));
  CHECK_WITHIN(T, 4, atan2(x, y));
  CHECK_WITHIN(T, 0, fmod(x, y));
}

TEST_CASE_TEMPLATE("tanh and log are accurate", T, float, double) {
  CHECK_WITHIN(T, 3, tanh(x));
  CHECK_WITHIN(T, 1.5, log(x));
}

TEST_CASE_TEMPLATE("exp is accurate down to the smallest results", T, float, double) {
  constexpr long double lowest = sizeof(T) == 4 ? -86.6F : -707.7;
  check_all_within<T>(
      1.5, [](const auto& x, const auto& /*y*/) { return exp(x); },
      [](long double x, long double /*y*/) { return x < lowest ? 0 : std::exp(x); });
  const T largest = std::nextafter(std::log(std::numeric_limits<T>::max()), T{0});
  CHECK_LE(error_of(exp(tensor({largest})).item(), std::exp(static_cast<long double>(largest))), 1.5);
}

TEST_CASE("erf, sin and cos are accurate") {
  CHECK_WITHIN(float, 2.5, erf(x));
  CHECK_WITHIN(float, 2.5, sin(x));
  CHECK_WITHIN(float, 2.5, cos(x));
}

TEST_CASE("bounded functions reach 1 exactly, and go no further") {
  const Tensor x = linspace(-40, 40, 1'000'001);
  CHECK_EQ(cos(zeros(1)).item(), 1);
  CHECK_EQ(sin(x).abs().amax().item(), 1);
  CHECK_EQ(cos(x).abs().amax().item(), 1);
  CHECK_EQ(tanh(x).abs().amax().item(), 1);
  CHECK_EQ(erf(x).abs().amax().item(), 1);
}

TEST_CASE("32-bit integers divide exactly") {
  using Limits = std::numeric_limits<int32_t>;
  const auto numbers = tensor(
      {Limits::min(), Limits::min() + 1, -16'777'217, -7, -2, -1, 1, 3, 7, 46'341, 2'147'395'599, Limits::max()});
  for (int i = 0; i < numbers.size(0); ++i) {
    const int32_t divisor = numbers.at(i);
    const Tensor quotients = numbers.trunc_divide(divisor);
    const Tensor rests = numbers.fmod(divisor);
    for (int j = 0; j < numbers.size(0); ++j) {
      CHECK_EQ(quotients.at(j), static_cast<int32_t>(int64_t{numbers.at(j)} / divisor));
      CHECK_EQ(rests.at(j), int64_t{numbers.at(j)} % divisor);
    }
  }
}
