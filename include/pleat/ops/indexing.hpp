// Reading elements at indices, and where a mask holds.
#pragma once

#include <cmath>
#include <cstdint>
#include <pleat/expr/lines.hpp>
#include <pleat/ops/forward.hpp>
#include <pleat/ops/scans.hpp>
#include <tuple>
#include <utility>

namespace pleat {
namespace PLEAT_DETAIL {

/// A tensor of the row-major positions at which `mask` holds, which a stable sort puts first. It waits for their count.
auto positions_where(const Expression auto& mask) {
  const auto flat = as<bool>(mask).flatten().eval();
  return ranked(flat, 0, true, {0, flat.sum().item()}).eval();
}

/// How often each number occurs in a list of `bins`, which are known to be below `count`.
template <Expression E>
auto histogram(const char* operation, const E& bins, int64_t count) {
  return scattered<op::Add>(operation, filled(operation, int64_t{0}, later<E>(Shape{count})), 0, bins,
                            filled(operation, int64_t{1}, bins.shape()));
}

template <class Self, int Rank>
class IndexingMethods {
 public:
  /// The slices along `dim` at `index`, lazily.
  template <Expression Index>
  auto index_select(Integer dim, const Index& index) const {
    static_assert(Rank > 0 && Index::rank <= 1,
                  "pleat: index_select needs a tensor with an axis, and a list of indices");
    const int axis = wrap_axis("index_select", dim, self().shape());
    const auto checked = checked_indices<"index_select">(index, self().size(axis));
    return gathered("index_select", self(), axis, along_axis<Rank>(checked, axis));
  }

  /// For `dim` 1, `result(i, j) = x(i, index(i, j))`, lazily.
  template <Expression Index>
  auto gather(Integer dim, const Index& index) const {
    static_assert(Rank > 0 && Index::rank == Rank, "pleat: gather needs an index of the tensor's own rank, at least 1");
    const int axis = wrap_axis("gather", dim, self().shape());
    return gathered("gather", cropped("gather", self(), index.shape(), axis), axis,
                    checked_indices<"gather">(index, self().size(axis)));
  }

  /// As `gather`, but the other axes broadcast, and negative indices count from the end.
  template <Expression Index>
  auto take_along_dim(const Index& index, Integer dim) const {
    static_assert(Rank > 0 && Index::rank == Rank,
                  "pleat: take_along_dim needs an index of the tensor's own rank, at least 1");
    const int axis = wrap_axis("take_along_dim", dim, self().shape());
    auto shape = self().shape();
    shape[axis] = index.size(axis);
    if (!broadcast_into(shape, index.shape())) fail_to_broadcast("take_along_dim", {self().shape(), index.shape()});
    return gathered("take_along_dim", self(), axis, checked_indices<"take_along_dim">(index, self().size(axis), true));
  }
  auto take_along_dim(const Expression auto& index) const {
    return self().flatten().take_along_dim(index.flatten(), 0);
  }

  /// The elements at which `mask` holds, in row-major order. The two broadcast.
  template <Expression Mask>
  auto masked_select(const Mask& mask) const {
    const auto shape = where(mask, self(), self()).shape();
    return concluded(gathered("masked_select", self().expand(shape).flatten(), 0, positions_where(mask.expand(shape))));
  }

  /// A tensor with the index of each element that is not zero, as a row.
  auto nonzero() const {
    const auto positions = positions_where(self());
    const auto shape = self().shape();
    const auto rows = filled("nonzero", int64_t{0}, Shape{positions.numel(), Rank}, placement_of(positions)).eval();
    if (rows.numel() == 0) return rows;
    const Dims strides = row_major_strides(shape);
    for (int axis = 0; axis < Rank; ++axis) rows.select(1, axis) = positions.trunc_divide(strides[axis]) % shape[axis];
    return rows;
  }

  /// A tensor of how often each of 0, 1, 2 and so on occurs.
  auto bincount(Integer minlength = 0) const {
    const int64_t count = count_bins(minlength);
    return histogram("bincount", bin_numbers(self(), count), count).eval();
  }

