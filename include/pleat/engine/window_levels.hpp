// Cuts the overlapping windows of a graph into two levels: groups of their taps, which neighbours share, and windows of
// those groups.
//
//   x[i + a], a < 60   is   x[j + a], a < 6   for   j = i + 6 b, b < 10
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <pleat/engine/covers.hpp>
#include <pleat/engine/engine.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

class WindowLevels {
 public:
  static std::optional<WindowLevels> best(const Graph& graph, const Windows& windows, bool in_order) {
    // Without a cover, a group that no window has could pass on a NaN.
    const std::optional<Cover> cover = Cover::of(windows.view);
    const Dims shape = windows.shape();
    if (product(shape) == 0 || !cover) return std::nullopt;
    // What a level costs beside its taps, in the time of one. On a GPU it may be a launch.
    const double boundary = graph.device() == cpu ? 5 : 24;
    const int64_t all_taps = product(shape) / product(windows.kept);
    double least = static_cast<double>(all_taps) + boundary;
    std::optional<WindowLevels> best;
    for (int axis = 0; axis < shape.size(); ++axis) {
      const std::optional<int> positions = positions_for(windows, axis);
      const bool is_last = product(shape.from(axis + 1)) == product(windows.kept.from(axis + 1));
      if (!positions || (in_order && !is_last)) continue;
      for (const int64_t size : WindowLevels(windows, *cover, axis, *positions, 1).group_sizes()) {
        if (size == all_taps || (in_order && shape[axis] % size != 0 && shape[axis] < all_taps)) continue;
        const WindowLevels levels(windows, *cover, axis, *positions, size);
        if (const double cost = levels.cost(all_taps / shape[axis], boundary); cost < least) {
          least = cost;
          best = levels;
        }
      }
    }
    return best;
  }

  WindowCut cut() const {
    const int64_t rest = taps().extent % size_;
    if (rest == 0) return {true, groups(), windows_of_groups()};
    const int64_t most = taps().extent - rest;
    return {false, whole_.narrowed(axis_, 0, most), whole_.narrowed(axis_, most, rest)};
  }

 private:
  WindowLevels(Windows whole, Cover cover, int axis, int positions, int64_t size)
      : whole_(std::move(whole)), cover_(std::move(cover)), axis_(axis), positions_(positions), size_(size) {}

  /// The first level has a result for each axis of the source, and then its taps.
  Windows groups() const {
    Windows first{whole_.source, {{}, whole_.view.origin}, group_shape()};
    for (int axis = 0; axis < first.kept.size(); ++axis)
      first.view.walks.push_back(walk(first.kept[axis], axis, unit_of(axis)));
    first.view.walks.push_back(walk(size_, taps().axis, taps().step));
    first.kept.push_back(1);
    return first;
  }

  /// The second reads values in the shape that the first keeps.
  Windows windows_of_groups() const {
    Windows second{whole_.source, {whole_.view.walks, Dims(cover_.steps.size() + 1, 0)}, whole_.kept};
    second.view.walks[axis_] = walk(taps().extent / size_, taps().axis, taps().step * size_);
    for (Walk& each : second.view.walks) {
      if (each.axis != Walk::none) each = walk(each.extent, each.axis, each.step / unit_of(each.axis));
    }
    return second;
  }

  const Walk& taps() const { return whole_.view.walks[axis_]; }
  const Walk& positions() const { return whole_.view.walks[positions_]; }
  int64_t unit_of(int axis) const { return axis == taps().axis ? positions().step : cover_.steps[axis]; }

  int64_t stride() const { return std::max<int64_t>(positions().step / taps().step, 1); }

  /// The axis along which windows move the way that the taps of `axis` do.
  static std::optional<int> positions_for(const Windows& windows, int axis) {
    const Walk& taps = windows.view.walks[axis];
    if (windows.kept[axis] == taps.extent || taps.axis == Walk::none) return std::nullopt;
    for (int other = 0; other < windows.kept.size(); ++other) {
      if (windows.kept[other] > 1 && windows.view.walks[other].axis == taps.axis) return other;
    }
    return std::nullopt;
  }

  /// The whole axis, or a few strides. Then the windows together must have all the groups that lie between their own.
  Dims group_sizes() const {
    constexpr int64_t most_strides = 8;
    Dims sizes{taps().extent};
    for (int64_t size = stride(); size <= most_strides * stride() && 2 * size <= taps().extent; size += stride()) {
      if (size > 1 && size * taps().step / positions().step <= positions().extent) sizes.push_back(size);
    }
    return sizes;
  }

  /// In taps for each window, which has `others` along the axes that are not cut.
  double cost(int64_t others, double boundary) const {
    const double groups = static_cast<double>(product(group_shape())) / static_cast<double>(product(whole_.kept));
    const int64_t rest = taps().extent % size_;
    return groups * (in_levels(size_, stride(), boundary) + boundary) +
           in_levels(others * (taps().extent / size_), 1, boundary) + boundary +
           (rest == 0 ? 0 : in_levels(others * rest, 1, boundary) + 2 * boundary);
  }

  Dims group_shape() const {
    Dims shape = cover_.counts;
    shape[taps().axis] = positions().extent + (taps().extent / size_ - 1) * size_ * taps().step / positions().step;
    return shape;
  }

  /// About what so many taps will cost once they are cut in their turn.
  static double in_levels(int64_t taps, int64_t stride, double boundary) {
    const double blocks = static_cast<double>(taps) / static_cast<double>(stride);
    const double tree = std::min({blocks, 2 * std::sqrt(blocks) + boundary, 3 * std::cbrt(blocks) + 2 * boundary});
    return std::min(static_cast<double>(taps), tree + (stride > 1 ? static_cast<double>(stride) + boundary : 0));
  }

  Windows whole_;
  Cover cover_;
  int axis_;  // whose taps are cut
  int positions_;
  int64_t size_;  // of a group
};

// NOLINTNEXTLINE(misc-definitions-in-headers): it is inline, or else only one file includes it
PLEAT_ENGINE std::optional<WindowCut> Composing::cut(const Graph& graph, const Windows& windows, bool in_order) {
  const std::optional<WindowLevels> levels = WindowLevels::best(graph, windows, in_order);
  return levels ? std::optional(levels->cut()) : std::nullopt;
}

}  // namespace pleat::PLEAT_DETAIL
