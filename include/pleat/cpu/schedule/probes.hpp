// The few tiles that the cost model follows through a nest. They have to show the worst that any tile needs: the search
// would find whatever tiling hides work from them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/cpu/schedule/demands.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class Probes {
 public:
  explicit Probes(const LoopNest& nest)
      : demands(nest.stages.size()),
        nest_(nest),
        root_(nest.stages[nest.roots[0]]),
        has_shared_stage_(has_shared_stage()) {}

  /// Calls `use` each time that the demands are those of another tile.
  void for_each(const auto& use) {
    seen_.assign(demands.size(), 0);
    for_each_tile([&](const Box& tile) {
      // The part of a join that this tile meets counts for all tiles, if other parts may need the same stages.
      demand_tile(nest_, tile, demands, has_shared_stage_ ? Asking::wrapped : Asking::all_pieces);
      for (const int id : nest_.members) seen_[id] = std::max(seen_[id], points_of(id));
      use();
    });
    // What is left belongs to the operands of joins that lie elsewhere. A row of totals may need much more of the rest.
    if (std::all_of(nest_.members.begin(), nest_.members.end(), [&](int id) { return seen_[id] > 0; })) return;
    for_each_tile([&](const Box& tile) {
      demand_tile(nest_, tile, demands, Asking::all_pieces);
      for (const int id : nest_.members) demands[id].any = points_of(id) > seen_[id];
      use();
    });
  }

  /// The first tile and the middle one lie on the diagonal, where a stage and its transpose are the same box, and near
  /// a first row or column that all tiles may read. This adds the other corners, if they need much more.
  void add_far_corners() {
    if (!has_shared_stage_) return;
    const Dims point(root_.rank, 1);
    std::vector<int64_t> most(nest_.stages.size(), 0);
    const auto needs_more = [&](const Box& tile) {
      demand_tile(nest_, tile, demands, Asking::all_pieces);
      bool more = false;
      for (const int id : nest_.members) {
        const int64_t points = points_of(id);
        more = more || points > 4 * most[id];
        most[id] = std::max(most[id], points);
      }
      return more;
    };
    needs_more(whole_box(point));
    const std::vector<int64_t> at_start = most;
    if (needs_more(far_corner(point, all_axes))) far_axes_.push_back(all_axes);
    if (root_.rank < 2) return;
    most = at_start;
    needs_more(middle(point));
    const std::vector<int64_t> on_diagonal = most;
    for (int axis = 0; axis < root_.rank; ++axis) {
      most = on_diagonal;
      if (root_.extents[axis] > 1 && needs_more(far_corner(point, axis))) far_axes_.push_back(axis);
    }
  }

  std::vector<Demand> demands;

 private:
  static constexpr int all_axes = -1;

  /// A tile in the corner is the furthest from its mirror image. One in the middle has its whole halo.
  void for_each_tile(const auto& use) const {
    use(tile_of(nest_, 0));
    if (nest_.tiles == 1) return;
    use(middle(nest_.tile));
    for (const int64_t axis : far_axes_) use(far_corner(nest_.tile, axis));
  }

  int64_t points_of(int id) const { return demands[id].any ? product(extents_of(demands[id].box)) : 0; }

  bool has_shared_stage() const {
    const std::vector<int> reads = count_reads(nest_.stages);
    return std::any_of(nest_.members.begin(), nest_.members.end(), [&](int id) { return reads[id] > 1; });
  }

  Box middle(const Dims& tile) const {
    Box box;
    for (int axis = 0; axis < root_.rank; ++axis) {
      const int64_t begin = (root_.extents[axis] / tile[axis] - 1) / 2 * tile[axis];
      box.push_back({begin, begin + tile[axis]});
    }
    return box;
  }

  /// At the end of one axis or of all, and at the start of the others.
  Box far_corner(const Dims& tile, int64_t far) const {
    Box box = whole_box(tile);
    for (int axis = 0; axis < root_.rank; ++axis) {
      if (far == axis || far == all_axes) box[axis] = {root_.extents[axis] - tile[axis], root_.extents[axis]};
    }
    return box;
  }

  const LoopNest& nest_;
  const Stage& root_;
  bool has_shared_stage_;
  Dims far_axes_;
  std::vector<int64_t> seen_;  // for each stage, the most points that a tile has needed
};

}  // namespace pleat::PLEAT_DETAIL
