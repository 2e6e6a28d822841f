// `nn::deform_conv2d`: a convolution whose taps each move by an offset of their own, and are read between the pixels.
#pragma once

#include <array>
#include <cstdint>
#include <pleat/nn/optional.hpp>
#include <pleat/nn/sampling.hpp>
#include <pleat/nn/windows.hpp>
#include <pleat/ops/products.hpp>
#include <pleat/tensor/lazy.hpp>

namespace pleat::nn {

struct DeformConvOptions {
  PerAxis<2> stride = 1;
  PerAxis<2> padding = 0;
  PerAxis<2> dilation = 1;
};

/// As in torchvision. `offset` is `[batch, groups * taps * 2, rows, columns]`, with each move down and then across, and
/// `mask` has a factor for each of those pairs. The shapes tell the groups of the offsets and those of the weights.
template <Expression X, Expression Offset, Expression W, detail::Optional B, detail::Optional Mask = detail::Absent>
auto deform_conv2d(const X& x, const Offset& offset, const W& weight, const B& bias,
                   const DeformConvOptions& options = {}, const Mask& mask = {}) {
  using namespace detail;
  using T = typename X::value_type;
  static_assert(X::rank == 4 && Offset::rank == 4 && W::rank == 4 && Floating<T>,
                "pleat: deform_conv2d needs an image, offsets and weights of 4 axes, with floating-point elements");
  check_same_elements<X, Offset, W>();
  const char* operation = "deform_conv2d";
  const auto [batch, channels, height, width] = x.shape();
  const Shape<2> kernel = last_extents<2>(weight.shape());
  const Shape<2> counts =
      window_counts<2>(operation, {height, width}, {kernel, options.stride, options.padding, options.dilation});
  const int64_t taps = product(kernel);
  const int64_t points = product(counts);
  const int64_t offset_groups = offset.size(1) / (2 * taps);
  if (offset_groups == 0 || channels % offset_groups != 0 || height * width == 0 ||
      offset.shape() != list_of(batch, offset_groups * taps * 2, counts)) {
    fail(operation, ": offsets of shape ", offset.shape(), " do not fit shape ", x.shape(), " and kernel ", kernel);
  }
  const int64_t groups = channels / std::max<int64_t>(weight.size(1), 1);
  if (groups == 0 || channels != groups * weight.size(1) || weight.size(0) % groups != 0)
    fail(operation, ": weights of shape ", weight.shape(), " do not fit shape ", x.shape());

  const int64_t images = batch * offset_groups;
  const auto moves = sealed(widened(offset).reshape(images, taps, 2, points));
  const auto positions_along = [&](int axis) {
    const auto places = along_axis<4>(indices(later<X>(kernel[axis])), axis) * options.dilation[axis] +
                        along_axis<4>(indices(later<X>(counts[axis])), 2 + axis) * options.stride[axis];
    const auto usual = cast<Compute<T>>(places - options.padding[axis]).expand(kernel, counts);
    return sealed(moves.select(2, axis) + materialize(usual.reshape(taps * points)).reshape(taps, points));
  };
  const auto planes = sealed(x.reshape(images, channels / offset_groups, height, width));
  const auto samples = sampled(operation, planes, std::array{positions_along(0), positions_along(1)}, {});
  const auto columns = [&] {
    if constexpr (Expression<Mask>) {
      if (mask.shape() != list_of(x.size(0), offset_groups * taps, counts))
        fail(operation, ": a mask of shape ", mask.shape(), " does not fit offsets of shape ", offset.shape());
      return samples * as<Compute<T>>(mask).reshape(images, 1, taps, points);
    } else {
      return samples;
    }
  }();

  const int64_t depth = weight.size(1) * taps;
  const auto filters = widened(weight).reshape(groups, weight.size(0) / groups, depth);
  const auto shape = list_of(batch, weight.size(0), counts);
  const auto sums = reshaped(wide_matmul(operation, filters, columns.reshape(batch, groups, depth, points)), shape);
  return as<T>(plus_if_given(sums, per_channel(operation, "bias", bias, shape)));
}

template <detail::Optional Mask = detail::Absent>
auto deform_conv2d(const Expression auto& x, const Expression auto& offset, const Expression auto& weight,
                   const DeformConvOptions& options = {}, const Mask& mask = {}) {
  return deform_conv2d(x, offset, weight, detail::Absent{}, options, mask);
}

}  // namespace pleat::nn
