// What a chain of views reads of its source.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <pleat/ir/graph.hpp>
#include <pleat/ir/window_view.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// Whether a node only moves its operand's elements, and not along a diagonal.
inline bool is_plain_movement(const Node& node) {
  const auto& walks = node.restriding.walks;
  return node.only_moves() && !node.is_mark() && !node.materializes &&
         std::all_of(walks.begin(), walks.end(), [](const Walk& each) { return each.twin == Walk::none; });
}

/// The elements that a view reads of its source, if they are evenly spaced along each axis.
struct Cover {
  Dims counts;
  Dims steps;
  Dims finest;  // the view's axis that takes those steps, or `Walk::none`

  /// There is none either if more than two axes of the view walk one of the source.
  static std::optional<Cover> of(const Restriding& view) {
    Cover cover;
    for (int axis = 0; axis < view.origin.size(); ++axis) {
      Dims walkers;
      for (int own = 0; own < view.walks.size(); ++own) {
        if (view.walks[own].axis == axis && view.walks[own].extent > 1) walkers.push_back(own);
      }
      walkers.sort_by([&](int64_t own) { return std::abs(view.walks[own].step); });
      const Walk fine = walkers.empty() ? walk(1) : view.walks[walkers[0]];
      cover.counts.push_back(fine.extent);
      cover.steps.push_back(fine.step);
      cover.finest.push_back(walkers.empty() ? Walk::none : walkers[0]);
      if (walkers.size() < 2) continue;
      const Walk coarse = view.walks[walkers[1]];
      const int64_t stride = fine.step != 0 && coarse.step % fine.step == 0 ? coarse.step / fine.step : 0;
      if (walkers.size() > 2 || stride < 1 || stride > fine.extent) return std::nullopt;
      cover.counts.back() += (coarse.extent - 1) * stride;
    }
    return cover;
  }

  /// The view that this is of, as a view of just these elements.
  Restriding within(Restriding view) const {
    view.origin = Dims(counts.size(), 0);
    for (Walk& each : view.walks) {
      if (each.axis != Walk::none) each = walk(each.extent, each.axis, each.step / steps[each.axis]);
    }
    return view;
  }

  /// The elements in the same places under a view of the same shape. If that has other strides, `within` will not fit.
  Restriding under(const Restriding& view) const {
    Restriding elements{{}, view.origin};
    for (int axis = 0; axis < counts.size(); ++axis) {
      const Walk along = finest[axis] == Walk::none ? walk(1) : view.walks[finest[axis]];
      elements.walks.push_back(walk(counts[axis], along.axis, along.step));
    }
    return elements;
  }
};

/// `outer`, as a view of the source of `inner`. Neither goes along a diagonal.
inline Restriding view_of_view(Restriding outer, const Restriding& inner) {
  const Dims start = std::exchange(outer.origin, inner.origin);
  for (int axis = 0; axis < start.size(); ++axis) {
    if (const Walk& own = inner.walks[axis]; own.axis != Walk::none) outer.origin[own.axis] += start[axis] * own.step;
  }
  for (Walk& each : outer.walks) {
    const Walk own = each.axis == Walk::none || each.extent == 1 ? walk(1) : inner.walks[each.axis];
    each = own.axis == Walk::none ? walk(each.extent) : walk(each.extent, own.axis, each.step * own.step);
  }
  return outer;
}

/// The node `id`, seen through all the restridings that make it. Those of a constant may lie behind marks.
inline Windows windows_behind(const Graph& graph, int id, const Dims& kept) {
  Windows windows{id, movement::identity(graph.nodes[id].shape), kept};
  while (true) {
    const Node& node = graph.nodes[windows.source];
    const bool is_view = is_plain_movement(node) || (node.is_mark() && !graph.varies(id));
    if (node.primitive != Primitive::restride || !is_view) return windows;
    windows.source = static_cast<int>(node.operands[0]);
    windows.view = view_of_view(windows.view, node.restriding);
  }
}

}  // namespace pleat::PLEAT_DETAIL
