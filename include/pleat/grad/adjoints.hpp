// The adjoints of the primitives that move data, as more nodes of the same graph.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <pleat/engine/engine.hpp>
#include <pleat/ir/graph.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Builds nodes whose elements are `float` or `double`.
class Adjoints {
 public:
  explicit Adjoints(Graph& graph) : graph_(graph) {}

  int add(int a, int b) const { return graph_.compute(*sum_kernel(a).combine, {{a, b}}, shape_of(a), shape_of(a)); }

  /// The adjoint of broadcasting from `shape`.
  int sum_to(int g, DimsRef shape) const {
    const Dims domain = shape_of(g);
    const Dims kept = aligned(shape, domain.size());
    return graph_.reshape(kept == domain ? g : graph_.compute(sum_kernel(g), {{g}, {0, 0}}, domain, kept), shape);
  }

  /// `shape` with leading axes of extent 1.
  static Dims aligned(DimsRef shape, int rank) {
    Dims result(rank - length(shape), 1);
    result.append(shape);
    return result;
  }

  /// The adjoint of a restriding, on the box of the source that it reads.
  Piece restride(int g, const Restriding& restriding, const Dims& source) const {
    Dims kept = shape_of(g);
    for (int axis = 0; axis < kept.size(); ++axis) {
      if (restriding.walks[axis].axis == Walk::none) kept[axis] = 1;
    }
    g = sum_to(g, kept);

    // The axes of `g`, which become those of the source, one step at a time.
    SmallVector<Walk> walks = restriding.walks;
    Dims origin = restriding.origin;
    for (int axis = walks.size() - 1; axis >= 0; --axis) {
      Walk& own = walks[axis];
      if (kept[axis] == 1) {
        g = graph_.restride(g, movement::select(shape_of(g), axis, 0));
        walks.erase(axis);
      } else if (own.step < 0) {
        g = graph_.restride(g, movement::flip(shape_of(g), Dims{axis}));
        origin[own.axis] += own.step * (own.extent - 1);
        own.step = -own.step;
      }
    }
    for (int axis = 0; axis < walks.size(); ++axis) {
      if (walks[axis].twin != Walk::none) g = onto_diagonal(g, walks, axis);
    }
    for (int axis = 0; axis < source.size(); ++axis) g = onto_axis(g, walks, axis, source[axis] - origin[axis]);

    Dims order;
    for (int axis = 0; axis < walks.size(); ++axis) order.push_back(axis);
    order.sort_by([&](int64_t axis) { return walks[axis].axis; });
    Dims covered(source.size(), 1);
    for (const Walk& own : walks) covered[own.axis] = own.extent;
    return {graph_.reshape(graph_.restride(g, movement::permute(shape_of(g), order)), covered), origin};
  }

  /// A piece, with zeros around it to fill `shape`.
  int padded(const Piece& piece, const Dims& shape) const {
    return graph_.pad(piece.node, shape, piece.origin, PadMode::constant, 0);
  }

  int pad(int g, const Dims& before, PadMode mode, const Dims& source) const {
    const bool rolls = mode == PadMode::circular && shape_of(g) == source;
    if (mode == PadMode::constant || rolls) return graph_.pad(g, source, scaled(before, -1), mode, 0);
    for (int axis = 0; axis < source.size(); ++axis) {
      const int64_t extent = shape_of(g)[axis];
      Dims shape = shape_of(g);
      shape[axis] = source[axis];
      std::vector<Piece> pieces;
      for (int64_t start = 0; start < extent;) {
        const BorderRun run = border_run(mode, source[axis], start - before[axis], extent - start);
        Restriding reading = movement::identity(shape_of(g));
        reading.origin[axis] = run.start;
        reading.walks[axis] = walk(run.count, run.step == 0 ? Walk::none : axis, run.step);
        pieces.push_back(restride(narrow(g, axis, start, run.count), reading, shape));
        start += run.count;
      }
      g = Composing::overlay_along(graph_, pieces, shape, axis);
    }
    return g;
  }

