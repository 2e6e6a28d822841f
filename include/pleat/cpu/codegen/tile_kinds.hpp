// Finds the tiles of a nest that do the same work at other addresses, which are most of those that meet no border, and
// how far those addresses move from one tile to the next.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/cpu/codegen/bases.hpp>
#include <pleat/cpu/schedule/demands.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class TileKinds {
 public:
  TileKinds(const LoopNest& nest, LoopProgram& program)
      : stages_(nest.stages), nest_(nest), root_(stages_[nest.roots[0]]), program_(program), demands_(stages_.size()) {}

  /// Sets the program's axes and cursors.
  void find() {
    for (const int id : nest_.members)
      for_each_cursor(id, [&](int base, int buffer, const auto& /*motion*/) {
        program_.cursors.push_back({base, buffer, {}});
      });
    for (int i = root_.schedule.order.size() - 1; i >= 0; --i) {
      const auto axis = static_cast<int>(root_.schedule.order[i]);
      if (axis >= root_.rank || nest_.tile[axis] >= root_.extents[axis]) continue;
      const int64_t count = ceil_div(root_.extents[axis], nest_.tile[axis]);
      const bool is_even = follow_shifts(axis);
      program_.axes.push_back({axis, count, is_even ? inner_tiles(axis, count) : Range{0, 1}, dealing_along(axis)});
      Cursor* cursor = program_.cursors.data();
      for (const int id : nest_.members) {
        for_each_cursor(id, [&](int /*base*/, int /*buffer*/, const auto& motion) {
          cursor++->motion.push_back(is_even && shifts_[id] ? motion() : 0);
        });
      }
    }
  }

 private:
  /// No program of so many kinds of tile would be short enough.
  static constexpr int64_t most_kinds = 1024;

  Dealing dealing_along(int axis) const {
    if (!nest_.is_in_blocks()) return Dealing::apart;
    if (axis == (*nest_.sides)[0]) return Dealing::rows;
    if (axis == (*nest_.sides)[1]) return Dealing::columns;
    for (size_t i = 0; i < nest_.roots.size(); ++i) {
      if (nest_.axis_of_root(i, axis) >= stages_[nest_.roots[i]].rank) return Dealing::together;
    }
    return Dealing::apart;
  }

  /// Calls `use` with the base and the buffer of each of a stage's cursors, and a function that gives its motion.
  void for_each_cursor(int id, const auto& use) const {
    const Stage& stage = stages_[id];
    const StageBases bases(program_, id);
    use(bases.position(), Cursor::number, [&] { return dot(position_strides(stage), *shifts_[id]); });
    if (const int kept = nest_.tilings[id].kept_operand; kept != StageTiling::absent)
      use(bases.kept_position(), Cursor::number, [&] { return dot(position_strides(stage, kept), *shifts_[id]); });
    if (stage.stored())
      use(bases.results(), stage.schedule.buffer,
          [&] { return dot(stage.schedule.strides, *shifts_[id]) * size_of(stage.type); });
    for (int i = 0; i < std::ssize(stage.operands); ++i) {
      const Stage& source = stages_[stage.operands[i].source];
      if (!source.stored()) continue;
      use(bases.operand(i), source.schedule.buffer, [&] {
        return dot(*shift_of_operand(id, i), memory_steps(stages_, stage.operands[i])) * size_of(source.type);
      });
    }
  }

  /// If a stage is a join that the tiles move along, the operand within which the alike ones lie. That is the longest.
  std::optional<int> followed_part(int id) const {
    const Stage& stage = stages_[id];
    if (stage.kind != StageKind::join || (*shifts_[id])[stage.axis] == 0) return std::nullopt;
    return static_cast<int>(std::ranges::max_element(stage.spans, {}, &Range::size) - stage.spans.begin());
  }

  std::optional<Dims> shift_of_operand(int id, int operand) const {
    return stages_[id].kind == StageKind::join ? shifts_[id] : shift_of_reads(stages_[id], operand, *shifts_[id]);
  }

  /// Finds how far each stage's box moves for a tile along `axis`. Returns false if some box changes its shape instead.
  bool follow_shifts(int axis) {
    shifts_.assign(stages_.size(), std::nullopt);
    for (size_t i = 0; i < nest_.roots.size(); ++i) {
      const Stage& root = stages_[nest_.roots[i]];
      const int own = nest_.axis_of_root(i, axis);
      Dims& shift = shifts_[nest_.roots[i]].emplace(scaled(step_along(root, own), nest_.tile[axis]));
      if (own >= root.rank) shift[root.rank - 1] = part_stride(root, own);
    }
    for (auto id = nest_.members.rbegin(); id != nest_.members.rend(); ++id) {
      const Stage& stage = stages_[*id];
      if (!shifts_[*id]) continue;
      const std::optional<int> part = followed_part(*id);
      for (int i = 0; i < std::ssize(stage.operands); ++i) {
        if (part.value_or(i) != i) continue;
        const std::optional<Dims> reads = shift_of_operand(*id, i);
        if (!reads) return false;
        const Access& access = stage.operands[i];
        if (stages_[access.source].stored()) continue;
        const Dims shift = displacement(access, *reads);
        if (shifts_[access.source].value_or(shift) != shift) return false;
        shifts_[access.source] = shift;
      }
    }
    return true;
  }

  /// The tiles along `axis` in which no stage meets a border that it moves toward. The last is never among them: it may
  /// be smaller, and the tile that it prefetches lies elsewhere.
  Range inner_tiles(int axis, int64_t count) {
    const auto is_inner = [&](int64_t index) {
      Box slab = whole_box(root_.shape());
      slab[axis] = {index * nest_.tile[axis], (index + 1) * nest_.tile[axis]};
      demand_tile(nest_, slab, demands_);
      return std::all_of(nest_.members.begin(), nest_.members.end(), [&](int id) {
        const Stage& stage = stages_[id];
        const Box& box = demands_[id].box;
        if (!demands_[id].any || !shifts_[id]) return !demands_[id].any;
        const std::optional<int> part = followed_part(id);
        return part ? overlap(box[stage.axis], stage.spans[*part]) == box[stage.axis]
                    : is_clear_of_borders(stage, box, *shifts_[id]);
      });
    };
    Range inner{0, count - 1};
    const auto is_open = [&] { return inner.size() > 1 && count - inner.size() < most_kinds; };
    while (is_open() && !is_inner(inner.begin)) ++inner.begin;
    while (is_open() && !is_inner(inner.end - 1)) --inner.end;
    return is_open() ? inner : Range{0, 1};
  }

  const Stages& stages_;
  const LoopNest& nest_;
  const Stage& root_;
  LoopProgram& program_;
  std::vector<Demand> demands_;
  std::vector<std::optional<Dims>> shifts_;  // of each stage's box, if alike tiles need it
};

}  // namespace pleat::PLEAT_DETAIL
