// Gradients through `Lazy` and `materialize`.
#include "support/gradients.hpp"

using namespace test;

namespace {

using Row = Lazy<double, 1>;
using Matrix = Lazy<double, 2>;

/// All the states of a recurrent layer that reads a row of `x` in each round.
Matrix states_of(const Matrix& x, const Matrix& w) {
  std::vector<Row> states{zeros<double>(w.size(0))};
  for (int64_t t = 0; t < x.size(0); ++t) states.emplace_back((matmul(states.back(), w) + x(t)).tanh());
  return stack(states);
}

/// A weighted sum of overlapping boxes, some of which repeat. They leave gaps, and reach no edge.
Matrix boxes_of(const Matrix& x) {
  Matrix total = zeros<double>(2, 3);
  for (int i = 0; i < 24; ++i) total = total * 0.5 + x.narrow(0, 1 + i * 5 % 6, 2).narrow(1, 1 + i % 4 * i % 7, 3);
  return total;
}

}  // namespace

TEST_CASE("a loop of a run-time length has a gradient") {
  const auto x = sample<double>(40, 3);
  const Tensor y = sample<double>(3, 3) / 8;
  const Torch torch(x, y);
  CHECK_SLOPES("torch.stack([*itertools.accumulate(x, lambda h, r: (h @ y + r).tanh(), initial=x.new_zeros(3))])",
               states_of(x, y));
  CHECK_EQ(difference_from_slopes(boxes_of, sample<double>(9, 11)), "");
}

TEST_CASE("operations on a Lazy have their gradients, whether it varies or not") {
  const auto x = sample<double>(3, 4);
  const auto y = sample<double>(4, 3).t();
  const Torch torch(x, y);
  const Matrix fixed = y;
  const auto layer = [](const Matrix& a, const Matrix& b) -> Matrix {
    return a.softmax(1) * b.amax(0) + a.var(0) + (a * b).cumprod(1);
  };
  CHECK_GRADIENT("x.softmax(1) * y.amax(0) + x.var(0) + (x * y).cumprod(1)", layer(x, y));
  CHECK_GRADIENT("x.softmax(1) * y.detach().amax(0) + x.var(0) + (x * y.detach()).cumprod(1)", layer(x, fixed));
  CHECK_GRADIENT("x.tanh() * x.tanh().sum(0) * y", materialize(x.tanh()) * materialize(x.tanh().sum(0)) * y);
}

TEST_CASE("topk, sort and chunk stay lazy in a loop, and have gradients") {
  const auto x = tensor({{0.3, -1.2, 2.5, 0.9}, {1.7, 0.2, -0.4, 1.1}});
  const auto y = sample<double>(4);
  const Torch torch(x, y);
  const auto step = [](const Matrix& h) -> Matrix {
    const auto [values, gates] = h.chunk(2_c, 1);
    const auto [largest, places] = h.topk(2);
    static_assert(!detail::is_tensor<std::remove_const_t<decltype(places)>>);
    return cat(std::tuple{values * gates.sigmoid(), largest.sort(0).values}, 1);
  };
  CHECK_SLOPES("(f := lambda h: torch.cat((F.glu(h), h.topk(2).values.sort(0).values), 1))(f(x) + y)",
               step(step(x) + y));
}

TEST_CASE("a Lazy never cuts a gradient silently") {
  const auto x = tensor({1.0, 2.0});
  const auto error_in = [&](const auto& action) {
    return message_of<Error>([&] { grad([&](const Row& h) { return action(h).sum(); }, x); });
  };
  const std::string cut =
      "storing a Lazy that depends on a differentiated function's arguments would cut its gradient; "
      "keep it lazy, use materialize(), or detach() it";
  const Tensor y = zeros<double>(2);
  CHECK_EQ(error_in([](const Row& h) { return Tensor(h * 2); }), cut);
  CHECK_EQ(error_in([](const Row& h) { return h.flip(0).contiguous(); }), cut);
  CHECK_EQ(error_in([](const Row& h) { return h * h.sum().item(); }), cut);
  CHECK_EQ(error_in([&](const Row& h) { return std::get<1>(eval(x + 1, h.amax(0))); }), cut);
  CHECK_EQ(error_in([&](const Row& h) { return y.copy_(h); }), cut);
  CHECK_EQ(error_in([](const Row& h) { return tensor({0, 0}).bincount(h); }), cut);
  CHECK_VALUES(y, zeros<double>(2));

  CHECK_EQ(error_in([](const Row& h) { return map([](double v) { return v; }, h); }),
           "map: a function with concrete parameter types has no gradient; write a generic lambda, or use custom_vjp");
  CHECK_EQ(error_in([](const Row& h) { return reduce(h, 0, [](auto a, auto b) { return a + b; }); }),
           "reduce: your own function has no gradient; give it one with custom_vjp, or use detach()");
  const auto capturing = [&](const Row& h) {
    return custom_vjp([&](auto a) { return a * h; }, [](auto g, auto /*a*/) { return std::tuple{g}; })(h);
  };
  CHECK_EQ(error_in(capturing),
           "custom_vjp: the forward function captures what is being differentiated; pass that as an argument");
}

TEST_CASE("inside a differentiated function, a Lazy that has no gradient to lose can be stored" *
          doctest::test_suite("cpu")) {
  const auto x = tensor({-1.0, 2.0});
  const Row fixed = x * 2;
  const auto function = [&](const Row& h) {
    const Tensor factor = map([](double v) { return v; }, fixed) + h.detach() + where(h > 0, fixed, 0);
    return (h * factor).sum();
  };
  CHECK_VALUES(std::get<0>(grad(function, x)), tensor({-3.0, 10.0}));
}

TEST_CASE("custom_vjp takes and gives a Lazy") {
  const auto round_through =
      custom_vjp([](const Row& a) -> Row { return a.round(); }, [](const Row& g, const Row&) { return std::tuple{g}; });
  const auto x = tensor({0.4, 1.6});
  CHECK_VALUES(std::get<0>(grad([&](const Row& a) { return round_through(a * 2).square().sum(); }, x)),
               tensor({4.0, 12.0}));
  CHECK_VALUES(round_through(Row(x)), tensor({0.0, 2.0}));
}

TEST_CASE("a lazy gradient is a constant, which a loop can go on from") {
  Row w = tensor({8.0, -16.0});
  for (int step = 0; step < 3; ++step)
    w = w - 0.25 * std::get<0>(vjp([](const Row& v) { return v.square(); }, ones<double>(2), w));
  CHECK_VALUES(w, tensor({1.0, -2.0}));
}
