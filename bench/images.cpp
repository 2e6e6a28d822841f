// The operations of images.py, on pixels of `uint8_t`. A window's size is the length of the first input.
#include "runner.hpp"

namespace bench {
namespace {

using Grey = F<2, uint8_t>;
using Colour = F<3, uint8_t>;

auto to_bytes(const Expression auto& x) { return saturate_cast<uint8_t>(x); }

template <Expression E>
auto bordered(const E& image, int64_t size, PadMode mode = PadMode::reflect) {
  const int64_t r = size / 2;
  if constexpr (E::rank == 2) {
    return nn::pad(image, {r, r, r, r}, mode);
  } else {
    return nn::pad(image, {0, 0, r, r, r, r}, mode);
  }
}

auto windows(const Expression auto& image, int64_t size, PadMode mode = PadMode::reflect) {
  return bordered(image, size, mode).unfold(0, size, 1).unfold(1, size, 1);
}

auto separable(const Expression auto& image, const Expression auto& down, const Expression auto& across, int step = 1) {
  const int64_t size = down.numel();
  return ((bordered(image, size).unfold(0, size, step) * down).sum(-1).unfold(1, size, step) * across).sum(-1);
}

auto demosaic(const Grey& mosaic) {
  const auto [height, width] = mosaic.shape();
  const auto near = windows(cast<int16_t>(mosaic), 3);
  const auto at = [&](int y, int x) { return near(ellipsis, 1 + y, 1 + x); };
  const auto mean = [](const auto& sum, int log2_count) { return cast<uint8_t>((sum + log2_count) >> log2_count); };
  const auto across = at(0, -1) + at(0, 1);
  const auto down = at(-1, 0) + at(1, 0);
  const auto corners = mean(at(-1, -1) + at(-1, 1) + at(1, -1) + at(1, 1), 2);
  const Tensor even_row = (arange(height) % 2 == 0).unsqueeze(1);
  const Tensor even_column = arange(width) % 2 == 0;
  const auto by_place = [&](const auto& red, const auto& beside_red, const auto& below_red, const auto& blue) {
    return where(even_row, where(even_column, red, beside_red), where(even_column, below_red, blue));
  };
  return stack(std::tuple{by_place(mosaic, mean(across, 1), mean(down, 1), corners),
                          where(even_row == even_column, mean(across + down, 2), mosaic),
                          by_place(corners, mean(down, 1), mean(across, 1), mosaic)},
               2);
}

Runners filters() {
  return {
      {"gauss", forward<F<1>, Colour>([](auto g, auto x) { return to_bytes(separable(x, g, g)); })},
      {"gauss_integer",
       forward<F<1, int32_t>, Colour>([](auto k, auto x) { return cast<uint8_t>((separable(x, k, k) + 128) >> 8); })},
      {"box",
       forward<F<1>, Colour>([](auto w, auto x) { return to_bytes(windows(cast<float>(x), w.numel()).mean(-2, -1)); })},
      {"box_integer", forward<F<1>, Colour>([](auto w, auto x) {
         const int64_t taps = w.numel() * w.numel();
         return cast<uint8_t>(floor_divide(windows(x, w.numel()).sum(-2, -1) + taps / 2, taps));
       })},
      {"unsharp", forward<F<1>, Colour>([](auto g, auto x) { return to_bytes(1.5 * x - 0.5 * separable(x, g, g)); })},
      {"erode",
       forward<F<1>, Colour>([](auto w, auto x) { return windows(x, w.numel(), PadMode::replicate).amin(-2, -1); })},
      {"dilate",
       forward<F<1>, Grey>([](auto w, auto x) { return windows(x, w.numel(), PadMode::replicate).amax(-2, -1); })},
      {"dilate_disk", forward<F<2, bool>, Grey>([](auto disk, auto x) {
         return where(disk, windows(x, disk.size(0), PadMode::constant), 0).amax(-2, -1);
       })},
      {"sobel", forward<F<1>, F<1>, Grey>([](auto smooth, auto slope, auto x) {
         return (separable(x, smooth, slope).square() + separable(x, slope, smooth).square()).sqrt();
       })},
      {"pyramid_down", forward<F<1>, Colour>([](auto g, auto x) { return to_bytes(separable(x, g, g, 2)); })},
      {"halve",
       forward<Colour>([](auto x) { return to_bytes(cast<float>(x).unfold(0, 2, 2).unfold(1, 2, 2).mean(-2, -1)); })},
      {"halve_integer",
       forward<Colour>([](auto x) { return cast<uint8_t>((x.unfold(0, 2, 2).unfold(1, 2, 2).sum(-2, -1) + 2) >> 2); })},
      {"demosaic", forward<Grey>(demosaic)},
  };
}

Runners pixels() {
  return {
      {"grey", forward<F<1>, Colour>([](auto luma, auto x) { return to_bytes((x * luma).sum(-1)); })},
      {"grey_integer", forward<Colour>([](auto x) {
         const auto v = cast<int32_t>(x);
         return cast<uint8_t>((v.select(2, 0) * 77 + v.select(2, 1) * 150 + v.select(2, 2) * 29 + 128) >> 8);
       })},
      {"swap_channels", forward<Colour>([](auto x) { return x.flip(2); })},
      {"grey_to_colour", forward<Grey>([](auto x) {
         return stack(std::tuple{x, x, x}, 2);
       })},
      {"mirror", forward<Colour>([](auto x) { return x.flip(1); })},
      {"transpose", forward<Colour>([](auto x) { return x.transpose(0, 1); })},
      {"white_balance", forward<F<1>, Colour>([](auto gain, auto x) { return to_bytes(x * gain); })},
      {"colour_matrix", forward<F<2>, Colour>([](auto m, auto x) { return to_bytes(matmul(cast<float>(x), m.t())); })},
      {"to_planes", forward<Colour>([](auto x) { return x.permute(2, 0, 1) * (1 / 255.0); })},
      {"look_up", forward<F<1, uint8_t>, Colour>([](auto table, auto x) { return table(cast<int32_t>(x)); })},
      {"in_range", forward<F<1, uint8_t>, F<1, uint8_t>, Colour>([](auto low, auto high, auto x) {
         return cast<uint8_t>(((x >= low) & (x <= high)).all(-1)) * 255;
       })},
      {"mask", forward<Grey, Colour>([](auto grey, auto x) { return where((grey > 128).unsqueeze(-1), x, 0); })},
      {"fade", forward<Grey, Colour>([](auto alpha, auto x) { return to_bytes(x * (alpha / 255).unsqueeze(-1)); })},
      {"divide", forward<Colour>([](auto x) { return floor_divide(x, 10); })},
      {"channel_mean", forward<Colour>([](auto x) { return cast<float>(x).mean(0, 1); })},
      {"sum", forward<Colour>([](auto x) { return x.sum().unsqueeze(0); })},
      {"histogram", forward<Grey>([](auto x) { return x.flatten().bincount(256); })},
  };
}

/// Applies a layer of `nn` to a picture whose channels are last.
auto as_batch(const Colour& x, const auto& layer) {
  return layer(x.permute(2, 0, 1).unsqueeze(0)).squeeze(0).permute(1, 2, 0);
}

Runner resize(int64_t height, int64_t width, Interpolation mode) {
  return forward<Colour>([=](auto x) {
    return as_batch(x, [&](auto images) { return nn::interpolate(images, {height, width}, {.mode = mode}); });
  });
}

Runners resampling() {
  return {{"resize_down", resize(720, 1280, Interpolation::linear)},
          {"resize_up", resize(2160, 3840, Interpolation::linear)},
          {"resize_nearest", resize(2160, 3840, Interpolation::nearest)},
          {"remap", forward<F<4>, Colour>([](auto grid, auto x) {
             return as_batch(x, [&](auto images) { return nn::grid_sample(images, grid); });
           })}};
}

}  // namespace

Runners images() {
  Runners all = filters();
  all.merge(pixels());
  all.merge(resampling());
  return all;
}

}  // namespace bench
