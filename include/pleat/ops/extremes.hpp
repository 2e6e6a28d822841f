// The largest and smallest elements, and where they are. NaN beats every number, and the first of equals wins.
#pragma once

#include <cstdint>
#include <limits>
#include <pleat/expr/reducers.hpp>
#include <pleat/expr/window_slopes.hpp>
#include <pleat/ops/axes.hpp>
#include <pleat/ops/forward.hpp>
#include <type_traits>

namespace pleat {

/// Two expressions, for `auto [values, indices] = x.max(dim)`.
template <class Values, class Indices>
struct ValuesAndIndices {
  Values values;
  Indices indices;
};

template <class Min, class Max>
struct MinAndMax {
  Min min;
  Max max;
};

namespace PLEAT_DETAIL {
namespace op {

struct Amax : Maximum {
  static constexpr const char* name = "amax";
  template <class T>
  static constexpr T identity = lowest<T>();
};

struct Amin : Minimum {
  static constexpr const char* name = "amin";
  template <class T>
  static constexpr T identity = highest<T>();
};

/// Packs an element of at most 32 bits and its index into one integer, which is largest for what `Extreme` picks.
template <class Extreme>
struct Ranking : Composite {
  template <class T>
  using Result = int64_t;
  static constexpr const char* name = "ranking";
  static constexpr int cost = 7;
  static constexpr int64_t last_index = std::numeric_limits<uint32_t>::max();

  template <class T, class Machine>
  PLEAT_INLINE static auto of(const Value<T, Machine>& x, const Value<int64_t, Machine>& index) {
    constexpr int32_t top = highest<int32_t>();
    constexpr int32_t reverse = std::is_same_v<Extreme, Amin> ? -1 : 0;
    Value<int32_t, Machine> order;
    if constexpr (Floating<T>) {
      // Adding zero makes the two zeros one. The bits of a negative number run backwards.
      const Value<int32_t, Machine> bits(std::in_place, Machine::template bit_cast<int32_t>((cast<float>(x) + 0).raw));
      order = where(x.isnan(), top, where(bits < 0, bits ^ top, bits) ^ reverse);
    } else {
      order = cast<int32_t>(x) ^ reverse;
    }
    return cast<int64_t>(order) * (last_index + 1) + (last_index - index);
  }
};

/// 1 if an extreme holds against a later element, and else 0. Unlike a `bool`, it keeps the width of its operands.
template <class Extreme>
struct Holds : Operation {
  PLEAT_APPLY("holds", V value, V later) {
    const V if_number = truth<V>(std::is_same_v<Extreme, Amax> ? later <= value : value <= later);
    return select(value == value, if_number, V(1));  // NOLINT(misc-redundant-expression)
  }
};

}  // namespace op

/// The first extreme: its index, its value, and the count of the elements. An index is as wide as a value, and may
/// wrap.
template <class Extreme, class T, class Index = std::conditional_t<sizeof(T) == 8, T, int32_t>>
struct FirstExtreme : Reducer<Types<T>, Types<Index, T, Index>> {
  PLEAT_INLINE static auto lift(const auto& element) { return std::tuple{0, std::get<0>(element), 1}; }

