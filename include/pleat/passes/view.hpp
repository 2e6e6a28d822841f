// Movement, composed. A view says where each element of a node is found in a stage.
//
// A merged axis is kept as the list of the fine axes that it was made of, so `nn::unfold(x).sum(1)` becomes plain
// loops over channels, rows and columns, and no index is ever divided.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/core/restriding.hpp>
#include <pleat/ir/access.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

struct FineAxis {
  int64_t extent;
  Dims step;  // along each of the source's axes
};

/// One axis of a node, outermost part first. An axis of extent 1 has no parts.
using Axis = std::vector<FineAxis>;

struct View {
  int source;
  Dims origin;
  std::vector<Axis> axes;

  Dims no_step() const { return scaled(origin, 0); }
};

inline Dims extents_of(const Axis& axis) {
  Dims extents;
  for (const FineAxis& fine : axis) extents.push_back(fine.extent);
  return extents;
}

inline Axis plain_axis(int64_t extent, const Dims& step) { return extent == 1 ? Axis{} : Axis{{extent, step}}; }

inline void append(Axis& axis, const Axis& more) {
  for (const FineAxis& fine : more) axis.push_back(fine);
}

/// The same axis in as few parts as possible.
inline Axis coalesced(const Axis& axis) {
  Axis result;
  for (const FineAxis& fine : axis) {
    if (!result.empty() && result.back().step == scaled(fine.step, fine.extent)) {
      result.back() = {result.back().extent * fine.extent, fine.step};
    } else {
      result.push_back(fine);
    }
  }
  return result;
}

/// Splits an axis into axes of `extents`, if each cut falls between its parts or divides one evenly.
inline std::optional<std::vector<Axis>> split(const Axis& whole, DimsRef extents) {
  std::vector<Axis> result(extents.size());
  Axis rest = coalesced(whole);
  size_t next = 0;
  for (int i = 0; i < length(extents); ++i) {
    for (int64_t wanted = extents[i]; wanted > 1; wanted /= result[i].back().extent) {
      FineAxis& fine = rest[next];
      if (wanted % fine.extent == 0) {
        result[i].push_back(rest[next++]);
      } else if (fine.extent % wanted == 0) {
        fine.extent /= wanted;
        result[i].push_back({wanted, scaled(fine.step, fine.extent)});
      } else {
        return std::nullopt;
      }
    }
  }
  return result;
}

/// The same axis in parts of `extents`, into which it is known to split.
inline Axis in_parts(const Axis& whole, DimsRef extents) {
  if (product(extents) == 0 || extents_of(whole) == extents) return whole;
  const std::vector<Axis> parts = *split(whole, extents);
  Axis result;
  for (const Axis& part : parts) append(result, part);
  return result;
}

/// The coarsest extents that split both `a` and `b`, which have the same product.
inline std::optional<Dims> common_split(Dims a, Dims b) {
  Dims result;
  while (!a.empty()) {
    const int64_t extent = std::min(a.back(), b.back());
    for (Dims* side : {&a, &b}) {
      if (side->back() % extent != 0) return std::nullopt;
      if ((side->back() /= extent) == 1) side->pop_back();
    }
    result.insert(0, extent);
  }
  return result;
}

/// The fine axes of all of a view's axes, in order.
inline Axis fine_axes(const View& view) {
  Axis all;
  all.reserve(view.axes.size());
  for (const Axis& axis : view.axes) append(all, axis);
  return all;
}

/// The extents of the parts of each axis.
inline std::vector<Dims> parts_of(const View& view) {
  std::vector<Dims> parts;
  parts.reserve(view.axes.size());
  for (const Axis& axis : view.axes) parts.push_back(extents_of(axis));
  return parts;
}

/// Where the parts of `axis` begin among all of the view's fine axes.
inline int first_part(const View& view, int axis) {
  size_t count = 0;
  for (int i = 0; i < axis; ++i) count += view.axes[i].size();
  return static_cast<int>(count);
}

/// The view as a map from its fine axes.
inline Access access_of(const View& view) {
  Access access{view.source, view.origin, {}};
  access.steps.reserve(view.axes.size());
  for (const FineAxis& fine : fine_axes(view)) access.steps.push_back(fine.step);
  return access;
}

