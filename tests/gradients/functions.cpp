#include "support/gradients.hpp"

using namespace test;

TEST_CASE_TEMPLATE("one label of each long line gets its gradient without a scatter", T, float, double, Half) {
  const Tensor x = cast<T>(sample(3, 300, 2));
  const Tensor labels = tensor({299, 0, 7, 7, 150, 1}).reshape(3, 1, 2);
  Tensor upstream = cast<T>(arange(1, 7).reshape(3, 1, 2));
  upstream(1, 0, 0) = inf;
  const auto [found] = vjp([&](auto own) { return (own * 2).gather(1, labels); }, upstream, x);
  Tensor expected = zeros<T>(3, 300, 2);
  expected.scatter_(1, labels, upstream * 2);
  CHECK_VALUES(found, expected);
  CHECK_EQ(explain(found).loops.find("scatter"), std::string::npos);

  const auto [refused] = vjp([&](auto own) { return (own * 2).gather(1, labels + 1); }, upstream, x);
  CHECK_THROWS_AS(refused.eval(), IndexError);
}

TEST_CASE("gradients add up, and ties share as in PyTorch") {
  const auto [windows] = grad([](auto x) { return x.unfold(0, 3, 2).sum(); }, sample(8));
  CHECK_VALUES(windows, tensor({1.F, 1.F, 2.F, 1.F, 2.F, 1.F, 1.F, 0.F}));
  const auto tied = tensor({3.F, 3.F, 1.F});
  const auto [gathered] = vjp([](auto x) { return x.gather(0, tensor({2, 0, 2, 2})); }, arange(1, 5), tied);
  CHECK_VALUES(gathered, tensor({2.F, 0.F, 8.F}));
  CHECK_VALUES(std::get<0>(grad([](auto x) { return x.amax(0); }, tied)), tensor({0.5F, 0.5F, 0.F}));
  CHECK_VALUES(std::get<0>(grad([](auto x) { return x.max(0).values; }, tied)), tensor({1.F, 0.F, 0.F}));
  const auto pool = [](auto x) { return nn::max_pool1d(x.unsqueeze(0), {.kernel = 3}); };
  CHECK_VALUES(std::get<0>(grad(pool, tied)), tensor({1.F, 0.F, 0.F}));
  const auto bordered = [](auto x) { return nn::max_pool1d(x.unsqueeze(0), {.kernel = 3, .padding = 1}).sum(); };
  CHECK_VALUES(std::get<0>(grad(bordered, where(arange(4) < 2, -inf, test::nan))), tensor({1.F, 0.F, 0.F, 1.F}));
}

TEST_CASE("a max pool's gradient goes to its indices, also where it takes one axis at a time") {
  Random random(1);
  manual_seed(1);
  for (int trial = 0; trial < 40; ++trial) {
    INFO("trial ", trial);
    const Shape<2> kernel{random.between(1, 9), random.between(1, 9)};
    const nn::MaxPoolOptions<2> options{.kernel = kernel,
                                        .stride = {random.between(1, 2), random.between(1, 2)},
                                        .padding = {random.between(0, kernel[0] / 2), random.between(0, kernel[1] / 2)},
                                        .dilation = {random.between(1, 2), 1},
                                        .ceil_mode = random.one_in(2)};
    const Tensor x =
        where(rand(2, 19, 21) < 0.02, test::nan, where(rand(2, 19, 21) < 0.3, -inf, randn(2, 19, 21).round()));
    const auto [values, indices] = nn::max_pool2d_with_indices(x, options);
    const Tensor upstream = cast<float>(randint(1, 9, values.shape()));
    const Tensor expected = zeros(2, 19 * 21);
    expected.scatter_add_(1, indices.flatten(1_c), upstream.flatten(1_c));
    const auto pool = [&](const auto& own) { return nn::max_pool2d(own, options); };
    CHECK_VALUES(std::get<0>(vjp(pool, upstream, x)), expected.reshape(x.shape()));
    CHECK_VALUES(pool(Lazy(x)), values);
  }
  const auto wide = [](const auto& x) { return nn::max_pool2d(x, {.kernel = 13, .stride = 1}).sum(); };
  CHECK_EQ(explain(std::get<0>(grad(wide, empty(2, 40, 40)))).loops.find("over [13, 13]"), std::string::npos);
}

