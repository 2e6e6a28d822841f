// The adjoint of `unfold`: puts windows back where they came from.
#pragma once

#include <cstdint>
#include <pleat/core/restriding.hpp>
#include <pleat/expr/expression.hpp>
#include <pleat/ops/forward.hpp>

namespace pleat {
namespace PLEAT_DETAIL {

template <Expression E>
auto folded(const E& windows, int64_t dim, int64_t length, int64_t step, int64_t dilation) {
  static_assert(E::rank >= 2, "pleat: fold needs at least 2 axes: the windows, and their taps last");
  const auto old = windows.shape();
  auto shape = to_shape<E::rank - 1>(old);
  const int axis = wrap_axis("fold", dim, shape);
  shape[axis] = length;
  check_shape("fold", shape);
  if (const int64_t count = count_windows("fold", shape, axis, old.back(), step, dilation); count != old[axis]) {
    fail("fold: a length of ", length, " holds ", count, " windows, but axis ", axis, " of shape ", old, " has ",
         old[axis]);
  }
  return lazy(Fold<TreeOf<E>>{{shape, placement_of(windows)}, Trees::of(windows), {axis, step, dilation}});
}

/// How many windows cover each position of an axis, but at least 1.
template <class T>
auto coverage(int64_t length, int64_t size, int64_t step, int64_t dilation) {
  const int64_t count = count_windows("fold", Dims{length}, 0, size, step, dilation);
  return folded(filled("fold", T{1}, Shape{count, size}), 0, length, step, dilation).clamp_min(1);
}

template <class Self, class T, int Rank>
class FoldMethods {
 public:
  /// Consumes the last axis, and adds the windows up along `dim`, an axis of the result, which gets extent `length`.
  auto fold(Integer dim, Integer length, Integer step, Integer dilation = 1) const {
    return as<T>(folded(widened(self()), dim, length, step, dilation));
  }

  /// As `fold`, but overlaps are averaged. What no window covers is 0. Integers give `float`.
  auto fold_mean(Integer dim, Integer length, Integer step, Integer dilation = 1) const {
    using Wide = Compute<RealType<T>>;
    const auto total = folded(as<Wide>(self()), dim, length, step, dilation);
    const auto counts = coverage<Wide>(length, self().size(-1), step, dilation);
    return as<RealType<T>>(total / along_axis<Rank - 1>(counts, wrap_axis("fold", dim, total.shape())));
  }

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }
};

}  // namespace PLEAT_DETAIL

PLEAT_FREE_FUNCTION(fold)
PLEAT_FREE_FUNCTION(fold_mean)

}  // namespace pleat
