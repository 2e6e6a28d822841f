// Loop nests that go over the same memory become one. properties.cpp checks random ones.
#include <algorithm>

#include "support/plans.hpp"

using namespace test;

TEST_CASE("the statistics of rows are found in the pass that first needs them") {
  const Tensor x = sample(2048, 256);
  const auto centred = x - materialize(x.mean(1, keepdim));
  const auto scaled = centred / materialize(centred.abs().amax(1, keepdim));
  CHECK_EQ(explain(scaled).passes, 1);
  const Tensor stored = x - x.mean(1, keepdim).eval();
  CHECK_VALUES(scaled, stored / stored.abs().amax(1, keepdim).eval());
}

TEST_CASE("a nest is not joined to one that needs results of other tiles") {
  const Tensor x = cast<float>(arange(1024 * 1024) % 13).reshape(1024, 1024);
  const auto sums = materialize(x.sum(1, keepdim));
  const Tensor stored = x.sum(1, keepdim);
  const auto check_apart = [&](const auto& move) {
    CHECK_EQ(explain(x - move(sums) - sums).passes, 2);
    CHECK_VALUES(x - move(sums) - sums, x - move(stored) - stored);
  };
  check_apart([](const auto& of) { return of.t(); });
  check_apart([](const auto& of) { return of.flip(0); });
  check_apart([](const auto& of) { return of.roll(1, 0); });
  check_apart([](const auto& of) { return nn::pad(of, {0, 0, 1, -1}); });
}

TEST_CASE("a norm's gradients take one pass, whether its rows are long or short") {
  const auto norm = [](const auto& x, const auto& weight, const auto& bias) { return nn::layer_norm(x, weight, bias); };
  for (const int64_t width : {24, 512}) {
    const Tensor x = empty(8, (1 << 18) / width, width);
    const auto [of_x, of_weight, of_bias] = vjp(norm, empty_like(x), x, empty(width), empty(width));
    CHECK_EQ(explain(of_x, of_weight, of_bias).passes, 1);
  }
}

TEST_CASE("the tiles of a map also reduce its columns, or all of it") {
  // The last tiles are not whole, and these integers sum exactly.
  const Tensor x = cast<float>(arange(3 * 701 * 640) % 11 - 5).reshape(3, 701, 640);
  Tensor sums = zeros(640);
  Tensor peaks = zeros(3, 640);
  float total = 0;
  const auto elements = x.accessor();
  for (int64_t i = 0; i < 3; ++i) {
    for (int64_t j = 0; j < 701; ++j) {
      for (int64_t k = 0; k < 640; ++k) {
        sums.data()[k] += elements(i, j, k);
        peaks.data()[640 * i + k] = std::max(peaks.data()[640 * i + k], elements(i, j, k) * static_cast<float>(j));
        total += elements(i, j, k);
      }
    }
  }
  const auto check_beside = [&](const auto& reduction, const auto& expected) {
    const auto centred = x - x.amax(2, keepdim);
    CHECK_EQ(explain(centred, reduction).passes, 1);
    const auto [map, reduced] = eval(centred, reduction);
    CHECK_VALUES(map, x - 5);
    CHECK_VALUES(reduced, expected);
  };
  check_beside(x.sum(0, 1), sums);
  check_beside((x * arange<float>(701).unsqueeze(1)).amax(1), peaks);
  check_beside(x.sum(), tensor(total));
}

TEST_CASE("a costly stage that all tiles need whole is not computed by each thread") {
  CHECK_EQ(explain(matmul(empty(3000, 1000), matmul(empty(1000, 4000), empty(4000)))).passes, 2);
}

TEST_CASE("a pool and its gradient take one pass, and store nothing else") {
  const auto pool = [](const auto& x) { return nn::max_pool2d(x, {.kernel = 3, .stride = 2, .padding = 1}); };
  const Tensor x = empty(4, 32, 112, 112);
  const Plan plan = explain(pool(x), std::get<0>(vjp(pool, empty(4, 32, 56, 56), x)));
  CHECK_EQ(plan.passes, 1);
  CHECK_EQ(plan.temporary_bytes, 0);
}
