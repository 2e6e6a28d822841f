// Operations that rearrange elements. Those that strides can express give a view of a tensor.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/core/layout.hpp>
#include <pleat/core/restriding.hpp>
#include <pleat/expr/expression.hpp>
#include <pleat/ops/forward.hpp>
#include <tuple>

namespace pleat {
namespace PLEAT_DETAIL {

template <class Self, int Rank>
class MovementMethods {
 public:
  /// All windows of `size` taps along `dim`, one every `step`. The taps are the new last axis.
  auto unfold(Integer dim, Integer size, Integer step, Integer dilation = 1) const {
    return moved<Rank + 1>("unfold", movement::unfold(old(), dim, size, step, dilation));
  }

  auto permute(const ListPart auto&... dims) const {
    static_assert(length_of<decltype(dims)...> == Rank, "pleat: permute needs one axis for each of the tensor's");
    return moved<Rank>("permute", movement::permute(old(), list_of(dims...)));
  }
  PLEAT_BRACED_METHOD(permute)

  auto transpose(Integer dim0, Integer dim1) const {
    return moved<Rank>("transpose", movement::transpose(old(), dim0, dim1));
  }

  auto t() const {
    static_assert(Rank <= 2, "pleat: t() needs at most 2 axes; use transpose or permute");
    return transpose(0, -1);
  }

  auto mT() const {
    static_assert(Rank >= 2, "pleat: mT() needs at least 2 axes");
    return transpose(-2, -1);
  }

  auto movedim(Integer source, Integer destination) const { return movedim(list_of(source), list_of(destination)); }
  template <int Count>
  auto movedim(const Shape<Count>& sources, const Shape<Count>& destinations) const {
    return moved<Rank>("movedim", movement::movedim(old(), sources, destinations));
  }
  template <size_t Count>
  auto movedim(Braced<Count> sources, Braced<Count> destinations) const {
    return movedim(to_shape<Count>(sources), to_shape<Count>(destinations));
  }

  /// Lazy. One extent may be -1. Storing the reshape of a tensor shares its memory if the strides allow.
  auto reshape(const ListPart auto&... extents) const {
    const Dims shape = infer_extent("reshape", list_of(extents...), product(old()), old());
    return reshaped(self(), to_shape<length_of<decltype(extents)...>>(shape));
  }
  PLEAT_BRACED_METHOD(reshape)

  /// Merges the axes from `first` to `last`. They are constants, as in `flatten(1_c)`, because they decide the rank.
  template <Number First = hana::int_<0>, Number Last = hana::int_<-1>>
  auto flatten(First /*first*/ = {}, Last /*last*/ = {}) const {
    constexpr bool constants = IntegerConstant<First> && IntegerConstant<Last>;
    static_assert(constants, "pleat: flatten's axes decide the rank, so they must be constants: write flatten(1_c)");
    if constexpr (constants) {
      constexpr int rank = std::max(Rank, 1);
      constexpr int first = First::value < 0 ? First::value + rank : First::value;
      constexpr int last = Last::value < 0 ? Last::value + rank : Last::value;
      static_assert(0 <= first && first <= last && last < rank,
                    "pleat: flatten's axes are out of range or out of order");
      auto shape = uniform_shape<std::clamp(rank - (last - first), 1, rank)>(1);
      for (int axis = 0; axis < Rank; ++axis) shape[axis - (std::clamp(axis, first, last) - first)] *= old()[axis];
      return reshaped(self(), shape);
    }
  }

  /// Splits `dim` into axes of `sizes`, one of which may be -1.
  auto unflatten(Integer dim, const ListPart auto&... sizes) const {
    constexpr int count = length_of<decltype(sizes)...>;
    static_assert(Rank > 0 && count > 0, "pleat: unflatten needs an axis to split, and at least one size");
    const int axis = wrap_axis("unflatten", dim, old());
    const Dims extents = infer_extent("unflatten", list_of(sizes...), old()[axis], old());
    const Restriding split = movement::split_axis(old(), axis, extents);
    if constexpr (is_tensor<Self>) {
      return moved<Rank - 1 + count>("unflatten", split);
    } else {
      // A reshape can take a merged axis apart again without moving anything.
      return reshaped(self(), shape_after<Rank - 1 + count>(split));
    }
  }
  template <size_t Count>
  auto unflatten(Integer dim, Braced<Count> sizes) const {
    return unflatten(dim, to_shape<Count>(sizes));
  }

