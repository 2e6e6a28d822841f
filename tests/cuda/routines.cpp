// The CUDA back end's plans for large work, and the values of its sorts, selections and scatters.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "kernels.hpp"

using namespace test;

namespace {

/// An input that has only an address of its own, and must not be read.
template <class T = float>
auto unread(auto... extents) {
  static uintptr_t address = 0;
  return borrow(reinterpret_cast<T*>(address += 4096), Shape{extents...});
}

/// The indices of the `count` first elements of each row, lazily.
auto first_ranks(const auto& x, bool descending, int64_t count) { return detail::ranked(x, 1, descending, {0, count}); }

/// A scatter along the first axis, lazily.
template <bool Adds>
auto scattered(const auto& base, const auto& index, const auto& updates) {
  return detail::scattered<std::conditional_t<Adds, detail::op::Add, detail::Put>>("test", base, 0, index, updates);
}

void check_plan(const Plan& plan, int launches, int64_t most_bytes) {
  INFO(plan);
  CHECK_EQ(plan.passes, launches);
  CHECK_LE(plan.temporary_bytes, most_bytes);
}

/// Half of the elements have random bits. The others are few, and have both zeros, the extremes and NaN among them.
template <class T>
Tensor<T, 2> keys(int64_t lines, int64_t length) {
  std::vector<T> few{T(0), T(1), detail::lowest<T>(), detail::highest<T>()};
  if constexpr (detail::Floating<T>) few.insert(few.end(), {T(-0.0F), T(test::nan), T(-test::nan)});
  const auto result = empty<T>(lines, length);
  Random random(length);
  std::generate_n(result.data(), result.numel(), [&] {
    std::array<uint8_t, sizeof(T)> bytes{};
    for (uint8_t& byte : bytes) byte = random.below(256);
    return random.one_in(2) ? std::bit_cast<T>(bytes) : few[random.below(std::ssize(few))];
  });
  return result;
}

void check_feature(const std::string& feature, const Plan& plan) {
  INFO(feature, " in ", plan);
  CHECK_NE(plan.loops.find(feature), std::string::npos);
}

/// Checks the `count` first ranks of each row against `std::stable_sort`, in both directions.
template <class T>
void check_ranks(const std::string& feature, const Tensor<T, 2>& x, int64_t count) {
  for (const bool descending : {false, true}) {
    std::vector<int64_t> expected;
    for (const T* row = x.data(); row < x.data() + x.numel(); row += x.size(1)) {
      std::vector<int64_t> order(x.size(1));
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(), [&](int64_t i, int64_t j) {
        const auto a = static_cast<long double>(row[descending ? j : i]);
        const auto b = static_cast<long double>(row[descending ? i : j]);
        return a < b || (std::isnan(b) && !std::isnan(a));
      });
      expected.insert(expected.end(), order.begin(), order.begin() + count);
    }
    const auto ranks = first_ranks(x.to(gpu()), descending, count);
    check_feature(feature, explain(ranks));
    CHECK_MESSAGE(ranks.to_vector() == expected, name_of(detail::dtype_of<T>), descending ? " descending" : "");
  }
}

/// Checks a scatter of rows against a plain loop. An `index` of one column serves all.
template <bool Adds, class T>
void check_scatter(const std::string& feature, int64_t outputs, int64_t index_columns, const Tensor<T, 2>& updates) {
  const int64_t columns = updates.size(1);
  const auto base = sample<T>(outputs, columns);
  const auto index = empty<int64_t>(updates.size(0), index_columns);
  Random random(outputs);
  std::generate_n(index.data(), index.numel(), [&] { return random.one_in(3) ? outputs - 1 : random.below(outputs); });

  std::vector<T> expected = base.to_vector();
  for (int64_t i = 0; i < updates.numel(); ++i) {
    T& output = expected[index.at(i / columns, i % columns % index_columns) * columns + i % columns];
    output = Adds ? static_cast<T>(output + updates.data()[i]) : updates.data()[i];
  }
  const auto result = scattered<Adds>(base.to(gpu()), index.to(gpu()), updates.to(gpu()));
  check_feature(feature, explain(result));
  CHECK_MESSAGE(result.to_vector() == expected, feature);
}

}  // namespace

TEST_SUITE_BEGIN("toolkit");

