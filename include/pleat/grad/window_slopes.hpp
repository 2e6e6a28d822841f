// The slopes of statistics of windows. Each depends on an element and on a reference that its window has. It can be had
// in two steps by way of a group's own reference: with `m` for that, and `w` for the window's,
//
//   x == w   is   (m == w) (x == m),    exp(x - w)   is   exp(m - w) exp(x - m),    x - w   is   (m - w) + (x - m).
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <pleat/expr/window_slopes.hpp>
#include <pleat/grad/adjoints.hpp>
#include <pleat/ops/gaps.hpp>
#include <pleat/scalar/moments.hpp>

namespace pleat::PLEAT_DETAIL {

/// A map or a reduction over the elements of some windows, which are its first operand.
inline int over_windows(Graph& graph, const Kernel& kernel, const Windows& windows, Terms terms) {
  const Dims shape = windows.shape();
  terms.operands.insert(0, graph.restride(windows.source, windows.view));
  return graph.compute(kernel, terms, shape, kernel.reduces() ? windows.kept : shape);
}

/// `Op` of two nodes that have a value for each window. It meets them as `T`.
template <class Op, class T, class A = T, class B = T>
int for_each_window(Graph& graph, const Windows& windows, int64_t a, int64_t b) {
  return graph.compute(map_kernel<Apply<Op, T, Input<A>, Input<B>>>, {{a, b}}, windows.kept, windows.kept);
}

/// Each window's value for all its taps.
inline int for_all_taps(Graph& graph, const Windows& windows, int64_t values) {
  return graph.restride(static_cast<int>(values), movement::expand("gradient", windows.kept, windows.shape()));
}

inline int first_taps(Graph& graph, const Windows& groups) {
  return graph.restride(groups.source, groups.narrowed(groups.kept.size() - 1, 0, 1).view);
}

/// A kind of slope. What a window *carries* are the factors of its slopes. Its elements get such factors in turn, of
/// which the first is their gradient. Each kind also has these, and may replace the others:
///
///   reference(graph, groups)                      the reference of each group
///   spread(graph, windows, reference, carried)    what each element of each window gets
struct WindowSlope {
  /// Whether it depends on the order of the taps.
  static constexpr bool is_ordered = false;

  /// What the statistic's own windows carry, given the terms of expr/window_slopes.hpp.
  static Dims start(Graph& /*graph*/, const Windows& /*windows*/, int64_t /*reference*/, const Dims& /*terms*/, int g) {
    return {g};
  }

  /// What windows still carry to their later taps, after these.
  static Dims left_by(Graph& /*graph*/, const Windows& /*earlier*/, int64_t /*reference*/, const Dims& carried) {
    return carried;
  }
};

template <class Extreme, class T>
int extremes_of(Graph& graph, const Windows& windows) {
  return over_windows(graph, reduce_kernel<Extreme, Input<T>>, windows,
                      {.constants = {to_word(Extreme::template identity<T>), 0}});
}

template <class Extreme, class T>
struct FirstSlope : WindowSlope {
  static constexpr bool is_ordered = true;

  static int reference(Graph& graph, const Windows& groups) { return extremes_of<Extreme, T>(graph, groups); }

  static Dims spread(Graph& graph, const Windows& windows, int64_t reference, const Dims& carried) {
    const Dims shape = windows.shape();
    const Terms terms{{numbers_of_taps(graph, windows), first_winner(graph, windows, reference), carried[0]}, {0}};
    return {graph.compute(map_kernel<IfEqual>, terms, shape, shape)};
  }

  static Dims left_by(Graph& graph, const Windows& earlier, int64_t reference, const Dims& carried) {
    const int none = graph.compute(map_kernel<Constant<int32_t>>, {.constants = {no_tap}}, {}, {});
    const Terms terms{{none, first_winner(graph, earlier, reference), carried[0]}, {0}};
    return {graph.compute(map_kernel<IfEqual>, terms, earlier.kept, earlier.kept)};
  }

 private:
  using IfEqual = Apply<op::Where, T, Apply<op::Eq, int32_t, Input<int32_t>, Input<int32_t>>, Input<T>, Constant<T>>;
  static constexpr Word no_tap = highest<int32_t>();

  static int numbers_of_taps(Graph& graph, const Windows& windows) {
    Dims taps = windows.shape();
    for (int axis = 0; axis < taps.size(); ++axis) taps[axis] /= windows.kept[axis];
    const Dims count{product(taps)};
    const int wide = graph.add({Primitive::iota, DType::int64, count});
    return graph.reshape(
        graph.compute(map_kernel<Apply<op::Cast<int32_t>, int32_t, Input<int64_t>>>, {{wide}}, count, count), taps);
  }

  /// The first tap that equals the reference or is NaN, or else `no_tap`.
  static int first_winner(Graph& graph, const Windows& windows, int64_t reference) {
    using Wins = Apply<op::Or, bool, Apply<op::Eq, T, Input<T>, Input<T>>, Apply<op::IsNan, T, Input<T>>>;
    const Terms terms{{reference, graph.restride(windows.source, windows.view), numbers_of_taps(graph, windows)},
                      {no_tap, 0, no_tap}};
    return over_windows(graph,
                        reduce_kernel<op::Amin, Apply<op::Where, int32_t, Wins, Input<int32_t>, Constant<int32_t>>>,
                        windows, terms);
  }
};

template <class Extreme, class T>
struct EqualSlope : WindowSlope {
  using Wins = Apply<op::Eq, T, Input<T>, Input<T>>;
  using Weighted = Apply<op::Mul, T, Wins, Input<T>>;

