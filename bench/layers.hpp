// The workloads of workloads.py in the pleat language, as a user would write them.
// The benchmark times `out.copy_(layer(inputs...))`, with `out` contiguous.
#pragma once

#include <pleat/pleat.hpp>

namespace layers {

using namespace pleat;

auto windows2d(const Expression auto& x, int size, int step = 1) {
  return x.unfold(2, size, step).unfold(3, size, step);
}

auto max_pool(const Expression auto& x) { return windows2d(nn::pad(x, {1, 1, 1, 1}, -inf), 3, 2).amax(-2, -1); }

auto avg_pool(const Expression auto& x) { return windows2d(x, 2, 2).mean(-2, -1); }

auto patchify(const Expression auto& image, const Expression auto& mean, const Expression auto& deviation) {
  auto x = (cast<float>(image) / 255 - mean) / deviation;
  return x.unfold(1, 16, 16).unfold(2, 16, 16).reshape(-1, 196, 768);
}

auto im2col(const Expression auto& x) { return nn::unfold(x, {.kernel = 16, .stride = 8}); }

auto block_match(const Expression auto& x, const Expression auto& target) {
  return (nn::unfold(x, {.kernel = 5}) - target.reshape(1, -1, 1)).square().sum(1).argmin(1);
}

auto rolling_zscore(const Expression auto& series) {
  auto w = series.unfold(0, 60, 1);
  return (series(Slice{59}) - w.mean(-1)) / w.std(-1);
}

auto local_norm(const Expression auto& x) {
  auto w = windows2d(nn::pad(x, {3, 3, 3, 3}, PadMode::reflect), 7);
  return (x - w.mean(-2, -1)) * rsqrt(w.var(-2, -1, Correction{0}) + 1e-5);
}

auto overlap_add(const Expression auto& x) {
  const auto [n, c, h, w] = x.shape();
  auto p = nn::unfold(x, {.kernel = 8, .stride = 4}).reshape(n, c, 64, -1);
  auto mean = p.mean(2, keepdim);
  auto shrunk = mean + (p - mean).clamp(-0.5, 0.5);
  return nn::fold_mean(shrunk.reshape(n, c * 64, -1), {h, w}, {.kernel = 8, .stride = 4});
}

auto depthwise(const Expression auto& x, const Expression auto& weight, const Expression auto& bias) {
  auto w = windows2d(nn::pad(x, {1, 1, 1, 1}), 3);
  return relu((w * weight.reshape(-1, 1, 1, 3, 3)).sum(-2, -1) + bias.reshape(-1, 1, 1));
}

auto bilateral(const Expression auto& x, const Expression auto& spatial) {
  auto w = windows2d(nn::pad(x, {2, 2, 2, 2}, PadMode::replicate), 5);
  auto weight = spatial * exp(-8 * square(w - x(ellipsis, newaxis, newaxis)));
  return (weight * w).sum(-2, -1) / weight.sum(-2, -1);
}

auto local_attention(const Expression auto& q, const Expression auto& k, const Expression auto& v) {
  auto neighbours = [](const auto& t) { return windows2d(nn::pad(t, {3, 3, 3, 3}), 7).flatten(-2_c); };
  auto scores = (q.unsqueeze(-1) * neighbours(k)).sum(1, keepdim) / std::sqrt(q.size(1));
  return (scores.softmax(-1) * neighbours(v)).sum(-1);
}

auto masked_softmax(const Expression auto& scores, const Expression auto& mask) {
  return (scores * 0.125).masked_fill(mask, -inf).softmax(-1);
}

auto broadcast_chain(const Expression auto& x, const Expression auto& skip, const Expression auto& mean,
                     const Expression auto& variance, const Expression auto& gain) {
  return relu((x - mean) * rsqrt(variance + 1e-5) * gain + skip);
}

auto to_channels_last(const Expression auto& x) { return x.permute(0, 2, 3, 1); }

auto conv3x3(const Expression auto& x, const Expression auto& weight, const Expression auto& bias) {
  auto y = matmul(weight.flatten(1_c), nn::unfold(x, {.kernel = 3, .padding = 1}));
  return relu(y + bias.unsqueeze(1)).unflatten(2, x.size(2), x.size(3));
}

auto patch_embed(const Expression auto& x, const Expression auto& weight, const Expression auto& bias) {
  auto patches = nn::unfold(x, {.kernel = 16, .stride = 16}).transpose(1, 2);
  return matmul(patches, weight.flatten(1_c).t()) + bias;
}

}  // namespace layers
