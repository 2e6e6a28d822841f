// Finds the tiles of a pass that do the same work at other addresses: all but those near a border.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/plan/pass.hpp>
#include <vector>

namespace pleat::detail {

/// Turns how far a stage's box moves into how far the points move at which it reads, if they move evenly.
inline bool shift_reads(const Stage& stage, Dims& shift) {
  shift.resize(stage.extents.size(), 0);
  switch (stage.kind) {
    case StageKind::compute:
      return !stage.multiplies && stage.part.empty();
    case StageKind::fold:
      return std::all_of(stage.foldings.begin(), stage.foldings.end(), [&](Folding folding) {
        return std::exchange(shift[folding.axis], shift[folding.axis] / folding.step) % folding.step == 0;
      });
    case StageKind::regroup:
      while (shift.size() < stage.operand_extents.size()) shift.insert(stage.axis + 1, 0);
      return shift[stage.axis] == 0;
    case StageKind::join:
      return shift[stage.axis] == 0;
    default:
      return stage.kind < StageKind::join;
  }
}

/// Sets the shifts of a pass and of its steps. Returns false if some box does not simply move along with the tile.
inline bool follow_shifts(const Stages& stages, Pass& pass) {
  std::vector<std::optional<std::vector<Dims>>> own(stages.size());
  pass.shift = identity_access(0, pass.tile.size());
  for (int axis = 0; axis < pass.tile.size(); ++axis)
    pass.shift.steps[axis][axis] = pass.tile[axis] < stages[pass.roots[0]].extents[axis] ? pass.tile[axis] : 0;
  for (const int root : pass.roots) own[root] = pass.shift.steps;
  for (auto id = pass.members.rbegin(); id != pass.members.rend(); ++id) {
    const Stage& stage = stages[*id];
    Access& shift = pass.steps[*id].shift = {*id, {}, *own[*id]};
    for (Dims& step : shift.steps) {
      if (!shift_reads(stage, step)) return false;
      shift.origin.resize(step.size(), 0);
    }
    for (const Access& access : stage.operands) {
      if (stages[access.source].stored()) continue;
      const std::vector<Dims> steps = compose(shift, access).steps;
      if (std::exchange(own[access.source], steps).value_or(steps) != steps) return false;
    }
  }
  return true;
}

/// Whether a box would meet no border of a pad or a fold, if it moved a little by `shift`.
inline bool is_clear_of_borders(const Stage& stage, const Box& box, const Dims& shift) {
  const auto sticks_out = [&](int axis, Range read) {
    return shift[axis] != 0 && (read.begin < 0 || read.end > stage.operand_extents[axis]);
  };
  for (int axis = 0; axis < stage.rank && stage.kind == StageKind::pad; ++axis) {
    if (sticks_out(axis, {box[axis].begin - stage.before[axis], box[axis].end - stage.before[axis]})) return false;
  }
  for (int tap = stage.rank; const Folding folding : stage.foldings) {
    if (sticks_out(folding.axis, windows_anywhere_over(folding, box[folding.axis], {0, stage.extents[tap++]})))
      return false;
  }
  return true;
}

/// Fills in `pass.alike`, if the pass has few kinds of tile and several of each.
inline void find_repeats(const Stages& stages, Pass& pass) {
  if (pass.tiles < tuning.tiles_of_a_kind || !follow_shifts(stages, pass)) return;
  const Stage& root = stages[pass.roots[0]];
  std::vector<Demand> demands(stages.size());
  const auto is_inner = [&](int axis, int64_t index) {
    Box slab = whole_box(root.extents.first(root.rank));
    slab[axis] = {index * pass.tile[axis], (index + 1) * pass.tile[axis]};
    demand_tile(stages, pass, slab, demands);
    return std::all_of(pass.members.begin(), pass.members.end(), [&](int id) {
      return !demands[id].any || is_clear_of_borders(stages[id], demands[id].box, pass.steps[id].shift.steps[axis]);
    });
  };

  Box alike;
  int64_t kinds = 1;
  for (int axis = 0; axis < root.rank; ++axis) {
    // The last tile may be smaller, and what follows it lies elsewhere.
    const int64_t count = ceil_div(root.extents[axis], pass.tile[axis]);
    Range inner{0, count - 1};
    const auto is_open = [&] { return inner.size() > 1 && count - inner.size() < Pass::most_kinds; };
    while (is_open() && !is_inner(axis, inner.begin)) ++inner.begin;
    while (is_open() && !is_inner(axis, inner.end - 1)) --inner.end;
    alike.push_back(inner.size() > 0 ? inner : Range{0, 1});
    kinds *= count - alike.back().size() + 1;
    if (kinds > Pass::most_kinds) return;
  }
  if (pass.tiles >= tuning.tiles_of_a_kind * kinds) pass.alike = alike;
}

/// A tile's number along each axis, and a number that it shares with the tiles that are alike.
struct TilePlace {
  TilePlace(const Stage& root, const Pass& pass, int64_t tile) : numbers(root.rank, 0) {
    for (int i = root.order.size() - 1; i >= 0; --i) {
      const int64_t axis = root.order[i];
      if (axis >= root.rank || pass.tile[axis] >= root.extents[axis]) continue;
      const int64_t count = ceil_div(root.extents[axis], pass.tile[axis]);
      const int64_t number = numbers[axis] = tile % count;
      const Range alike = pass.alike[axis];
      kind =
          kind * (count - alike.size() + 1) + number - std::clamp<int64_t>(number - alike.begin, 0, alike.size() - 1);
      tile /= count;
    }
  }

  Dims numbers;
  int64_t kind = 0;
};

}  // namespace pleat::detail
