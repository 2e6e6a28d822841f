// Rewrites that depend on where the elements lie: short rows, long windows, and weights in another order.
#include <algorithm>
#include <numeric>
#include <span>

#include "support/plans.hpp"

using namespace test;

namespace {

/// The taps of all the reductions in an expression's plan.
int64_t taps_of(const Expression auto& x) {
  const auto plan = plan_of(x);
  int64_t taps = 0;
  for (const detail::Stage& stage : plan->stages) taps += stage.reduces() ? stage.taps() : 0;
  return taps;
}

}  // namespace

TEST_CASE_TEMPLATE("groups of channels that come last agree with a plain loop", T, float, double) {
  for (const int64_t channels : {2, 3, 10, 16, 31}) {
    for (const int64_t groups : {2, 7, 32}) {
      const Tensor x = sample<T>(2, 41, groups, channels);
      const Tensor<T, 4> sums = zeros<T>(2, 1, groups, 1), tops = full<T>(-inf, 2, 1, groups, 1);
      const Tensor<T, 4> variances = sums.clone(), centred = x.clone();
      const auto count = static_cast<T>(41 * channels);
      const auto group_of = [&](int64_t i) { return i / (x.numel() / 2) * groups + i / channels % groups; };
      for (int64_t i = 0; i < x.numel(); ++i) {
        sums.data()[group_of(i)] += x.data()[i];
        tops.data()[group_of(i)] = std::max(tops.data()[group_of(i)], x.data()[i]);
      }
      for (int64_t i = 0; i < x.numel(); ++i) {
        centred.data()[i] -= sums.data()[group_of(i)] / count;
        variances.data()[group_of(i)] += centred.data()[i] * centred.data()[i] / (count - 1);
      }
      CHECK_VALUES(x.amax(1, 3, keepdim), tops);
      CHECK_VALUES(x.var(1, 3, keepdim), variances);
      CHECK_VALUES(x - x.mean(1, 3, keepdim), centred);
    }
  }
}

TEST_CASE("short rows are reduced last, and a value for each is spread along it") {
  const Tensor x = empty(64, 196, 32, 3);
  CHECK(mentions(x.var(1, 3), "over [196]"));
  CHECK(mentions(x - empty(64, 1, 32, 1), "copy(in1)"));
  CHECK_FALSE(mentions(x - empty(64, 196, 32, 1), "copy("));
}

TEST_CASE_TEMPLATE("the columns of a narrow table are reduced as in a plain loop", T, float, double) {
  for (const int64_t columns : {2, 3, 8, 9, 15, 16, 31, 63}) {
    for (const int64_t width : {7, 40, 333}) {
      const int64_t rows = width * (2000 / width);
      const Tensor x = sample<T>(rows, columns);
      const Tensor weights = sample<T>(rows);
      const Tensor<T, 1> tops = full<T>(-inf, columns);
      const auto [sums, squares, weighted] =
          eval(zeros<double>(columns), zeros<double>(columns), zeros<double>(columns));
      for (int64_t i = 0; i < x.numel(); ++i) {
        const double value = x.data()[i];
        tops.at(i % columns) = std::max(tops.at(i % columns), x.data()[i]);
        sums.at(i % columns) += value;
        squares.at(i % columns) += value * value;
        weighted.at(i % columns) += value * weights.at(i / columns);
      }
      INFO(columns, " columns of ", rows);
      const Tensor variances = cast<T>((squares - sums * sums / rows) / (rows - 1));
      CHECK_VALUES(x.amax(0), tops);
      CHECK_VALUES(x.var(0), variances);
      CHECK_VALUES(x.reshape(-1, width, columns).var(0, 1), variances);
      CHECK_VALUES(matmul(weights, x) / rows, cast<T>(weighted / rows));
    }
  }
}

