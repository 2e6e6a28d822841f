// Blocks of several layers, as their users write them. blocks.py has the same in PyTorch.
// Each passes the result of every layer through `keep`, which leaves it lazy or stores it.
#pragma once

#include <cmath>
#include <pleat/pleat.hpp>
#include <tuple>

namespace blocks {

using namespace pleat;

inline constexpr auto lazy = [](const Expression auto& x) { return x; };
inline constexpr auto stored = [](const Expression auto& x) { return x.eval(); };

auto feed_forward(auto keep, auto x, auto gain, auto shift, auto up, auto down) {
  const auto hidden = keep(nn::gelu(nn::linear(keep(nn::layer_norm(x, gain, shift)), up)));
  return x + nn::linear(hidden, down);
}

auto self_attention(auto keep, auto x, auto gain, auto shift, auto in, auto out) {
  const auto projected = keep(nn::linear(keep(nn::layer_norm(x, gain, shift)), in));
  const auto qkv = rearrange<"b t (s n d) -> s b n t d">(projected, axis<"s">(3), axis<"d">(64));
  const auto scores = matmul(qkv(0), qkv(1).transpose(2, 3)) / 8;
  return x + nn::linear(keep(rearrange<"b n t d -> b t (n d)">(matmul(scores.softmax(-1), qkv(2)))), out);
}

auto transformer(auto keep, auto x, auto gain, auto shift, auto in, auto out, auto up, auto down) {
  return feed_forward(keep, keep(self_attention(keep, x, gain, shift, in, out)), gain, shift, up, down);
}

auto attention(auto keep, auto q, auto k, auto v) {
  return matmul(keep((keep(matmul(q, k.transpose(-1, -2))) / 8).softmax(-1)), v);
}

auto causal_attention(auto keep, auto q, auto k, auto v) {
  const auto future = ones<bool>(q.size(2), k.size(2)).triu(1);
  return matmul(keep((keep(matmul(q, k.transpose(-1, -2))) / 8).masked_fill(future, -inf).softmax(-1)), v);
}

/// Each token sees itself and the 255 before it.
auto sliding_attention(auto keep, auto q, auto k, auto v) {
  const auto past = [](const auto& x) { return nn::pad(x, {0, 0, 255, 0}).unfold(2, 256, 1); };
  const auto scores = keep(einsum<"bntd,bntdw->bntw">(q, past(k))) / 8;
  const auto is_padding = arange(q.size(2)).unsqueeze(1) + arange(256) < 255;
  return einsum<"bntw,bntdw->bntd">(keep(scores.masked_fill(is_padding, -inf).softmax(-1)), past(v));
}

/// Attention within shifted windows of 7 x 7 pixels, with the channels last.
auto swin(auto keep, auto x, auto gain, auto shift, auto in, auto out, auto up, auto down, auto bias) {
  const auto rolled = nn::layer_norm(x, gain, shift).roll({-3, -3}, {1, 2});
  const auto windows = keep(rearrange<"b (h p) (w q) c -> b (h w) (p q) c">(rolled, axis<"p">(7), axis<"q">(7)));
  const auto qkv =
      rearrange<"b w t (s n d) -> s b w n t d">(keep(nn::linear(windows, in)), axis<"s">(3), axis<"d">(32));
  const auto scores = matmul(qkv(0), qkv(1).transpose(-1, -2)) / std::sqrt(32.F) + bias;
  const auto mixed = keep(rearrange<"b w n t d -> b w t (n d)">(matmul(scores.softmax(-1), qkv(2))));
  const auto image =
      rearrange<"b (h w) (p q) c -> b (h p) (w q) c">(nn::linear(mixed, out), axis<"h">(x.size(1) / 7), axis<"p">(7));
  return feed_forward(keep, keep(x + image.roll({3, 3}, {1, 2})), gain, shift, up, down);
}

auto convnext(auto keep, auto x, auto filters, auto gain, auto shift, auto up, auto down) {
  const auto mixed = keep(nn::conv2d(x, filters, {.padding = 3, .groups = x.size(1)})).permute(0, 2, 3, 1);
  const auto hidden = keep(nn::gelu(nn::linear(keep(nn::layer_norm(mixed, gain, shift)), up)));
  return x + (gain * nn::linear(hidden, down)).permute(0, 3, 1, 2);
}

auto mbconv(auto keep, auto x, auto expand, auto filters, auto squeeze, auto excite, auto project) {
  const auto wide = keep(nn::silu(nn::conv2d(x, expand)));
  const auto mixed = keep(nn::silu(nn::conv2d(wide, filters, {.padding = 2, .groups = wide.size(1)})));
  const auto gates = keep(nn::linear(nn::silu(nn::linear(mixed.mean(2, 3), squeeze)), excite).sigmoid());
  return x + nn::conv2d(mixed * gates(ellipsis, newaxis, newaxis), project);
}

auto residual(auto keep, auto x, auto first, auto second) {
  return (x + nn::conv2d(keep(nn::conv2d(x, first, {.padding = 1}).relu()), second, {.padding = 1})).relu();
}

auto conv_norm(auto keep, auto x, auto filters) {
  const auto y = keep(nn::conv2d(x, filters, {.padding = 1}));
  return ((y - y.mean(0, 2, 3, keepdim)) * (y.var(0, 2, 3, keepdim, Correction{0}) + 1e-5).rsqrt()).relu();
}

auto small_cnn(auto keep, auto x, auto first, auto second, auto third, auto head) {
  const auto half = keep(nn::max_pool2d(conv_norm(keep, x, first), {.kernel = 2}));
  const auto quarter = keep(nn::max_pool2d(conv_norm(keep, half, second), {.kernel = 2}));
  return nn::linear(keep(conv_norm(keep, quarter, third).mean(2, 3)), head).log_softmax(1);
}

auto ssim(auto keep, auto x, auto y, auto taps) {
  const auto blur = [&](const auto& image) {
    const auto rows = keep((image.unfold(3, taps.size(0), 1) * taps).sum(-1));
    return keep((rows.unfold(2, taps.size(0), 1) * taps).sum(-1));
  };
  const auto mx = blur(x);
  const auto my = blur(y);
  const auto spread = blur(x * x) - mx * mx + blur(y * y) - my * my;
  const auto similarity = (2 * mx * my + 1e-4) * (2 * (blur(x * y) - mx * my) + 9e-4);
  return (similarity / ((mx * mx + my * my + 1e-4) * (spread + 9e-4))).mean(1, 2, 3);
}

/// Ranks each row's own pair above the others.
auto pairwise_hinge(auto keep, auto a, auto b) {
  const auto scores = keep(matmul(a, b.t()));
  return (scores - scores.diagonal() + 0.2).relu().mean(1);
}

/// The loss of each position, if position `i` is to predict word `i`.
auto word_loss(auto keep, auto hidden, auto words) {
  return -keep(nn::linear(hidden, words)).log_softmax(1).diagonal();
}

/// The 50 likeliest words for each position.
auto top_words(auto keep, auto logits) { return keep(logits.topk(50).values).softmax(1); }

}  // namespace blocks
