// A model that trains on a GPU.
#include "gpu.hpp"
#include "support/models.hpp"

using namespace test;

TEST_CASE("a structure trains on its device as on the CPU" * doctest::test_suite("device")) {
  const auto trained = [](Device device) {
    const auto moved = [&](const auto& x) { return x.to(device); };
    const Dense layer = tree_map(moved, Dense(3, 2));
    auto optimiser = tree_map(moved, optim::AdamW(Dense(3, 2), {.lr = 0.1}));
    const Tensor x = sample(5, 3).to(device);
    for (int step = 0; step < 3; ++step) {
      const auto [gradients] =
          grad([&](auto own) { return nn::linear(x, own.weight, own.bias).square().sum(); }, layer);
      nn::clip_grad_norm_(1, gradients);
      optimiser.step(layer, gradients);
    }
    return layer;
  };
  const Dense expected = trained(cpu);
  const Dense layer = trained(gpu());
  CHECK(layer.weight.device() == gpu());
  CHECK_VALUES(layer.weight, expected.weight);
  CHECK_VALUES(layer.bias, expected.bias);
  CHECK_FAILS(DeviceError, text("SGD: 'weight' is on ", gpu(), ", but its gradient is on ", cpu),
              optim::SGD(layer).step(layer, expected));
}
