// `nn::grid_sample` and `nn::affine_grid`. A grid holds a point for each result, as x, y and perhaps z. Each of those
// runs from -1 to 1 across the image.
#pragma once

#include <array>
#include <cstdint>
#include <pleat/nn/sampling.hpp>
#include <pleat/ops/conversions.hpp>
#include <utility>

namespace pleat::nn {

/// Reads `[batch, channels, extents...]` at the points of `[batch, results..., 2 or 3]`. Integer images are computed
/// in floating point, and then saturated.
template <Expression X, Expression Grid>
auto grid_sample(const X& x, const Grid& grid, const GridSampleOptions& options = {}) {
  using namespace detail;
  using T = typename X::value_type;
  using Real = std::common_type_t<Compute<typename Grid::value_type>, ResampledAs<T>>;
  constexpr int axes = X::rank - 2;
  static_assert((axes == 2 || axes == 3) && Grid::rank == X::rank,
                "pleat: grid_sample needs an image and a grid that both have 4 axes, or both 5");
  static_assert(Floating<typename Grid::value_type>, "pleat: a grid needs floating-point elements");
  if (grid.size(0) != x.size(0) || grid.size(-1) != axes || product(last_extents<axes>(x.shape())) == 0)
    fail("grid_sample: a grid of shape ", grid.shape(), " cannot sample shape ", x.shape(),
         "; it needs [batch, results..., ", axes, "]");
  if (options.mode != Interpolation::linear && options.mode != Interpolation::nearest &&
      (options.mode != Interpolation::bicubic || axes != 2))
    fail<Error>("grid_sample: the mode must be linear, nearest or, for two axes, bicubic");
  if (options.padding_mode == PadMode::circular || options.padding_mode == PadMode::symmetric)
    fail<Error>("grid_sample: the padding mode must be constant, replicate or reflect");

  const auto results = to_shape<axes>(DimsRef(grid.shape()).subspan(1));
  const auto points = sealed(as<Real>(grid).reshape(x.size(0), 1, product(results), axes));
  const auto positions_along = [&](int axis) {
    const auto span = static_cast<double>(x.size(2 + axis) - (options.align_corners ? 1 : 0));
    return sealed((points.select(-1, axes - 1 - axis) + 1) * (span / 2) - (options.align_corners ? 0 : 0.5));
  };
  const auto positions = [&]<int... Axis>(std::integer_sequence<int, Axis...>) {
    return std::array{positions_along(Axis)...};
  }
  (std::make_integer_sequence<int, axes>{});
  const auto wide =
      reshaped(sampled("grid_sample", sealed(x), positions, options), list_of(to_shape<2>(x.shape()), results));
  if constexpr (Floating<T>) {
    return as<T>(wide);
  } else {
    return saturate_cast<T>(wide);
  }
}

/// The grid for an image of `shape`, with its points moved by the matrices `theta`: `[batch, 2, 3]` or `[batch, 3, 4]`.
template <Expression E, int Rank>
auto affine_grid(const E& theta, const Shape<Rank>& shape, bool align_corners = false) {
  using namespace detail;
  using T = typename E::value_type;
  constexpr int axes = Rank - 2;
  static_assert((axes == 2 || axes == 3) && E::rank == 3 && Floating<T>,
                "pleat: affine_grid needs a batch of floating-point matrices, and a shape of 4 or 5 axes");
  if (theta.shape() != Shape{shape[0], axes, axes + 1} || std::ranges::min(shape) < 1)
    fail("affine_grid: matrices of shape ", theta.shape(), " give no grid for shape ", shape);
  const auto matrices = sealed(widened(theta).reshape(shape[0], uniform_shape<axes>(1), axes, axes + 1));
  auto grid = sealed(matrices.select(-1, axes));
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t extent = shape[2 + axis];
    const int64_t span = std::max<int64_t>(extent - (align_corners ? 1 : 0), 1);
    const auto centres = cast<Compute<T>>(2 * indices(later<E>(extent)) - (extent - 1)) / span;
    grid = sealed(grid + matrices.select(-1, axes - 1 - axis) * along_axis<Rank>(centres, 1 + axis));
  }
  return as<T>(grid);
}

template <Expression E, size_t Rank>
auto affine_grid(const E& theta, detail::Braced<Rank> shape, bool align_corners = false) {
  return affine_grid(theta, detail::to_shape<Rank>(shape), align_corners);
}

}  // namespace pleat::nn
