// The gradients of statistics of overlapping windows, which go back through levels of groups.
#include <algorithm>
#include <cmath>
#include <vector>

#include "support/exact.hpp"
#include "support/gradients.hpp"

using namespace test;

namespace {

using Elements = std::vector<long double>;

// Each of these has a statistic of the last two axes, and the slopes of one window's elements.

struct Largest {
  static auto of(const auto& windows) { return windows.amax(-2, -1); }
  static Elements slopes(Elements all) {
    const long double top = std::ranges::max(all);
    const auto winners = static_cast<long double>(std::ranges::count(all, top));
    for (long double& each : all) each = each == top ? 1 / winners : 0;
    return all;
  }
};

struct FirstLeast {
  static auto of(const auto& windows) { return windows.flatten(-2_c).min(-1).values; }
  static Elements slopes(const Elements& all) {
    Elements one(all.size(), 0);
    one[std::ranges::min_element(all) - all.begin()] = 1;
    return one;
  }
};

struct Deviation {
  static auto of(const auto& windows) { return windows.std(-2, -1, Correction{0}); }
  static Elements slopes(Elements all) {
    const auto [mean, deviation] = exact_moments(all);
    for (long double& each : all) each = deviation == 0 ? 0 : (each - mean) / (deviation * all.size());
    return all;
  }
};

struct SoftLargest {
  static auto of(const auto& windows) { return (windows * 2).logsumexp(-2, -1); }
  static Elements slopes(Elements all) {
    const long double top = std::ranges::max(all);
    long double total = 0;
    for (long double& each : all) total += each = std::exp(2 * (each - top));
    for (long double& each : all) each *= 2 / total;
    return all;
  }
};

struct Geometry {
  int64_t first;
  int64_t size;
  int64_t step;
  int64_t dilation;
  bool is_flipped = false;
};

/// The largest error of a gradient, as a share of the largest that there is.
template <class Statistic, class T>
double error_of(const Tensor<T, 2>& image, Geometry down, Geometry across) {
  const auto windows_of = [&](const auto& x) {
    const auto part = x(Slice{down.first}, Slice{across.first});
    return (across.is_flipped ? part.flip(1) : part.narrow(1, 0, part.size(1)))
        .unfold(0, down.size, down.step, down.dilation)
        .unfold(1, across.size, across.step, across.dilation);
  };
  const auto statistic = [&](const auto& x) { return Statistic::of(windows_of(x)); };
  const Tensor upstream = upstream_like(statistic(image));
  const auto [lazy] = vjp(statistic, upstream, image);
  const Tensor found = lazy;

  const Tensor<int64_t, 4> places = windows_of(arange(image.numel()).eval().view(image.shape())).clone();
  const int64_t taps = down.size * across.size;
  Elements exact(image.numel(), 0);
  for (int64_t window = 0; window < upstream.numel(); ++window) {
    const int64_t* const own = places.data() + window * taps;
    Elements elements(taps);
    for (int64_t tap = 0; tap < taps; ++tap) elements[tap] = image.data()[own[tap]];
    for (int64_t tap = 0; const long double slope : Statistic::slopes(elements))
      exact[own[tap++]] += upstream.data()[window] * slope;
  }
  long double error = 0;
  long double largest = 1e-300L;
  for (int64_t i = 0; i < image.numel(); ++i) {
    if (std::isnan(found.data()[i])) return inf;
    error = std::max(error, std::abs(found.data()[i] - exact[i]));
    largest = std::max(largest, std::abs(exact[i]));
  }
  return static_cast<double>(error / largest);
}

}  // namespace

TEST_CASE_TEMPLATE("the gradient of a statistic of random windows agrees with a plain loop", Statistic, Largest,
                   FirstLeast, Deviation, SoftLargest) {
  for (uint64_t seed = 0; seed < 80; ++seed) {
    Random random(seed);
    const auto draw = [&](int64_t longest) {
      return Geometry{random.one_in(4) ? 2 : 0, random.between(1, longest), random.one_in(2) ? 1 : random.between(2, 5),
                      random.one_in(4) ? random.between(2, 4) : 1, random.one_in(4)};
    };
    const bool is_series = random.one_in(2);
    const Geometry down = draw(is_series ? 1 : 12);
    const Geometry across = draw(is_series ? 130 : 20);
    const auto extent = [&](Geometry axis, int64_t most) {
      return axis.first + (axis.size - 1) * axis.dilation + random.between(1, most);
    };
    const Tensor image = empty<double>(extent(down, is_series ? 2 : 20), extent(across, is_series ? 200 : 40));
    const int64_t values = random.one_in(2) ? 3 : 1000;
    for (int64_t i = 0; i < image.numel(); ++i)
      image.data()[i] = 4.0 * static_cast<double>(random.between(0, values)) / static_cast<double>(values);
    INFO("seed ", seed);
    CHECK_LT(error_of<Statistic>(image, down, across), 1e-12);
  }
}

