// Cuts the overlapping windows of a graph into two levels: groups of their taps, which neighbours share, and windows of
// those groups.
//
//   x[i + a], a < 60   is   x[j + a], a < 6   for   j = i + 6 b, b < 10
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <pleat/grad/windows.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

class WindowLevels {
 public:
  /// The cut that saves the most work, if any does. It may have to keep the taps `in_order`, which is row-major.
  static std::optional<WindowLevels> best(const Graph& graph, const Windows& windows, bool in_order = false) {
    // Without a cover, a group that no window has could pass on a NaN.
    const std::optional<Cover> cover = Cover::of(windows.view);
    const Dims shape = windows.shape();
    if (product(shape) == 0 || !cover) return std::nullopt;
    WindowLevels levels(windows, *cover);
    // What a level costs beside its taps, in the time of one.
    const double boundary = graph.device() == cpu ? 5 : 24;
    const auto results = static_cast<double>(product(windows.kept));
    const int64_t all_taps = product(shape) / product(windows.kept);
    double least = results * (static_cast<double>(all_taps) + boundary);
    std::optional<WindowLevels> best;
    for (levels.axis_ = 0; levels.axis_ < windows.kept.size(); ++levels.axis_) {
      const bool is_last = product(shape.from(levels.axis_ + 1)) == product(windows.kept.from(levels.axis_ + 1));
      if (!levels.find_positions() || (in_order && !is_last)) continue;
      const int64_t taps = levels.taps().extent;
      const int64_t stride = std::max<int64_t>(levels.positions().step / levels.taps().step, 1);
      for (int64_t strides = 0; strides <= 8; ++strides) {
        const int64_t size = levels.size_ = strides == 0 ? taps : strides * stride;
        if (size < 2 || size == all_taps || (strides > 0 && !levels.share_groups())) continue;
        if (in_order && taps % size != 0 && taps < all_taps) continue;
        const double first = size <= stride ? static_cast<double>(size) : in_levels(size, stride, boundary);
        double cost = static_cast<double>(product(levels.group_shape())) * (first + boundary) +
                      results * (in_levels(all_taps / taps * (taps / size), 1, boundary) + boundary);
        if (taps % size != 0)
          cost += results * (in_levels(all_taps / taps * (taps % size), 1, boundary) + 2 * boundary);
        if (cost < least) {
          least = cost;
          best = levels;
        }
      }
    }
    return best;
  }

  /// If groups leave some taps over: the windows of the others, and those of these.
  std::optional<std::pair<Windows, Windows>> uneven_parts() const {
    const int64_t rest = taps().extent % size_;
    if (rest == 0) return std::nullopt;
    const int64_t most = taps().extent - rest;
    return std::pair(whole_.narrowed(axis_, 0, most), whole_.narrowed(axis_, most, rest));
  }

  /// The first level has a result for each axis of the source, and then its taps.
  Windows groups() const {
    Windows first{whole_.source, {{}, whole_.view.origin}, group_shape()};
    for (int axis = 0; axis < first.kept.size(); ++axis)
      first.view.walks.push_back(walk(first.kept[axis], axis, unit_of(axis)));
    first.view.walks.push_back(walk(size_, taps().axis, taps().step));
    first.kept.push_back(1);
    return first;
  }

  /// The second, given a node that has a value for each group, in the shape that the first keeps.
  Windows windows_of(int values) const {
    Windows second{values, {whole_.view.walks, Dims(cover_.steps.size() + 1, 0)}, whole_.kept};
    second.view.walks[axis_] = walk(taps().extent / size_, taps().axis, taps().step * size_);
    for (Walk& each : second.view.walks) {
      if (each.axis != Walk::none) each = walk(each.extent, each.axis, each.step / unit_of(each.axis));
    }
    return second;
  }

 private:
  WindowLevels(const Windows& whole, const Cover& cover) : whole_(whole), cover_(cover) {}

  const Walk& taps() const { return whole_.view.walks[axis_]; }
  const Walk& positions() const { return whole_.view.walks[positions_]; }
  int64_t unit_of(int axis) const { return axis == taps().axis ? positions().step : cover_.steps[axis]; }

  /// Finds the axis along which windows move the way that the taps of `axis_` do.
  bool find_positions() {
    if (whole_.kept[axis_] == taps().extent || taps().axis == Walk::none) return false;
    for (positions_ = 0; positions_ < whole_.kept.size(); ++positions_) {
      if (whole_.kept[positions_] > 1 && positions().axis == taps().axis) return true;
    }
    return false;
  }

  /// Whether a window has several groups, and the windows together have all that lie between those.
  bool share_groups() const {
    return 2 * size_ <= taps().extent && size_ * taps().step / positions().step <= positions().extent;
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
  int axis_ = 0;  // whose taps are cut
  int positions_ = 0;
  int64_t size_ = 1;  // of a group
};

}  // namespace pleat::PLEAT_DETAIL
