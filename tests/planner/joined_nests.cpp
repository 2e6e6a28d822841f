// Loop nests that go over the same memory become one. properties.cpp checks random ones.
#include <cmath>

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

TEST_CASE("a norm's gradients take one pass for the rows and one for the columns") {
  const auto norm = [](const auto& x, const auto& weight, const auto& bias) { return nn::layer_norm(x, weight, bias); };
  const auto [of_x, of_weight, of_bias] = vjp(norm, empty(4096, 512), empty(4096, 512), empty(512), empty(512));
  CHECK_EQ(explain(of_x, of_weight, of_bias).passes, 2);
}

TEST_CASE("a pool and its gradient take one pass, and store nothing else") {
  const auto pool = [](const auto& x) { return nn::max_pool2d(x, {.kernel = 3, .stride = 2, .padding = 1}); };
  const Tensor x = empty(4, 32, 112, 112);
  const Plan plan = explain(pool(x), std::get<0>(vjp(pool, empty(4, 32, 56, 56), x)));
  CHECK_EQ(plan.passes, 1);
  CHECK_EQ(plan.temporary_bytes, 0);
}

TEST_CASE("the inputs of an activation share its costly derivative") {
  const auto layer = [](const auto& x, const auto& weight, const auto& bias) { return nn::silu(x * weight + bias); };
  const Tensor x = sample(6, 40);
  const Tensor weight = sample(40) * 0.5;
  const auto [of_x, of_weight, of_bias] = vjp(layer, ones(6, 40), x, weight, ones(40));
  const detail::Graph graph = detail::rehearsal("test", of_x, of_weight, of_bias);
  const auto is_costly = [](const detail::Node& node) { return node.kernel != nullptr && node.kernel->cost >= 16; };
  CHECK_EQ(std::ranges::count_if(graph.nodes, is_costly), 2);  // the layer itself, and one derivative

  const Tensor sum = x * weight + 1;
  const Tensor slopes = sum.sigmoid() * (1 + sum * (1 - sum.sigmoid()));
  CHECK(allclose(of_x, slopes * weight, 1e-5, 1e-5));
  CHECK(allclose(of_weight, (slopes * x).sum(0), 1e-5, 1e-5));
  CHECK(allclose(of_bias, slopes.sum(0), 1e-5, 1e-5));
}