/// Groups the axes of `access` into a node's axes, whose parts have the extents `parts`.
inline View view_of(const Access& access, const std::vector<Dims>& parts) {
  View view{access.source, access.origin, {}};
  view.axes.reserve(parts.size());
  size_t next = 0;
  for (const Dims& extents : parts) {
    Axis& axis = view.axes.emplace_back();
    for (const int64_t extent : extents) {
      if (extent != 1) axis.push_back({extent, access.steps[next]});
      ++next;
    }
  }
  return view;
}

/// A view of a stage that has one axis, which is memory.
inline View view_of_memory(int source, int64_t origin, DimsRef shape, DimsRef strides) {
  View view{source, {origin}, {}};
  for (int axis = 0; axis < length(shape); ++axis) view.axes.push_back(plain_axis(shape[axis], {strides[axis]}));
  return view;
}

/// Half of a reshape: each of the view's axes is a group of old ones, and is still to be split into its `extents`.
struct Grouping {
  View view;
  std::vector<Dims> extents;
};

/// A group ends wherever the old axes and those of `shape` have come to the same number of elements.
inline Grouping grouped_for(const View& view, DimsRef shape) {
  Grouping grouping{{view.source, view.origin, {}}, {}};
  size_t next = 0;
  int64_t have = 1;
  int64_t want = 1;
  for (const int64_t extent : shape) {
    if (have == want) {
      grouping.view.axes.emplace_back();
      grouping.extents.emplace_back();
    }
    grouping.extents.back().push_back(extent);
    for (want *= extent; have < want; ++next) {
      append(grouping.view.axes.back(), view.axes[next]);
      have *= product(extents_of(view.axes[next]));
    }
  }
  return grouping;
}

/// Finishes a reshape, if each group can be split.
inline std::optional<View> split_groups(const Grouping& grouping) {
  View result{grouping.view.source, grouping.view.origin, {}};
  for (size_t group = 0; group < grouping.extents.size(); ++group) {
    const std::optional<std::vector<Axis>> axes = split(grouping.view.axes[group], grouping.extents[group]);
    if (!axes) return std::nullopt;
    for (const Axis& axis : *axes) result.axes.push_back(axis);
  }
  return result;
}

/// Whether a restriding can go along the source's `axis` while that has several parts: it must leave it whole, or take
/// one index of it.
inline bool keeps_parts(const Restriding& restriding, int axis, int64_t extent) {
  int walkers = 0;
  for (const Walk& walk : restriding.walks) {
    if (walk.extent == 1 || (walk.axis != axis && walk.twin != axis)) continue;
    if (++walkers > 1 || walk.extent != extent || walk.step != 1 || walk.twin != Walk::none) return false;
  }
  return true;
}

/// Applies a restriding. Each axis of the view has at most one part, or `keeps_parts`.
inline View restrided(const View& view, const Restriding& restriding) {
  View result{view.source, view.origin, {}};
  result.axes.reserve(restriding.walks.size());
  for (int axis = 0; axis < restriding.origin.size(); ++axis) {
    int64_t index = restriding.origin[axis];
    for (auto fine = view.axes[axis].rbegin(); index > 0 && fine != view.axes[axis].rend(); ++fine) {
      add_scaled(result.origin, fine->step, index % fine->extent);
      index /= fine->extent;
    }
  }
  for (const Walk& walk : restriding.walks) {
    if (walk.extent == 1 || walk.axis == Walk::none) {
      result.axes.push_back(plain_axis(walk.extent, view.no_step()));
    } else if (view.axes[walk.axis].size() > 1) {
      result.axes.push_back(view.axes[walk.axis]);
    } else {
      Dims step = scaled(view.axes[walk.axis][0].step, walk.step);
      if (walk.twin != Walk::none) add_scaled(step, view.axes[walk.twin][0].step, walk.step);
      result.axes.push_back(plain_axis(walk.extent, step));
    }
  }
  return result;
}

/// Applies a restriding to any view, unless a stage would first have to merge the parts of an axis.
inline std::optional<View> restrided_in_place(View view, const Restriding& restriding) {
  for (int axis = 0; axis < restriding.origin.size(); ++axis) {
    const Axis& parts = view.axes[axis] = coalesced(view.axes[axis]);
    if (parts.size() > 1 && !keeps_parts(restriding, axis, product(extents_of(parts)))) return std::nullopt;
  }
  return restrided(view, restriding);
}

}  // namespace pleat::PLEAT_DETAIL