  /// Removes axes, which must have extent 1.
  auto squeeze(const ListPart auto&... dims) const {
    constexpr int count = length_of<decltype(dims)...>;
    static_assert(count > 0, "pleat: squeeze needs its axes, because the rank is part of the type");
    static_assert(count <= Rank, "pleat: squeeze names more axes than the tensor has");
    return moved<std::max(Rank - count, 0)>("squeeze", movement::squeeze(old(), list_of(dims...)));
  }
  PLEAT_BRACED_METHOD(squeeze)

  auto unsqueeze(Integer dim) const { return moved<Rank + 1>("unsqueeze", movement::unsqueeze(old(), dim)); }

  /// Broadcasts to `extents`, where -1 keeps an extent.
  auto expand(const ListPart auto&... extents) const {
    constexpr int count = length_of<decltype(extents)...>;
    static_assert(count >= Rank, "pleat: expand needs at least one extent for each axis");
    return moved<count>("expand", movement::expand("expand", old(), list_of(extents...)));
  }
  PLEAT_BRACED_METHOD(expand)

  /// Tiles the whole, `counts` times along each axis.
  auto repeat(const ListPart auto&... counts) const {
    constexpr int count = length_of<decltype(counts)...>;
    static_assert(count >= Rank, "pleat: repeat needs at least one count for each axis");
    auto pairs = restride_node<2 * count>("repeat", Trees::of(self()), movement::repeat(old(), list_of(counts...)));
    Shape<count> shape;
    for (int axis = 0; axis < count; ++axis) shape[axis] = pairs.shape[2 * axis] * pairs.shape[2 * axis + 1];
    return lazy(Reshape<decltype(pairs), count>{{shape, pairs.placement}, pairs});
  }
  PLEAT_BRACED_METHOD(repeat)

  /// Repeats each slice along `dim`, or else each element of the flattened whole, `count` times in a row.
  auto repeat_interleave(Integer count, Integer dim) const {
    static_assert(Rank > 0, "pleat: a tensor of rank 0 has no axis to repeat along");
    if (count < 0) fail("repeat_interleave: the count must not be negative, but is ", count.value);
    const int axis = wrap_axis("repeat_interleave", dim, old());
    Restriding copies = movement::identity(old());
    copies.walks.insert(axis + 1, walk(count));
    auto pairs = restride_node<Rank + 1>("repeat_interleave", Trees::of(self()), copies);
    Shape<Rank> shape = old();
    shape[axis] *= count;
    return lazy(Reshape<decltype(pairs), Rank>{{shape, pairs.placement}, pairs});
  }
  auto repeat_interleave(Integer count) const { return flatten().repeat_interleave(count, 0); }

  auto flip(const ListPart auto&... dims) const {
    return lazy(restride_node<Rank>("flip", Trees::of(self()), movement::flip(old(), list_of(dims...))));
  }
  PLEAT_BRACED_METHOD(flip)

  /// Shifts along `dims`, or else the flattened whole, and brings in at the start what leaves at the end.
  template <int Count>
  auto roll(const Shape<Count>& shifts, const Shape<Count>& dims) const {
    static_assert(Rank > 0, "pleat: a tensor of rank 0 has no axis to roll");
    Shape<Rank> before;
    for (int i = 0; i < Count; ++i) {
      const int axis = wrap_axis("roll", dims[i], old());
      // The shorter way round, most tiles meet no border.
      if (const int64_t n = old()[axis]; n > 0)
        before[axis] = floor_mod(before[axis] + shifts[i] % n + n / 2, n) - n / 2;
    }
    return padded("roll", self(), before, old(), PadMode::circular);
  }
  template <size_t Count>
  auto roll(Braced<Count> shifts, Braced<Count> dims) const {
    return roll(to_shape<Count>(shifts), to_shape<Count>(dims));
  }
  auto roll(Number auto shift, Number auto dim) const { return roll(list_of(shift), list_of(dim)); }
  auto roll(Integer shift) const { return reshaped(flatten().roll(shift.value, 0), old()); }

