// The layers of relatives.py.
#include "layers.hpp"
#include "runner.hpp"

namespace layers {
namespace {

auto channels_last_windows(const Expression auto& x, int step, float border) {
  return nn::pad(x, {0, 0, 1, 1, 1, 1}, border).unfold(1, 3, step).unfold(2, 3, step);
}

auto max_pool_nhwc(const Expression auto& x) { return channels_last_windows(x, 2, -inf).amax(-2, -1); }

auto depthwise_nhwc(const Expression auto& x, const Expression auto& weight) {
  return (channels_last_windows(x, 1, 0) * weight.permute(2, 0, 1)).sum(-2, -1);
}

auto avg_pool_3d(const Expression auto& x) { return nn::avg_pool3d(x, {.kernel = 3, .stride = 2, .padding = 1}); }

auto fir_1d(const Expression auto& x, const Expression auto& taps) {
  return (x.unfold(1, taps.size(0), 1) * taps).sum(-1);
}

auto rolling_max(const Expression auto& x) { return x.unfold(1, 1000, 1).amax(-1); }

auto frame_energy(const Expression auto& x) { return x.unfold(1, 400, 160).square().mean(-1); }

auto depthwise_7x7(const Expression auto& x, const Expression auto& weight) {
  return nn::conv2d(x, weight, {.padding = 1, .groups = x.size(1)});
}

auto squeeze_excite(const Expression auto& x) { return x * x.mean(2, 3, keepdim).sigmoid(); }

auto odd_pool(const Expression auto& x) { return nn::avg_pool2d(x, {.kernel = 5, .stride = 3}); }

auto dilated_pool(const Expression auto& x) { return nn::max_pool2d(x, {.kernel = 3, .stride = 3, .dilation = 2}); }

auto unit_vectors(const Expression auto& x) { return x / x.norm(2, -1, keepdim); }

auto column_zscore(const Expression auto& x) { return (x - x.mean(0)) / x.std(0); }

auto blur_double(const Expression auto& x) { return windows2d(x, 5).mean(-2, -1); }

auto erode_uint8(const Expression auto& x) { return windows2d(x, 5).amin(-2, -1); }

auto median_3x3(const Expression auto& x) { return windows2d(x, 3).median(-2, -1); }

auto layer_norm(const Expression auto& x, const Expression auto& weight, const Expression auto& bias) {
  return nn::layer_norm(x, weight, bias);
}

auto group_norm_nhwc(const Expression auto& x) {
  auto groups = x.unflatten(3, 32, -1);
  auto variance = groups.var(1, 2, 4, Correction{0}, keepdim);
  return ((groups - groups.mean(1, 2, 4, keepdim)) * rsqrt(variance + 1e-5)).flatten(3_c);
}

auto conv_batch_1(const Expression auto& x, const Expression auto& weight) {
  return nn::conv2d(x, weight, {.stride = 2, .padding = 3});
}

/// Each pixel averages the 7 x 7 around it, weighted by how alike their 3 x 3 patches are.
auto non_local_means(const Expression auto& x) {
  auto around = windows2d(nn::pad(x, {4, 4, 4, 4}, PadMode::reflect), 7);
  auto differences = square(around - around(ellipsis, Slice{3, 4}, Slice{3, 4}));
  auto weight = exp(-windows2d(differences, 3).sum(-2, -1));
  return (weight * around(ellipsis, Slice{1, -1}, Slice{1, -1}, Slice{}, Slice{})).sum(-2, -1) / weight.sum(-2, -1);
}

/// One bit for each neighbour that is darker than the pixel.
auto census(const Expression auto& x, const Expression auto& bits) {
  auto around = windows2d(x, 5);
  return ((around < around(ellipsis, Slice{2, 3}, Slice{2, 3})) * bits).sum(-2, -1);
}

auto zero_crossings(const Expression auto& x) {
  auto frames = (x < 0).unfold(1, 400, 160);
  return (frames(ellipsis, Slice{1}) != frames(ellipsis, Slice{0, -1})).sum(-1);
}

auto product(const Expression auto& a, const Expression auto& b) { return matmul(a, b); }

}  // namespace
}  // namespace layers

bench::Runners bench::relatives() {
  return {
      LAYER(forward, max_pool_nhwc, F<4>),
      LAYER(forward, depthwise_nhwc, F<4>, F<3>),
      LAYER(forward, avg_pool_3d, F<5>),
      LAYER(forward, fir_1d, F<2>, F<1>),
      LAYER(forward, rolling_max, F<2>),
      LAYER(forward, frame_energy, F<2>),
      LAYER(forward, depthwise_7x7, F<4>, F<4>),
      LAYER(forward, squeeze_excite, F<4>),
      LAYER(forward, odd_pool, F<4>),
      LAYER(forward, dilated_pool, F<4>),
      LAYER(forward, unit_vectors, F<2>),
      LAYER(forward, column_zscore, F<2>),
      LAYER(forward, blur_double, Tensor<double, 4>),
      LAYER(forward, erode_uint8, Tensor<uint8_t, 4>),
      LAYER(forward, median_3x3, F<4>),
      LAYER(forward, layer_norm, F<3>, F<1>, F<1>),
      LAYER(forward, group_norm_nhwc, F<4>),
      LAYER(forward, conv_batch_1, F<4>, F<4>),
      LAYER(forward, non_local_means, F<4>),
      LAYER(forward, census, Tensor<uint8_t, 4>, Tensor<int32_t, 2>),
      LAYER(forward, zero_crossings, F<2>),
      LAYER(forward, product, F<2>, F<2>),
  };
}
