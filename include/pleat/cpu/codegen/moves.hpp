// The copies that make a box of a pad or of a regroup.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/core/border.hpp>
#include <pleat/cpu/codegen/region.hpp>

namespace pleat::PLEAT_DETAIL {

/// Cuts the box, from `axis` on, into the pieces within which the source moves evenly.
inline void pad_box(Emitter& out, const Stage& stage, const Region& from, Address constant, const Region& to, Box box,
                    int axis = 0) {
  if (axis == stage.rank) return copy_box(out, from, to, box, stage.type);
  Region piece = from;
  for (Range rest = box[axis]; rest.size() > 0; rest.begin = box[axis].end) {
    const BorderRun run =
        border_run(stage.mode, stage.operand_extents[axis], rest.begin - stage.before[axis], rest.size());
    box[axis] = {rest.begin, rest.begin + run.count};
    piece.steps[axis] = from.steps[axis] * run.step;
    piece.origin = from.origin + from.steps[axis] * (run.start - rest.begin * run.step);
    if (run.start < 0) {
      fill_box(out, constant, to, box, stage.type);
    } else {
      pad_box(out, stage, piece, constant, to, box, axis + 1);
    }
  }
}

/// Cuts the range of the merged axis into boxes of its parts.
inline void regroup_box(Emitter& out, const Stage& stage, const Region& from, Region to, Box box) {
  const DimsRef merged = merged_extents(stage);
  const Dims strides = row_major_strides(merged);
  const int64_t step = to.steps.erase(stage.axis);
  Range flat = box.erase(stage.axis);
  for (int i = 0; i < length(merged); ++i) {
    to.steps.insert(stage.axis + i, step * strides[i]);
    box.insert(stage.axis, {});
  }
  while (flat.size() > 0) {
    int level = 0;
    while (flat.begin % strides[level] != 0 || flat.size() < strides[level]) ++level;
    for (int i = 0; i < length(merged); ++i) {
      const int64_t index = flat.begin / strides[i] % merged[i];
      const int64_t count = i < level   ? 1
                            : i > level ? merged[i]
                                        : std::min(merged[i] - index, flat.size() / strides[i]);
      box[stage.axis + i] = {index, index + count};
    }
    copy_box(out, from, to, box, stage.type);
    flat.begin += box[stage.axis + level].size() * strides[level];
  }
}

}  // namespace pleat::PLEAT_DETAIL
