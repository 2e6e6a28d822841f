// What one tile of a loop nest, or one chunk of a reduction, needs of each stage.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/cpu/schedule/loop_nest.hpp>
#include <span>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// What is asked of a stage. A box of rank 0 has one point, so "nothing" needs a flag.
struct Demand {
  bool any = false;
  Box box;
  double share = 1;  // of the tiles that ask for it, with `Asking::all_pieces`

  void widen(const Box& more, double its_share = 1) {
    share = any ? std::max(share, its_share) : its_share;
    box = any ? hull(box, more) : more;
    any = true;
  }
};

/// What a box asks of its operands. An estimate follows a few tiles, and so has to ask for what others will.
enum class Asking : uint8_t {
  exactly,
  wrapped,     // all of each axis of a circular pad, as the tile does in which that wraps
  all_pieces,  // that, and of each operand of a join
};

/// A box of a join, moved to about the same place in another operand.
inline Box moved_to_piece(const Stage& join, int operand, Box box) {
  Range& range = box[join.axis];
  const Range span = join.spans[operand];
  const auto own =
      std::find_if(join.spans.begin(), join.spans.end(), [&](Range each) { return range.begin < each.end; });
  const int64_t size = std::min(range.size(), span.size());
  const int64_t begin = std::min(span.begin + range.begin - own->begin, span.end - size);
  range = {begin, begin + size};
  return box;
}

/// A box of a circular pad, widened to both ends of each axis that wraps.
inline Box wrapped(const Stage& pad, Box box) {
  for (int axis = 0; axis < pad.rank; ++axis) {
    const bool wraps = pad.before[axis] > 0 || pad.extents[axis] - pad.before[axis] > pad.operand_extents[axis];
    if (wraps) box[axis] = {0, pad.extents[axis]};
  }
  return box;
}

/// Widens the demands on the operands that are in scratch, for a box that includes the reduced axes.
inline void demand_operands(const Stages& stages, const Stage& stage, const Box& box, std::span<Demand> demands,
                            Asking asking = Asking::exactly, double share = 1) {
  const bool moves = asking == Asking::all_pieces && stage.kind == StageKind::join;
  const bool wraps = asking != Asking::exactly && stage.mode == PadMode::circular;
  for (int i = 0; i < std::ssize(stage.operands); ++i) {
    const Access& access = stage.operands[i];
    if (stages[access.source].stored()) continue;
    const Box read = moves ? moved_to_piece(stage, i, box) : operand_box(stage, i, wraps ? wrapped(stage, box) : box);
    if (is_empty(read)) continue;
    const auto met = moves ? static_cast<double>(std::max(box[stage.axis].size(), stage.spans[i].size())) /
                                 static_cast<double>(stage.extents[stage.axis])
                           : 1;
    demands[access.source].widen(box_of_source(stages, access, read), share * met);
  }
}

/// Passes the demands on `members` back to what they read, last stage first.
inline void propagate(const Stages& stages, const std::vector<int>& members, std::span<Demand> demands,
                      Asking asking = Asking::exactly) {
  for (auto id = members.rbegin(); id != members.rend(); ++id) {
    const Demand& own = demands[*id];
    if (own.any) demand_operands(stages, stages[*id], with_taps(stages[*id], own.box), demands, asking, own.share);
  }
}

/// What a tile makes of the root at `place`.
inline Box box_of_root(const LoopNest& nest, size_t place, const Box& tile) {
  const Stage& root = nest.stages[nest.roots[place]];
  Box box = whole_box(root.shape());
  std::optional<Range> parts;
  for (const TileCut& cut : nest.cuts) {
    const Range range = tile[cut[0]];
    if (const int axis = cut[place]; axis < root.rank) {
      box[axis] = range;
    } else {
      const int64_t block = root.block[axis - root.rank];
      const int64_t stride = part_stride(root, axis);
      const auto [begin, end] = parts.value_or(Range{0, 1});
      parts = {begin + range.begin / block * stride, end + (range.end - 1) / block * stride};
    }
  }
  if (parts) box.back() = *parts;
  return box;
}

/// Sets the demands on a nest's stages to what one tile needs.
inline void demand_tile(const LoopNest& nest, const Box& tile, std::span<Demand> demands,
                        Asking asking = Asking::exactly) {
  for (const int id : nest.members) demands[id].any = false;
  for (size_t i = 0; i < nest.roots.size(); ++i) demands[nest.roots[i]].widen(box_of_root(nest, i, tile));
  propagate(nest.stages, nest.members, demands, asking);
}

/// Sets the demands on the stages inside a reduction's loop to what one chunk needs.
inline void demand_chunk(const LoopNest& nest, int id, const Box& chunk, std::span<Demand> demands,
                         Asking asking = Asking::exactly) {
  const std::vector<int>& inside = nest.tilings[id].inside;
  if (inside.empty()) return;
  for (const int member : inside) demands[member].any = false;
  demand_operands(nest.stages, nest.stages[id], chunk, demands, asking);
  propagate(nest.stages, inside, demands, asking);
}

}  // namespace pleat::PLEAT_DETAIL
