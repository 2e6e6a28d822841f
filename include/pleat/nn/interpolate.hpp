// `nn::interpolate`. It resizes one axis after another. Along an axis, each result gathers a few neighbouring elements,
// its taps, and sums them with weights that all lines share.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <pleat/expr/lines.hpp>
#include <pleat/grad/custom.hpp>
#include <pleat/nn/adaptive_pool.hpp>
#include <pleat/nn/interpolation.hpp>
#include <pleat/ops/conversions.hpp>
#include <pleat/ops/join.hpp>
#include <pleat/ops/searchsorted.hpp>
#include <pleat/tensor/lazy.hpp>
#include <tuple>

namespace pleat {
namespace nn {

struct InterpolateOptions {
  Interpolation mode = Interpolation::nearest;
  /// Whether the first and last elements keep their centres, and not their outer edges.
  bool align_corners = false;
  /// Whether the filter widens where the result is smaller, so that every element counts.
  bool antialias = false;
};

}  // namespace nn

namespace PLEAT_DETAIL {

/// How the results along an axis read their input. The taps of each are neighbours, which begin no earlier than those
/// of the result before. The taps beyond an end read the element there.
template <class Real>
struct Resampling {
  Resampling(const Expression auto& its_starts, const Expression auto& its_weights, int64_t extent,
             int64_t most_readers)
      : starts(sealed(its_starts)),
        weights(sealed(materialize(its_weights))),
        places(sealed(materialize((starts + indices<1>(later<Real>(weights.size(0)))).clamp(0, extent - 1)))),
        readers(most_readers) {}

