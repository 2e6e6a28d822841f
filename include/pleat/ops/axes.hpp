// The arguments of a reduction: its axes and its options.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/core/shape.hpp>
#include <pleat/expr/expression.hpp>
#include <type_traits>

namespace pleat {

/// After a reduction's axes: they stay, with extent 1.
inline constexpr struct KeepDim : detail::Option {
} keepdim;

/// After the axes of `var` or `std`: what is taken off the count before dividing. The default is 1.
struct Correction : detail::Option {
  constexpr explicit Correction(detail::Number auto amount) : value(static_cast<double>(amount)) {}
  double value;
};

namespace PLEAT_DETAIL {

template <class T>
concept AxesPart = ListPartOr<T, KeepDim>;

/// Operations reduce to `kept`, whose axes match the operand's, and take the shape `result` at the very end.
template <int Rank, int ResultRank>
struct Axes {
  Shape<Rank> kept;
  Shape<ResultRank> result;
  int64_t count;  // the elements in each result
};

/// The axes that `parts` name in `shape`, or all of them if none is named.
template <int Rank, class... Parts>
auto axes_of(const char* operation, const Shape<Rank>& shape, const Parts&... parts) {
  constexpr int named = length_of<Parts...>;
  constexpr bool keep = (std::is_same_v<Parts, KeepDim> || ...);
  static_assert(named <= std::max(Rank, 1), "pleat: the reduction names more axes than the tensor has");
  const Dims dims = wrap_axes(operation, list_of(parts...), shape);
  Axes<Rank, keep ? Rank : named == 0 ? 0 : std::max(Rank - named, 0)> axes{shape, {}, 1};
  for (int axis = 0, next = 0; axis < Rank; ++axis) {
    const bool reduced = named == 0 || std::count(dims.begin(), dims.end(), axis) > 0;
    if (reduced) axes.count *= std::exchange(axes.kept[axis], 1);
    if (keep || !reduced) axes.result[next++] = axes.kept[axis];
  }
  return axes;
}

/// The extents of the axes that are reduced, and 1 for the others.
template <int Rank>
Shape<Rank> reduced_extents(Shape<Rank> shape, const Shape<Rank>& kept) {
  for (int axis = 0; axis < Rank; ++axis) {
    if (shape[axis] == kept[axis]) shape[axis] = 1;
  }
  return shape;
}

/// A matrix with a row for each result, which has the elements that are reduced to it, in order.
template <Expression E>
auto reduced_rows(const E& x, const Shape<E::rank>& kept) {
  Dims order;
  for (int axis = 0; axis < E::rank; ++axis) order.push_back(axis);
  order.sort_by([&](int64_t axis) { return kept[axis] != x.shape()[axis]; });
  return reshaped(x.permute(to_shape<E::rank>(order)), Shape{product(kept), product(reduced_extents(x.shape(), kept))});
}

/// `x`, with one `filler` along each reduced axis that has no elements.
template <Expression E>
auto never_empty(const E& x, const Shape<E::rank>& kept, typename E::value_type filler) {
  Shape<E::rank> shape = x.shape();
  for (int axis = 0; axis < E::rank; ++axis) shape[axis] = std::max(shape[axis], kept[axis]);
  return padded("reduce", x, {}, shape, PadMode::constant, filler);
}

/// As `axes_of`, for a reduction that has no value for no elements.
template <int Rank, class... Parts>
auto nonempty_axes_of(const char* operation, const Shape<Rank>& shape, const Parts&... parts) {
  const auto axes = axes_of(operation, shape, parts...);
  if (axes.count == 0) fail(operation, ": there are no elements to choose from along the axes of shape ", shape);
  return axes;
}

}  // namespace PLEAT_DETAIL
}  // namespace pleat
