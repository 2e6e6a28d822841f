#include "../examples/recipes.hpp"

#include "support/torch.hpp"

using namespace test;
using namespace recipes;

TEST_CASE("inputs and targets from a time series") {
  const auto x = sample(7, 2);
  const Torch torch(x);
  CHECK_TORCH("torch.stack([x[i : i + 3] for i in range(4)])", inputs_and_targets(x, 3).first);
  CHECK_VALUES(inputs_and_targets(x, 3).second, x(Slice{3}));
}

TEST_CASE("n-grams") {
  const auto [grams, counts] = count_ngrams(tensor({7, 1, 7, 1, 2}), 2);
  CHECK_VALUES(grams, tensor({{1, 2}, {1, 7}, {7, 1}}));
  CHECK_VALUES(counts, tensor<int64_t>({1, 1, 2}));
}

TEST_CASE("a ViT's patch embedding") {
  const auto x = sample(2, 3, 4, 6);
  const auto y = sample(5, 3, 2, 2);
  const auto z = sample(5);
  const auto w = sample(7, 5);
  const Torch torch(x, y, z, w);
  CHECK_TORCH("torch.cat((z.expand(2, 1, 5), F.conv2d(x, y, stride=2).flatten(2).mT), 1) + w",
              embed_patches(x, y, z, w));
}

TEST_CASE("shifted windows") {
  const auto x = sample(2, 4, 6, 3);
  const Torch torch(x);
  CHECK_TORCH("x.roll((-1, -1), (1, 2)).view(2, 2, 2, 3, 2, 3).transpose(2, 3).reshape(-1, 4, 3)", partition(x, 2, 1));
  CHECK_VALUES(reverse_partition(partition(x, 2, 1), 2, 1, 4, 6), x);
}

TEST_CASE("causal attention") {
  const auto x = sample(2, 19, 4);
  const Torch torch(x);
  CHECK_TORCH("F.scaled_dot_product_attention(x, x.flip(1), x.flip(2), is_causal=True)",
              causal_attention(x, x.flip(1).eval(), x.flip(2).eval()));
  const auto large = empty(8, 2048, 64);
  CHECK_LE(explain(causal_attention(large, large, large)).temporary_bytes, large.numel() * 4);
}

TEST_CASE("a convolution from unfold, and a median filter") {
  const auto x = sample(1, 2, 5, 6);
  const auto y = sample(4, 2, 3, 3);
  const Torch torch(x, y);
  CHECK_TORCH("F.conv2d(x, y, padding=1)", convolve(x, y));
  CHECK_TORCH("F.pad(x, (1, 1, 1, 1), 'reflect').unfold(2, 3, 1).unfold(3, 3, 1).flatten(-2).median(-1).values",
              median_filter(x, 3));
}