TEST_CASE("the statistics of narrow columns are taken from long rows") {
  for (const int64_t columns : {2, 5, 9}) {
    const auto plan = plan_of(empty(100'000, columns).var(0));
    const auto first = std::ranges::find_if(plan->stages, &detail::Stage::reduces);
    CHECK_GE(first->size(), 4 * detail::CpuTarget{}.vector_width);
  }
}

TEST_CASE("a batch of narrow tables is not transposed, as small planes under a dilated filter are") {
  CHECK_FALSE(mentions(empty(64, 10'000, 7).sum(1), "copy("));
  const Tensor matrices = empty(320, 128, 5, 5);
  const auto is_copy = [](const detail::Stage& stage) { return stage.kind == detail::StageKind::copy; };
  CHECK_LE(std::ranges::count_if(plan_of(matmul(matrices, matrices))->stages, is_copy), 1);  // to pack one operand
}

TEST_CASE("the gradient of a pool over small planes runs across their channels") {
  const auto pool = [](const auto& x) { return nn::avg_pool2d(x, {.kernel = 3, .stride = 1, .padding = 1}); };
  for (const int64_t size : {3, 5, 7}) {
    const Tensor x = empty(8, 128, size, size);
    for (const auto plan = plan_of(get<0>(vjp(pool, x, x))); const detail::Stage& stage : plan->stages) {
      if (stage.kind == detail::StageKind::fold) CHECK_EQ(stage.extents[stage.inner_axis()], 128);
    }
  }
}

TEST_CASE("windows of any length agree with a plain loop, and long ones take few taps") {
  const Tensor x = sample(3000);
  Random random(5);
  for (int round = 0; round < 60; ++round) {
    const int64_t size = random.between(2, round < 30 ? 100 : 2500);
    const int64_t step = random.one_in(2) ? 1 : random.between(2, 20);
    const auto windows = x.unfold(0, size, step);
    const Tensor sums = empty(windows.size(0)), variances = empty(windows.size(0));
    for (int64_t i = 0; i < sums.numel(); ++i) {
      const std::span<const float> window(x.data() + i * step, size);
      const double sum = std::accumulate(window.begin(), window.end(), 0.0);
      const double squares = std::inner_product(window.begin(), window.end(), window.begin(), 0.0);
      const auto count = static_cast<double>(size);
      sums.at(i) = static_cast<float>(sum);
      variances.at(i) = static_cast<float>((squares - sum * sum / count) / (count - 1));
    }
    INFO(size, " by ", step);
    CHECK_VALUES(windows.sum(1), sums);
    CHECK_VALUES(windows.var(1), variances);
  }
  for (const int64_t size : {997, 1000}) {
    const auto windows = empty(1 << 20).unfold(0, size, 1);
    CHECK_LE(taps_of(windows.sum(1)), 40);
    CHECK_LE(taps_of(windows.var(1)), 80);
  }
}

TEST_CASE("convolutions with channels last agree with a plain loop") {
  constexpr int64_t channels = 48;
  const Tensor x = sample(2, 11, 12, channels);
  const Tensor weights = sample(channels, channels, 3, 3);
  const Tensor own_weights = weights.diagonal(0, 0, 1).permute(2, 0, 1).unsqueeze(1).contiguous();
  const Tensor dense = zeros(2, channels, 9, 10), depthwise = zeros(2, channels, 9, 10);
  for (int64_t i = 0; i < dense.numel(); ++i) {
    const int64_t filter = i / 90 % channels;
    for (int64_t tap = 0; tap < channels * 9; ++tap) {
      const float term = x.at(i / 90 / channels, i / 10 % 9 + tap / 3 % 3, i % 10 + tap % 3, tap / 9) *
                         weights.data()[filter * channels * 9 + tap];
      dense.data()[i] += term;
      if (tap / 9 == filter) depthwise.data()[i] += term;
    }
  }
  const auto last = [](const auto& y) { return y.permute(0, 2, 3, 1); };
  const Tensor first = x.permute(0, 3, 1, 2);
  CHECK_VALUES(last(nn::conv2d(first, weights)), last(dense));
  CHECK_VALUES(last(nn::conv2d(first, own_weights, {.groups = channels})), last(depthwise));
}

TEST_CASE("interleaved planes meet whole rows as in a plain loop") {
  for (const int64_t planes : {2, 3, 4, 5}) {
    const Tensor parts = sample(planes, planes, 6, 21);
    const Tensor whole = sample(6 * planes, 21 * planes);
    const Tensor expected = whole.clone();
    for (int64_t row = 0; row < whole.size(0); ++row) {
      for (int64_t column = 0; column < whole.size(1); ++column)
        expected.at(row, column) -= 2 * parts.at(row % planes, column % planes, row / planes, column / planes);
    }
    CHECK_VALUES(whole - (2 * parts).permute(2, 0, 3, 1).reshape(whole.shape()), expected);
  }
}

TEST_CASE("the levels of a pyramid do not splinter its rows") {
  const Tensor x = sample(384, 384);
  const Tensor<float, 2> expected = zeros(384, 384);
  Lazy<float, 2> sum = zeros(3, 3);
  for (int64_t step = 64; step > 0; step /= 2) {
    sum = sum.repeat_interleave(2, 0).repeat_interleave(2, 1) + x(Slice{.step = step}, Slice{.step = step});
    for (int64_t row = 0; row < 384; ++row) {
      for (int64_t column = 0; column < 384; ++column)
        expected.at(row, column) += x.at(row / step * step, column / step * step);
    }
  }
  CHECK_VALUES(sum, expected);
  CHECK_GE(plan_of(sum)->stages.back().shape().back(), 384);
}

TEST_CASE("the steps of a butterfly do not each add an axis") {
  const Tensor x = empty(1 << 20);
  Lazy<float, 1> y = x;
  for (int64_t apart = 1; apart < x.numel(); apart *= 2) y = y + y.reshape(-1, 2, apart).flip(1).flatten();
  const auto plan = plan_of(y);
  for (const detail::Stage& stage : plan->stages) CHECK_LE(stage.rank, 10);
}

TEST_CASE("a roll does not make the tiles of its reader small") {
  const Tensor x = empty(1024, 1024);
  const int64_t tiles = plan_of(x + x.flip(0) + x.flip(1))->nests[0].tiles;
  CHECK_LE(plan_of(x + x.roll(1, 0) + x.roll(-1, 0))->nests[0].tiles, 2 * tiles);
}

TEST_CASE("the tile in which a roll wraps does not compute all that is rolled, whatever the shift") {
  const Tensor x = empty(3000, 2000);
  for (const int64_t shift : {1, -1, 1001}) {
    const auto plan = plan_of(x.tanh().sum(1).roll(shift, 0));
    CHECK_EQ(plan->nests.size(), 2);
    CHECK_LE(explain(x.flatten().tanh().roll(shift, 0)).scratch_bytes, 1 << 20);
  }
}

TEST_CASE("a stack along a leading axis is not interleaved") {
  const Tensor x = empty(64, 64), y = empty(64, 64);
  const auto plan = plan_of(stack({x, y}, 0).softmax(0));
  for (const detail::Stage& stage : plan->stages) {
    if (stage.kind == detail::StageKind::join) CHECK_EQ(stage.schedule.order, detail::Dims{0, 1, 2});
  }
}

TEST_CASE_TEMPLATE("channels are taken apart and put together as a plain loop does it", T, uint8_t, int16_t, float,
                   double) {
  constexpr int64_t width = 150;
  for (int64_t channels = 1; channels <= 9; ++channels) {
    INFO(channels, " channels");
    const Tensor pixels = sample<T>(3, width, channels);
    const Tensor planes = empty<T>(channels, 3, width), reversed = empty<T>(channels, 3, width);
    const Tensor opaque = full<T>(7, 3, width, channels + 1);
    for (int64_t i = 0; i < pixels.numel(); ++i) {
      const int64_t pixel = i / channels, channel = i % channels;
      planes.data()[channel * 3 * width + pixel] = pixels.data()[i];
      reversed.data()[(channels - 1 - channel) * 3 * width + pixel] = pixels.data()[i];
      opaque.data()[pixel * (channels + 1) + channel] = pixels.data()[i];
    }
    CHECK_VALUES(pixels.permute(2, 0, 1).clone(), planes);
    CHECK_VALUES(pixels.flip(2).permute(2, 0, 1).clone(), reversed);
    CHECK_VALUES(planes.permute(1, 2, 0).clone(), pixels);
    CHECK_VALUES(nn::pad(pixels, {0, 1}, 7), opaque);
  }
}

TEST_CASE_TEMPLATE("a picture is turned as a plain loop does it", T, uint8_t, float) {
  const Tensor x = sample<T>(37, 70);
  const Tensor left = empty<T>(70, 37), right = empty<T>(70, 37);
  for (int64_t i = 0; i < x.numel(); ++i) left.at(69 - i % 70, i / 70) = right.at(i % 70, 36 - i / 70) = x.data()[i];
  CHECK_VALUES(x.t().flip(0).clone(), left);
  CHECK_VALUES(x.t().flip(1).clone(), right);
}

TEST_CASE("rows are updated in place, once each, wherever they begin in a cache line") {
  for (int64_t first = 0; first < 17; ++first) {
    const Tensor x = sample(40, 320);
    const Tensor expected = x.clone();
    for (int64_t i = 0; i < x.numel(); ++i) expected.data()[i] += i % 320 >= first && i % 320 < 300 ? 1 : 0;
    x(Slice{}, Slice{first, 300}) += 1;
    CHECK_VALUES(x, expected);
  }
}

TEST_CASE("values for each row or plane are spread along rows of any length, also where those join") {
  for (int64_t width = 1; width < 40 * detail::lanes; width += 1 + width / 4) {
    const Tensor x = cast<float>(arange(12 * width * 3) % 7).reshape(12, width, 3);
    const Tensor of_rows = arange<float>(12).reshape(12, 1);
    const Tensor of_planes = arange<float>(3).reshape(3, 1, 1) * 100;
    const Tensor by_planes = x.permute(2, 0, 1) + of_planes;
    const Tensor by_both = x.permute(2, 0, 1).contiguous() * of_rows + of_planes;
    const Tensor sliced = (x.permute(2, 0, 1).eval()(ellipsis, Slice{0, (width + 1) / 2}) + of_planes);
    const auto elements = x.accessor();
    int64_t wrong = 0;
    for (int64_t i = 0; i < 12 * width * 3; ++i) {
      const auto [row, column, plane] = std::array{i / 3 / width, i / 3 % width, i % 3};
      const float element = elements(row, column, plane);
      const auto offset = static_cast<float>(100 * plane);
      wrong += by_planes.at(plane, row, column) != element + offset ? 1 : 0;
      wrong += by_both.at(plane, row, column) != element * static_cast<float>(row) + offset ? 1 : 0;
      wrong += 2 * column < width && sliced.at(plane, row, column) != element + offset ? 1 : 0;
    }
    CHECK_EQ(wrong, 0);
  }
}

TEST_CASE("what a pad or a join would only copy is computed in its place") {
  const auto count_in_readers = [](const Expression auto& x) {
    const auto plan = plan_of(x);
    const auto& tilings = plan->nests.back().tilings;
    return std::count_if(tilings.begin(), tilings.end(), [](const auto& tiling) { return tiling.is_in_reader; });
  };
  const Tensor x = empty(64, 100);
  CHECK_EQ(count_in_readers(cat(std::tuple{x + 1, x * 2}, 1)), 2);
  CHECK_EQ(count_in_readers(nn::pad(x + 1, {1, 1})), 1);
  CHECK_EQ(count_in_readers(nn::pad((x + 1).expand(3, 64, 100), {1, 1})), 0);
}

TEST_CASE("a convolution with few filters goes through a plane with each, also where a map follows it") {
  const auto plan = plan_of(nn::conv2d(empty(1, 3, 200, 640), empty(8, 3, 3, 3), {.padding = 1}).relu());
  const auto convolution = std::ranges::find_if(plan->stages, &detail::Stage::reduces);
  REQUIRE(convolution != plan->stages.end());
  CHECK_EQ(convolution->extents[convolution->schedule.order[0]], 8);
}

TEST_CASE("medians run along the layout of their lines, whatever that of their results is") {
  const Tensor pixels = sample(4, 9, 10, 12);
  const Tensor planes = pixels.permute(0, 3, 1, 2);
  CHECK(mentions(planes.median(2), "copy("));
  CHECK_FALSE(mentions(pixels(0, Slice{}, 0).median(0), "copy("));
  const Tensor found = planes.median(2);
  for (int64_t i = 0; i < found.numel(); ++i) {
    std::vector line = planes(i / 120, i / 10 % 12, Slice{}, i % 10).to_vector();
    std::ranges::sort(line);
    CHECK_EQ(found.at(i / 120, i / 10 % 12, i % 10), line[4]);
  }
}

TEST_CASE("small planes have the medians and the folds that a few of them have") {
  // Three planes are too few to be transposed.
  const Tensor planes = sample(70, 9, 7);
  const auto squares = [](const auto& x) { return x.unfold(1, 3, 1).unfold(2, 3, 1); };
  const auto check = [&](const auto& layer) {
    const Tensor all = layer(planes);
    for (const int first : {0, 30, 67}) CHECK_VALUES(all.narrow(0, first, 3), layer(planes.narrow(0, first, 3)));
  };
  check([&](const auto& x) { return squares(x).flatten(3_c).median(3); });
  check([&](const auto& x) { return (squares(x) * sample(3, 3)).fold(2, 7, 1).fold(1, 9, 1); });
}

TEST_CASE("the medians of a few long columns are shared among tiles") {
  CHECK_GT(plan_of(empty(50'000, 12).median(0))->nests.back().tiles, 1);
}

TEST_CASE("a tile does not need a whole computed table for the row of its totals") {
  const auto sines = empty(256, 3, 4000).sin();
  const auto table = sines - sines.mean(1, keepdim);
  const auto plan = plan_of(cat(std::tuple{table, table.sum(0, keepdim)}, 0));
  for (const detail::LoopProgram& program : plan->programs) {
    CHECK(program.nest == nullptr);
    CHECK_LE(program.scratch_bytes, 1 << 20);
  }
}

TEST_CASE("running extremes that might have a gradient need no indices for their values") {
  const Lazy<float, 1> series = sample(1000) + 1;
  CHECK_FALSE(mentions(series.cummax(0).values, "gather"));
}

TEST_CASE("a fold of a few channels that come last adds each window once") {
  for (const auto& [channels, width] : {std::array<int64_t, 2>{8, 40}, {3, 100}, {2, 301}, {12, 45}}) {
    const Tensor x = sample(9, width, channels);
    const Tensor weights = sample(7, 7, channels);
    const Tensor expected = zeros(15, width + 6, channels);
    for (int64_t tap = 0; tap < 49; ++tap)
      expected.narrow(0, tap / 7, 9).narrow(1, tap % 7, width) += x * weights(tap / 7, tap % 7);
    const auto windows = x(ellipsis, newaxis, newaxis) * weights.permute(2, 0, 1);
    CHECK_VALUES(windows.fold(1, width + 6, 1).fold(0, 15, 1), expected);
  }
}

TEST_CASE("a chain that is read across its merged axes is not computed an element at a time") {
  const Tensor x = empty(300, 6, 2048);
  const Tensor rows = empty<int64_t>(6);
  const Tensor places = empty<int64_t>(2048);
  const auto smooth = nn::pad(x, {1, 1}, PadMode::reflect).unfold(2, 3, 1).mean(3);
  const auto updates = (x.index_select(1, rows) + smooth).reshape(2048, 300, 6).permute(1, 2, 0);
  const auto scattered = [&](const Lazy<float, 3>& values, int axis, const Tensor<int64_t, 1>& index) {
    return std::get<0>(vjp([&](const Lazy<float, 3>& table) { return table.index_select(axis, index); }, values, x));
  };
  const Lazy<float, 3> sums = scattered(updates, 2, places);
  CHECK_FALSE(mentions(sums, "for each chunk [1] "));
  CHECK_FALSE(mentions(scattered(sums / 45, 1, rows) / 2, "for each chunk [1] "));
}