  LazyTree<Sealed<int64_t, 1, Varies::no>> starts;  // of each result's taps
  LazyTree<Sealed<Real, 2, Varies::no>> weights;    // [taps, results]
  LazyTree<Sealed<int64_t, 2, Varies::no>> places;  // the same
  int64_t readers;                                  // the most results that read one element
};

/// How many more of `count` results may read one element, because their positions are rounded to `float`.
inline int64_t rounded_readers(int64_t count) { return count >> 21; }

/// From `extent` elements to `count`, by the nearest one. As in PyTorch, the step is a `float`.
template <class Real>
Resampling<Real> by_nearest(int64_t extent, int64_t count, bool by_centres) {
  const float step = static_cast<float>(extent) / static_cast<float>(count);
  const auto positions = (cast<float>(indices(later<Real>(count))) + (by_centres ? 0.5 : 0)) * step;
  const bool exact = count % extent == 0 && std::has_single_bit<uint64_t>(count / extent);
  return {cast<int64_t>(positions), filled("interpolate", Real{1}, later<Real>(Shape{1, count})), extent,
          ceil_div(count, extent) + (exact ? 0 : 1) + rounded_readers(count)};
}

/// From `extent` elements to `count`, by a triangle or a cubic.
template <class Real>
Resampling<Real> by_filter(int64_t extent, int64_t count, const nn::InterpolateOptions& options) {
  const auto [mode, align_corners, antialias] = options;
  const int ends = align_corners ? 1 : 0;
  const Real step = count == ends ? 0 : static_cast<Real>(extent - ends) / static_cast<Real>(count - ends);
  const Real width = antialias ? std::max<Real>(step, 1) : 1;
  const Real reach = mode == Interpolation::bicubic ? 2 * width : width;
  const Real half = align_corners && !antialias ? 0 : 0.5;
  const auto tap_count = later<Real>(static_cast<int64_t>(std::ceil(2 * reach)));

  const auto centres = sealed((cast<Real>(indices(later<Real>(count))) + half) * step - half);
  const auto starts = sealed((centres - reach).floor() + 1);
  const auto taps = sealed(starts + cast<Real>(indices<1>(tap_count)));
  const auto distances = (taps - centres).abs() * (1 / width);
  auto weights = mode == Interpolation::bicubic
                     ? sealed(elementwise(op::CubicFilter{}, distances, cubic_slope(antialias)))
                     : sealed((1 - distances).relu());
  if (antialias) {
    // Otherwise the taps beyond an end repeat the element there.
    const auto inside = sealed(where((taps >= 0) & (taps < extent), weights, 0));
    weights = sealed(inside / inside.sum(0));
  }
  const auto readers = step == 0 ? count : static_cast<int64_t>(std::ceil(static_cast<Real>(tap_count) / step));
  return {cast<int64_t>(starts), weights, extent, readers + rounded_readers(count)};
}

/// The resampling that takes a gradient back to `extent` elements. Each has the results that read it as its taps.
template <class Real>
Resampling<Real> adjoint_of(const Resampling<Real>& forward, int64_t extent) {
  const auto [taps, count] = forward.places.shape();
  const auto elements = indices(later<Real>(extent));
  const auto first = sealed(searchsorted(forward.places.select(0, -1), elements));
  const auto readers = sealed(first + indices<1>(later<Real>(std::min(forward.readers, count))));
  const auto known = sealed(readers.clamp_max(count - 1));
  const auto pick = [](const auto& table, const auto& index) {
    return reshaped(gathered("interpolate", table.flatten(), 0, index.flatten()), index.shape());
  };
  // An element at an end has the sum of all the taps that read it. The table has rows for those, and one of zeros.
  const auto sum_at = [&](int64_t end) {
    return sealed(where(forward.places == end, forward.weights, 0).sum(0, keepdim));
  };
  const auto table =
      cat({forward.weights, sum_at(0), sum_at(extent - 1), sealed(filled("interpolate", Real{0}, Shape{1, count}))});
  const int64_t first_row = taps;
  const int64_t last_row = taps + 1;
  const int64_t zero_row = taps + 2;
  const auto tap = sealed(elements - pick(forward.starts, known));
  const auto inner = where((tap >= 0) & (tap < taps), tap, zero_row);
  const auto row = where(elements == 0, first_row, where(elements == extent - 1, last_row, inner));
  return {first, pick(table, sealed(where(readers < count, row, zero_row) * count + known)), count, taps};
}

template <class Real, Expression E>
auto weighted_taps(const E& x, int axis, const Resampling<Real>& resampling) {
  auto table = uniform_shape<1 + E::rank>(1);
  std::tie(table[0], table[1 + axis]) = std::pair(resampling.places.size(0), resampling.places.size(1));
  const auto taps = gathered("interpolate", x.unsqueeze(0), 1 + axis, reshaped(resampling.places, table));
  return sealed((own_stage(as<Real>(taps)) * reshaped(resampling.weights, table)).sum(0));
}

/// The gradient of `weighted_taps` for `extent` elements, with each term added where it was read.
template <class Real, Expression E>
auto scattered_taps(const E& upstream, int axis, const Resampling<Real>& resampling, int64_t extent) {
  auto table = uniform_shape<1 + E::rank>(1);
  std::tie(table[axis], table[1 + axis]) = std::pair(resampling.places.size(0), resampling.places.size(1));
  auto shape = upstream.shape();
  shape[axis] = product(table);
  const auto terms = reshaped(as<Real>(upstream).unsqueeze(axis) * reshaped(resampling.weights, table), shape);
  shape[axis] = extent;
  return sealed(scattered<op::Add>("interpolate", filled("interpolate", Real{0}, shape), axis,
                                   along_axis<E::rank>(resampling.places, axis), terms));
}

/// Whether so many `results` are too few to pay for the adjoint's tables, an entry of which takes as long as 24 terms
/// take to scatter. A scatter adds its terms one by one, which would round too many.
template <class Real>
bool is_better_scattered(const Resampling<Real>& resampling, int64_t results, int64_t extent) {
  const auto [taps, count] = resampling.places.shape();
  const int64_t readers = std::min(resampling.readers, count);
  return readers <= 256 && results / extent < ceil_div(24 * readers, taps);
}

/// `x` resampled along `axis`: as `Real`, or else by its only tap and in its own type. The gradient of many lines is a
/// resampling too.
template <bool Weighted, class Real, Expression E>
auto resampled(const E& x, int axis, const Resampling<Real>& resampling) {
  const auto forward = [=](const auto& input) {
    if constexpr (Weighted) {
      return weighted_taps(input, axis, resampling);
    } else {
      return gathered("interpolate", input, axis, along_axis<E::rank>(resampling.places, axis));
    }
  };
  const auto backward = [=](const auto& upstream, const auto& input) {
    const int64_t extent = input.size(axis);
    return std::tuple{is_better_scattered(resampling, upstream.numel(), extent)
                          ? scattered_taps(upstream, axis, resampling, extent)
                          : weighted_taps(upstream, axis, adjoint_of(resampling, extent))};
  };
  return sealed(custom_vjp(forward, backward)(x));
}

/// The axes that change, in the order that leaves the least work for the last one, whose elements are gathered singly.
inline Dims resizing_order(DimsRef from, DimsRef to) {
  const int last = length(from) - 1;
  Dims axes;
  for (int axis = 0; axis <= last; ++axis) {
    if (from[axis] != to[axis]) axes.push_back(axis);
  }
  axes.sort_by([&](int64_t axis) { return axis == last ? 1 : to[axis] < from[axis] ? 0 : 2; });
  return axes;
}

inline void check_resize(DimsRef from, DimsRef extents, const nn::InterpolateOptions& options) {
  if (std::ranges::min(extents) < 1 || product(from.subspan(2)) == 0)
    fail("interpolate: shape ", Dims(from), " cannot be resized to extents ", Dims(extents));
  if (options.mode == Interpolation::bicubic && extents.size() != 2)
    fail("interpolate: the bicubic mode needs two extents, not ", Dims(extents));
  const bool filters = options.mode == Interpolation::linear || options.mode == Interpolation::bicubic;
  if (!filters && (options.align_corners || options.antialias))
    fail<Error>("interpolate: align_corners and antialias need the linear or the bicubic mode");
}

}  // namespace PLEAT_DETAIL

namespace nn {

/// Resizes `[batch, channels, ...]` to `extents`. Integers are computed in floating point, and then saturated.
template <Expression E, int N>
auto interpolate(const E& x, const Shape<N>& extents, const InterpolateOptions& options = {}) {
  using namespace detail;
  using T = typename E::value_type;
  using Real = ResampledAs<T>;
  static_assert(N > 0 && E::rank == N + 2,
                "pleat: interpolate needs the axes batch, channels, and one for each extent");
  check_resize(x.shape(), extents, options);
  const auto shape = list_of(to_shape<2>(x.shape()), extents);
  check_shape("interpolate", shape);
  const Dims axes = resizing_order(x.shape(), shape);
  const auto narrowed = [](const auto& wide) {
    if constexpr (Floating<T>) {
      return sealed(as<T>(wide));
    } else {
      return sealed(saturate_cast<T>(wide));
    }
  };

  auto result = sealed(x);
  if (axes.empty()) return result;
  if (options.mode == Interpolation::area) return narrowed(adaptive_means("interpolate", as<Real>(result), extents));
  if (options.mode == Interpolation::nearest || options.mode == Interpolation::nearest_exact) {
    const auto picked = [&](auto source) {
      const bool by_centres = options.mode == Interpolation::nearest_exact;
      for (const int axis : axes)
        source = resampled<false>(source, axis, by_nearest<Real>(x.size(axis), shape[axis], by_centres));
      return source;
    };
    if constexpr (MayVary<E> && Reduced16<T>) {
      // The gradient is summed along all axes before it is rounded.
      return sealed(with_gradient_of(picked(sealed(x.detach())), as<T>(picked(sealed(widened(x))))));
    } else {
      return picked(result);
    }
  }
  const auto filtered = [&](const auto& input, int axis) {
    return resampled<true>(input, axis, by_filter<Real>(x.size(axis), shape[axis], options));
  };
  auto wide = filtered(result, axes[0]);
  for (const int axis : axes.from(1)) wide = filtered(wide, axis);
  return narrowed(wide);
}

template <Expression E, size_t N>
auto interpolate(const E& x, detail::Braced<N> extents, const InterpolateOptions& options = {}) {
  return interpolate(x, detail::to_shape<N>(extents), options);
}

}  // namespace nn
}  // namespace pleat
