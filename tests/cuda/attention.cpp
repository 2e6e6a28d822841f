// Attention as one kernel. The CPU gives the expected values.
#include "kernels.hpp"

using namespace test;

namespace {

template <class T>
using Heads = Tensor<T, 3>;

/// Eighths of eighths up to 1 / 2, which every type holds, and whose scores are close enough for all keys to count.
template <class T>
Heads<T> heads(int64_t batch, int64_t length, int64_t width) {
  return sample<T>(batch, length, width) / 8;
}

template <class T>
Lazy<T, 3> attend(const Heads<T>& query, const Heads<T>& key, const Heads<T>& value, bool is_causal = false) {
  return nn::scaled_dot_product_attention(query, key, value, {.is_causal = is_causal});
}

/// As a user would write it, with a cap on the scores, a bias, and a band of 40 keys that ends with the query.
template <class T>
Lazy<T, 3> attend_nearby(const Heads<T>& query, const Heads<T>& key, const Heads<T>& value) {
  const auto lag = arange(query.size(1)).unsqueeze(1) - arange(key.size(1));
  const auto scores = (matmul(query, key.transpose(1, 2)) / 8).clamp_max(1) - cast<T>(lag) / 64;
  return matmul(scores.masked_fill((lag < 0) | (lag >= 40), -inf).softmax(-1), value);
}

}  // namespace

TEST_SUITE_BEGIN("device");

TEST_CASE("attention on the tensor cores agrees with the CPU") {
  const auto plain = [](const auto&... inputs) { return attend(inputs...); };
  const Heads<BFloat16> columns = heads<BFloat16>(1, 21, 70).transpose(1, 2);
  check_kernel("TensorRows<BFloat16, 64>, 64, 32, 32, true, false, true", plain, heads<BFloat16>(2, 19, 21), columns,
               columns);
  const UnderTarget under([](GpuTarget& target) { target.full_threads = 128; });
  check_kernel("TensorRows<Half, 128>", attend_nearby<Half>, heads<Half>(1, 250, 16), heads<Half>(1, 250, 16),
               heads<Half>(1, 250, 24));
}

TEST_CASE("attention in plain arithmetic agrees with the CPU") {
  const auto causal = [](const auto&... inputs) { return attend(inputs..., true); };
  check_kernel("PlainRows<double, 32>, 16", causal, heads<double>(2, 35, 50), heads<double>(2, 37, 50),
               heads<double>(2, 37, 63));
  // Two heads share their keys, in a layout with the heads inside the positions. The second query sees nothing.
  const Tensor mask = sample<bool>(20, 45);
  mask(1) = false;
  const auto masked = [](const auto&... inputs) { return nn::scaled_dot_product_attention(inputs...); };
  const Heads<float> query = heads<float>(20, 2, 12).transpose(0, 1);
  check_kernel("PlainRows<float, 64>", masked, query, heads<float>(1, 45, 12), heads<float>(1, 45, 16), mask);
}

TEST_CASE("an online softmax treats NaN, infinities and huge numbers as any softmax does") {
  const Tensor scores = sample(16, 150);
  const Tensor values = sample(150, 16);
  scores(0) = -inf;
  scores(1, Slice{0, 130}) = -inf;
  scores(2, 140) = inf;
  scores(3, 3) = test::nan;
  scores(4) = 1e30F;
  scores(5, 100) = 200;
  values(Slice{}, 0) = 3e38F;
  values(7, 1) = inf;
  const auto mean = [](const auto& x, const auto& y) { return matmul(x.softmax(1), y); };
  check_kernel("attend<", mean, scores, values);
  const Tensor weights = scores.softmax(1);
  CHECK_VALUES(mean(moved(scores), moved(values)), matmul(weights, values));
}

TEST_CASE("attention can store just a part of its results") {
  const Heads<float> x = heads<float>(1, 20, 16);
  const auto diagonal = [](const auto& y) { return attend(y, y, y).diagonal(0, 1, 2); };
  check_kernel("attend<", diagonal, x);
}

TEST_CASE("a value that is not finite reaches the queries that are masked from it") {
  const auto check = [](auto spoiler) {
    using T = decltype(spoiler);
    const Heads<T> value = heads<T>(1, 200, 16);
    value(0, 150, 3) = spoiler;
    const Heads<T> query = heads<T>(1, 16, 16);
    const auto causal = [](const auto&... inputs) { return attend(inputs..., true); };
    check_kernel("hidden, finish", causal, query, heads<T>(1, 200, 16), value);
  };
  check(Half(inf));
  check(test::nan);
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("toolkit");

TEST_CASE("attention is one launch that stores no scores, and NVRTC compiles it") {
  const FreshCache cache;
  const auto check = [](const auto& attention, const char* core) {
    const Plan plan = cuda_explain(attention);
    INFO(plan);
    CHECK_EQ(plan.passes, 1);
    CHECK_EQ(plan.temporary_bytes, 0);
    CHECK(has(attention, core));
  };
  const auto of = [](auto type, int64_t width) { return empty<decltype(type)>(8, 1024, width); };
  const Heads<Half> x = empty<Half>(32, 4096, 64);
  check(attend(x, x, x), "TensorRows<Half, 128>, 64, 64, 64");
  check(attend_nearby(x, x, x), "TensorRows<Half, 128>");
  check(attend(of(BFloat16(), 128), of(BFloat16(), 128), of(BFloat16(), 80)), "TensorRows<BFloat16, 64>");
  check(attend(of(0.0F, 128), of(0.0F, 128), of(0.0F, 128)), "PlainRows<float, 32>");
  // Rounded weights would show in a result that is wider than they are.
  const auto wide = cast<float>(x);
  check(nn::scaled_dot_product_attention(wide, wide, wide), "PlainRows<float, 64>");
  // So they would after a subtraction.
  check(cast<Half>(nn::scaled_dot_product_attention(wide, wide, wide) - 100), "PlainRows<float, 64>");
  CHECK(has(nn::scaled_dot_product_attention(x, x, x, empty<bool>(4096, 4096)), "TensorRows<Half"));
  // Weights that are rounded on purpose stay so.
  const auto rounded = cast<float>(cast<BFloat16>(empty(8, 1024, 1024).softmax(2)));
  CHECK_FALSE(has(matmul(rounded, of(0.0F, 64)), "attend<"));
  for (const char* slower : {"load<1>", "load<2>", "word_of"}) CHECK_FALSE(has(attend(x, x, x), slower));
  CHECK_FALSE(has(attend(x, x, x), "hidden"));
  cuda_precompile(90, attend(x, x, x, true));
  CHECK_EQ(cache.compiled(), 1);
}

TEST_CASE("attention stores its scores if its heads are too wide, or its rows too few") {
  const auto is_online = [](int64_t queries, int64_t keys, int64_t width, int64_t values) {
    return has(attend<float>(empty(2, queries, width), empty(2, keys, width), empty(2, keys, values)), "attend<");
  };
  CHECK(is_online(16, 4096, 64, 64));
  CHECK_FALSE(is_online(16, 8192, 64, 64));
  CHECK_FALSE(is_online(1, 512, 64, 64));
  CHECK_FALSE(is_online(512, 512, 64, 129));
  // Wide queries leave the scores to store, and the scaled queries for cuBLASLt.
  const Plan plan = cuda_explain(attend<float>(empty(2, 512, 256), empty(2, 512, 256), empty(2, 512, 64)));
  CHECK_EQ(plan.passes, 3);
  CHECK_EQ(plan.temporary_bytes, 2 * 512 * (512 + 256) * 4);
}

TEST_SUITE_END();