TEST_CASE("long sums and scans have blocks for the whole GPU") {
  const auto check = [](const Plan& plan) {
    INFO(plan);
    const int64_t first_launch = std::stoll(plan.loops.substr(plan.loops.find_first_of("123456789")));
    CHECK_GE(first_launch, 256);
  };
  check(cuda_explain(matmul(unread(8, 4096), -unread(4096, 4096))));
  check(cuda_explain(matmul(-unread(4096, 4096), unread(4096, 8))));
  for (const auto& [rows, columns] : {std::pair{4096, 32768}, {4096, 65536}, {200, 32768}, {1 << 20, 64}}) {
    check(cuda_explain(unread(rows, columns).sum(0)));
    check(cuda_explain(unread(rows, columns).cumsum(0)));
  }
  check(cuda_explain(unread<Half>(1, 1 << 24).median(1)));
}

TEST_CASE("few results do not keep the work behind them from the rest of the GPU") {
  const auto check = [](const auto& expression) {
    const Plan plan = cuda_explain(expression);
    INFO(plan);
    CHECK_GE(plan.threads, 1 << 17);
  };
  check(nn::cross_entropy(unread(8192, 50257), unread<int64_t>(8192)));
  check(unread(8, 700, 8930).amax(2).softmax(1).amax());
  // The sum has this operand stored in an order that cuBLASLt cannot read.
  const auto shared = unread(64, 256, 4096).exp().sin().cos().tanh();
  const Plan deep = cuda_explain(matmul(shared.transpose(0, 1).flatten(1_c), unread(64 * 4096, 256)) + shared.sum());
  check_feature("grid 512, block 128, 25600 bytes of shared memory: tiles [64, 128] of matrix", deep);
  // A decoder's layer for one token.
  const auto x = unread<Half>(1, 4096);
  check(x + nn::linear(nn::silu(nn::linear(x / x.norm(), unread<Half>(11008, 4096))), unread<Half>(4096, 11008)));
}

TEST_CASE("the parts of a long reduction are merged once, and not by each thread that needs their total") {
  const auto x = unread(3, 8000, 8000);
  CHECK_EQ(cuda_explain(x / x.amax(1, 2, keepdim)).passes, 3);
}

TEST_CASE("a long window is aggregated in levels") {
  CHECK_EQ(cuda_explain(unread(1 << 20).unfold(0, 101, 1).sum(1)).passes, 2);
  for (const int step : {1, 10}) {
    const Plan plan = cuda_explain(unread(1 << 20).unfold(0, 1000, step).argmax(1));
    INFO(plan);
    CHECK_EQ(plan.passes, 4);
  }
}

TEST_CASE("a product's result is reduced as any stored tensor is") {
  const auto logits = matmul(unread(8192, 256), unread(256, 16000));
  check_plan(cuda_explain(logits.log_softmax(1).diagonal()), 2, logits.numel() * 4);
  const auto maps = nn::conv2d(unread(1024, 32, 16, 16), unread(64, 32, 3, 3), {.padding = 1});
  check_plan(cuda_explain(maps.sum(0, 2, 3)), 3, maps.numel() * 4 + (16 << 10));
}

TEST_CASE("a filter between two products is stored, though it is larger than any input or output") {
  const auto wide = nn::conv2d(unread(128, 40, 28, 28), unread(240, 40, 1, 1));
  const auto filtered = nn::conv2d(wide, unread(240, 1, 5, 5), {.padding = 2, .groups = 240});
  check_plan(cuda_explain(nn::conv2d(filtered, unread(40, 240, 1, 1))), 3, 2 * wide.numel() * 4);
}

TEST_CASE("a stored product is one call of cuBLASLt, however thin or deep") {
  for (const auto& [rows, depth, columns] : {std::array{256, 4096, 4096}, {8, 4096, 4096}, {64, 65536, 64}}) {
    const Plan plan = cuda_explain(matmul(unread<Half>(rows, depth), unread<Half>(depth, columns)));
    check_plan(plan, 1, 0);
    check_feature("cuBLASLt", plan);
  }
  check_feature("over 4096, unless cuBLASLt",
                cuda_explain(matmul(matmul(unread(256, 64), unread(64, 4096)), unread(4096, 4096))));
  // A small one is not worth a launch of its own.
  CHECK_EQ(cuda_explain(matmul(unread(8, 128), unread(128, 64)).relu()).passes, 1);
}

