// The gradients of statistics of overlapping windows. Each element's slope depends on that element and on a reference
// that its window has. It can be had in two steps by way of a group's own reference: with `m` for that, and `w` for the
// window's,
//
//   x == w   is   (m == w) (x == m),    exp(x - w)   is   exp(m - w) exp(x - m),    x - w   is   (m - w) + (x - m).
//
// So a gradient goes back through the levels of grad/window_levels.hpp, and its work grows with their count.
#pragma once

#include <limits>
#include <pleat/expr/reducers.hpp>
#include <pleat/expr/window_slopes.hpp>
#include <pleat/grad/backward.hpp>
#include <pleat/grad/exposed_windows.hpp>
#include <pleat/grad/window_levels.hpp>
#include <pleat/ops/gaps.hpp>
#include <pleat/scalar/moments.hpp>

namespace pleat::PLEAT_DETAIL {

/// A map or a reduction over the elements of some windows, which are its first operand.
inline int over_windows(Graph& graph, const Kernel& kernel, const Windows& windows, Terms terms) {
  const Dims shape = windows.shape();
  terms.operands.insert(0, graph.restride(windows.source, windows.view));
  return graph.compute(kernel, terms, shape, kernel.reduces() ? windows.kept : shape);
}

/// A kind of slope. What a window *carries* are the factors of its slopes. Its elements get such factors in turn, of
/// which the first is their gradient. Each kind also has these, and may replace the others:
///
///   reference(graph, groups)                      the reference of each group
///   spread(graph, windows, reference, carried)    what each element of each window gets
struct WindowSlope {
  /// Whether it depends on the order of the taps.
  static constexpr bool is_ordered = false;

  /// What the statistic's own windows carry. The stand-in's operands are the reference, the windows and the terms.
  static Dims start(Graph& /*graph*/, const Windows& /*windows*/, const Node& /*stand_in*/, int g) { return {g}; }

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

  static Dims start(Graph& graph, const Windows& windows, const Node& node, int g) {
    const int winners = count(graph, windows, node.operands[0], {});
    return {graph.compute(map_kernel<Apply<op::Div, T, Input<T>, Input<T>>>, {{g, winners}}, node.shape, node.shape)};
  }

  static int reference(Graph& graph, const Windows& groups) { return extremes_of<Extreme, T>(graph, groups); }

  static Dims spread(Graph& graph, const Windows& windows, int64_t reference, const Dims& carried) {
    return {over_windows(graph, map_kernel<Weighted>, windows, {{reference, carried[0]}})};
  }

