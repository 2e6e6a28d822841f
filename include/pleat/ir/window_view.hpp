// Windows as a graph has them: a view of a node, some of whose axes are reduced.
#pragma once

#include <cstdint>
#include <pleat/core/restriding.hpp>

namespace pleat::PLEAT_DETAIL {

/// A view of the node `source`. Its taps are along the axes at which `kept` is 1.
struct Windows {
  int source;
  Restriding view;
  Dims kept;

  Dims shape() const { return view.shape(); }

  /// The windows that have only some of the taps along an axis.
  Windows narrowed(int axis, int64_t first, int64_t count) const {
    Windows part = *this;
    Walk& taps = part.view.walks[axis];
    part.view.origin[taps.axis] += first * taps.step;
    taps = walk(count, taps.axis, taps.step);
    return part;
  }

  Windows over(int other_source) const { return {other_source, view, kept}; }
};

/// Windows, cut in two. As levels, the first are groups of taps. The second are windows of those, and go `over` a node
/// that has a value for each group. Otherwise the first have the taps that fill whole groups, and the second the rest.
struct WindowCut {
  bool has_levels;
  Windows first;
  Windows second;
};

}  // namespace pleat::PLEAT_DETAIL
