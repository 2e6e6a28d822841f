// Short ports of everyday PyTorch code. tests/language/recipes.cpp runs each beside its original.
#pragma once

#include <cmath>
#include <pleat/pleat.hpp>
#include <tuple>
#include <utility>

namespace recipes {

using namespace pleat;

/// Views of a `[time, features]` series: each run of `history` steps, and the step that follows it.
auto inputs_and_targets(const Expression auto& series, int history) {
  const auto runs = series.unfold(0, history + 1, 1).transpose(1, 2);
  return std::pair{runs(Slice{}, Slice{0, history}), runs(Slice{}, history)};
}

/// The distinct runs of `n` token ids, and how often each occurs.
auto count_ngrams(const Expression auto& tokens, int n) {
  const auto [grams, inverse, counts] = tokens.unfold(0, n, 1).unique(0);
  return std::pair{grams, counts};
}

/// A ViT's input: a class token and the projected patches, each with its position added.
auto embed_patches(const Expression auto& images, const Expression auto& weight, const Expression auto& class_token,
                   const Expression auto& positions) {
  const int64_t size = weight.size(-1);
  const auto patches = rearrange<"b c (h p) (w q) -> b (h w) (c p q)">(images, axis<"p">(size), axis<"q">(size));
  const auto tokens = std::tuple{class_token.expand(images.size(0), 1, -1), nn::linear(patches, weight.flatten(1_c))};
  return cat(tokens, 1) + positions;
}

/// Swin's shifted windows of a `[batch, height, width, channels]` map.
auto partition(const Expression auto& x, int size, int shift) {
  return rearrange<"b (h p) (w q) c -> (b h w) (p q) c">(x.roll({-shift, -shift}, {1, 2}), axis<"p">(size),
                                                         axis<"q">(size));
}

auto reverse_partition(const Expression auto& windows, int size, int shift, int height, int width) {
  return rearrange<"(b h w) (p q) c -> b (h p) (w q) c">(windows, axis<"h">(height / size), axis<"w">(width / size),
                                                         axis<"p">(size))
      .roll({shift, shift}, {1, 2});
}

/// On the CPU, the scores are made a block at a time and never stored, and blocks in the future are skipped.
auto causal_attention(const Expression auto& q, const Expression auto& k, const Expression auto& v) {
  const auto scores = einsum<"...qd,...kd->...qk">(q, k) / std::sqrt(q.size(-1));
  const auto future = ones<bool>(q.size(-2), k.size(-2)).triu(1);
  return matmul(scores.masked_fill(future, -inf).softmax(-1), v);
}

/// A 3x3 convolution. The columns are never stored.
auto convolve(const Expression auto& x, const Expression auto& weight) {
  return matmul(weight.flatten(1_c), nn::unfold(x, {.kernel = 3, .padding = 1})).unflatten(2, x.size(2), x.size(3));
}

auto median_filter(const Expression auto& image, int size) {
  const int reach = size / 2;
  const auto padded = nn::pad(image, {reach, reach, reach, reach}, PadMode::reflect);
  return padded.unfold(-2, size, 1).unfold(-2, size, 1).median(-2, -1);
}

}  // namespace recipes
