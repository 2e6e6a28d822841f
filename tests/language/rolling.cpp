// Statistics that skip NaN, order statistics, and both over windows that slide.
#include <algorithm>
#include <cmath>

#include "support/torch.hpp"

using namespace test;

namespace {

/// The quantile of the numbers of each row, by sorting. NaN spoils a row unless it is skipped.
template <class T>
Tensor<T, 1> quantiles_by_sorting(const Tensor<T, 2>& rows, double q, bool skips, bool interpolates) {
  std::vector<T> results;
  for (int64_t row = 0; row < rows.size(0); ++row) {
    std::vector<double> numbers;
    for (int64_t i = 0; i < rows.size(1); ++i) {
      if (!std::isnan(rows.at(row, i))) numbers.push_back(rows.at(row, i));
    }
    std::sort(numbers.begin(), numbers.end());
    if (numbers.empty() || (!skips && std::ssize(numbers) < rows.size(1))) numbers = {test::nan};
    const double rank = q * static_cast<double>(numbers.size() - 1);
    const double low = numbers[static_cast<size_t>(rank)];
    const double high = numbers[static_cast<size_t>(std::ceil(rank))];
    results.push_back(static_cast<T>(interpolates ? std::lerp(low, high, rank - std::floor(rank)) : low));
  }
  return from_vector(results);
}

}  // namespace

TEST_CASE("statistics that skip NaN") {
  Tensor x = sample(3, 2, 19);
  SUBCASE("none") {}
  SUBCASE("some, all, and infinity") {
    x.at(0, 0, 0) = x.at(0, 0, 17) = test::nan;
    x(2, 0) = test::nan;
    x(1, 0, Slice{1}) = test::nan;
  }
  const Torch torch(x);
  for (const int dim : {0, -1}) {
    CHECK_TORCH(text("x.nansum(", dim, ")"), x.nansum(dim));
    CHECK_TORCH(text("x.nanmean(", dim, ")"), x.nanmean(dim));
    CHECK_TORCH(text("x.nanmedian(", dim, ").values"), x.nanmedian(dim));
    CHECK_TORCH(text("x.quantile(0.3, ", dim, ")"), x.quantile(0.3, dim));
    CHECK_TORCH(text("x.nanquantile(0.8, ", dim, ")"), nanquantile(x, 0.8, dim));
    CHECK_TORCH(text("numpy('nanmax', x, axis=", dim, ")"), x.nanmax(dim));
    CHECK_TORCH(text("numpy('nanmin', x, axis=", dim, ")"), x.nanmin(dim));
    CHECK_TORCH(text("numpy('nanvar', x, axis=", dim, ", ddof=1)"), x.nanvar(dim));
    CHECK_TORCH(text("x.aminmax(dim=", dim, ").max"), x.aminmax(dim).max);
    CHECK_TORCH(text("torch.std_mean(x, ", dim, ")[1]"), get<1>(std_mean(x, dim)));
    CHECK_TORCH(text("torch.var_mean(x, ", dim, ")[0]"), get<0>(var_mean(x, dim)));
    CHECK_TORCH(text("x.kthvalue(2, ", dim, ").values"), x.kthvalue(2, dim).values);
  }
  CHECK_TORCH("numpy('nanstd', x, axis=(0, 2), keepdims=True)", x.nanstd({0, 2}, keepdim, Correction{0}));
}

TEST_CASE("covariance and correlation") {
  const Tensor x = sample(3, 19);
  const Tensor y = sample(19);
  const Torch torch(x, y);
  CHECK_TORCH("torch.cov(torch.vstack([y, x]))[0, 1:]", covariance(x, y, 1));
  CHECK_TORCH("torch.cov(torch.vstack([y, x]), correction=0)[0, 1:]", covariance(x, y, 1, Correction{0}));
  CHECK_TORCH("torch.corrcoef(torch.vstack([y, x]))[0, 1:]", correlation(x, y, 1));
  CHECK_VALUES(covariance(x.slice(1, 0, 0), y.slice(0, 0, 0), 1), full(test::nan, 3));
}

TEST_CASE("bad ranks are refused") {
  const Tensor x = sample(3, 2, 19);
  CHECK_FAILS(Error, "quantile: q must be from 0 to 1, and is 1.5", x.quantile(1.5, 0));
  CHECK_FAILS(Error, "nanquantile: q must be from 0 to 1, and is nan", x.nanquantile(test::nan, 0));
  CHECK_FAILS(ShapeError, "kthvalue: axis 0 of shape [3, 2, 19] has no element number 4, counted from 1",
              x.kthvalue(4, 0));
}

