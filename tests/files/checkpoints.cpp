// Structures and optimisers, saved and loaded by name.
#include <pleat/io/safetensors.hpp>

#include "folders.hpp"
#include "support/models.hpp"

using namespace test;

namespace {

template <class Optimiser>
struct Training {
  Network model;
  Optimiser optimiser;
  PLEAT_FIELDS(model, optimiser)

  void run(int steps) {
    const auto loss = [x = sample(5, 3)](const auto& network) { return outputs_of(network, x).square().mean(); };
    for (int step = 0; step < steps; ++step) {
      optimiser.step(model, std::get<0>(grad(loss, model)));
      optimiser.set_lr(optimiser.get_lr() * 0.9);
    }
  }
};

void check_resumes(const auto& make_optimiser) {
  const auto fresh = [&] { return Training<decltype(make_optimiser())>{{}, make_optimiser()}; };
  auto whole = fresh();
  whole.run(3);
  save_safetensors("training.safetensors", whole);
  whole.run(3);

  auto resumed = fresh();
  load_safetensors("training.safetensors", resumed);
  CHECK_EQ(resumed.optimiser.step_count(), 3);
  CHECK_NE(elements_of(resumed.model), elements_of(whole.model));
  resumed.run(3);
  CHECK_EQ(elements_of(resumed), elements_of(whole));
}

Network changed_network() {
  return tree_map([](const auto& x) { return x + 1; }, Network{});
}

}  // namespace

TEST_CASE("a structure is saved under the names of PyTorch's state_dict, and loaded again") {
  save_safetensors("network.safetensors", changed_network(), {{"format", "pt"}});
  const std::map<std::string, ArrayInfo> arrays{{"layers.0.weight", {"float32", {4, 3}}},
                                                {"layers.0.bias", {"float32", {4}}},
                                                {"layers.1.weight", {"float32", {2, 4}}},
                                                {"layers.1.bias", {"float32", {2}}},
                                                {"gain", {"float32", {}}},
                                                {"centre", {"float32", {3}}},
                                                {"batches", {"int64", {}}}};
  CHECK(safetensors_info("network.safetensors") == arrays);
  CHECK_EQ(safetensors_metadata("network.safetensors").at("format"), "pt");
  Network network;
  load_safetensors("network.safetensors", network);
  CHECK_EQ(elements_of(network), elements_of(changed_network()));
}

TEST_CASE("an optimiser's state has the names of its parameters") {
  const Dense layer(2, 3);
  save_safetensors("optimiser.safetensors", optim::AdamW(layer));
  const std::map<std::string, ArrayInfo> arrays{{"steps", {"int64", {}}},
                                                {"lr", {"float64", {}}},
                                                {"state.weight.exp_avg", {"float32", {3, 2}}},
                                                {"state.weight.exp_avg_sq", {"float32", {3, 2}}},
                                                {"state.bias.exp_avg", {"float32", {3}}},
                                                {"state.bias.exp_avg_sq", {"float32", {3}}}};
  CHECK(safetensors_info("optimiser.safetensors") == arrays);
  save_safetensors("optimiser.safetensors", optim::SGD(layer));
  CHECK_EQ(safetensors_info("optimiser.safetensors").size(), 2);
}

TEST_CASE("training resumes bit for bit") {
  check_resumes([] { return optim::AdamW(Network{}, {.lr = 0.1}); });
  check_resumes([] { return optim::SGD(Network{}, {.lr = 0.1, .momentum = 0.9}); });
}

TEST_CASE("a prefix picks a part of a file, and an unset tensor takes the file's shape") {
  struct {
    Tensor<double, 1> bias;
    PLEAT_FIELDS(bias)
  } head;
  load_safetensors(data / "sharded/model.safetensors.index.json", head, {.prefix = "head"});
  CHECK_EQ(plain(head.bias), Plain({3}, {1, 2, 3}));
}

TEST_CASE("a missing, misshapen or extra array is named, and nothing is loaded") {
  const std::string path = "unfit.safetensors";
  Network network;
  Network other = changed_network();
  other.gain.reset();
  save_safetensors(path, other);
  CHECK_REFUSED("load_safetensors: unfit.safetensors: it has no array named 'gain'", load_safetensors(path, network));

  other = changed_network();
  other.centre = sample(5);
  save_safetensors(path, other);
  CHECK_REFUSED("'centre' has shape [5], but [3] is needed", load_safetensors(path, network));

  other = changed_network();
  other.layers.emplace_back(2, 2);
  save_safetensors(path, other);
  CHECK_REFUSED("the structure has no place for 'layers.2.bias'", load_safetensors(path, network));
  CHECK_EQ(elements_of(network), elements_of(Network{}));

  load_safetensors(path, network, {.allow_extra = true});
  CHECK_EQ(elements_of(network), elements_of(changed_network()));
}

TEST_CASE("an array that proves unreadable leaves those before it unloaded") {
  save_safetensors("ranks.safetensors", std::tuple{ones(2), ones(2)});
  std::tuple<Tensor<float, 1>, Tensor<float, 2>> both{zeros(2), Tensor<float, 2>()};
  CHECK_REFUSED("'1': it has shape [2], not one of rank 2", load_safetensors("ranks.safetensors", both));
  CHECK_EQ(plain(std::get<0>(both)), Plain({2}, {0, 0}));
  CHECK_SAYS(Error, "save_safetensors: '1' is unset", save_safetensors("ranks.safetensors", both));
}