TEST_CASE("an operand is stored for cuBLASLt if the product uses it often enough") {
  const auto layer = [](const auto& x, const auto& weight) { return nn::linear(x.softmax(1), weight).relu(); };
  const Plan wide = cuda_explain(layer(unread<Half>(8192, 768), unread<Half>(3072, 768)));
  check_feature("cuBLASLt", wide);
  check_plan(wide, 3, int64_t{8192} * (768 + 3072) * 2);  // in 16 bits, although both are stages of `float`
  CHECK_FALSE(has(layer(unread(8192, 768), unread(32, 768)), "cuBLASLt"));
  check_feature("cuBLASLt", cuda_explain(matmul(-unread(8, 4096), unread(4096, 4096))));
  // The heads of attention are stored side by side, as the rows of a matrix.
  const auto heads = unread<Half>(8, 16, 1024, 64);
  const auto mixed = nn::scaled_dot_product_attention(heads, heads, heads).transpose(1, 2).flatten(2_c);
  check_feature("cuBLASLt", cuda_explain(nn::linear(mixed, unread<Half>(1024, 1024))));
  // The windows of a convolution never are.
  check_plan(cuda_explain(nn::conv2d(unread(64, 3, 224, 224), unread(768, 3, 16, 16), {.stride = 16})), 1, 0);
}

TEST_CASE("a deep model needs the memory of one block, and each kernel reads the results of few") {
  const auto model = [](int blocks) {
    Lazy<float, 2> x = unread(4096, 256);
    for (int i = 0; i < blocks; ++i)
      x = x + nn::linear(nn::gelu(nn::linear(x.softmax(1), unread(2048, 256))), unread(256, 2048));
    return x;
  };
  CHECK_EQ(cuda_explain(model(12)).temporary_bytes, cuda_explain(model(6)).temporary_bytes);
  // The sum of the earlier blocks is stored, and not added up again by each.
  CHECK_FALSE(has(model(12), " in4"));
  // Nor is the activation repeated by each tile of the next product, although it is 8 times as large as any input.
  CHECK_EQ(cuda_explain(model(1)).passes, 5);
}

