// The online softmax, the chunks that masks hide, and banded products, against plain loops.
#include <atomic>
#include <cmath>
#include <functional>

#include "support/plans.hpp"

using namespace test;

namespace {

using Rows = Lazy<float, 2>;
using Matrix = Tensor<float, 2>;

Rows softmax_product(const Rows& scores, const Rows& values) { return matmul(scores.softmax(1), values); }
Rows product(const Rows& queries, const Rows& keys) { return matmul(queries, keys.t()); }

/// `value_row(i, j)` is the row of the values that the score `(i, j)` weighs.
Matrix attend_plainly(const Matrix& scores, const Matrix& values, int64_t (*value_row)(int64_t, int64_t) = nullptr) {
  const auto [rows, taps] = scores.shape();
  const int64_t width = values.size(1);
  Matrix result = empty(rows, width);
  for (int64_t i = 0; i < rows; ++i) {
    const float* const row = scores.data() + i * taps;
    const double top = *std::max_element(row, row + taps);
    std::vector<double> totals(width);
    double sum = 0;
    for (int64_t j = 0; j < taps; ++j) {
      const double weight = std::exp(row[j] - top);
      const float* const value = values.data() + (value_row != nullptr ? value_row(i, j) : j) * width;
      sum += weight;
      for (int64_t c = 0; c < width; ++c) totals[c] += weight * value[c];
    }
    for (int64_t c = 0; c < width; ++c) result.data()[i * width + c] = static_cast<float>(totals[c] / sum);
  }
  return result;
}

void check_attention(const Rows& scores, const Matrix& values) {
  INFO(explain(softmax_product(scores, values)));
  const Matrix expected = attend_plainly(scores.contiguous(), values);
  for (const detail::CpuTarget& target : {detail::CpuTarget(), small_chunks(), small_chunks(false)})
    CHECK_VALUES(eval_for(target, softmax_product(scores, values)), expected);
}

/// Masks as users write them, each with the share of the scores that may be computed under it.
auto masks_for(int64_t length) {
  struct Masking {
    std::function<Rows(const Rows&)> apply;
    double share;
  };
  const Lazy<int64_t, 2> lag = arange(length).unsqueeze(1) - arange(length);
  const Tensor stored = lag >= 0;
  const Tensor part = arange(length).floor_divide(length / 8);
  return std::vector<Masking>{
      {[=](const Rows& s) { return (s / 8).masked_fill(ones<bool>(length, length).triu(1), -inf); }, 0.7},
      {[=](const Rows& s) { return s.masked_fill((lag < 0) | (lag.abs() > length / 16), -inf); }, 0.4},
      {[=](const Rows& s) { return where(stored, s, -inf); }, 0.7},
      {[=](const Rows& s) { return where(part.unsqueeze(1) == part, s, -inf); }, 0.4},
      {[=](const Rows& s) { return s.masked_fill(lag < 0, -1e9); }, 1},
      {[=](const Rows& s) { return s * 0.5 + full(-inf, length, length).triu(1); }, 1},
  };
}

}  // namespace

TEST_CASE("an online softmax agrees with a plain one") {
  for (const auto& [queries, keys, width] : {std::array{70, 601, 21}, {17, 49, 64}, {100, 260, 4}}) {
    const Matrix values = sample(keys, width);
    check_attention(product(sample(queries, 8), sample(keys, 8)), values);
    check_attention(sample(keys, queries).t(), values);
    // Each chunk brings a larger score.
    check_attention(sample(queries, keys) + arange(keys) * 3, values);
  }
}

TEST_CASE("an online softmax meets NaN, infinity and huge values as a plain one does") {
  Matrix scores = sample(70, 300);
  scores(0) = -inf;
  scores(1, 299) = test::nan;
  scores(2, 0) = test::nan;
  scores(3, 150) = inf;
  scores(4, Slice{0, 299}) = -inf;
  scores(5) = -3e38;
  scores(6, 200) = 3e38;
  Matrix values = sample(300, 5);
  values(Slice{}, 0) = 3e38;
  check_attention(scores, values);
}

TEST_CASE("skipping what a mask hides changes no result") {
  const Matrix finite = sample(160, 8);
  Matrix spoilt = finite.clone();
  spoilt(159, 1) = test::nan;
  for (const auto& mask : masks_for(160)) {
    check_attention(mask.apply(product(finite, finite)), finite);
    check_attention(mask.apply(product(finite, spoilt)), finite);
    check_attention(mask.apply(product(finite, finite)), spoilt);
    check_attention(mask.apply(product(finite * 0, finite)), finite.masked_fill(spoilt.isnan(), inf));
  }
}