TEST_CASE("an offset or a scale costs the gradient of a rolling deviation no accuracy") {
  for (const auto& [offset, size] : {std::pair{20000.0, 0.01}, {0.0, 1e-30}, {0.0, 1e30}}) {
    const Tensor<float, 2> image = sample(30, 400) * size + offset;
    CHECK_LT(error_of<Deviation>(image, {0, 1, 1, 1}, {0, 250, 1, 1}), 1e-5);
    CHECK_LT(error_of<Deviation>(image, {0, 9, 1, 1}, {0, 9, 1, 1}), 1e-5);
  }
}

TEST_CASE("the gradient of a rolling deviation or norm fits, although the product of two of its factors does not") {
  const Tensor x = sample(200);
  const auto check = [&](const auto& statistic) {
    const auto loss = [&](const auto& own) { return statistic(own.unfold(0, 48, 1)).log().sum(); };
    const auto [expected] = grad(loss, x);
    for (const float size : {0x1p-70F, 0x1p83F})
      CHECK_VALUES(std::get<0>(grad(loss, (x * size).eval())) * size, expected);
  };
  check([](const auto& windows) { return windows.std(1); });
  check([](const auto& windows) { return windows.norm(2, 1); });
}

TEST_CASE("the gradient of a rolling correlation keeps its digits near 1") {
  const Tensor x = sample(200) / 3;
  const Tensor y = 1.5 * x + 1e-4 * sample(201)(Slice{1});
  const auto slopes = [](const auto& own, const auto& other) {
    return std::get<0>(
               grad([&](const auto& v) { return correlation(v.unfold(0, 48, 1), other.unfold(0, 48, 1), 1).sum(); },
                    own))
        .eval();
  };
  const Tensor exact = slopes(cast<double>(x).eval(), cast<double>(y).eval());
  CHECK_LT((slopes(x, y) - exact).abs().max().item(), 1e-6 * exact.abs().max().item());
}

TEST_CASE("amax and max of the same windows each keep their own rule for ties") {
  const auto both = [](const auto& x) { return (x.unfold(0, 48, 1).amax(1) + x.unfold(0, 48, 1).max(1).values).sum(); };
  const Tensor slopes = std::get<0>(grad(both, ones(200).eval()));
  CHECK_EQ(slopes.at(0), doctest::Approx(1 + 1.0 / 48));
  CHECK_EQ(slopes.at(199), doctest::Approx(1.0 / 48));
}

TEST_CASE("the gradients of long windows with gaps and infinities") {
  const Tensor x = sample<double>(4, 150).clone();
  x.at(0, 70) = x.at(0, 73) = test::nan;
  x.at(1, 70) = inf;
  x(2, Slice{40, 60}) = -inf;
  x(3, Slice{40, 110}) = -inf;
  const Tensor y = tensor<double>(1.5);
  const Torch torch(x, y);
  CHECK_SAME_GRADIENT(x.unfold(1, 47, 1).amax(2));
  CHECK_SAME_GRADIENT(x.unfold(1, 47, 1).amin(2));
  CHECK_SAME_GRADIENT(x.narrow(0, 0, 1).unfold(1, 47, 1).var(2));
  CHECK_SAME_GRADIENT(x.unfold(1, 47, 1).logsumexp(2));
  CHECK_GRADIENT("x.unfold(1, 47, 1).max(2).values", x.unfold(1, 47, 1).max(2).values);
}

