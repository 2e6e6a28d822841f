// Variances, norms and what is built on them, on data with offsets, outliers and extreme sizes.
#include <cmath>
#include <iomanip>

#include "support/exact.hpp"
#include "support/values.hpp"

using namespace test;

namespace {

template <class T>
ExactMoments exact_of(const Tensor<T, 1>& x) {
  const T* const data = x.data();
  const int64_t step = x.stride(0);
  std::vector<long double> elements(x.numel());
  for (int64_t i = 0; i < std::ssize(elements); ++i) elements[i] = data[i * step];
  return exact_moments(elements);
}

/// Checks the standard deviation of some of the rows. Its square is to be within 1e-5.
template <class T>
void check_rows(const Tensor<T, 2>& rows) {
  const Tensor found = rows.std(1, Correction{0});
  for (int64_t row = 0; row < rows.size(0); row += 1 + rows.size(0) / 200) {
    const long double exact = exact_of<T>(rows(row)).deviation;
    if (std::abs(found.at(row) - exact) <= 5e-6 * exact) continue;
    FAIL_CHECK(text(std::setprecision(9), found.at(row), " for ", exact, " in row ", row, " of ", rows.shape()));
    return;
  }
}

/// Noise of each size around each offset, with a spike first and a constant stretch.
template <class T>
void for_each_series(int64_t length, const auto& use) {
  constexpr bool single = std::is_same_v<T, float>;
  const Tensor noise = sample<T>(length) / 3;
  for (const auto& [offset, size] : {std::pair{0.0, 1.0},
                                     {single ? 20000 : 1.7e15, single ? 0.01 : 1},
                                     {-48.8566, 0},
                                     {0, single ? 1e-30 : 1e-140},
                                     {0, single ? 1e37 : 1e140}}) {
    const std::string name = text("offset ", offset, ", noise ", size);
    INFO(name);
    const Tensor<T, 1> series = noise * size + offset;
    series(Slice{length / 2, length * 3 / 4}) = series.at(1);
    use(series);
    series.at(0) = static_cast<T>(size > 1 ? 25 * size : offset + 1e3 * size + (size == 0 ? 0.1 : 0));
    use(series);
  }
}

}  // namespace

TEST_CASE("an offset costs a variance no accuracy") {
  CHECK_VALUES(100 * tensor({1e6F, 1e6F + .125F, 1e6F + .25F}).repeat(2, 400).var(1), full(1.042535, 2));
  CHECK_VALUES(tensor({1.7e9F, 1.7e9F + 128}).repeat(2, 500).std(1), full(64.03202, 2));
}