  int narrow(int g, int axis, int64_t start, int64_t count) const {
    return graph_.restride(g, movement::narrow(shape_of(g), axis, start, count));
  }

  int fold(int g, Folding folding, int64_t taps) const {
    return graph_.restride(g, movement::unfold(shape_of(g), folding.axis, taps, folding.step, folding.dilation));
  }

 private:
  Dims shape_of(int id) const { return graph_.nodes[id].shape; }

  const Kernel& sum_kernel(int id) const { return Engine::sum_kernel(graph_.nodes[id].type); }

  /// Folds the last axis of `g` into `axis`. That gets the extent `room`, if no further window would fit it.
  int fold_last(int g, int axis, int64_t step, int64_t dilation, int64_t room = 0) const {
    Dims shape = shape_of(g);
    const int64_t taps = shape.pop_back();
    const int64_t windows = shape[axis];
    shape[axis] = (windows - 1) * step + (taps - 1) * dilation + 1;
    if (dilation != 1 || step != taps) {
      if (room > shape[axis] && room < shape[axis] + step) shape[axis] = room;
      return graph_.fold(g, shape, {axis, step, dilation}, &sum_kernel(g));
    }
    // Windows that tile their axis only have to be laid side by side.
    return graph_.reshape(graph_.restride(g, movement::movedim(shape_of(g), Dims{-1}, Dims{axis + 1})), shape);
  }

  /// Puts `step - 1` zeros between the elements along `axis`.
  int spread(int g, int axis, int64_t step) const {
    return step == 1 ? g : fold_last(graph_.restride(g, movement::unsqueeze(shape_of(g), -1)), axis, step, 1);
  }

  int onto_diagonal(int g, SmallVector<Walk>& walks, int axis) const {
    const Walk diagonal = walks[axis];
    Dims square = shape_of(g);
    square.insert(axis, diagonal.extent);
    walks[axis].twin = Walk::none;
    walks.insert(axis + 1, walk(diagonal.extent, diagonal.twin, diagonal.step));
    return graph_.reshape(spread(g, axis, diagonal.extent + 1), square);
  }

  /// Leaves at most one axis of `g` that walks the source's `axis`, with a step of 1.
  int onto_axis(int g, SmallVector<Walk>& walks, int axis, int64_t room) const {
    while (true) {
      Dims walkers;
      for (int i = 0; i < walks.size(); ++i) {
        if (walks[i].axis == axis) walkers.push_back(i);
      }
      if (walkers.empty()) return g;
      if (walkers.size() == 1) {
        Walk& only = walks[walkers[0]];
        g = spread(g, static_cast<int>(walkers[0]), only.step);
        only = walk(shape_of(g)[walkers[0]], axis);
        return g;
      }
      // Of the two finest, the taps are those that make windows tile. Else they are the later axis, where `unfold` puts
      // them and where a filter has its weights, unless that is much the longer.
      walkers.sort_by([&](int64_t i) { return walks[i].step; });
      const Walk fine = walks[walkers[0]];
      const Walk coarse = walks[walkers[1]];
      const bool fine_taps =
          coarse.step == fine.extent * fine.step ||
          (walkers[0] > walkers[1] ? fine.extent <= 4 * coarse.extent : 4 * fine.extent < coarse.extent);
      const int64_t tap_axis = walkers[fine_taps ? 0 : 1];
      int64_t window_axis = walkers[fine_taps ? 1 : 0];
      window_axis -= window_axis > tap_axis ? 1 : 0;
      g = graph_.restride(g, movement::movedim(shape_of(g), Dims{tap_axis}, Dims{-1}));
      const int64_t unit = std::gcd(fine.step, coarse.step);
      const int64_t dilation = walks.erase(static_cast<int>(tap_axis)).step / unit;
      g = fold_last(g, static_cast<int>(window_axis), walks[window_axis].step / unit, dilation,
                    walkers.size() == 2 && unit == 1 ? room : 0);
      walks[window_axis] = walk(shape_of(g)[window_axis], axis, unit);
    }
  }

  Graph& graph_;
};

}  // namespace pleat::PLEAT_DETAIL
