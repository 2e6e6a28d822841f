// Trading channels for pixels, and back. Both only move elements, and are lazy.
#pragma once

#include <cstdint>
#include <pleat/tensor/tensor.hpp>

namespace pleat::nn {

/// `[..., c r r, h, w]` to `[..., c, h r, w r]`, for the factor `r`.
template <Expression E>
auto pixel_shuffle(const E& x, detail::Integer factor) {
  using namespace detail;
  static_assert(E::rank >= 3, "pleat: pixel_shuffle needs the axes ..., channels, height, width");
  check_positive("pixel_shuffle", "factor", factor);
  const auto batch = to_shape<E::rank - 3>(x.shape());
  const auto [channels, height, width] = last_extents<3>(x.shape());
  const int64_t square = checked_product("pixel_shuffle", factor, factor);
  if (channels % square != 0) fail("pixel_shuffle: the channels of shape ", x.shape(), " are no multiple of ", square);
  const auto split = x.reshape(product(batch) * channels / square, factor, factor, height, width);
  return split.permute(0, 3, 1, 4, 2).reshape(batch, channels / square, height * factor, width * factor);
}

/// The inverse of `pixel_shuffle`.
template <Expression E>
auto pixel_unshuffle(const E& x, detail::Integer factor) {
  using namespace detail;
  static_assert(E::rank >= 3, "pleat: pixel_unshuffle needs the axes ..., channels, height, width");
  check_positive("pixel_unshuffle", "factor", factor);
  const auto batch = to_shape<E::rank - 3>(x.shape());
  const auto [channels, height, width] = last_extents<3>(x.shape());
  if (height % factor != 0 || width % factor != 0)
    fail("pixel_unshuffle: the height and width of shape ", x.shape(), " are no multiples of ", factor.value);
  const auto split = x.reshape(product(batch) * channels, height / factor, factor, width / factor, factor);
  return split.permute(0, 2, 4, 1, 3).reshape(batch, channels * factor * factor, height / factor, width / factor);
}

}  // namespace pleat::nn
