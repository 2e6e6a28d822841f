// A copy of an expression with elements put or merged at indices, lazily. Where an index repeats, its elements are
// taken in their order. tensor/scatter.hpp does the same in place.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/expr/lines.hpp>
#include <pleat/ops/forward.hpp>
#include <pleat/ops/reduction.hpp>
#include <type_traits>
#include <utility>

namespace pleat {
namespace PLEAT_DETAIL {

/// The checked index of a scatter into `x`. It lacks the copies of itself that `expand` has made across `axis`, so that
/// each of its elements serves a whole slice.
template <Name Caller, Expression E, Expression Index>
auto scatter_places(const E& x, int axis, const Index& index) {
  static_assert(E::rank > 0 && Index::rank == E::rank,
                "pleat: a scatter needs an index of the tensor's own rank, at least 1");
  if constexpr (is_tensor<Index>) {
    auto shape = index.shape();
    for (int other = 0; other < E::rank; ++other) {
      if (other != axis && index.stride(other) == 0) shape[other] = std::min<int64_t>(shape[other], 1);
    }
    return checked_indices<Caller>(cropped(Caller.letters.data(), index, shape), x.size(axis));
  } else {
    return checked_indices<Caller>(index, x.size(axis));
  }
}

/// The part of `source` that an index of `shape` has places for.
template <int Rank, Expression Source>
auto scatter_updates(const char* operation, const Source& source, const Shape<Rank>& shape) {
  static_assert(Source::rank == Rank, "pleat: a scatter needs a source of the tensor's own rank");
  return cropped(operation, source, shape);
}

/// The checked index that adds the slices of `source` to those of `x`.
template <Name Caller, Expression E, Expression Index, Expression Source>
auto slice_places(const E& x, int axis, const Index& index, const Source& source) {
  static_assert(E::rank > 0 && Index::rank <= 1 && Source::rank == E::rank,
                "pleat: index_add needs a list of indices, and a source of the tensor's own rank");
  auto expected = x.shape();
  expected[axis] = index.numel();
  if (source.shape() != expected)
    fail(Caller.letters.data(), ": the source has shape ", source.shape(), ", not ", expected);
  return along_axis<E::rank>(checked_indices<Caller>(index, x.size(axis)), axis);
}

/// The operation by which `scatter_reduce` merges, and the element that changes no result of that.
template <Reducing How, class T>
auto merging_of() {
  static_assert(How != Reducing::none && How != Reducing::batchmean,
                "pleat: scatter_reduce takes Reduction::sum, prod, mean, amax or amin");
  if constexpr (How == Reducing::amax) {
    return std::pair(op::Maximum{}, lowest<T>());
  } else if constexpr (How == Reducing::amin) {
    return std::pair(op::Minimum{}, highest<T>());
  } else if constexpr (How == Reducing::prod) {
    return std::pair(op::Mul{}, static_cast<T>(1));
  } else {
    return std::pair(op::Add{}, T{});
  }
}

/// How many terms `scatter_reduce` merges into each element of lines of `extent`.
auto scattered_counts(const char* operation, const Expression auto& places, int axis, int64_t extent,
                      bool include_self) {
  auto shape = places.shape();
  shape[axis] = extent;
  return scattered<op::Add>(operation, filled(operation, int64_t{include_self}, shape), axis, places,
                            filled(operation, int64_t{1}, places.shape()));
}

/// An element that has no terms stays as it is.
template <Expression E>
auto scattered_means(const E& sums, const Expression auto& counts) {
  using Divide = std::conditional_t<Floating<typename E::value_type>, op::Div, op::FloorDivide>;
  return elementwise(Divide{}, widened(sums), counts.clamp_min(1));
}

template <Reducing How, Expression Base>
auto scatter_reduced(const Base& base, int axis, const Expression auto& places, const Expression auto& updates,
                     bool include_self) {
  using T = typename Base::value_type;
  const char* operation = "scatter_reduce";
  const auto merged = [&]<class Merge>(Merge /*how*/, const auto& into, const auto& terms) {
    return sealed(scattered<Merge>(operation, into, axis, places, terms));
  };
  const auto [merge, identity] = merging_of<How, T>();
  const auto start = include_self ? sealed(base) : merged(Put{}, base, filled(operation, identity, places.shape()));
  if constexpr (How == Reducing::mean) {
    return scattered_means(merged(merge, start, updates),
                           scattered_counts(operation, places, axis, base.size(axis), include_self));
  } else if constexpr (How == Reducing::sum || (!MayVary<Base> && !MayVary<std::decay_t<decltype(updates)>>)) {
    return merged(merge, start, updates);
  } else {
    const auto first = start.detach();
    const auto terms = updates.detach();
    const auto values = merged(merge, first, terms);
    const auto picked = [&](const auto& totals) { return gathered(operation, totals, axis, places); };
    const auto with_slopes = [&](const auto& slope, const auto& total, const auto& count) {
      return with_gradient_of(values, merged(op::Add{}, start * own_stage(slope(base.detach(), total, count)),
                                             updates * own_stage(slope(terms, picked(total), picked(count)))));
    };
    if constexpr (How == Reducing::prod) {
      const auto but_zeros = [](const auto& x) { return where(x == 0, 1, x); };
      const auto others = [&](const auto& x, const auto& product, const auto& zeros) {
        return where(zeros == as<T>(x == 0), product / but_zeros(x), 0);
      };
      return with_slopes(others, merged(op::Mul{}, but_zeros(first), but_zeros(terms)),
                         merged(op::Add{}, as<T>(first == 0), as<T>(terms == 0)));
    } else {
      // As in PyTorch, an element that equals the extreme has a share even where it took no part.
      const auto share = [](const auto& x, const auto& extreme, const auto& equals) { return (x == extreme) / equals; };
      return with_slopes(share, values,
                         merged(op::Add{}, as<T>(base.detach() == values), as<T>(terms == picked(values))));
    }
  }
}

template <class Self, class T, int Rank>
class ScatteringMethods {
 public:
  /// For `dim` 1, `result(i, index(i, j)) = source(i, j)`. The source may be a scalar.
  auto scatter(Integer dim, const Expression auto& index, const ExpressionOrScalar auto& source) const {
    return merged_at<"scatter">(dim, index, source,
                                [](const auto&... all) { return scattered<Put>("scatter", all...); });
  }

