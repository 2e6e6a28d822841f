// Subscripts that are tensors: masks, and integers that broadcast together.
#pragma once

#include <cstdint>
#include <pleat/expr/lines.hpp>
#include <pleat/ops/indexing.hpp>
#include <type_traits>
#include <utility>

namespace pleat::PLEAT_DETAIL {

template <class T>
concept Mask = Expression<T> && std::is_same_v<typename T::value_type, bool>;

/// The axes that a subscript picks from.
template <class T>
constexpr int picked_axes() {
  if constexpr (Mask<T>) return T::rank;
  return Expression<T> ? 1 : 0;
}

template <class T>
constexpr bool is_list_of_picks() {
  if constexpr (Expression<T>) return T::rank > 0;
  return false;
}

/// Takes in one more subscript. The result indexes the picked axes so far, merged. `extents` starts at the next ones.
template <class T>
auto with_subscript(const auto& so_far, DimsRef extents, const T& subscript) {
  const auto append = [&](const auto& index) {
    if constexpr (std::is_null_pointer_v<std::decay_t<decltype(so_far)>>) {
      return index;
    } else {
      return so_far * product(extents.first(picked_axes<T>())) + index;
    }
  };
  if constexpr (Mask<T>) {
    static_assert(T::rank > 0, "pleat: a mask in a subscript needs at least one axis");
    if (Dims(subscript.shape()) != extents.first(T::rank)) {
      fail("subscript: a mask of shape ", subscript.shape(), " does not match the extents ",
           Dims(extents.first(T::rank)));
    }
    return append(positions_where(subscript));
  } else if constexpr (Expression<T>) {
    return append(checked_indices<"subscript">(subscript, extents[0], true));
  } else {
    return so_far;
  }
}

auto merged_index(const auto& so_far, DimsRef /*extents*/) { return so_far; }

template <class T>
auto merged_index(const auto& so_far, DimsRef extents, const T& next, const auto&... rest) {
  return merged_index(with_subscript(so_far, extents, next), extents.subspan(picked_axes<T>()), rest...);
}

/// The tree of a subscript of a tensor, with what a write through it needs.
template <class Tree, class View, class Index>
struct Picked : Tree {
  View view;
  Shape<View::rank> merged_shape;  // the view's, with all that is picked from merged into `axis`
  int axis;
  Index index;
};

/// As in NumPy, the index's axes take the place of the picked `axes` if those are neighbours, and else come first. As
/// in PyTorch, subscripts of rank 0 have no say, unless there are no others.
template <class... Ts>
int place_of_index(const Dims& axes) {
  constexpr bool has_lists = (is_list_of_picks<Ts>() || ...);
  Dims places;  // among the axes that are left
  int i = 0;
  for (const auto& [count, is_list] : {std::pair(picked_axes<Ts>(), is_list_of_picks<Ts>())...}) {
    if (count > 0 && is_list == has_lists) places.push_back(axes[i] - i);
    i += count;
  }
  return places[0] == places.back() ? static_cast<int>(places[0]) : 0;
}

/// Picks from the axes `axes` of `view`.
template <Expression E, class... Ts>
auto picked(const E& view, const Dims& axes, const Ts&... subscripts) {
  constexpr int count = (picked_axes<Ts>() + ...);
  const int axis = place_of_index<Ts...>(axes);
  Dims places;
  for (int i = 0; i < count; ++i) places.push_back(axis + i);
  const auto moved = view.movedim(to_shape<count>(axes), to_shape<count>(places));
  auto merged_shape = moved.shape();
  const auto index = merged_index(nullptr, DimsRef(merged_shape).subspan(axis), subscripts...);

  Dims shape = DimsRef(merged_shape).first(axis);
  shape.append(index.shape());
  shape.append(DimsRef(merged_shape).subspan(axis + count));
  for (int i = 1; i < count; ++i) merged_shape[axis] *= std::exchange(merged_shape[axis + i], 1);
  const auto line = along_axis<E::rank>(index, axis);
  const auto result = reshaped(gathered("subscript", reshaped(moved, merged_shape), axis, line),
                               to_shape<E::rank - count + decltype(index)::rank>(shape));
  if constexpr (is_tensor<E>) {
    using Node = Picked<TreeOf<std::decay_t<decltype(result)>>, E, std::decay_t<decltype(line)>>;
    return LazyTree<Node>(std::in_place, Node{Trees::of(result), moved, merged_shape, axis, line});
  } else {
    return result;
  }
}

}  // namespace pleat::PLEAT_DETAIL
