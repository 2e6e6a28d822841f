// The vectorized functions against the C library's, in `long double`.
#include <cmath>
#include <iomanip>
#include <limits>
#include <numbers>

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
  const T size = std::min(std::abs(rounded), std::numeric_limits<T>::max());
  return std::abs(value - exact) / (size - std::nextafter(size, T{-1}));
}

/// The most units in the last place that a function may be off. The GPU's are CUDA's documented bounds, and half a
/// unit more because those count from the rounded result.
struct Bounds {
  double cpu;
  double gpu;
};

template <class T>
void check_within(Bounds bounds, const Tensor<T, 2>& x, const Tensor<T, 2>& y, const auto& function,
                  const auto& exact) {
  const Tensor<T, 2> result = function(x, y);
  const std::vector<T> xs = x.to_vector(), ys = y.to_vector(), results = result.to_vector();
  for (size_t i = 0; i < xs.size(); ++i) {
    const long double right = exact(xs[i], ys[i]);
    const long double error = error_of(results[i], right);
    if (error <= (runs_on_gpu ? bounds.gpu : bounds.cpu)) continue;
    FAIL_CHECK(text(std::setprecision(17), "of ", xs[i], " and ", ys[i], " it is ", error, " units from ", right));
    return;
  }
}

/// Numbers of every size and sign, and many of those at which exponentials leave the range.
template <class T>
Tensor<T, 2> whole_range(uint64_t seed) {
  using Limits = std::numeric_limits<T>;
  Random random(seed);
  const Tensor numbers = empty<T>(320, 64);
  for (int64_t i = 0; i < numbers.numel(); ++i) {
    const T share = static_cast<T>(random.between(-(int64_t{1} << 53), int64_t{1} << 53)) * T{0x1p-53};
    const auto exponent = static_cast<int>(random.between(Limits::min_exponent - Limits::digits, Limits::max_exponent));
    numbers.data()[i] = i % 5 == 0   ? std::log(Limits::max()) + share
                        : i % 5 == 1 ? std::log(Limits::min()) + share * Limits::digits
                                     : std::ldexp(share, exponent);
  }
  return numbers;
}

/// One special lane may send a whole vector another way, so each pair of special numbers fills a row of its own.
template <class T>
void check_all_within(Bounds bounds, const auto& function, const auto& exact) {
  const Tensor special =
      cast<T>(tensor({0.F,  -0.F, 1.F,  -1.F,   0.5F,    -0.5F,           1.5F,  -2.F, 3.F,  4.F,
                      -7.F, 9.F,  0.3F, 1e-40F, 0x1p23F, -0x1.000002p23F, 3e38F, inf,  -inf, test::nan}));
  const int64_t count = special.size(0);
  const auto rows = [&](const auto& pairs) { return pairs.expand(count, count, 16).flatten(0_c, 1_c); };
  check_within<T>(bounds, rows(special.reshape(-1, 1, 1)), rows(special.reshape(1, -1, 1)), function, exact);
  check_within<T>(bounds, whole_range<T>(1), whole_range<T>(2), function, exact);

  manual_seed(1);
  for (const double spread : {0.5, 3.0, 20.0}) {
    const Tensor x = randn<T>(200, 64).sign() * exp(spread * randn<T>(200, 64));
    const Tensor y = spread * randn<T>(200, 64);
    check_within<T>(bounds, x, y, function, exact);
    check_within<T>(bounds, x.abs(), y, function, exact);
    const auto halves = (y(Slice{}, Slice{0, 1}).round() / 2).expand(200, 64);
    check_within<T>(bounds, x.abs(), halves, function, exact);
    check_within<T>(bounds, x, halves, function, exact);
    check_within<T>(bounds, whole_range<T>(3)(Slice{0, 200}), halves, function, exact);
  }
}

}  // namespace

