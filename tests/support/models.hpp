// A small model with each kind of field that a structure may have.
#pragma once

#include <optional>
#include <vector>

#include "values.hpp"

namespace test {

struct Dense {
  Dense(int inputs, int outputs) : weight(sample(outputs, inputs) / 4), bias(sample(outputs) / 4) {}

  Tensor<float, 2> weight;
  Tensor<float, 1> bias;
  PLEAT_FIELDS(weight, bias)
};

struct Network {
  std::vector<Dense> layers{{3, 4}, {4, 2}};
  std::optional<Tensor<float, 0>> gain = tensor(0.5F);
  Tensor<const float, 1> centre = sample(3);
  Tensor<int64_t, 0> batches = tensor(int64_t{7});
  double slope = 0.25;
  PLEAT_FIELDS(layers, gain, centre, batches, slope)
};

auto outputs_of(const auto& network, const Tensor<float, 2>& x) {
  const auto hidden = nn::linear(x - network.centre, network.layers[0].weight, network.layers[0].bias);
  return nn::linear((hidden * network.slope).tanh(), network.layers[1].weight, network.layers[1].bias) * *network.gain;
}

/// The elements of all of a structure's tensors, in one list.
std::vector<double> elements_of(const auto& structure) {
  std::vector<double> all;
  const auto append = [&](const auto& x) {
    for (const auto element : x.to_vector()) all.push_back(static_cast<double>(element));
  };
  tree_for_each(append, structure);
  return all;
}

}  // namespace test