TEST_CASE("sorts, selections and scatters take few launches, and NVRTC compiles them") {
  const FreshCache cache;
  const auto check = [](const auto& x, int launches, int64_t most_bytes) {
    check_plan(cuda_explain(x), launches, most_bytes);
    cuda_precompile(90, x);
  };
  constexpr int64_t size = 1 << 24;
  check_plan(cuda_explain(first_ranks(unread(1, size), false, size)), 8, 17 * size);
  check_plan(cuda_explain(first_ranks(unread(4096, 4096), false, 4096)), 1, 0);
  check(first_ranks(unread<int8_t>(1, size), false, size), 2, 1 << 20);
  check(first_ranks(unread(1, size), true, 5), 2, 1 << 16);

  const auto index = unread<int64_t>(size, 1);
  check(scattered<true>(unread<int64_t>(256, 1), index, unread<int64_t>(size, 1)), 2, 2 << 20);
  check(scattered<true>(unread(256, 1), index, unread(size, 1)), 2, 1 << 20);
  check(scattered<true>(unread<int64_t>(50'000, 1), index, unread<int64_t>(size, 1)), 3, 1 << 20);
  check(scattered<false>(unread(50'000, 1), index, unread(size, 1)), 3, 1 << 20);
  check(scattered<true>(unread(50'000, 768), unread<int64_t>(4096, 1), unread(4096, 768)), 3, 1 << 18);
  check_plan(cuda_explain(scattered<true>(unread(50'000, 1), index, unread(size, 1))), 6, 17 * size);
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("device");

TEST_CASE("each kind of sort is stable, and puts NaN last") {
  check_ranks("sorts digit 1", keys<Half>(1, 4300), 4300);
  const UnderTarget under([](GpuTarget& target) {
    target.sorted_in_block = 64;
    target.multiprocessors = 1;  // so that a block has several tiles
  });
  check_ranks("sorts digit 6", keys<float>(2, 200), 200);
  check_ranks("sorts digit 1", keys<int8_t>(3, 300), 100);
  check_ranks("sorts 3 lines", keys<double>(3, 30), 30);
  check_ranks("sorts 3 lines", keys<int64_t>(3, 64), 64);
}

TEST_CASE("a short line is sorted in registers, at any length") {
  for (const int length : {2, 3, 7, 9, 16, 25, 49, 64}) {
    const Tensor x = sample(40, length);
    x.at(1, 0) = x.at(2, length - 1) = test::nan;
    x(3).fill_(test::nan);
    const auto ranks = [](const auto& y) { return stack(std::tuple{y.median(1), y.nanmedian(1), y.quantile(0.3, 1)}); };
    check_schedule("select_short", ranks, x);
  }
  check_schedule(
      "select_short<9>", [](const auto& y) { return y.unfold(0, 3, 1).unfold(1, 3, 1).median(-2, -1); },
      sample<uint8_t>(7, 9));
}

TEST_CASE("each kind of selection agrees with a sort") {
  const UnderTarget under([](GpuTarget& target) {
    target.sorted_in_block = 64;
    target.serial_rounds = 1;
  });
  check_ranks("keeps the first 7 of 2 lines of 21", keys<float>(2, 771), 7);
  check_ranks("keeps the first 7", arange<float>(2 * 771).reshape(2, 771).eval(), 7);

  // A plan that selects the first rank must not serve another.
  const auto x = sample<int8_t>(3, 300);
  for (const int k : {1, 150}) CHECK_VALUES(x.to(gpu()).kthvalue(k, 1).indices, x.kthvalue(k, 1).indices);

  const auto gaps = sample<Half>(2, 1030);
  gaps.at(1, 5) = Half(test::nan);
  check_schedule(
      "select_sorted", [](const auto& y) { return y.median(1); }, gaps);
  CHECK_VALUES(gaps.to(gpu()).nanmedian(1), gaps.nanmedian(1));
}

TEST_CASE("each kind of scatter agrees with a plain loop") {
  const UnderTarget under([](GpuTarget& target) {
    target.serial_rounds = 4;
    target.sorted_in_block = 64;
    target.histogram_bins = 16;
  });
  // The halves of these carry into one another.
  const Tensor<int64_t, 2> wide = sample<int64_t>(700, 2) * 0x1'8765'4321;
  check_scatter<true>("histograms", 13, 2, wide);
  check_scatter<true>("histograms", 13, 1, sample(700, 2));
  check_scatter<true>("atomically", 40, 2, wide);
  check_scatter<true>("sorts digit 1", 40, 2, sample(700, 2));
  check_scatter<true>("sorts 1 lines", 40, 1, sample(50, 9));
  check_scatter<false>("last updates", 40, 1, sample(50, 9));
}

TEST_CASE("a scatter takes extremes and products as the CPU does") {
  const UnderTarget under([](GpuTarget& target) {
    target.serial_rounds = 4;
    target.sorted_in_block = 64;
  });
  // The outputs have many updates, few and none.
  const Tensor<int64_t, 2> index = cast<int64_t>(sample(300, 1).square()).clamp_max(11).expand(300, 2);
  const auto check = [&](const auto& updates, auto reduction) {
    for (const bool self : {false, true}) {
      const Tensor base = updates.narrow(0, 0, 13).clone();
      const auto found = base.to(gpu()).scatter_reduce_(0, index.to(gpu()), updates.to(gpu()), reduction, self);
      CHECK_VALUES(found, base.scatter_reduce_(0, index, updates, reduction, self));
    }
  };
  const Tensor reals = sample(300, 2);
  reals.at(200, 1) = test::nan;
  check(reals, Reduction::amax);
  check(cast<Half>(reals).eval(), Reduction::amin);
  check(eval(sample<uint8_t>(300, 2) | 1), Reduction::prod);
  check(eval(reals > 1), Reduction::amax);
}

TEST_CASE("a sum of reals that a scatter makes repeats bit for bit") {
  const Tensor<float, 2> updates = (sample(700, 2) / 3).to(gpu());
  const Tensor<int64_t, 2> index = (sample<int64_t>(700, 1).abs() % 13).to(gpu());
  const auto sums = scattered<true>(sample(13, 2).to(gpu()), index, updates);
  const std::vector<float> first = sums.to_vector();
  // The emulator changes the order of its threads with each launch.
  static_cast<void>((updates / 3).eval());
  CHECK(sums.to_vector() == first);
}

TEST_CASE("the order of a long sum does not depend on the card") {
  const auto x = empty(300, 40'000, gpu());
  const auto histogram =
      scattered<true>(empty(256, 1, gpu()), empty<int64_t>(1 << 20, 1, gpu()), empty(1 << 20, 1, gpu()));
  const auto source = [&] { return cuda_source(x.sum(0)) + cuda_source(x.cumsum(0)) + cuda_source(histogram); };
  const std::string own = source();
  const UnderTarget under([](GpuTarget& target) { target.multiprocessors = 7; });
  CHECK(source() == own);
}

TEST_CASE("each kind of long sum agrees with the CPU") {
  const UnderTarget under([](GpuTarget& target) {
    target.serial_rounds = 2;
    target.launch_cost = 0;
  });
  check_schedule(
      "scans the totals", [](const auto& x) { return x.cumsum(0); }, sample(150, 9));
  const auto product = [](const auto& a, const auto& b) { return matmul(a, b); };
  check_schedule("cuBLASLt", product, sample(5, 128), sample(128, 20));
  // Where cuBLASLt has no algorithm for such rows, a generated kernel steps in.
  check_schedule("cuBLASLt", product, sample(5, 128), sample(128, 21));
}

TEST_SUITE_END();