TEST_CASE("constant data has no variance, and normalises to 0") {
  CHECK_FALSE(full(101.3, 70).eval().unfold(0, 60, 1).std(-1).any().item());
  CHECK_EQ(full<double>(100.03, 21).eval().std().item(), 0);
  CHECK_FALSE(full(48.8566, 20'000, 9).eval().std(0).any().item());
  for (const int64_t width : {768, 5000}) {
    const Tensor weight = ones(width), bias = zeros(width);
    CHECK_FALSE(nn::layer_norm(full(1234.567, 2, width).eval(), weight, bias).any().item());
  }
}

TEST_CASE_TEMPLATE("a variance is accurate along rows, down columns and over windows", T, float, double) {
  for_each_series<T>(2400, [](const Tensor<T, 1>& x) {
    check_rows<T>(x.view(8, 300));
    check_rows<T>(x.view(200, 12).t());
    for (const auto& [size, step] : {std::pair{2, 1}, {8, 1}, {13, 1}, {31, 1}, {60, 1}, {250, 1}, {997, 1}, {256, 64}})
      check_rows<T>(x.unfold(0, size, step));
  });
}

TEST_CASE("a long variance is accurate" * doctest::test_suite("large")) {
  for_each_series<float>(2'400'000, [](const Tensor<float, 1>& x) {
    check_rows<float>(x.view(1, -1));
    check_rows<float>(x.view(-1, 16).t());
    check_rows<float>(x.narrow(0, 0, 5040).unfold(0, 5000, 1));
  });
}

TEST_CASE("a variance is accurate over the windows of an image") {
  for_each_series<float>(40 * 50, [](const Tensor<float, 1>& x) {
    const Tensor windows = x.view(40, 50).unfold(0, 7, 1).unfold(1, 7, 1);
    const Tensor found = windows.std(2, 3, Correction{0});
    const Tensor<float, 3> listed = windows.flatten(2_c);
    for (int64_t at = 0; at < found.numel(); at += 7) {
      const long double exact = exact_of<float>(listed(at / 44, at % 44)).deviation;
      REQUIRE_LE(std::abs(found.data()[at] - exact), 5e-6 * exact);
    }
  });
}

TEST_CASE_TEMPLATE("a variance of a few taps is accurate where the first or every fourth is an outlier", T, float,
                   double) {
  for (int64_t taps = 2; taps <= 33; ++taps) {
    for (const int64_t spacing : {taps, int64_t{4}}) {
      const Tensor<T, 2> columns = (sample<T>(150) / 7 + 2).expand(taps, 150).clone();
      columns(Slice{0, taps, spacing}) = 0;
      check_rows<T>(columns.t());
    }
  }
}

TEST_CASE("an element that is huge, tiny or no number changes only the variances of its own windows") {
  for (const int64_t size : {5, 13, 60}) {
    const Tensor plain = sample(700).clone();
    plain(Slice{400, 600}) = 0;
    const Tensor expected = plain.unfold(0, size, 1).std(-1);
    for (const auto& [place, odd] : {std::pair{200, 3e38F}, {500, 1e-30F}, {200, float{inf}}, {200, NAN}}) {
      const Tensor x = plain.clone();
      x.at(place) = odd;
      const Tensor found = x.unfold(0, size, 1).std(-1);
      const Tensor own = found.narrow(0, place - size + 1, size);
      if (std::isfinite(odd)) {
        CHECK_VALUES(own / odd, full(1 / std::sqrt(size), size));
      } else {
        CHECK(own.isnan().all().item());
      }
      own.copy_(expected.narrow(0, place - size + 1, size));
      CHECK((found == expected).all().item());
    }
  }
  CHECK((tensor<double>({1e200, -1e200}).repeat(40).unfold(0, 4, 1).var(-1) == inf).all().item());
}

TEST_CASE("a variance is never negative, also where its squares underflow") {
  const Tensor decay = pow(0.8, arange<double>(2000));
  for (const int64_t size : {5, 9, 32, 100}) CHECK((decay.unfold(0, size, 1).var(1) >= 0).all().item());
}

TEST_CASE("a layer norm and the gradient of a deviation are accurate") {
  for (const int64_t width : {768, 4000}) {
    const Tensor weight = ones(width), bias = zeros(width);
    for_each_series<float>(width, [&](const Tensor<float, 1>& x) {
      const auto [mean, deviation] = exact_of(x);
      if (deviation == 0) return;
      const Tensor normal = nn::layer_norm(x, weight, bias, 0);
      const auto [slope] = grad([&](auto v) { return v.std(Correction{0}) * width; }, x);
      for (int64_t i = 0; i < width; i += 11) {
        const auto exact = static_cast<double>((x.at(i) - mean) / deviation);
        REQUIRE_EQ(normal.at(i), doctest::Approx(exact).epsilon(2e-5));
        REQUIRE_EQ(slope.at(i), doctest::Approx(exact).epsilon(1e-4));
      }
    });
  }
}

TEST_CASE("a result that fits is not lost to the squares inside") {
  const auto ratio = [](const auto& found, double exact) { return found.item() / exact; };
  CHECK_EQ(ratio(tensor({3e19F, -3e19F}).std(), 4.2426407e19), doctest::Approx(1));
  CHECK_EQ(ratio(tensor({1e-24F, 3e-24F}).std(), 1.4142136e-24), doctest::Approx(1));
  CHECK_EQ(ratio(tensor({3e38F, -3e38F}).std(Correction{0}), 3e38), doctest::Approx(1));
  CHECK_EQ(ratio(tensor({1.5e19F, -1.5e19F}).repeat(50).var(Correction{0}), 2.25e38), doctest::Approx(1));
  CHECK_EQ(tensor({3e38F, -3e38F}).var().item(), inf);
  for (const float size : {1e-30F, 1e30F}) {
    const Tensor x = tensor({3.F, -4.F, 0.F}) * size;
    CHECK_EQ(ratio(x.norm(), 5.0 * size), doctest::Approx(1));
    CHECK_EQ(ratio(x.norm(3), std::cbrt(91.0) * size), doctest::Approx(1));
    CHECK_EQ(ratio(x.narrow(0, 0, 2).norm(-2), 2.4 * size), doctest::Approx(1));
    CHECK_VALUES(std::get<0>(grad([](auto v) { return v.norm(); }, x)), tensor({0.6F, -0.8F, 0.F}));
    CHECK_EQ(ratio(nn::clip_grad_norm_(1, x), 5.0 * size), doctest::Approx(1));
  }
}
