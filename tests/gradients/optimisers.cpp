// SGD and AdamW against the values of `torch.optim`.
#include "support/models.hpp"

using namespace test;

namespace {

/// Six steps down `(w.sin() * w).sum()`, the last three at half the rate.
template <template <class> class Optimiser>
Tensor<double, 1> descended(const auto& options) {
  const auto w = tensor({1.0, -2.0, 0.5});
  Optimiser<Tensor<double, 1>> optimiser(w, options);
  for (int step = 0; step < 6; ++step) {
    if (step == 3) optimiser.set_lr(optimiser.get_lr() / 2);
    optimiser.step(w, eval(w.cos() * w + w.sin()));
  }
  CHECK_EQ(optimiser.step_count(), 6);
  return w;
}

}  // namespace

TEST_CASE("SGD has PyTorch's defaults and values") {
  const auto with = [](const optim::SGDOptions& options) { return descended<optim::SGD>(options); };
  CHECK_VALUES(with({}), tensor({0.993784814631107, -1.99965179491576, 0.495879506286757}));
  CHECK_VALUES(with({.lr = 0.1, .weight_decay = 0.2}),
               tensor({0.40845997690046, -1.67444990617578, 0.175491993705226}));
  CHECK_VALUES(with({.lr = 0.1, .momentum = 0.9, .weight_decay = 0.2}),
               tensor({-0.30534071612229, -1.10199915292337, -0.206097486380098}));
  CHECK_VALUES(with({.lr = 0.1, .momentum = 0.9, .weight_decay = 0.2, .nesterov = true}),
               tensor({-0.272430761458005, -0.611101211780024, -0.155461481062594}));
}

TEST_CASE("AdamW has PyTorch's defaults and values") {
  const auto with = [](const optim::AdamWOptions& options) { return descended<optim::AdamW>(options); };
  CHECK_VALUES(with({}), tensor({0.995455150380103, -1.99539949847401, 0.4954782127803}));
  CHECK_VALUES(with({.lr = 0.1, .betas = {0.8, 0.9}, .eps = 0.01, .weight_decay = 0.3}),
               tensor({0.454055048243772, -1.36232406383609, 0.0447904400021498}));
}

TEST_CASE("a step writes each parameter in place, and no buffer") {
  const Network network;
  const Network gradients = tree_map([](const auto& x) { return ones_like(x); }, network);
  optim::SGD(network, {.lr = 0.5, .weight_decay = 1}).step(network, gradients);
  const Network before;
  CHECK_VALUES(network.layers[0].weight, before.layers[0].weight / 2 - 0.5);
  CHECK_VALUES(network.layers[1].bias, before.layers[1].bias / 2 - 0.5);
  CHECK_EQ(network.gain->item(), -0.25);
  CHECK_VALUES(network.centre, before.centre);
  CHECK_EQ(network.batches.item(), 7);
}

TEST_CASE("AdamW moves 16-bit parameters whose gradients are too small to square") {
  const Tensor w = ones<Half>(2);
  optim::AdamW(w, {.lr = 0.25, .weight_decay = 0}).step(w, cast<Half>(tensor({1e-4F, 0.F})).eval());
  CHECK_VALUES(w, cast<Half>(tensor({0.75F, 1.F})));
}

TEST_CASE("a step that does not fit names the parameter, and changes nothing") {
  Network network;
  optim::AdamW optimiser(network);
  Network gradients;
  gradients.layers[1].bias = sample(1);
  CHECK_FAILS(ShapeError, "AdamW: 'layers.1.bias' has shape [2], but its gradient has [1]",
              optimiser.step(network, gradients));
  CHECK_FAILS(ShapeError, "AdamW: 'layers.1.bias' has shape [1], but its state has [2]",
              optimiser.step(gradients, gradients));
  gradients.layers[1].bias = Tensor<float, 1>();
  CHECK_FAILS(Error, "AdamW: 'layers.1.bias' has an unset gradient", optimiser.step(network, gradients));
  gradients.layers.pop_back();
  CHECK_FAILS(ShapeError, "AdamW: 'layers' has length 2 in one structure and 1 in another",
              optimiser.step(network, gradients));
  CHECK_EQ(elements_of(network), elements_of(Network{}));
  CHECK_EQ(elements_of(optimiser), elements_of(optim::AdamW(network)));

  network.layers[1].bias = sample(1).expand(2);
  CHECK_FAILS(ShapeError, "AdamW: 'layers.1.bias' has elements that share memory", optimiser.step(network, Network{}));
  network.layers[1] = network.layers[0];
  CHECK_FAILS(Error,
              "AdamW: 'layers.1.weight' shares its memory with 'layers.0.weight'; clone it, or hold it just once",
              optim::AdamW(network).step(network, network));
}

TEST_CASE("options out of range are refused") {
  const auto w = sample<double>(2);
  CHECK_FAILS(Error, "SGD: lr must be at least 0 and below inf, not -1", optim::SGD(w, {.lr = -1}));
  CHECK_FAILS(Error, "SGD: lr must be at least 0 and below inf, not nan", optim::SGD(w).set_lr(test::nan));
  CHECK_FAILS(Error, "SGD: nesterov needs a momentum above 0", optim::SGD(w, {.nesterov = true}));
  CHECK_FAILS(Error, "AdamW: each of betas must be at least 0 and below 1, not 1",
              optim::AdamW(w, {.betas = {0.9, 1}}));
}

TEST_CASE("SGD leaves an infinite parameter as it is") {
  const auto bias = tensor({-double{inf}, 1.0});
  optim::SGD(bias, {.lr = 0.1}).step(bias, tensor({0.0, 1.0}));
  CHECK_VALUES(bias, tensor({-double{inf}, 0.9}));
}

TEST_CASE("clipping scales 16-bit gradients by a factor that they could not hold") {
  const Tensor gradient = full<Half>(60'000, 1'000'000);
  nn::clip_grad_norm_(1, gradient);
  CHECK_VALUES(gradient.min(), full<Half>(0.001, Shape<0>{}));
}

TEST_CASE("AdamW without averages takes a small gradient after a large one") {
  const Tensor w = zeros(1);
  optim::AdamW optimiser(w, {.lr = 1, .betas = {0, 0}, .weight_decay = 0});
  for (const float gradient : {1e4F, 1e-4F}) optimiser.step(w, full(gradient, 1).eval());
  CHECK_VALUES(w, tensor({-1.9999F}));
}