 private:
  /// The elements that equal their window's reference. Each counts as one, or as what the node `weights` has for it.
  static int count(Graph& graph, const Windows& windows, int64_t extreme, std::optional<int> weights) {
    const std::optional<WindowLevels> levels = WindowLevels::best(graph, windows);
    if (!levels && !weights)
      return over_windows(graph, reduce_kernel<op::Sum, Apply<op::Cast<T>, T, Wins>>, windows, {{extreme}, {0, 0}});
    if (!levels) {
      return over_windows(graph, reduce_kernel<op::Sum, Weighted>, windows,
                          {{extreme, graph.restride(*weights, windows.view)}, {0, 0}});
    }
    if (const auto parts = levels->uneven_parts())
      return Adjoints(graph).add(count(graph, parts->first, extreme, weights),
                                 count(graph, parts->second, extreme, weights));
    const int own = reference(graph, levels->groups());
    return count(graph, levels->windows_of(own), extreme, count(graph, levels->groups(), own, weights));
  }
};

template <class T>
struct ExponentialSlope : WindowSlope {
  static Dims start(Graph& graph, const Windows& /*windows*/, const Node& node, int g) {
    return {graph.compute(map_kernel<Apply<op::Div, T, Input<T>, Input<T>>>, {{g, node.operands[2]}}, node.shape,
                          node.shape)};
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
template <class T, Nans Gaps>
struct LinearSlope : WindowSlope {
  static Dims start(Graph& graph, const Windows& /*windows*/, const Node& node, int g) {
    const auto times_g = [&](int64_t factor) {
      return graph.compute(map_kernel<Apply<op::Mul, T, Input<T>, Input<T>>>, {{g, factor}}, node.shape, node.shape);
    };
    return {times_g(node.operands[2]), times_g(node.operands[3])};
  }

  static int reference(Graph& graph, const Windows& groups) {
    if constexpr (Gaps == Nans::skip) {
      return extremes_of<op::OfNumbers<op::Amax>, T>(graph, groups);
    } else {
      return graph.restride(groups.source, groups.narrowed(groups.kept.size() - 1, 0, 1).view);
    }
  }

  static Dims spread(Graph& graph, const Windows& windows, int64_t reference, const Dims& carried) {
    using Line = Apply<op::MulAdd, T, ElementDistance<T>, Input<T>, Input<T>>;
    using LineOrZero = Apply<op::Where, T, Apply<op::IsNan, T, Input<T>>, Constant<T>, Line>;
    Terms terms{{reference, carried[1], carried[0]}, {to_word(T{0.5})}};
    if constexpr (Gaps == Nans::skip) {
      terms.operands.insert(0, graph.restride(windows.source, windows.view));
      terms.constants.insert(0, 0);
    }
    const int gradients =
        over_windows(graph, map_kernel<std::conditional_t<Gaps == Nans::skip, LineOrZero, Line>>, windows, terms);
    return {gradients,
            graph.restride(static_cast<int>(carried[1]), movement::expand("gradient", windows.kept, windows.shape()))};
  }
};

template <class Slope>
struct WindowRule {
  /// The stand-in for the reduction of `id` to `kept`, if levels pay. `lower_terms` gives the reference and the terms.
  static std::optional<int> add(Graph& graph, int id, const Dims& kept, const auto& lower_terms) {
    if (!graph.varies(id) || product(graph.nodes[id].shape) == 0 || windows_on_an_element(graph, id, kept) < 2)
      return std::nullopt;
    const auto [exposed, own] = ExposedWindows::of(graph, id, kept);
    if (!WindowLevels::best(graph, Windows::of(graph, exposed, own), Slope::is_ordered)) return std::nullopt;
    Dims operands = lower_terms();
    for (int64_t& operand : operands) operand = graph.reshape(static_cast<int>(operand), own);
    operands.insert(1, exposed);
    const int mark = graph.mark(operands, Graph::Mark::plain);
    graph.set_rule(mark, {&apply});
    return graph.reshape(mark, kept);
  }

 private:
  static void apply(Backward& backward, int id, int g) {
    Graph& graph = backward.graph;
    const Node node = graph.nodes[id];
    const Windows windows = Windows::of(graph, static_cast<int>(node.operands[1]), node.shape);
    const Dims pulled = pull(graph, windows, node.operands[0], Slope::start(graph, windows, node, g));
    backward.send(windows.source, static_cast<int>(pulled[0]));
  }

  /// Takes what windows carry back to the elements of their source.
  static Dims pull(Graph& graph, const Windows& windows, int64_t reference, const Dims& carried) {
    const Adjoints adjoints(graph);
    const std::optional<WindowLevels> levels = WindowLevels::best(graph, windows, Slope::is_ordered);
    if (!levels) {
      const Dims shape = graph.nodes[windows.source].shape;
      Dims pulled = Slope::spread(graph, windows, reference, carried);
      for (int64_t& each : pulled)
        each = adjoints.padded(adjoints.restride(static_cast<int>(each), windows.view, shape), shape);
      return pulled;
    }
    if (const auto parts = levels->uneven_parts()) {
      Dims pulled = pull(graph, parts->first, reference, carried);
      const Dims left = Slope::left_by(graph, parts->first, reference, carried);
      for (int i = 0; const int64_t rest : pull(graph, parts->second, reference, left)) {
        pulled[i] = adjoints.add(static_cast<int>(pulled[i]), static_cast<int>(rest));
        ++i;
      }
      return pulled;
    }
    const int own = Slope::reference(graph, levels->groups());
    return pull(graph, levels->groups(), own, pull(graph, levels->windows_of(own), reference, carried));
  }
};

}  // namespace pleat::PLEAT_DETAIL
