// `searchsorted`: a bisection for all values at once, with one gather for each halving.
#pragma once

#include <cstdint>
#include <pleat/expr/lines.hpp>
#include <type_traits>

namespace pleat {

struct SearchOptions {
  /// Whether a value goes after those that equal it.
  bool right = false;
};

/// Where each of `values` would go along the last axis of `sorted`, lazily. Unless that is a list, the two agree in
/// their other axes.
template <Expression Sorted, Expression Values>
auto searchsorted(const Sorted& sorted, const Values& values, SearchOptions options = {}) {
  using namespace detail;
  constexpr int axis = Sorted::rank - 1;
  static_assert(axis == 0 || (axis > 0 && Values::rank == Sorted::rank),
                "pleat: searchsorted needs a sorted list, or sorted rows and values of their rank");
  if (to_shape<axis>(sorted.shape()) != to_shape<axis>(values.shape()))
    fail("searchsorted: shapes ", sorted.shape(), " and ", values.shape(), " may differ only along the last axis");
  const auto lines = sealed(sorted.detach());
  // As in any comparison, a real of rank 0 is rounded to the type of the other side.
  constexpr bool is_rounded = Values::rank == 0 && Floating<typename Sorted::value_type>;
  using Wanted = typename std::conditional_t<is_rounded, Sorted, Values>::value_type;
  const auto wanted = sealed(as<Wanted>(values.detach()).flatten(hana::int_c<axis>));
  const auto goes_after = [&](const auto& place) {
    const auto element = gathered("searchsorted", lines, axis, place);
    return ~((element > wanted) | ((element == wanted) & !options.right));
  };

  // The answer lies from `low` to `low + count`.
  const Placement placement = common_placement("searchsorted", {placement_of(sorted), placement_of(values)});
  auto low = sealed(filled("searchsorted", int64_t{0}, wanted.shape(), placement));
  for (int64_t count = sorted.size(axis); count > 0; count /= 2) {
    const int64_t step = count - count / 2;
    low = sealed(low + where(goes_after(low + (step - 1)), step, 0));
  }
  return reshaped(low, values.shape());
}

template <Expression Sorted, detail::Scalar S>
auto searchsorted(const Sorted& sorted, S value, SearchOptions options = {}) {
  using Wide = std::conditional_t<detail::Floating<S>, detail::RealType<typename Sorted::value_type>, int64_t>;
  return searchsorted(sorted, detail::filled("searchsorted", static_cast<Wide>(value), Shape<0>{}), options);
}

}  // namespace pleat