  /// The diagonal of two axes, as the new last axis. A positive `offset` is above the main one.
  auto diagonal(Integer offset = 0, Integer dim1 = 0, Integer dim2 = 1) const {
    static_assert(Rank >= 2, "pleat: diagonal needs at least 2 axes");
    return moved<Rank - 1>("diagonal", movement::diagonal(old(), offset, dim1, dim2));
  }

  auto narrow(Integer dim, Integer start, Integer length) const {
    static_assert(Rank > 0, "pleat: a tensor of rank 0 has no axis to narrow");
    return moved<Rank>("narrow", movement::narrow(old(), dim, start, length));
  }

  auto select(Integer dim, Integer index) const {
    static_assert(Rank > 0, "pleat: a tensor of rank 0 has no axis to select from");
    return moved<std::max(Rank - 1, 0)>("select", movement::select(old(), dim, index));
  }

  /// Python's `start:stop:step` along `dim`. The step is positive.
  auto slice(Integer dim, std::optional<Integer> start = {}, std::optional<Integer> stop = {}, Integer step = 1) const {
    static_assert(Rank > 0, "pleat: a tensor of rank 0 has no axis to slice");
    return moved<Rank>("slice", movement::slice(old(), dim, start, stop, step));
  }

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }
  const Shape<Rank>& old() const { return Trees::of(self()).shape; }

  template <int NewRank>
  auto moved(const char* operation, const Restriding& restriding) const {
    return restrided<NewRank>(operation, self(), restriding);
  }
};

}  // namespace PLEAT_DETAIL

PLEAT_FREE_FUNCTION(unfold)
PLEAT_FREE_FUNCTION_OF_LIST(permute)
PLEAT_FREE_FUNCTION(transpose)
PLEAT_FREE_FUNCTION(t)
PLEAT_FREE_FUNCTION_OF_LISTS(movedim)
PLEAT_FREE_FUNCTION_OF_LIST(reshape)
PLEAT_FREE_FUNCTION(flatten)
PLEAT_FREE_FUNCTION(unflatten)
PLEAT_FREE_FUNCTION_OF_LIST(squeeze)
PLEAT_FREE_FUNCTION(unsqueeze)
PLEAT_FREE_FUNCTION_OF_LIST(expand)
PLEAT_FREE_FUNCTION_OF_LIST(repeat)
PLEAT_FREE_FUNCTION(repeat_interleave)
PLEAT_FREE_FUNCTION_OF_LIST(flip)
PLEAT_FREE_FUNCTION_OF_LISTS(roll)
PLEAT_FREE_FUNCTION(diagonal)
PLEAT_FREE_FUNCTION(narrow)
PLEAT_FREE_FUNCTION(select)
PLEAT_FREE_FUNCTION(slice)

template <Expression E, size_t Count>
auto unflatten(const E& x, detail::Integer dim, detail::Braced<Count> sizes) {
  return x.unflatten(dim, sizes);
}

/// A tuple of views of one shape. In each, one of the lists runs along its own axis.
template <Expression... Es>
auto meshgrid(const Es&... lists) {
  static_assert(((Es::rank == 1) && ...), "pleat: meshgrid needs lists, of one axis each");
  const Shape<sizeof...(Es)> shape{lists.numel()...};
  auto spread = [&, axis = 0](const auto& list) mutable {
    detail::Restriding restriding{{}, {0}};
    for (const int64_t extent : shape) restriding.walks.push_back(detail::walk(extent));
    restriding.walks[axis++].axis = 0;
    return detail::restrided<sizeof...(Es)>("meshgrid", list, restriding);
  };
  return std::tuple{spread(lists)...};
}

}  // namespace pleat