TEST_CASE("rolling statistics agree with those of each window alone") {
  Random random(11);
  for (int round = 0; round < (runs_on_gpu ? 3 : 60); ++round) {
    const int64_t series = random.one_in(2) ? 1 : random.between(2, 20);
    const int64_t length = random.between(2, runs_on_gpu ? 300 : 3000 / series);
    const int64_t taps = random.between(2, std::min<int64_t>(length, round % 2 == 0 ? 30 : 400));
    const Tensor<float, 2> x = random.one_in(2) ? sample(series, length) : sample(length, series).t();
    for (int gaps = random.below(8); gaps > 0; --gaps) x.at(random.below(series), random.below(length)) = test::nan;
    const int64_t step = random.one_in(2) ? 1 : random.between(2, 12);
    const int64_t dilation = random.one_in(3) ? random.between(1, (length - 1) / (taps - 1)) : 1;
    const bool mirrored = random.one_in(4);
    const auto windows_of = [&](const Tensor<float, 2>& all) {
      const auto forwards = all.unfold(1, taps, step, dilation);
      return mirrored ? Lazy<float, 3>(forwards.flip(2)) : Lazy<float, 3>(forwards);
    };
    const auto windows = windows_of(x);
    const Tensor rows = windows.clone().view(-1, taps);
    const double q = random.below(11) / 10.0;
    CAPTURE(text(x.shape(), x.strides(), Shape{taps, step, dilation}, mirrored, ' ', q));

    CHECK_VALUES(windows.median(-1).flatten(), quantiles_by_sorting(rows, 0.5, false, false));
    CHECK_VALUES(windows.nanquantile(q, -1).flatten(), quantiles_by_sorting(rows, q, true, true));
    std::vector<int64_t> firsts;
    for (int64_t row = 0; row < rows.size(0); ++row) {
      const float* const begin = &rows.at(row, 0);
      const auto is_less = [](float a, float b) { return !std::isnan(a) && !(a >= b); };
      firsts.push_back(std::max_element(begin, begin + taps, is_less) - begin);
    }
    CHECK_VALUES(windows.argmax(-1).flatten(), from_vector(firsts));
    CHECK_VALUES(windows.logsumexp(-1).flatten(), rows.exp().sum(1).log());

    // The offset is exact, and must cost nothing.
    const Tensor<float, 2> shifted = x + 20000;
    const Tensor squares = (rows - rows.nanmean(1, keepdim)).square().nansum(1);
    CHECK_VALUES(windows_of(shifted).nanvar(-1, Correction{0}).flatten(), squares / (~rows.isnan()).sum(1));
    CHECK_VALUES(covariance(windows_of(shifted), windows, -1).flatten(), rows.var(1));
  }
}

TEST_CASE_TEMPLATE("the quantiles of many rows", T, float, double, uint8_t) {
  for (const int length : {70, 701}) {
    const Tensor rows = sample<T>(runs_on_gpu ? 3 : 75, length);
    CHECK_VALUES(rows.median(1), quantiles_by_sorting(rows, 0.5, false, false));
    CHECK_VALUES(rows.flip(1).median(1), quantiles_by_sorting(rows, 0.5, false, false));
  }
}

TEST_CASE("a rolling logsumexp takes large numbers and infinities") {
  const Tensor x = 100 * sample(2, 90);
  x(0, Slice{10, 40}) = -inf;
  x.at(1, 30) = x.at(1, 33) = static_cast<float>(inf);
  x.at(1, 70) = test::nan;
  const Torch torch(x);
  CHECK_TORCH("x.unfold(1, 14, 1).logsumexp(2)", x.unfold(1, 14, 1).logsumexp(2));
}

TEST_CASE("the merged windows of a picture are reduced in their order") {
  const Tensor x = sample(1, 2, 30, 34);
  x.at(0, 1, 4, 20) = test::nan;
  const Torch torch(x);
  CHECK_TORCH("F.unfold(x, 13).argmax(1)", nn::unfold(x, {.kernel = 13}).argmax(1));
  CHECK_TORCH("F.unfold(x, 13, stride=3).nanmean(1)", nn::unfold(x, {.kernel = 13, .stride = 3}).nanmean(1));
}

TEST_CASE("a constant window has no spread") {
  const Tensor<float, 2> x = where(arange(200) < 100, 1e6F * arange(200), 101.3F).unsqueeze(0);
  const Tensor spreads = x.unfold(1, 30, 1).nanvar(-1, Correction{0}).flatten();
  CHECK_EQ(spreads(Slice{100}).amax().item(), 0);
}

TEST_CASE_TEMPLATE("median filters", T, uint8_t, float) {
  for (const int size : {1, 2, 3, 5, 7}) {
    for (const auto& [width, channels] : {std::pair{runs_on_gpu ? 9 : 150, 1}, std::pair{8, 3}}) {
      const Tensor x = sample<T>(8, width, channels);
      if constexpr (std::is_same_v<T, float>) x.at(3, 5, 0) = test::nan;
      const auto windows = x.unfold(0, size, 1).unfold(1, size, 1);
      CHECK_VALUES(windows.median(-2, -1).flatten(),
                   quantiles_by_sorting(windows.clone().view(-1, size * size), 0.5, false, false));
    }
  }
}

TEST_CASE("an empty batch of long windows has the logarithm of an empty sum") {
  CHECK_EQ(empty(0, 100).unfold(1, 50, 1).logsumexp().item(), -inf);
}

TEST_CASE("the covariances of all pairs of columns are those of each pair, at any offset") {
  const Tensor table = sample(300, 12) + 30'000;
  const auto left = table.unsqueeze(2);
  const auto right = table.unsqueeze(1);
  const Tensor each_left = left.expand(300, 12, 12).clone();
  CHECK_VALUES(covariance(left, right, 0), covariance(each_left, right, 0));
  CHECK_VALUES(correlation(left, right, 0), correlation(each_left, right, 0));
  CHECK(detail::placement_of(covariance(ones(300, 12, 1), right, 0)).has_value());
}