TEST_CASE("only the arguments vary, even where they are the same tensor") {
  const auto x = tensor({1.F, 2.F});
  const auto function = [&](auto a, auto b, auto /*unused*/) {
    return (a.clone().contiguous().view(2) * x + b * b.detach() * 3).sum();
  };
  const auto [value, da, db, dc] = value_and_grad(function, x, x, x);
  CHECK_EQ(value.item(), 20);
  CHECK_VALUES(da, x);
  CHECK_VALUES(db, x * 3);
  CHECK_VALUES(dc, zeros(2));
}

TEST_CASE("a gradient is lazy, and has its argument's type") {
  const auto x = sample<Half>(3000, 1);
  const auto [dx] = vjp([](auto a) { return cast<double>(a * a).expand(3000, 3000); }, ones(3000, 3000), x);
  x.fill_(1);
  CHECK_VALUES(dx, full<Half>(6000, 3000, 1));
}

TEST_CASE("what cannot be differentiated is refused") {
  const auto x = sample(2, 3);
  const auto same = [](auto a) { return a; };
  CHECK_FAILS(ShapeError, "vjp: the upstream gradient has shape [3], but the result has [2, 3]", vjp(same, x(0), x));
  CHECK_FAILS(ShapeError, "grad: the function's result has shape [2, 3]; reduce it to one element, or use vjp",
              grad(same, x));
  CHECK_FAILS(Error, "vjp: a gradient cannot be taken inside a function that is being differentiated",
              grad([&](auto a) { return std::get<0>(vjp([&](auto b) { return a * b; }, x, x)).sum(); }, x));
  CHECK_VALUES(std::get<0>(vjp(same, x, x)), x);
}

TEST_CASE("custom_vjp, with generic functions and with plain ones") {
  const auto x = tensor({0.4F, 1.6F});
  const auto straight = custom_vjp([](auto a) { return a.round(); }, [](auto g, auto /*a*/) { return std::tuple{g}; });
  const auto [value, dx] = value_and_grad([&](auto a) { return straight(a * 2).square().sum(); }, x);
  CHECK_EQ(value.item(), 10);
  CHECK_VALUES(dx, tensor({4.F, 12.F}));

  using List = Tensor<float, 1>;
  const auto scale = custom_vjp([](const List& a, const List& b) -> List { return a * b; },
                                [](const List& g, const List& a, const List& b) {
                                  return std::tuple<List, List>{g * b, g * a};
                                });
  const auto [nested] = grad([&](auto a) { return (scale(scale(a, x), a + 1) * 2).sum(); }, x);
  CHECK_VALUES(nested, 2 * x * (2 * x + 1));
  CHECK_VALUES(scale(x, x), x * x);

  const auto wrong =
      custom_vjp([](auto a) { return a; }, [](auto g, auto /*a*/) { return std::tuple{g.narrow(0, 0, 1)}; });
  CHECK_FAILS(ShapeError, "custom_vjp: the gradient of argument 0 has shape [1], not [2]",
              grad([&](auto a) { return wrong(a).sum(); }, x));
}

TEST_CASE("clip_grad_norm_") {
  const auto a = tensor({3.F, 0.F});
  const auto b = tensor({{4.F}});
  CHECK_EQ(nn::clip_grad_norm_(10, a, b).item(), 5);
  CHECK_EQ(nn::clip_grad_norm_(1, a, b).item(), 5);
  CHECK_VALUES(a, tensor({0.6F, 0.F}));
  CHECK_VALUES(b, tensor({{0.8F}}));
}