#define CHECK_AGAINST(cpu, gpu, call, exact)                                            \
  {                                                                                     \
    INFO(#call);                                                                        \
    check_all_within<T>(                                                                \
        {cpu, gpu}, [](const auto& x, [[maybe_unused]] const auto& y) { return call; }, \
        [](long double x, [[maybe_unused]] long double y) { return exact; });           \
  }
#define CHECK_WITHIN(cpu, gpu, call) CHECK_AGAINST(cpu, gpu, call, std::call)

TEST_CASE_TEMPLATE("pow, atan2 and fmod are accurate, and keep C's special cases", T, float, double) {
  CHECK_WITHIN(2, 4.5, pow(x, y));
  CHECK_WITHIN(4, 3.5, atan2(x, y));
  CHECK_WITHIN(0, 0, fmod(x, y));
}

TEST_CASE_TEMPLATE("functions stay accurate where their result nearly cancels", T, float, double) {
  manual_seed(0);
  const Tensor counts = cast<T>(exp(14 * rand(200, 64)).round());
  const Tensor nudges = 1 + cast<T>(randint(-2, 3, 200, 64)) * std::numeric_limits<T>::epsilon();
  const Tensor y = exp(randn<T>(200, 64));
  check_within<T>(
      {0, 0}, counts * y * nudges, y, [](const auto& a, const auto& b) { return fmod(a, b); },
      [](long double a, long double b) { return std::fmod(a, b); });
  const Tensor quarter_turns = (counts % 20'000) * (std::numbers::pi / 2) * nudges;
  check_within<T>(
      {2.5, 2.5}, quarter_turns, y, [](const auto& a, const auto& /*b*/) { return sin(a); },
      [](long double a, long double /*b*/) { return std::sin(a); });
  const Tensor many_turns = (counts * 9'973'001 % 100'000'000'000) * (std::numbers::pi / 2);
  check_within<T>(
      {2.5, 2.5}, many_turns, y, [](const auto& a, const auto& /*b*/) { return cos(a); },
      [](long double a, long double /*b*/) { return std::cos(a); });
  const Tensor near_one = 1 + (nudges - 1) * counts / 8;
  check_within<T>(
      {1.5, 1.5}, near_one, y, [](const auto& a, const auto& /*b*/) { return log(a); },
      [](long double a, long double /*b*/) { return std::log(a); });
}

TEST_CASE("norms whose squares leave the range are right, and so are those beside them") {
  manual_seed(0);
  const Tensor x = randn(200, 3);
  const Tensor scales = where(arange(200) % 2 == 0, 1.F, where(arange(200) % 4 == 1, 0x1p100F, 0x1p-100F));
  const Tensor scaled = x * scales.unsqueeze(1);
  CHECK_VALUES(scaled.norm(2, 1) / scales, x.square().sum(1).sqrt());
}

TEST_CASE_TEMPLATE("pow is exact where it can be, and the same beside any other elements" * doctest::test_suite("cpu"),
                   T, float, double) {
  const Tensor bases = cast<T>(arange(-15, 16));
  Tensor<T, 1> product = ones<T>(31);
  for (int exponent = 1; exponent <= 6; ++exponent) {
    product.mul_(bases);
    CHECK(equal(bases.pow(exponent), product));
  }
  manual_seed(0);
  const Tensor x = rand<T>(5000, 2).eval();
  const Tensor beside_nan = where(arange(2) == 0, x, test::nan);
  CHECK(equal(x.pow(2.2).eval().select(1, 0), beside_nan.pow(2.2).eval().select(1, 0)));
}

TEST_CASE_TEMPLATE("the functions that are made of others are accurate over their whole range", T, float, double) {
  CHECK_WITHIN(5, 5, tan(x));
  CHECK_WITHIN(5, 5, asin(x));
  CHECK_WITHIN(5, 5, acos(x));
  CHECK_WITHIN(4, 4, atan(x));
  CHECK_WITHIN(6, 6, sinh(x));
  CHECK_WITHIN(5, 8, cosh(x));
  CHECK_WITHIN(2, 2.5, exp2(x));
  CHECK_WITHIN(2, 2.5, log10(x));
  CHECK_WITHIN(1.5, 1.5, hypot(x, y));
}

TEST_CASE_TEMPLATE("exponentials and logarithms are accurate over their whole range", T, float, double) {
  CHECK_WITHIN(1.5, 2.5, exp(x));
  CHECK_WITHIN(2, 1.5, expm1(x));
  CHECK_WITHIN(1.5, 1.5, log(x));
  CHECK_WITHIN(1.5, 1.5, log1p(x));
  CHECK_WITHIN(2, 1.5, log2(x));
  CHECK_WITHIN(3, 2.5, tanh(x));
  CHECK_AGAINST(3, 4.5, sigmoid(x), 1 / (1 + std::exp(-x)));
  const T largest = std::nextafter(std::log(std::numeric_limits<T>::max()), T{0});
  CHECK_LE(error_of(exp(tensor({largest})).item(), std::exp(static_cast<long double>(largest))),
           runs_on_gpu ? 2.5 : 1.5);
}

TEST_CASE_TEMPLATE("roots, erf, sin and cos are accurate over their whole range", T, float, double) {
  CHECK_WITHIN(0.501, 0.501, sqrt(x));
  CHECK_AGAINST(1.5, 2.5, rsqrt(x), 1 / std::sqrt(x));
  CHECK_WITHIN(sizeof(T) == 4 ? 2.5 : 128, 2.5, erf(x));
  CHECK_WITHIN(2.5, 2.5, sin(x));
  CHECK_WITHIN(2.5, 2.5, cos(x));
}

TEST_CASE_TEMPLATE("rounding to whole numbers and division are exact over their whole range", T, float, double) {
  CHECK_WITHIN(0, 0, floor(x));
  CHECK_WITHIN(0, 0, ceil(x));
  CHECK_WITHIN(0, 0, trunc(x));
  CHECK_AGAINST(0, 0, round(x), std::nearbyint(x));
  CHECK_AGAINST(0.501, 0.501, x / y, x / y);
}

TEST_CASE("silu keeps its tail") {
  CHECK_EQ(nn::silu(tensor(-90.F)).item() / (-90 * std::exp(-90.0)), doctest::Approx(1));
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
