// Where the points of a stage are in memory, and the copies between such places.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <pleat/cpu/codegen/copy.hpp>
#include <pleat/ir/bounds.hpp>

namespace pleat::PLEAT_DETAIL {

struct Region {
  Address origin{};  // of the point at zero, which may itself lie outside the memory
  Dims steps;        // in bytes

  Address first_of(const Box& box) const {
    int64_t offset = 0;
    for (int axis = 0; axis < steps.size(); ++axis) offset += box[axis].begin * steps[axis];
    return origin + offset;
  }

  Region through(const Access& access) const {
    return {origin + dot(access.origin, steps), memory_steps(access, steps)};
  }

  /// The reverse, within a box in which the access only permutes and shifts.
  Region back_through(const Access& access, const Box& box) const {
    Region source{first_of(box), access.no_step()};
    for (int axis = 0; axis < box.size(); ++axis) {
      if (box[axis].size() > 1) add_scaled(source.steps, access.steps[axis], steps[axis]);
    }
    source.origin.offset -= source.first_of(image(access, box)).offset - source.origin.offset;
    return source;
  }
};

/// Room at `base` for some `copies` of a box of a stage, in the stage's order, in an array of `extents`.
inline Region region_in(Emitter& out, int base, const Stage& stage, const Box& box, DimsRef extents,
                        int64_t copies = 1) {
  Region region{out.reserve(base, copies * product(extents) * size_of(stage.type)),
                scaled(dense_strides(stage, extents), size_of(stage.type))};
  for (int axis = 0; axis < stage.rank; ++axis) region.origin.offset -= box[axis].begin * region.steps[axis];
  return region;
}

/// The same with a plane for each index of one axis.
inline Region planes_in(Emitter& out, int base, const Stage& stage, const Box& box, int axis) {
  Dims plane = extents_of(box);
  const int64_t planes = std::exchange(plane[axis], 1);
  Box first = box;
  first[axis] = {0, 1};
  Region region = region_in(out, base, stage, first, plane, planes);
  region.steps[axis] = product(plane) * size_of(stage.type);
  region.origin.offset -= box[axis].begin * region.steps[axis];
  return region;
}

/// Aligned rows halve the cost of a load, so long ones get some slack. A row of pixels includes their channels.
inline Region dense_region(Emitter& out, int base, const Stage& stage, const Box& box, int64_t copies = 1) {
  Dims extents = extents_of(box);
  if (stage.rank > 1 && stage.inner_axis() < stage.rank) {
    Dims axes;
    for (const int64_t axis : stage.schedule.order) {
      if (axis < stage.rank) axes.push_back(axis);
    }
    const int64_t channels = stage.rank > 2 && extents[axes.back()] <= 4 ? extents[axes.pop_back()] : 1;
    const int64_t unit = vector_bytes / std::gcd<int64_t>(vector_bytes, channels * std::min(size_of(stage.type), 4));
    // Nothing runs on from one row of a pad into the next anyway.
    int64_t& row = extents[axes.back()];
    // A map may go through short rows as one, but not across slack.
    const bool runs_on = stage.is_map() && row == stage.extents[axes.back()] && row < 8 * unit;
    if (!runs_on && round_up(row, unit) - row <= row / (stage.kind == StageKind::pad ? 4 : 8))
      row = round_up(row, unit);
  }
  return region_in(out, base, stage, box, extents, copies);
}

inline void copy_box(Emitter& out, const Region& from, const Region& to, const Box& box, DType type,
                     CopyKind kind = CopyKind::plain) {
  Loops<2> loops;
  bool is_there = from.first_of(box) == to.first_of(box);
  for (int axis = 0; axis < to.steps.size(); ++axis) {
    loops.push_back({box[axis].size(), {from.steps[axis], to.steps[axis]}});
    is_there = is_there && (from.steps[axis] == to.steps[axis] || box[axis].size() == 1);
  }
  if (!is_there) Copier(loops, size_of(type), kind).emit(out, from.first_of(box), to.first_of(box));
}

inline void fill_box(Emitter& out, Address element, const Region& to, const Box& box, DType type) {
  copy_box(out, {element, Dims(to.steps.size(), 0)}, to, box, type);
}

/// An element that is zero, or the constants of a plain sum.
inline Address zero_words() {
  static constexpr std::array<Word, reduction_constants> words{};
  return Address::of(words.data());
}

}  // namespace pleat::PLEAT_DETAIL