TEST_CASE("the gradients of windows behind maps and merged axes") {
  const Tensor x = sample<double>(1, 2, 20, 24);
  const Tensor y = tensor<double>(1.5);
  const Torch torch(x, y);
  CHECK_SLOPES("(x.unfold(2, 7, 1).unfold(3, 9, 1) * y).logsumexp((4, 5))",
               (x.unfold(2, 7, 1).unfold(3, 9, 1) * y).logsumexp(4, 5));
  CHECK_SAME_SLOPES((x.unfold(3, 20, 1) * x.sin().unfold(3, 20, 1)).var(4));
  const Tensor gains = sample<double>(2, 1, 1, 1);
  CHECK_SLOPES("(x.unfold(3, 12, 5).exp() * y).var(4)", (x.unfold(3, 12, 5).exp() * y).var(4));
  CHECK_EQ(difference_from_slopes([](const auto& x, const auto& k) { return (x.unfold(3, 18, 1) * k).logsumexp(4); }, x,
                                  gains),
           "");
  CHECK_SLOPES("x.unfold(3, 12, 1).norm(2, 4)", x.unfold(3, 12, 1).norm(2, 4));
  CHECK_SLOPES("F.unfold(x, 7).exp().reshape(2, 49, -1).std(1)",
               nn::unfold(x, {.kernel = 7}).exp().reshape(2, 49, -1).std(1));
  CHECK_SLOPES("F.unfold(x, 7).var(1)", nn::unfold(x, {.kernel = 7}).var(1));
  CHECK_SLOPES("F.unfold(x, 6).reshape(8, 9, -1).var(1)", nn::unfold(x, {.kernel = 6}).reshape(8, 9, -1).var(1));
}

TEST_CASE("the gradients of rolling covariances, correlations and deviations with gaps") {
  const Tensor x = sample<double>(12, 30);
  const Tensor y = sample<double>(13, 31)(Slice{1}, Slice{1}).clone();
  const auto squares = [](const auto& image) { return image.unfold(0, 7, 1).unfold(1, 9, 1); };
  CHECK_EQ(difference_from_slopes(FUNCTION_OF_X_AND_Y(correlation(squares(x), squares(y), 2, 3)), x, y), "");
  CHECK_EQ(difference_from_slopes(
               [&](const auto& own) { return correlation(squares(y.flip(0).eval()), squares(own), 2, 3); }, x),
           "");
  const auto lagged = [](const auto& all) {
    return covariance(all(Slice{3}).unfold(0, 41, 1), all(Slice{0, -3}).unfold(0, 41, 1), 1);
  };
  CHECK_EQ(difference_from_slopes(lagged, x.view(-1)), "");

  const Tensor gaps = where(sample<double>(200) > 3, test::nan, x.view(-1)(Slice{0, 200})).eval();
  gaps(Slice{90, 110}) = test::nan;
  const auto spread = [](const auto& windows) { return windows.nanstd(1); };
  CHECK_EQ(difference(gradients_of([&](const auto& all) { return spread(all.unfold(0, 47, 1)); }, gaps),
                      gradients_of([&](const auto& all) { return spread(materialize(all.unfold(0, 47, 1))); }, gaps)),
           "");
}

TEST_CASE("a long max pool gives its gradient to the first of equals or the last NaN, and never to its border") {
  const Tensor x = sample<double>(3, 150).floor().eval();
  x.at(0, 70) = x.at(0, 73) = x.at(0, 90) = test::nan;
  x(1, Slice{0, 60}) = -inf;
  x(2, Slice{90}) = -inf;
  const Tensor y = tensor<double>(1.5);
  const Torch torch(x, y);
  for (const auto& sizes : {std::pair{47, 23}, {47, 2}, {64, 0}, {29, 14}}) {
    const int kernel = sizes.first, padding = sizes.second;
    CHECK_GRADIENT(text("F.max_pool1d(x, ", kernel, ", 1, ", padding, ")"),
                   nn::max_pool1d(x, {.kernel = kernel, .stride = 1, .padding = padding}));
  }
  CHECK_GRADIENT("F.max_pool2d(x.reshape(1, 15, 30), (3, 25), 1, (1, 12))",
                 nn::max_pool2d(x.reshape(1, 15, 30), {.kernel = {3, 25}, .stride = 1, .padding = {1, 12}}));
}

TEST_CASE("a max pool of a few long windows takes no groups, which it would not share") {
  const auto pools = [](int64_t kernel) {
    return detail::pools_in_turn<1>({.kernel = kernel, .stride = 1}, Shape{1024}).size();
  };
  CHECK_EQ(pools(200), 2);
  CHECK_EQ(pools(1022), 1);
  CHECK_EQ(pools(1024), 1);
}