  /// The same, but each occurrence adds its weight. As in PyTorch, weights other than `float` give `double`.
  template <Expression Weights>
  auto bincount(const Weights& weights, Integer minlength = 0) const {
    if (weights.shape() != self().shape()) {
      fail("bincount: weights of shape ", weights.shape(), " do not match shape ", self().shape());
    }
    using Total = std::conditional_t<std::is_same_v<typename Weights::value_type, float>, float, double>;
    const int64_t count = count_bins(minlength);
    return scattered<op::Add>("bincount", filled("bincount", Total{0}, Shape{count}), 0, bin_numbers(self(), count),
                              as<Total>(weights))
        .eval();
  }

  /// A tensor of how many elements lie in each of `bins` equal parts from `min` to `max`. If those two are equal, the
  /// parts span the elements.
  auto histc(Integer bins = 100, double min = 0, double max = 0) const {
    using T = typename Self::value_type;
    static_assert(Floating<T>, "pleat: histc needs floating-point elements; for integers use bincount");
    check_positive("histc", "number of bins", bins);
    const auto x = widened(self().detach()).flatten();
    if (min == max && x.numel() > 0) std::tie(min, max) = std::pair(x.min().item(), x.max().item());
    // A margin of 1 would be rounded away beside a large number.
    if (const double margin = std::exp2(std::max(std::logb(min) - 20, 0.0)); min == max)
      std::tie(min, max) = std::pair(min - margin, max + margin);
    if (!std::isfinite(max - min) || min > max) fail<Error>("histc: there are no bins from ", min, " to ", max);
    const auto width = static_cast<Compute<T>>(max) - static_cast<Compute<T>>(min);
    const auto bin = cast<int64_t>((x - min) * bins.value / width).clamp(0, bins - 1);
    // The elements that are not counted all land in one spare bin.
    const auto counts = histogram("histc", where((x >= min) & (x <= max), bin, bins.value), bins + 1);
    return cast<T>(counts.narrow(0, 0, bins)).eval();
  }

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }

  /// There is a bin for the largest value, so only a negative one can be out of range.
  template <Expression E>
  static auto bin_numbers(const E& values, int64_t count) {
    using T = typename E::value_type;
    if constexpr (std::is_unsigned_v<T> && !std::is_same_v<T, bool>) {
      return cast<int64_t>(values);
    } else {
      return checked_indices<"bincount">(values, count);
    }
  }

  int64_t count_bins(int64_t minlength) const {
    static_assert(Rank == 1, "pleat: bincount needs a list of integers");
    if (minlength < 0) fail("bincount: minlength must not be negative, but is ", minlength);
    const int64_t largest = self().numel() == 0 ? -1 : self().max().item();
    const int64_t count = std::max(minlength, std::min(largest, max_elements) + 1);
    if (count == 0 && self().numel() > 0) fail<IndexError>("bincount: index ", largest, " is negative");
    return count;
  }
};

}  // namespace PLEAT_DETAIL

PLEAT_FREE_FUNCTION(index_select)
PLEAT_FREE_FUNCTION(gather)
PLEAT_FREE_FUNCTION(masked_select)
PLEAT_FREE_FUNCTION(nonzero)
PLEAT_FREE_FUNCTION(bincount)
PLEAT_FREE_FUNCTION(take_along_dim)
PLEAT_FREE_FUNCTION(histc)

/// For each axis, a tensor of the indices at which `mask` holds: `auto [rows, columns] = where(x > 0)`.
template <Expression E>
auto where(const E& mask) {
  static_assert(E::rank > 0, "pleat: where(mask) needs a mask with at least one axis");
  const auto rows = mask.nonzero();
  return [&]<size_t... Axis>(std::index_sequence<Axis...>) { return std::tuple{rows.select(1, Axis)...}; }
  (std::make_index_sequence<E::rank>{});
}

}  // namespace pleat
