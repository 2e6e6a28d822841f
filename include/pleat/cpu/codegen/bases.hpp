// Numbers the bases of a loop program.
#pragma once

#include <pleat/cpu/codegen/sweep.hpp>
#include <pleat/cpu/program.hpp>
#include <pleat/cpu/schedule/loop_nest.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// The scratch that all stages share: the partial results of a reduction along its taps, and a packing buffer for each
/// array of a sweep.
inline constexpr int partials_base = Address::first_free;
inline constexpr int first_packing_base = partials_base + 1;
inline constexpr int first_stage_base = first_packing_base + Sweep::capacity;

/// The bases of one stage.
struct StageBases {
  StageBases(const LoopProgram& program, int id) : first(program.first_bases[id]) {}

  /// Its box in scratch, or if it is stored, a cursor in its buffer.
  int results() const { return first; }
  /// A cursor that numbers the points of its box in row-major order, which tells one box from another.
  int position() const { return first + 1; }
  /// Scratch for results that are not final: those of one chunk, of one phase, of a product, or before streaming.
  int spare() const { return first + 2; }
  /// A product's packed operands. The right one is `kept` if it outlives the box.
  int left() const { return first + 3; }
  int right() const { return first + 4; }
  int kept() const { return first + 5; }
  /// A cursor like `position`, which tells one part of the kept operand from another.
  int kept_position() const { return first + 6; }
  /// An online softmax's weights.
  int weights() const { return first + 7; }
  /// The intervals that tell whether a mask hides a chunk.
  int bounds() const { return first + 8; }
  /// A cursor in the buffer of a stored operand.
  int operand(int index) const { return first + 9 + index; }

  int first;
};

inline void number_bases(const LoopNest& nest, LoopProgram& program) {
  program.first_bases.assign(nest.stages.size() + 1, first_stage_base);
  for (const int id : nest.members) {
    program.first_bases[id] = program.first_bases.back();
    program.first_bases.back() = StageBases(program, id).operand(static_cast<int>(nest.stages[id].operands.size()));
  }
}

/// Strides that number a stage's results. With an `operand`, they ignore the axes along which that does not move.
inline Dims position_strides(const Stage& stage, int operand = StageTiling::absent) {
  Dims strides = row_major_strides(stage.shape());
  for (int axis = 0; axis < stage.rank && operand != StageTiling::absent; ++axis) {
    if (!stage.operands[operand].moves_along(axis)) strides[axis] = 0;
  }
  return strides;
}

/// The contents of the scratch at `base` for a box, whose points `strides` number from the cursor `position`.
inline Contents contents_of(int base, const Box& box, int position, const Dims& strides) {
  Contents contents{base, {position, 0}, {position, 0}};
  for (int axis = 0; axis < strides.size(); ++axis) {
    contents.first.offset += box[axis].begin * strides[axis];
    contents.last.offset += (box[axis].end - 1) * strides[axis];
  }
  return contents;
}

}  // namespace pleat::PLEAT_DETAIL
