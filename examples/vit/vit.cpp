// Classifies a photograph with a Vision Transformer from Hugging Face. The whole model is one lazy expression.
#include <fstream>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>
#include <pleat/io/npy.hpp>
#include <pleat/io/safetensors.hpp>
#include <string>
#include <vector>

#include "../demo/pictures.hpp"

using namespace pleat;

namespace {

/// One row of features for each token.
using Tokens = Lazy<float, 2>;

nlohmann::json read_config(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw FileError("cannot open " + path);
  auto config = nlohmann::json::parse(file, nullptr, /*allow_exceptions=*/false);
  if (!config.contains("id2label") || config["model_type"] != "vit" || config["hidden_act"] != "gelu")
    throw FileError(path + " does not describe a ViT that classifies");
  return config;
}

class Vit {
 public:
  explicit Vit(const std::string& folder)
      : config_(read_config(folder + "/config.json")), weights_(folder + "/model.safetensors") {}

  Lazy<float, 1> logits(const Picture& picture) const {
    Tokens x = embed(picture);
    for (int i = 0; i < config_.at("num_hidden_layers").get<int>(); ++i) {
      const std::string layer = "vit.encoder.layer." + std::to_string(i) + '.';
      x = x + attend(norm(x, layer + "layernorm_before"), layer + "attention.");
      const Tokens hidden = nn::gelu(linear(norm(x, layer + "layernorm_after"), layer + "intermediate.dense"));
      x = x + linear(hidden, layer + "output.dense");
    }
    return linear(norm(x.narrow(0, 0, 1), "vit.layernorm"), "classifier")(0);
  }

  std::string label(int64_t index) const { return config_.at("id2label").at(std::to_string(index)); }

 private:
  template <int Rank>
  Tensor<float, Rank> load(const std::string& name) const {
    return weights_.load<float, Rank>(name);
  }

  Tokens linear(const Tokens& x, const std::string& name) const {
    return nn::linear(x, load<2>(name + ".weight"), load<1>(name + ".bias"));
  }

  Tokens norm(const Tokens& x, const std::string& name) const {
    return nn::layer_norm(x, load<1>(name + ".weight"), load<1>(name + ".bias"), config_.at("layer_norm_eps"));
  }

  /// The class token, and then one for each patch of the resized picture.
  Tokens embed(const Picture& picture) const {
    const int side = config_.value("image_size", 224);
    const int patch = config_.at("patch_size");
    const auto pixels = 2 * nn::adaptive_avg_pool2d(picture, {side, side}) - 1;
    const std::string name = "vit.embeddings.patch_embeddings.projection";
    const auto patches = nn::conv2d(pixels, load<4>(name + ".weight"), load<1>(name + ".bias"), {.stride = patch});
    return cat(std::tuple{load<3>("vit.embeddings.cls_token")(0), patches.flatten(1_c).t()}) +
           load<3>("vit.embeddings.position_embeddings")(0);
  }

  Tokens attend(const Tokens& x, const std::string& name) const {
    const int count = config_.at("num_attention_heads");
    const auto heads = [&](const char* role) {
      return rearrange<"t (h d) -> h t d">(linear(x, name + "attention." + role), axis<"h">(count));
    };
    const auto queries = heads("query");
    const auto scores = matmul(queries, heads("key").transpose(1, 2)) / std::sqrt(queries.size(2));
    return linear(rearrange<"h t d -> t (h d)">(matmul(scores.softmax(2), heads("value"))), name + "output.dense");
  }

  nlohmann::json config_;
  SafetensorsFile weights_;
};

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.empty() || arguments.size() > 3 || arguments[0].starts_with('-')) {
    std::cout << "Usage: examples/vit/run model-folder [photograph.png|.jpg] [logits.npy]\n"
                 "The folder has config.json and model.safetensors, as google/vit-base-patch16-224 has.\n";
    return !arguments.empty() && arguments[0] == "--help" ? 0 : 2;
  }
  const Vit model(arguments[0]);
  const Tensor logits = model.logits(read_picture(arguments.size() > 1 ? arguments[1] : PLEAT_PHOTOGRAPH));
  const auto [chances, labels] = logits.softmax(0).topk(std::min<int64_t>(5, logits.numel()));
  std::cout << std::fixed << std::setprecision(1);
  for (int64_t i = 0; i < labels.numel(); ++i)
    std::cout << std::setw(5) << 100 * chances.at(i) << "%  " << model.label(labels.at(i)) << '\n';
  if (arguments.size() > 2) save_npy(arguments[2], logits);
} catch (const std::exception& error) {
  std::cerr << "vit: " << error.what() << '\n';
  return 1;
}