  PLEAT_INLINE static auto combine(const auto& before, const auto& after) {
    const auto& [index, value, count] = before;
    const auto& [later_index, later, later_count] = after;
    const auto holds = compute<op::Holds<Extreme>, T>(value, later);
    return std::tuple{compute<op::Where, Index>(holds, index, count + later_index),
                      compute<op::Where, T>(holds, value, later), count + later_count};
  }
};

/// The constant `values`, each of which is one of the elements of `x` along the reduced axes. The elements that equal
/// it share its gradient. As in PyTorch, so do NaNs, but in `amax` and `amin`, where all then get NaN.
template <bool NansShare = true, Expression E>
auto shared_by_equals(const E& x, const Expression auto& values) {
  using T = typename E::value_type;
  if constexpr (MayVary<E>) {
    const auto fixed = x.detach();
    const auto shared_among = [&](const auto& wins, const auto& terms) {
      const auto winners = reduced<op::Sum>(cast<Compute<T>>(wins), 0, values.shape());
      return with_gradient_of(values, as<T>(reduced<op::Sum>(terms, 0, values.shape()) / winners));
    };
    if constexpr (NansShare) {
      const auto wins = (fixed == values) | (fixed.isnan() & values.isnan());
      return shared_among(wins, where(wins, own_stage(widened(x)), 0));
    } else {
      return shared_among(fixed == values, own_stage(widened(x)) * (fixed == values));
    }
  } else {
    return values;
  }
}

/// `plain`, which is the constant `extremes` of `x` with a gradient. That of overlapping windows goes through levels.
template <template <class, class> class Slope, class Extreme, Expression E, class T = typename E::value_type>
auto or_in_levels(const E& x, const Expression auto& plain, const Expression auto& extremes) {
  if constexpr (MayVary<E> && std::floating_point<T>) {
    return with_gradient_of(extremes, window_slopes<Slope<Extreme, T>>(x, plain, extremes));
  } else {
    return plain;
  }
}

template <class Extreme, bool NansShare = true, Expression E>
auto extreme(const E& x, const Shape<E::rank>& kept) {
  constexpr auto identity = Extreme::template identity<typename E::value_type>;
  const auto values = reduced<Extreme>(x.detach(), identity, kept);
  if constexpr (NansShare) {
    return shared_by_equals(x, values);
  } else {
    return or_in_levels<EqualSlope, Extreme>(x, shared_by_equals<false>(x, values), values);
  }
}

/// `values`, each of which is the one element of `x` that is `chosen` along the reduced axes, and gets its gradient.
template <Expression E>
auto chosen_from(const E& x, const Expression auto& chosen, const Expression auto& values, const Shape<E::rank>& kept) {
  const auto stand_in = as<typename E::value_type>(reduced<op::Sum>(where(chosen, own_stage(widened(x)), 0), 0, kept));
  return with_gradient_of(values, reshaped(stand_in, values.shape()));
}

/// The index as a plain reduction, which takes its taps in any order, and so fuses best with what makes them.
template <class Extreme, Expression E>
auto index_by_ranking(const char* operation, const E& x, const Shape<E::rank>& kept) {
  using Ranking = op::Ranking<Extreme>;
  const auto index = numbered(reduced_extents(x.shape(), kept));
  const int64_t count = index.numel();
  if constexpr (sizeof(typename E::value_type) <= 4) {
    if (count - 1 > Ranking::last_index)
      fail(operation, ": ", count, " elements are past the limit of 2^32 for each result");
    const auto ranking = lazy(map_node<Ranking, int64_t>(Trees::of(x), Trees::of(index)));
    return ~extreme<op::Amax>(ranking, kept) & Ranking::last_index;
  } else {
    // As one stage, the values that are compared are the very ones that were reduced.
    const auto values = own_stage(x);
    return extreme<op::Amin>(where((values == extreme<Extreme>(values, kept)) | values.isnan(), index, count), kept);
  }
}

/// Long windows that slide share their work through a reducer.
template <class Extreme, Expression E>
auto index_of_extreme(const char* operation, const E& x, const Shape<E::rank>& kept) {
  using T = Compute<typename E::value_type>;
  constexpr int64_t all_bits = sizeof(T) == 8 ? -1 : op::Ranking<Extreme>::last_index;
  const auto [index] = aggregated<1>(operation, FirstExtreme<Extreme, T>{}, kept, as<T>(x));
  return if_sliding(x, cast<int64_t>(index) & all_bits, index_by_ranking<Extreme>(operation, x, kept));
}

template <class Self, class T, int Rank>
class ExtremeMethods {
 public:
  /// Over the given axes, or all. There must be an element to choose.
  auto amax(const AxesPart auto&... axes) const { return value<op::Amax, false>("amax", axes...); }
  auto amin(const AxesPart auto&... axes) const { return value<op::Amin, false>("amin", axes...); }
  PLEAT_BRACED_METHOD(amax)
  PLEAT_BRACED_METHOD(amin)

