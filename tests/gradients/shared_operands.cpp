// The gradient of a matrix or a table of which many rounds, or many views, each use a little.
#include "support/gradients.hpp"

using namespace test;

namespace {

using Matrix = Lazy<float, 2>;

/// A recurrent layer whose batch shrinks, with a row of `table` as each input.
Matrix recurrent(const Matrix& table, const Matrix& weight, const Tensor<int64_t, 2>& tokens) {
  Matrix state = zeros(tokens.size(1), weight.size(0));
  for (int64_t step = 0; step < tokens.size(0); ++step) {
    const Slice live{0, tokens.size(1) - (step > 2 ? 1 : 0)};
    state = (matmul(state(live), weight) / 8 + table(tokens(step, live))).tanh();
  }
  return state;
}

Lazy<float, 1> squares_of_diagonals(const Lazy<float, 3>& x) {
  Lazy<float, 1> total = zeros(x.size(0));
  for (int64_t k = 1 - x.size(1); k < x.size(2); ++k) total = total + x.diagonal(k, 1, 2).square().sum(1) * k;
  return total;
}

Plan plan_of_gradients(const auto& function, const auto&... arguments) {
  return std::apply([](const auto&... each) { return explain(each...); },
                    vjp(function, empty(function(arguments...).shape()), arguments...));
}

}  // namespace

TEST_CASE("the rounds of a loop give their weights and their table one gradient") {
  const auto x = sample(30, 8);
  const auto y = sample(8, 8);
  const Tensor z = sample<int64_t>(5, 3).remainder(7);
  const Torch torch(x, y, z);
  CHECK_GRADIENT(
      "[h := torch.zeros(3, 8), *[h := (h[:3 - (t > 2)] @ y / 8 + x[z[t, :3 - (t > 2)]]).tanh() for t in "
      "range(5)]][-1]",
      recurrent(x, y, z));

  const auto tokens = empty<int64_t>(60, 4);
  const auto weight = empty(1024, 1024);
  const auto layer = [&](const Matrix& table, const Matrix& own) { return recurrent(table, own, tokens); };
  CHECK_LE(plan_of_gradients(layer, empty(5000, 1024), weight).temporary_bytes, 3 * weight.numel() * sizeof(float));
}

TEST_CASE("neither the updates of many lookups nor their gradients are all stored at once") {
  const auto table = empty(20'000, 128);
  for (const int64_t batch : {2000, 15'000}) {
    const auto rows = empty<int64_t>(100, batch);
    const auto lookups = [&](const Matrix& own) {
      Lazy<float, 0> total = zeros();
      for (const auto& some : rows.unbind(0)) total += own(some).square().sum();
      return total;
    };
    CHECK_LE(plan_of_gradients(lookups, table).temporary_bytes, 16 * table.numel() * sizeof(float));
  }
}

TEST_CASE("many diagonals and strided slices give their source one gradient") {
  const auto x = sample(2, 5, 4);
  const auto y = sample(1, 600);
  const Torch torch(x, y);
  CHECK_GRADIENT("sum((x * x).diagonal(k, 1, 2).square().sum(1) * k for k in range(-4, 4))",
                 squares_of_diagonals(x * x));
  const auto phases = [](const Matrix& line) {
    Matrix total = line.sum(1, keepdim);
    for (int k = 0; k < 5; ++k) total = total + line.flip(1)(Slice{}, Slice{.start = k * k, .step = 200}) * k;
    return total;
  };
  CHECK_GRADIENT("y.sum(1, True) + sum(y.flip(1)[:, k * k::200] * k for k in range(5))", phases(y));

  const auto table = empty(4, 150, 150);
  const Plan plan = plan_of_gradients(squares_of_diagonals, table);
  CHECK_LE(plan.temporary_bytes, 10 * table.numel() * sizeof(float));
  CHECK_NE(plan.loops.find("scatter("), std::string::npos);
}

TEST_CASE("many picks from one computed line are scattered into it, and not each compared with all of it") {
  const Tensor labels = arange(600).unsqueeze(1) % 300;
  const auto pick = [&](const auto& own) { return (own * 2).take_along_dim(labels, 1); };
  const auto [gradient] = vjp(pick, ones(600, 1), sample(1, 300));
  CHECK_VALUES(gradient, full(4.F, 1, 300));
  CHECK_NE(explain(gradient).loops.find("scatter("), std::string::npos);
}

TEST_CASE("slices that overlap in a small part of their source are added within that part") {
  const auto prefixes = [](const Matrix& x) {
    Lazy<float, 0> total = full(0.F);
    for (int64_t k = 1; k <= 20; ++k) total = total + x(Slice{7, 7 + k}, Slice{1, 3}).sum();
    return total;
  };
  const Tensor expected = zeros(2000, 4);
  expected(Slice{7, 27}, Slice{1, 3}) = (20 - arange(20.F)).unsqueeze(1);
  const auto [gradient] = vjp(prefixes, full(1.F), sample(2000, 4));
  CHECK_VALUES(gradient, expected);
  const detail::Graph graph = detail::rehearsal("explain", gradient);
  const auto is_large = [](const detail::Node& node) { return detail::product(node.shape) >= 2000; };
  CHECK_LE(std::ranges::count_if(graph.nodes, is_large), 4);
}

TEST_CASE("a few picks from windows, from a broadcast or around points are scattered into their source alone") {
  const auto x = sample(60);
  const auto y = sample(1, 1, 2, 2);
  const auto z = tensor({3, 40, 3});
  const Torch torch(x, y, z);
  CHECK_GRADIENT("(x * x).unfold(0, 9, 1)[z.long()[:2]]", (x * x).unfold(0, 9, 1)(z(Slice{0, 2})));
  CHECK_GRADIENT("x.expand(5, 60)[:, z.long()]", x.expand(5, 60)(Slice{}, z));
  CHECK_GRADIENT("F.grid_sample(x.view(1, 2, 5, 6), y / 4.1, align_corners=False)",
                 nn::grid_sample(x.reshape(1, 2, 5, 6), y / 4.1));

  const auto series = empty(1'000'000);
  const auto picks = plan_of_gradients([&](const auto& own) { return own.unfold(0, 1024, 1)(z); }, series);
  CHECK_EQ(picks.loops.find("fold("), std::string::npos);
  const auto points = empty(1, 1, 100, 2);
  const auto image = empty(1, 2, 1024, 1024);
  const auto samples = plan_of_gradients([&](const auto& own) { return nn::grid_sample(own, points); }, image);
  CHECK_LE(samples.temporary_bytes, image.numel() * sizeof(float) + (1 << 16));
}
