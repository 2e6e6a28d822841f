// A stage that a pad or a join would only copy is computed where the copy would put it.
#pragma once

#include <optional>
#include <pleat/cpu/schedule/loop_nest.hpp>
#include <pleat/passes/transposition.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// The axis along which a join or a pad puts pixels together from their channels, if its results have these strides.
/// Channels would go an element at a time, so they are collected as planes, and then interleaved.
inline std::optional<int> assembled_channels(const Stage& stage, DimsRef strides, int64_t unit = 1) {
  for (int axis = 0; axis < stage.rank; ++axis) {
    const int64_t channels = stage.extents[axis];
    if (strides[axis] != unit || channels < 2 || channels > 4) continue;
    const bool is_assembled =
        stage.kind == StageKind::join
            ? axis == stage.axis && (std::ssize(stage.operands) == channels || size_of(stage.type) == 1)
            : stage.before[axis] != 0 || stage.operand_extents[axis] < channels;
    if (is_assembled) return axis;
  }
  return std::nullopt;
}

/// Whether an access gives each of its points an element of its own, and at most permutes and shifts the axes.
inline bool only_shifts(const Access& access, const Box& box) {
  Dims walkers = access.no_step();
  for (int axis = 0; axis < box.size(); ++axis) {
    if (box[axis].size() == 1) continue;
    const std::optional<int> own = unit_axis(access.steps[axis]);
    if (!own || ++walkers[*own] > 1) return false;
  }
  return true;
}

/// Whether the vectors of an operand's source would be adjacent among the stage's results.
inline bool suits_layout(const Stage& stage, const Access& access, const Stage& source) {
  const Dims strides = stage.stored() ? stage.schedule.strides : dense_strides(stage, stage.extents);
  const std::optional<int> channels = assembled_channels(stage, strides);
  const int64_t unit = channels ? stage.extents[*channels] : 1;
  for (int axis = 0; axis < stage.rank; ++axis) {
    if (strides[axis] == unit && unit_axis(access.steps[axis]) == source.inner_axis()) return true;
  }
  return false;
}

inline void place_in_readers(LoopNest& nest) {
  const std::vector<int> reads = count_reads(nest.stages);
  for (const int id : nest.members) {
    const Stage& stage = nest.stages[id];
    if ((stage.kind != StageKind::pad && stage.kind != StageKind::join) || nest.tilings[id].deferred) continue;
    for (int i = 0; i < std::ssize(stage.operands); ++i) {
      const Access& access = stage.operands[i];
      const Stage& source = nest.stages[access.source];
      StageTiling& tiling = nest.tilings[access.source];
      // Away from its borders, a pad of a pad or of a regroup is not copied at all.
      const bool may_borrow =
          stage.kind == StageKind::pad && (source.kind == StageKind::pad || source.kind == StageKind::regroup);
      if (may_borrow || source.makes_whole_lines() || source.stored() || source.rank == 0 || reads[access.source] > 1 ||
          tiling.loop != nest.tilings[id].loop)
        continue;
      tiling.is_in_reader =
          only_shifts(access, operand_box(stage, i, whole_box(stage.extents))) && suits_layout(stage, access, source);
    }
  }
}

}  // namespace pleat::PLEAT_DETAIL
