// `nn::max_unpool2d`, which puts the results of a max pool back where they came from.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <pleat/expr/lines.hpp>
#include <pleat/nn/windows.hpp>

namespace pleat::nn {

/// The pool's own options. `output_size` chooses among the extents that the pool may have been given.
template <int N>
struct MaxUnpoolOptions {
  PerAxis<N> kernel = 0;
  OptionalPerAxis<N> stride{};
  PerAxis<N> padding = 0;
  OptionalPerAxis<N> output_size{};
};

/// Planes of zeros, with each element of `x` at its position in `indices`. Where a position repeats, the last one wins.
template <Expression X, Expression Indices>
auto max_unpool2d(const X& x, const Indices& indices, const MaxUnpoolOptions<2>& options) {
  using namespace detail;
  constexpr int axis = X::rank - 2;
  static_assert(axis == 1 || axis == 2, "pleat: max_unpool2d needs the axes [batch,] channels, height, width");
  const char* operation = "max_unpool2d";
  if (indices.shape() != x.shape())
    fail(operation, ": indices of shape ", indices.shape(), " do not match shape ", x.shape());
  const PerAxis<2> stride = options.stride.given.value_or(options.kernel);
  Shape<X::rank> shape = x.shape();
  for (int i = 0; i < 2; ++i) {
    check_positive(operation, "kernel", options.kernel[i]);
    check_positive(operation, "stride", stride[i]);
    if (x.size(axis + i) == 0) fail(operation, ": shape ", x.shape(), " has no elements to put back");
    const int64_t usual = checked_product(operation, x.size(axis + i) - 1, stride[i]) + options.kernel[i] -
                          checked_product(operation, 2, options.padding[i]);
    shape[axis + i] = options.output_size.given ? (*options.output_size.given)[i] : usual;
    if (std::abs(shape[axis + i] - usual) >= stride[i])
      fail(operation, ": an output size of ", shape[axis + i], " is a stride or more from ", usual);
  }
  check_shape(operation, shape);

  // A scatter has no gradient, so it only tells each result which element to gather.
  const int64_t area = shape[axis] * shape[axis + 1];
  const auto places = checked_indices<"max_unpool2d">(indices, area).flatten(hana::int_c<axis>);
  const auto nowhere = filled(operation, int64_t{-1}, list_of(to_shape<axis>(shape), area));
  const auto sources = sealed(
      scattered<Put>(operation, nowhere, axis, places, along_axis<axis + 1>(detail::indices(places.size(axis)), axis)));
  const auto elements = gathered(operation, x.flatten(hana::int_c<axis>), axis, sources.clamp_min(0));
  return reshaped(elements.masked_fill(sources < 0, 0), shape);
}

}  // namespace pleat::nn
