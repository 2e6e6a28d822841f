// What a backward pass stores, and that it repeats.
#include <cstring>

#include "../bench/layers.hpp"
#include "support/values.hpp"

using namespace test;

namespace {

/// `extra_bytes` may be stored beside twice the inputs and outputs.
void check_lean(int64_t extra_bytes, const auto& layer, const auto&... inputs) {
  const auto result = layer(inputs...);
  const auto upstream = randn(result.shape());
  const auto gradients = vjp(layer, upstream, inputs...);
  const Plan plan = std::apply([](const auto&... each) { return explain(each...); }, gradients);
  INFO(plan);
  CHECK_LE(plan.temporary_bytes, extra_bytes + 2 * int64_t{sizeof(float)} * (inputs.numel() + ... + result.numel()));

  const int threads = get_num_threads();
  set_num_threads(1);
  const auto alone = eval(gradients);
  set_num_threads(3);
  const auto shared = eval(gradients);
  set_num_threads(threads);
  const auto values_of = [](const auto&... each) { return std::vector{each.to_vector()...}; };
  CHECK(std::apply(values_of, alone) == std::apply(values_of, shared));
}

template <int Depth>
auto residual(const Expression auto& x) {
  if constexpr (Depth == 0) {
    return x;
  } else {
    return residual<Depth - 1>(x + nn::pad(x, {1, 1}).unfold(0, 3, 1).mean(-1).tanh());
  }
}

}  // namespace

#define LAYER(name) [](const auto&... inputs) { return layers::name(inputs...); }

TEST_CASE("a backward pass stores no windows, and gives the same bits on any threads") {
  const auto deep = randn(2, 32, 56, 56);
  const auto wide = rand(1, 3, 256, 256);
  check_lean(0, LAYER(max_pool), deep);
  check_lean(0, LAYER(avg_pool), deep);
  check_lean(0, LAYER(depthwise), deep, randn(32, 1, 3, 3), randn(32));
  check_lean(0, LAYER(local_norm), wide);
  constexpr int64_t border = int64_t{sizeof(float)} * 3 * (260 * 260 - 256 * 256);
  check_lean(2 * border, LAYER(bilateral), wide, rand(5, 5));  // of the padded input, and of its gradient
  check_lean(0, LAYER(overlap_add), wide);
  check_lean(0, LAYER(conv3x3), deep, randn(32, 32, 3, 3), randn(32));
  check_lean(2 * 49 * 4 * 2 * 56 * 56, LAYER(local_attention), deep, deep.clone(), deep.clone());
}

TEST_CASE("the work grows in step with the depth, also where values are shared") {
  const auto x = randn(100'000);
  const auto stages = [&](const auto& layers) {
    const std::string loops = explain(std::get<0>(vjp(layers, x, x))).loops;
    return std::count(loops.begin(), loops.end(), '=');
  };
  CHECK_LE(stages([](auto a) { return residual<16>(a); }), 5 * stages([](auto a) { return residual<4>(a); }));
}
