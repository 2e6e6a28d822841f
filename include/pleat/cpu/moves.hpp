// The stages that only move or make data, each for one box.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <pleat/core/border.hpp>
#include <pleat/cpu/copy.hpp>
#include <pleat/cpu/scratch.hpp>
#include <pleat/plan/boxes.hpp>
#include <pleat/plan/stage.hpp>

namespace pleat::detail {

/// Where the points of some part of a stage are in memory.
struct Region {
  std::byte* data = nullptr;
  int64_t origin = 0;  // the offset that the point at zero would have, though it may lie outside the part
  Dims steps;          // in bytes

  std::byte* first_of(const Box& box) const {
    int64_t offset = origin;
    for (int axis = 0; axis < steps.size(); ++axis) offset += box[axis].begin * steps[axis];
    return data + offset;
  }

  /// From the lowest byte of a box's elements to just past the start of its highest.
  Range addresses_of(const Box& box) const {
    const Range offsets = reach("", Dims(extents_of(box).first(steps.size())), steps);
    const auto first = reinterpret_cast<intptr_t>(first_of(box));
    return {first + offsets.begin, first + offsets.end};
  }

  Region through(const Access& access) const {
    return {data, origin + dot(access.origin, steps), memory_steps(access, steps)};
  }
};

/// Room for a box of a stage, in the stage's order, in an array of `extents`.
inline Region region_in(Scratch& memory, const Stage& stage, const Box& box, DimsRef extents, int64_t copies = 1) {
  Region region{memory.reserve(copies * product(extents) * size_of(stage.type)), 0,
                scaled(dense_strides(stage, extents), size_of(stage.type))};
  for (int axis = 0; axis < stage.rank; ++axis) region.origin -= box[axis].begin * region.steps[axis];
  return region;
}

inline Region dense_region(const Stage& stage, const Box& box, Scratch& memory, int64_t copies = 1) {
  Dims extents = extents_of(box);
  if (stage.rank > 1 && stage.order.back() < stage.rank) {
    // Aligned rows halve the cost of a load. Nothing runs on from one row of a pad into the next anyway.
    int64_t& row = extents[stage.order.back()];
    if (round_up(row, lanes) - row <= row / (stage.kind == StageKind::pad ? 4 : 8)) row = round_up(row, lanes);
  }
  return region_in(memory, stage, box, extents, copies);
}

inline void copy_box(const Region& from, const Region& to, const Box& box, DType type, Stores stores = Stores::cached) {
  Loops<2> loops;
  for (int axis = 0; axis < to.steps.size(); ++axis)
    loops.push_back({box[axis].size(), {from.steps[axis], to.steps[axis]}});
  Copier(loops, size_of(type), stores)(from.first_of(box), to.first_of(box));
}

inline constexpr std::array<Word, reduction_constants> zero_words{};

/// `element` holds the bits of one element. A tape may read it again, so it must last as long as the pass does.
inline void fill_box(const Word& element, const Region& to, const Box& box, DType type) {
  copy_box({reinterpret_cast<std::byte*>(const_cast<Word*>(&element)), 0, Dims(to.steps.size(), 0)}, to, box, type);
}

inline void count_into(const Region& to, Range range) {
  using Counts = Vector<int64_t, lanes / 2>;
  std::byte* const data = to.data;
  const int64_t origin = to.origin;
  const int64_t step = to.steps[0];
  Counts counts{};
  for (int lane = 0; lane < lanes / 2; ++lane) counts[lane] = lane;
  for (; step == sizeof(int64_t) && range.size() >= lanes / 2; range.begin += lanes / 2)
    write(data + (origin + range.begin * step), counts + range.begin);
  for (int64_t index = range.begin; index < range.end; ++index) write(data + (origin + index * step), index);
}

/// Cuts the box, from `axis` on, into the pieces within which the source moves evenly.
inline void pad_box(const Stage& stage, const Region& from, const Word& constant, const Region& to, Box box,
                    int axis = 0) {
  if (axis == stage.rank) return copy_box(from, to, box, stage.type);
  Region piece = from;
  for (Range rest = box[axis]; rest.size() > 0; rest.begin = box[axis].end) {
    const BorderRun run =
        border_run(stage.mode, stage.operand_extents[axis], rest.begin - stage.before[axis], rest.size());
    box[axis] = {rest.begin, rest.begin + run.count};
    piece.steps[axis] = from.steps[axis] * run.step;
    piece.origin = from.origin + from.steps[axis] * (run.start - rest.begin * run.step);
    if (run.start < 0) {
      fill_box(constant, to, box, stage.type);
    } else {
      pad_box(stage, piece, constant, to, box, axis + 1);
    }
  }
}

/// Cuts the range of the merged axis into boxes of its parts.
inline void regroup_box(const Stage& stage, const Region& from, Region to, Box box) {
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
    copy_box(from, to, box, stage.type);
    flat.begin += box[stage.axis + level].size() * strides[level];
  }
}

}  // namespace pleat::detail
