// Whole models, each as one lazy expression. models.py has the same in PyTorch.
#include <utility>

#include "runner.hpp"

namespace layers {
namespace {

using namespace pleat;

/// Cuts a model's weights from one list, in the order in which its layers ask for them.
class Weights {
 public:
  explicit Weights(Tensor<float, 1> all) : all_(std::move(all)) {}

  auto next(auto... extents) {
    const int64_t count = (int64_t{extents} * ...);
    return all_.narrow(0, std::exchange(used_, used_ + count), count).view(extents...);
  }

 private:
  Tensor<float, 1> all_;
  int64_t used_ = 0;
};

template <int Rank>
Lazy<float, Rank> linear(const Lazy<float, Rank>& x, int64_t outputs, Weights& weights) {
  const Tensor weight = weights.next(outputs, x.size(-1));
  return nn::linear(x, weight, weights.next(outputs));
}

/// Its batch norms are folded into its convolutions, as they are for inference.
Lazy<float, 2> resnet18(const Tensor<float, 4>& images, const Tensor<float, 1>& all) {
  using Images = Lazy<float, 4>;
  Weights weights(all);
  const auto conv = [&](const Images& x, int64_t outputs, int kernel, int stride) -> Images {
    const Tensor weight = weights.next(outputs, x.size(1), kernel, kernel);
    return nn::conv2d(x, weight, weights.next(outputs), {.stride = stride, .padding = kernel / 2});
  };
  Images x = nn::max_pool2d(conv(images, 64, 7, 2).relu(), {.kernel = 3, .stride = 2, .padding = 1});
  for (const int64_t channels : {64, 64, 128, 128, 256, 256, 512, 512}) {
    const bool widens = channels != x.size(1);
    const Images y = conv(conv(x, channels, 3, widens ? 2 : 1).relu(), channels, 3, 1);
    x = (y + (widens ? conv(x, channels, 1, 2) : x)).relu();
  }
  return linear<2>(x.mean(2, 3), 1000, weights);
}

Lazy<float, 2> vit_b16(const Tensor<float, 4>& images, const Tensor<float, 1>& all) {
  using Tokens = Lazy<float, 3>;
  constexpr int64_t width = 768;
  Weights weights(all);
  const auto norm = [&](const Tokens& x) -> Tokens {
    const Tensor gain = weights.next(width);
    return nn::layer_norm(x, gain, weights.next(width));
  };
  const Tokens patches = nn::conv2d(images, weights.next(width, 3, 16, 16), {.stride = 16}).flatten(2_c).mT();
  Tokens x = cat(std::tuple{weights.next(1, 1, width).expand(images.size(0), 1, width), patches}, 1);
  x = x + weights.next(x.size(1), width);
  for (int layer = 0; layer < 12; ++layer) {
    const auto heads = linear(norm(x), 3 * width, weights).unflatten(2, 3, 12, 64).permute(2, 0, 3, 1, 4);
    const auto attended = nn::scaled_dot_product_attention(heads(0), heads(1), heads(2));
    x = x + linear<3>(attended.transpose(1, 2).flatten(2_c), width, weights);
    x = x + linear<3>(nn::gelu(linear(norm(x), 4 * width, weights)), width, weights);
  }
  return linear<2>(norm(x.narrow(1, 0, 1)).squeeze(1), 1000, weights);
}

}  // namespace
}  // namespace layers

bench::Runners bench::models() { return {LAYER(forward, resnet18, F<4>, F<1>), LAYER(forward, vit_b16, F<4>, F<1>)}; }
