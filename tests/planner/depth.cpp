// An operation gives the same graph, and so the same plan and values, however deep its operand is.
#include "support/programs.hpp"

using namespace test;

namespace {

/// A tensor that counts as `Weight` nodes of a tree.
template <int Weight>
struct Heavy : detail::Leaf<float, 2> {
  static constexpr int weight = Weight;
};

/// Checks `layer` on operands so heavy that a seal falls on each of its first nodes.
void check_graphs(const auto& layer) {
  const Tensor x = sample(24, 24);
  const auto nodes_under = [&]<int Weight>(std::integral_constant<int, Weight> /*weight*/) {
    return detail::rehearsal("explain", layer(detail::lazy(Heavy<Weight>{detail::Trees::of(x)}))).nodes;
  };
  const auto shallow = nodes_under(std::integral_constant<int, 2>{});
  const auto check = [&]<int... Weights>(std::integer_sequence<int, Weights...> /*weights*/) {
    for (const auto& nodes : {nodes_under(std::integral_constant<int, Weights>{})...}) CHECK(nodes == shallow);
  };
  check(std::integer_sequence<int, 20, 22, 42, 43, 44, 45, 46, 47, 48>{});
}

}  // namespace

TEST_CASE("a seal changes no graph") {
  const Tensor weights = sample(24, 24).t();
  check_graphs([](const auto& x) { return x.var(1); });
  check_graphs([&](const auto& x) { return matmul(x, weights) + (x * 0.1 + x).softmax(1); });
}

TEST_CASE("a variance and a product of a long formula keep their values and their kernels") {
  const Tensor x = sample(64, 96);
  CHECK_VALUES((deepened<40, 200>(x).var(-1)), x.var(-1));
  CHECK_VALUES((deepened<200, 7>(x).std(-1)), x.std(-1));

  const Tensor bias = sample(96);
  const Tensor weights = sample(96, 96);
  const auto hidden = nn::gelu(nn::linear(nn::layer_norm(x, bias, bias), weights, bias));
  const std::string loops = explain(x + nn::linear(hidden, weights.t(), bias)).loops;
  CHECK_NE(loops.find("a matrix product"), loops.rfind("a matrix product"));
}