  static Dims start(Graph& graph, const Windows& windows, int64_t reference, const Dims& /*terms*/, int g) {
    return {for_each_window<op::Div, T>(graph, windows, g, count(graph, windows, reference, {}))};
  }

  static int reference(Graph& graph, const Windows& groups) { return extremes_of<Extreme, T>(graph, groups); }

  static Dims spread(Graph& graph, const Windows& windows, int64_t reference, const Dims& carried) {
    return {over_windows(graph, map_kernel<Weighted>, windows, {{reference, carried[0]}})};
  }

 private:
  /// The elements that equal their window's reference. Each counts as one, or as what the node `weights` has for it.
  static int count(Graph& graph, const Windows& windows, int64_t extreme, std::optional<int> weights) {
    const std::optional<WindowCut> cut = Composing::cut(graph, windows, false);
    if (!cut && !weights)
      return over_windows(graph, reduce_kernel<op::Sum, Apply<op::Cast<T>, T, Wins>>, windows, {{extreme}, {0, 0}});
    if (!cut) {
      return over_windows(graph, reduce_kernel<op::Sum, Weighted>, windows,
                          {{extreme, graph.restride(*weights, windows.view)}, {0, 0}});
    }
    if (!cut->has_levels)
      return Adjoints(graph).add(count(graph, cut->first, extreme, weights),
                                 count(graph, cut->second, extreme, weights));
    const int own = reference(graph, cut->first);
    return count(graph, cut->second.over(own), extreme, count(graph, cut->first, own, weights));
  }
};

template <class T>
struct ExponentialSlope : WindowSlope {
  static Dims start(Graph& graph, const Windows& windows, int64_t /*reference*/, const Dims& terms, int g) {
    return {for_each_window<op::Div, T>(graph, windows, g, terms[0])};
  }

  /// It is finite, so that an infinite element changes no other's slope.
  static int reference(Graph& graph, const Windows& groups) {
    constexpr T most = std::numeric_limits<T>::max();
    return over_windows(graph, reduce_kernel<op::Amax, Apply<op::Clamp, T, Input<T>, Constant<T>, Constant<T>>>, groups,
                        {.constants = {to_word(-most), 0, to_word(-most), to_word(most)}});
  }

  static Dims spread(Graph& graph, const Windows& windows, int64_t reference, const Dims& carried) {
    using Weight = Apply<op::Exp, T, Apply<op::Sub, T, Input<T>, Input<T>>>;
    return {over_windows(graph, map_kernel<Apply<op::Mul, T, Weight, Input<T>>>, windows, {{reference, carried[0]}})};
  }
};

/// It carries the gradient that the reference would get, and the gain for the distance from that. Distances are halved,
/// so that they cannot overflow.
template <class T, class Gain, Nans Gaps>
struct LinearSlope : WindowSlope {
  static Dims start(Graph& graph, const Windows& windows, int64_t /*reference*/, const Dims& terms, int g) {
    return {for_each_window<op::Mul, T>(graph, windows, g, terms[0]),
            for_each_window<op::Mul, Gain, T>(graph, windows, g, terms[1])};
  }

  static int reference(Graph& graph, const Windows& groups) {
    if constexpr (Gaps == Nans::skip) return extremes_of<op::OfNumbers<op::Amax>, T>(graph, groups);
    return first_taps(graph, groups);
  }

  static Dims spread(Graph& graph, const Windows& windows, int64_t reference, const Dims& carried) {
    using WideLine = Apply<op::MulAdd, Gain, ElementDistance<T>, Input<Gain>, Input<T>>;
    using Line = std::conditional_t<std::is_same_v<Gain, T>, WideLine, Apply<op::Cast<T>, T, WideLine>>;
    using LineOrZero = Apply<op::Where, T, Apply<op::IsNan, T, Input<T>>, Constant<T>, Line>;
    Terms terms{{reference, carried[1], carried[0]}, {to_word(T{0.5})}};
    if constexpr (Gaps == Nans::skip) {
      terms.operands.insert(0, graph.restride(windows.source, windows.view));
      terms.constants.insert(0, 0);
    }
    return {over_windows(graph, map_kernel<std::conditional_t<Gaps == Nans::skip, LineOrZero, Line>>, windows, terms),
            for_all_taps(graph, windows, carried[1])};
  }
};

/// It carries a gain for the element itself, after a gradient that only the last level has a use for.
template <class T>
struct ProportionalSlope : WindowSlope {
  static Dims start(Graph& graph, const Windows& windows, int64_t reference, const Dims& /*terms*/, int g) {
    return {g, for_each_window<op::Mul, double, T, T>(graph, windows, g, reference)};
  }

  static int reference(Graph& graph, const Windows& groups) { return first_taps(graph, groups); }

  static Dims spread(Graph& graph, const Windows& windows, int64_t /*reference*/, const Dims& carried) {
    using Product = Apply<op::Cast<T>, T, Apply<op::Mul, double, Input<T>, Input<double>>>;
    return {over_windows(graph, map_kernel<Product>, windows, {{carried[1]}}),
            for_all_taps(graph, windows, carried[1])};
  }
};

}  // namespace pleat::PLEAT_DETAIL