  auto aminmax(const AxesPart auto&... axes) const {
    auto least = value<op::Amin, false>("aminmax", axes...);
    auto most = value<op::Amax, false>("aminmax", axes...);
    return MinAndMax<decltype(least), decltype(most)>{least, most};
  }
  PLEAT_BRACED_METHOD(aminmax)

  /// Along one axis, or in the flattened whole.
  auto argmax(const AxesPart auto&... axis) const { return index<op::Amax>("argmax", axis...); }
  auto argmin(const AxesPart auto&... axis) const { return index<op::Amin>("argmin", axis...); }

  auto max() const { return value<op::Amax, true>("max"); }
  auto min() const { return value<op::Amin, true>("min"); }

  /// The values and indices along one axis.
  auto max(Number auto dim, std::same_as<KeepDim> auto... keep) const { return both<op::Amax>("max", dim, keep...); }
  auto min(Number auto dim, std::same_as<KeepDim> auto... keep) const { return both<op::Amin>("min", dim, keep...); }

  /// The same as `maximum` and `minimum`.
  auto max(const Expression auto& other) const { return self().maximum(other); }
  auto min(const Expression auto& other) const { return self().minimum(other); }

  /// Whether any element, or every one, is not zero. As in PyTorch, `uint8_t` gives `uint8_t`.
  auto any(const AxesPart auto&... axes) const { return truth<op::Amax>("any", axes...); }
  auto all(const AxesPart auto&... axes) const { return truth<op::Amin>("all", axes...); }
  PLEAT_BRACED_METHOD(any)
  PLEAT_BRACED_METHOD(all)

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }

  template <class Extreme, bool NansShare>
  auto value(const char* operation, const auto&... parts) const {
    const auto axes = nonempty_axes_of(operation, self().shape(), parts...);
    return reshaped(extreme<Extreme, NansShare>(self(), axes.kept), axes.result);
  }

  template <class Extreme>
  auto index(const char* operation, const auto&... parts) const {
    static_assert(length_of<decltype(parts)...> <= 1, "pleat: argmax and argmin take one axis, or none");
    const auto axes = nonempty_axes_of(operation, self().shape(), parts...);
    return reshaped(index_of_extreme<Extreme>(operation, self().detach(), axes.kept), axes.result);
  }

  template <class Extreme>
  auto both(const char* operation, Number auto dim, const auto&... keep) const {
    auto indices = index<Extreme>(operation, dim, keep...);
    auto values = [&] {
      if constexpr (MayVary<Self>) {
        const auto axes = axes_of(operation, self().shape(), dim, keep...);
        const auto fixed = extreme<Extreme>(self().detach(), axes.kept);
        const auto chosen = reshaped(indices, axes.kept) == numbered(reduced_extents(self().shape(), axes.kept));
        const auto plain = chosen_from(self(), chosen, fixed, axes.kept);
        return reshaped(or_in_levels<FirstSlope, Extreme>(self(), plain, fixed), axes.result);
      } else {
        return value<Extreme, true>(operation, dim, keep...);
      }
    }();
    return ValuesAndIndices<decltype(values), decltype(indices)>{values, indices};
  }

  template <class Extreme>
  auto truth(const char* operation, const auto&... parts) const {
    const auto axes = axes_of(operation, self().shape(), parts...);
    using Result = std::conditional_t<std::is_same_v<T, uint8_t>, uint8_t, bool>;
    return reshaped(as<Result>(extreme<Extreme>(as<bool>(self()), axes.kept)), axes.result);
  }
};

}  // namespace PLEAT_DETAIL

PLEAT_FREE_FUNCTION_OF_LIST(amax)
PLEAT_FREE_FUNCTION_OF_LIST(amin)
PLEAT_FREE_FUNCTION_OF_LIST(aminmax)
PLEAT_FREE_FUNCTION(argmax)
PLEAT_FREE_FUNCTION(argmin)
PLEAT_FREE_FUNCTION_OF_LIST(any)
PLEAT_FREE_FUNCTION_OF_LIST(all)
PLEAT_FREE_FUNCTION(max)
PLEAT_FREE_FUNCTION(min)

}  // namespace pleat