  auto scatter_add(Integer dim, const Expression auto& index, const ExpressionOrScalar auto& source) const {
    return merged_at<"scatter_add">(dim, index, source,
                                    [](const auto&... all) { return scattered<op::Add>("scatter_add", all...); });
  }

  /// Merges `source` into the elements that `scatter` would replace, by `Reduction::sum`, `prod`, `mean`, `amax` or
  /// `amin`. Without `include_self`, their own values take no part.
  template <Reducing How>
  auto scatter_reduce(Integer dim, const Expression auto& index, const Expression auto& source,
                      ReductionTag<How> /*reduce*/, bool include_self = true) const {
    return merged_at<"scatter_reduce">(dim, index, source,
                                       [&](const auto&... all) { return scatter_reduced<How>(all..., include_self); });
  }

  /// Adds the slices of `source` along `dim` to those at `index`.
  auto index_add(Integer dim, const Expression auto& index, const Expression auto& source) const {
    const int axis = wrap_axis("index_add", dim, self().shape());
    return as<T>(scattered<op::Add>("index_add", widened(self()), axis,
                                    slice_places<"index_add">(self(), axis, index, source), widened(as<T>(source))));
  }

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }

  /// Calls `merge` with the lines that the index covers, their axis, the places and the updates. Other lines stay.
  template <Name Caller, class Source>
  auto merged_at(int64_t dim, const Expression auto& index, const Source& source, const auto& merge) const {
    const char* operation = Caller.letters.data();
    const int axis = wrap_axis(operation, dim, self().shape());
    const auto places = scatter_places<Caller>(self(), axis, index);
    const auto updates = [&] {
      if constexpr (Scalar<Source>) {
        return filled(operation, fitted<T>(operation, source), index.shape());
      } else {
        return as<T>(scatter_updates(operation, source, index.shape()));
      }
    }();
    const auto lines =
        sealed(as<T>(merge(widened(cropped(operation, self(), index.shape(), axis)), axis, places, widened(updates))));
    if (lines.shape() == self().shape()) return lines;
    const auto whole = [&](const auto& part) { return padded(operation, part, {}, self().shape(), PadMode::constant); };
    return sealed(where(whole(filled(operation, true, lines.shape())), whole(lines), self()));
  }
};

}  // namespace PLEAT_DETAIL

PLEAT_FREE_FUNCTION(scatter)
PLEAT_FREE_FUNCTION(scatter_add)
PLEAT_FREE_FUNCTION(scatter_reduce)
PLEAT_FREE_FUNCTION(index_add)

}  // namespace pleat
