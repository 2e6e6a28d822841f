// Gradients of structs, tuples and vectors, and what else takes such a structure.
#include "support/models.hpp"

using namespace test;

TEST_CASE("a struct's gradients are those of its tensors, in a struct of its type") {
  const Network network;
  const auto x = sample(5, 3);
  const auto [gradients] = grad([&](const auto& own) { return outputs_of(own, x).square().sum(); }, network);
  static_assert(std::is_same_v<decltype(gradients), const Network>);

  const auto plain = [&](auto w0, auto b0, auto w1, auto b1, auto gain) {
    return (nn::linear((nn::linear(x - network.centre, w0, b0) * 0.25).tanh(), w1, b1) * gain).square().sum();
  };
  const auto& layers = network.layers;
  const auto [w0, b0, w1, b1, gain] =
      grad(plain, layers[0].weight, layers[0].bias, layers[1].weight, layers[1].bias, *network.gain);
  CHECK_VALUES(gradients.layers[0].weight, w0);
  CHECK_VALUES(gradients.layers[0].bias, b0);
  CHECK_VALUES(gradients.layers[1].weight, w1);
  CHECK_VALUES(gradients.layers[1].bias, b1);
  CHECK_VALUES(*gradients.gain, gain);
  CHECK_FALSE(gradients.centre.defined());
  CHECK_FALSE(gradients.batches.defined());
  CHECK_EQ(gradients.slope, 0.25);
}

TEST_CASE("tuples, pairs, arrays and vectors nest, and stand beside plain arguments") {
  using List = Tensor<float, 1>;
  const auto x = tensor({1.F, 2.F});
  const std::tuple nested{std::array{x, x}, std::pair{std::vector<List>{}, tensor(3.0)}, std::optional<List>{}};
  const auto function = [](const auto& parts, auto read_only) {
    const auto& [twins, pair, absent] = parts;
    return (twins[0] * 5 + twins[1].square() * pair.second + read_only).sum();
  };
  const auto [value, gradients, last] = value_and_grad(function, nested, Tensor<const float, 1>(x));
  static_assert(std::is_same_v<decltype(gradients), decltype(nested)>);
  CHECK_EQ(value.item(), 33);
  CHECK_EQ(elements_of(gradients), std::vector<double>{5, 5, 6, 12, 5});
  CHECK_VALUES(last, ones(2));
}

TEST_CASE("a vector of any length has gradients, which are zeros where it is not used") {
  std::vector<Tensor<float, 1>> terms(200);
  for (int i = 0; i < 200; ++i) terms[i] = full(i * 1.0, 2);
  const auto function = [](const auto& all) { return cat(std::vector(all.begin() + 1, all.end())).square().sum(); };
  terms[0].fill_(9);
  const auto [gradients] = grad(function, terms);
  for (int i = 0; i < 200; ++i) CHECK_VALUES(gradients[i], full(i * 2.0, 2));
}

TEST_CASE("further results come before the gradients, and add nothing to them") {
  const auto x = tensor({1.F, 3.F});
  const auto function = [](auto a) {
    const auto doubled = a * 2;
    return std::tuple{doubled.square().sum(), doubled, std::vector{std::pair{a.mean(), a.argmax(0)}}};
  };
  const auto [loss, doubled, statistics, dx] = value_and_grad(function, x);
  CHECK_EQ(loss.item(), 40);
  CHECK_EQ(doubled.at(1), 6);
  CHECK_EQ(elements_of(statistics), std::vector<double>{2, 1});
  CHECK_VALUES(dx, tensor({8.F, 24.F}));
  CHECK_EQ(elements_of(grad(function, x)), std::vector<double>{8, 24});
}

TEST_CASE("a loop over layers gives each one's gradients and statistics") {
  struct Statistics {
    Lazy<float, 0> mean;
    PLEAT_FIELDS(mean)
  };
  const auto function = [](const auto& gains) {
    Lazy<float, 1> h = tensor({1.F, 3.F});
    std::vector<Statistics> statistics;
    for (const auto& gain : gains) {
      h = h * gain;
      statistics.push_back({h.mean()});
    }
    return std::pair{h.sum(), statistics};
  };
  const auto [loss, statistics, gradients] =
      value_and_grad(function, std::vector{tensor(2.F), tensor(3.F), tensor(5.F)});
  CHECK_EQ(loss.item(), 120);
  CHECK_EQ(*statistics[1].mean.data(), 12);
  CHECK_EQ(elements_of(statistics), std::vector<double>{4, 12, 60});
  CHECK_EQ(elements_of(gradients), std::vector<double>{60, 40, 24});
}

TEST_CASE("the gradients of vjp stay lazy until the structure is evaluated") {
  const Dense layer(2, 3);
  const auto gradients = vjp([](const auto& own) { return own.weight.square().sum(1) + own.bias; }, ones(3), layer);
  layer.weight.fill_(4);
  const auto [stored] = eval(gradients);
  CHECK_VALUES(stored.weight, full(8.0, 3, 2));
  CHECK_VALUES(stored.bias, ones(3));
}

TEST_CASE("tree_map keeps a struct's type where it can, and a gradient passes through it") {
  const Network network;
  const Network copy = tree_map([](const auto& x) { return x.clone(); }, network);
  network.layers[1].bias.zero_();
  CHECK_EQ(elements_of(copy), elements_of(Network{}));
  CHECK_VALUES(tree_map([](const auto& x) { return cast<double>(x); }, copy).centre, sample<double>(3));

  const auto penalty = [](const auto& own) {
    return tree_map([](const auto& x) { return x * x; }, own).layers[0].bias.sum();
  };
  const auto [gradients] = grad(penalty, copy);
  const Network sum = tree_map([](const auto& a, const auto& b) { return a + b; }, copy, gradients);
  CHECK_VALUES(sum.layers[0].bias, copy.layers[0].bias * 3);
  CHECK_FALSE(sum.centre.defined());
}

TEST_CASE("clip_grad_norm_ of a structure") {
  const std::tuple gradients{std::vector{tensor({3.F, 0.F})}, tensor({{4.0}}), Tensor<const float, 1>{}};
  CHECK_EQ(nn::clip_grad_norm_(10, gradients).item(), 5);
  CHECK_EQ(nn::clip_grad_norm_(1, gradients).item(), 5);
  CHECK_VALUES(cast<float>(from_vector(elements_of(gradients))), tensor({0.6F, 0.F, 0.8F}));
  CHECK_FAILS(Error, "clip_grad_norm_: the structure has no gradients", nn::clip_grad_norm_(1, std::tuple{}));
}

TEST_CASE("an error names its place in the structure") {
  Network network;
  Network shorter;
  shorter.layers.pop_back();
  CHECK_FAILS(ShapeError, "tree_map: 'layers' has length 2 in one structure and 1 in another",
              tree_map([](const auto& a, const auto& b) { return a + b; }, network, shorter));
  network.layers[1].bias = Tensor<float, 1>();
  CHECK_FAILS(Error, "vjp: 'layers.1.bias' is unset", grad([](const auto& own) { return *own.gain; }, network));
}