TEST_CASE("attention computes each score once, and few of those that are masked") {
  std::atomic<int64_t> count = 0;
  const auto counted = [&](const Rows& x) -> Rows { return map([&](float score) { return ++count, score; }, x); };
  const Matrix keys = sample(40'000, 16);
  softmax_product(counted(product(sample(100, 16), keys)), keys).eval();
  CHECK_EQ(count.exchange(0), 100 * 40'000);

  const Matrix x = sample(2048, 16);
  for (const auto& mask : masks_for(2048)) {
    softmax_product(mask.apply(counted(product(x, x))), x).eval();
    CHECK_LE(count.exchange(0), mask.share * 2048 * 2048);
  }

  // A finite mask hides what comes after a much larger score.
  softmax_product(counted(product(x, x)).masked_fill(ones<bool>(2048, 2048).triu(1), -1e9), x).eval();
  CHECK_LE(count.exchange(0), 0.7 * 2048 * 2048);

  // Nothing is known of what a lambda gives. An added mask needs bounds on the scores, so here it counts beside them.
  const Rows bias = where(ones<bool>(2048, 2048).tril(), counted(sample(2048, 2048)), -inf);
  softmax_product(product(x, x) / 8 + bias, x).eval();
  CHECK_LE(count, 0.7 * 2048 * 2048);
}

TEST_CASE("attention gives the same bits on any number of threads") {
  const Matrix x = randn(1000, 32);
  const Rows causal = softmax_product(masks_for(1000)[0].apply(product(x, x)), x);
  const int threads = get_num_threads();
  set_num_threads(1);
  const Matrix alone = causal;
  set_num_threads(3);
  CHECK(equal(causal.eval(), alone));
  set_num_threads(threads);
}

TEST_CASE("the memory of attention is linear in the length, also for the gradient") {
  const auto attention = [](const Rows& q, const Rows& k, const Rows& v) {
    return softmax_product(product(q, k) / 8, v);
  };
  for (const auto& [queries, keys] : {std::pair{3000, 3000}, {8192, 8192}, {512, 131'072}, {100'000, 100'000}}) {
    for (const int width : {32, 64}) {
      const Matrix q = empty(queries, width);
      const Matrix k = empty(keys, width);
      const Matrix v = empty(keys, width);
      CHECK_EQ(explain(attention(q, k, v)).temporary_bytes, 0);
      const auto [dq, dk, dv] = vjp(attention, empty(queries, width), q, k, v);
      const Plan plan = explain(dq, dk, dv);
      INFO(plan);
      CHECK_LE(plan.temporary_bytes, (q.numel() + k.numel()) * 4);
      CHECK_LE(plan.scratch_bytes, 4 << 20);
    }
  }
}

TEST_CASE("attention whose heads come last stores no more than with its heads first") {
  const Tensor last = empty(1500, 32, 8);
  const auto stored_for = [](const auto& x) {
    const auto attend = [](const auto& q, const auto& k, const auto& v) {
      return einsum<"ijh,jdh->idh">(einsum<"idh,jdh->ijh">(q, k).softmax(1), v);
    };
    const auto [queries, keys, values] = vjp(attend, x, x, x, x);
    CHECK_EQ(explain(attend(x, x, x)).temporary_bytes, 0);
    return explain(queries, keys, values).temporary_bytes;
  };
  CHECK_LE(stored_for(last), stored_for(empty(8, 1500, 32).permute(1, 2, 0)));
}

TEST_CASE("a gradient still stores the logits of a wide layer") {
  const auto loss = [](const Rows& x, const Rows& words) { return product(x, words).log_softmax(1).diagonal(); };
  const auto [dx, dw] = vjp(loss, empty(2048), empty(2048, 512), empty(32'000, 512));
  CHECK_GE(explain(dx, dw).temporary_bytes, 2048 * 32'000 * 4);
}

TEST_CASE("attention over sliding windows runs as banded products, and a NaN spoils only its own windows") {
  for (const auto& [length, window, width] : {std::array{203, 37, 21}, {64, 300, 80}}) {
    const Matrix queries = sample(length, width) / 8;
    Matrix keys = sample(length + window - 1, width);
    Matrix values = keys.flip(0).contiguous();
    keys(3, 0) = test::nan;
    values(length + window - 12, 2) = inf;
    const Rows scores = (queries.unsqueeze(2) * keys.unfold(0, window, 1)).sum(1);
    const Rows result = (scores.softmax(1).unsqueeze(1) * values.unfold(0, window, 1)).sum(2);
    const std::string loops = explain(result).loops;
    CHECK_NE(loops.find("a banded product"), loops.rfind("a banded product"));

    const Matrix all = product(queries, keys).contiguous();
    const Matrix band = all.as_strided({length, window}, {length + window, 1}).contiguous();
    const Matrix expected = attend_plainly(band, values, [](int64_t i, int64_t j) { return i + j; });
    CHECK_VALUES(result, expected);
    CHECK_VALUES(eval_for(small_chunks(), result), expected);
  }
}

TEST_CASE("a mask hides no scores of a transposed convolution that outweigh it") {
  manual_seed(0);
  for (const int64_t stride : {2, 4}) {
    const Tensor<float, 3> x = randn(1, 8, 40'000) * where(arange(40'000) > 30'000, 1000, 1);
    const auto scores = nn::conv_transpose1d(x, randn(8, 256, 3), {.stride = stride}).select(0, 0);
    const int64_t keys = scores.size(1);
    const Tensor<float, 1> mask = where(arange(keys) > keys / 2, -1500.F, 0.F);
    const Matrix values = randn(keys, 16);
    CHECK(allclose(softmax_product(scores + mask, values), softmax_product(eval(scores + mask), values), 1e-2, 1e-2));
  }
}

TEST_CASE("a softmax of integers that is written by hand keeps their values") {
  const Tensor scores = sample<int32_t>(32, 512).floor_divide(8);
  const Tensor values = sample(512, 16);
  const auto powers = (scores - scores.amax(1, keepdim)).exp();
  const auto weights = powers * powers.sum(1, keepdim).reciprocal();
  CHECK(allclose(matmul(weights, values), matmul(weights.eval(), values), 1e-4, 1e-5));
}
