// Layers that resize or sample images. sampling.py has the same in PyTorch.
#include "runner.hpp"

namespace layers {
namespace {

using namespace pleat;

auto upsample(auto x) { return nn::interpolate(x, {2 * x.size(2), 2 * x.size(3)}, {.mode = Interpolation::linear}); }
auto upsample_nearest(auto x) { return nn::interpolate(x, {2 * x.size(2), 2 * x.size(3)}); }
auto upsample_bicubic(auto x) { return nn::interpolate(x, {600, 800}, {.mode = Interpolation::bicubic}); }
auto shrink(auto x) { return nn::interpolate(x, {224, 224}, {.mode = Interpolation::linear}); }
auto shrink_antialiased(auto x) {
  return nn::interpolate(x, {224, 224}, {.mode = Interpolation::linear, .antialias = true});
}

auto warp_features(auto x, auto grid) { return nn::grid_sample(x, grid); }
auto warp_image(auto x, auto grid) { return nn::grid_sample(x, grid, {.padding_mode = PadMode::replicate}); }
auto deformable(auto x, auto offset, auto weight) { return nn::deform_conv2d(x, offset, weight, {.padding = 1}); }

auto transposed4x4(auto x, auto weight) { return nn::conv_transpose2d(x, weight, {.stride = 2, .padding = 1}); }
auto transposed3x3(auto x, auto weight) {
  return nn::conv_transpose2d(x, weight, {.stride = 2, .padding = 1, .output_padding = 1});
}
auto transposed2x2(auto x, auto weight) { return nn::conv_transpose2d(x, weight, {.stride = 2}); }

}  // namespace
}  // namespace layers

// clang-format off
#define SAMPLING_LAYERS(kind)                                                                                  \
  {LAYER(kind, upsample, F<4>), LAYER(kind, upsample_nearest, F<4>), LAYER(kind, upsample_bicubic, F<4>),      \
   LAYER(kind, shrink, F<4>), LAYER(kind, shrink_antialiased, F<4>), LAYER(kind, warp_features, F<4>, F<4>),   \
   LAYER(kind, warp_image, F<4>, F<4>), LAYER(kind, deformable, F<4>, F<4>, F<4>),                             \
   LAYER(kind, transposed4x4, F<4>, F<4>), LAYER(kind, transposed3x3, F<4>, F<4>),                             \
   LAYER(kind, transposed2x2, F<4>, F<4>)}
// clang-format on

bench::Runners bench::sampling() { return SAMPLING_LAYERS(forward); }
bench::Runners bench::sampling_training() { return SAMPLING_LAYERS(both_passes); }
