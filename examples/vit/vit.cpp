// The first layer of a Vision Transformer, with its real weights: a photograph becomes one token for each patch.
#include <iostream>
#include <pleat/io/npy.hpp>
#include <pleat/io/safetensors.hpp>
#include <string>
#include <vector>

#include "../demo/pictures.hpp"

using namespace pleat;

namespace {

/// What comes before this in the name depends on the head that the model was saved with.
std::string find_array(const std::string& model, const std::string& ending) {
  for (const auto& [name, array] : safetensors_info(model)) {
    if (name.ends_with(ending)) return name;
  }
  throw FileError(model + " is not a ViT: none of its names ends in " + ending);
}

/// `weight` is [features, 3, height, width]. Pixels beyond the last whole patch are left out.
Tensor<float, 2> embed(const Picture& picture, const Tensor<float, 4>& weight, const Tensor<float, 1>& bias) {
  const auto [features, channels, height, width] = weight.shape();
  const auto patches = nn::unfold(2 * picture - 1, {.kernel = {height, width}, .stride = {height, width}});
  return nn::linear(patches.t(), weight.flatten(1_c), bias);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.empty() || arguments.size() > 3 || arguments[0].starts_with('-')) {
    std::cout << "Usage: examples/vit/run model.safetensors [photograph.png|.jpg] [tokens.npy]\n";
    return !arguments.empty() && arguments[0] == "--help" ? 0 : 2;
  }
  const std::string& model = arguments[0];
  const Tensor weight = load_safetensors<float, 4>(model, find_array(model, "patch_embeddings.projection.weight"));
  const Tensor bias = load_safetensors<float, 1>(model, find_array(model, "patch_embeddings.projection.bias"));

  const Tensor tokens = embed(read_picture(arguments.size() > 1 ? arguments[1] : PLEAT_PHOTOGRAPH), weight, bias);
  std::cout << tokens.size(0) << " tokens of " << tokens.size(1) << " features\n" << tokens << '\n';
  if (arguments.size() > 2) save_npy(arguments[2], tokens);
} catch (const std::exception& error) {
  std::cerr << "vit: " << error.what() << '\n';
  return 1;
}
