// A stage's loops as memory sees them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <pleat/ir/stage.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// The step in elements along each axis of a stage, for each operand and then for the result if that is stored.
class LoopSteps {
 public:
  LoopSteps(const Stages& stages, const Stage& stage) : stage_(stage) {
    steps_.reserve(stage.operands.size() + 1);
    for (const Access& access : stage.operands) {
      Dims steps = memory_steps(stages, access);
      // A merged axis counts as its densest part that moves.
      while (steps.size() > stage.extents.size()) {
        const int64_t outer = steps.erase(stage.axis);
        int64_t& inner = steps[stage.axis];
        if (outer != 0 && (inner == 0 || std::abs(outer) < std::abs(inner))) inner = outer;
      }
      steps_.push_back(steps);
    }
    if (stage.stored()) {
      steps_.push_back(stage.schedule.strides);
      steps_.back().resize(stage.extents.size(), 0);
    }
  }

  const std::vector<Dims>& all() const { return steps_; }
  const Dims& of(int operand) const { return steps_[operand]; }

  /// Whether the elements of every array are adjacent along `axis`.
  bool is_adjacent(int axis) const {
    return std::all_of(steps_.begin(), steps_.end(), [&](const Dims& steps) { return steps[axis] == 1; });
  }

  /// The points in one evenly spaced run that starts along `axis` and goes on through other axes.
  int64_t run_from(int axis) const {
    int64_t run = stage_.extents[axis];
    for (int round = 0; round < stage_.extents.size(); ++round) {
      for (int outer = 0; outer < stage_.extents.size(); ++outer) {
        if (outer != axis && continues(axis, run, outer)) run *= stage_.extents[outer];
      }
    }
    return std::max<int64_t>(run, 1);
  }

  int64_t widest_step(int axis) const {
    int64_t widest = 0;
    for (const Dims& steps : steps_) widest = std::max(widest, std::abs(steps[axis]));
    return widest;
  }

  /// A measure that is larger for an axis whose loop belongs further out.
  int64_t distance(int axis) const {
    if (stage_.stored() && axis < stage_.rank) return std::abs(stage_.schedule.strides[axis]);
    // An axis that no operand has, such as that of a `stack`, stays outside the next.
    if (const int next = axis + 1; next < stage_.rank && is_assembled() && widest_step(axis) == 0)
      return std::min(distance(next), max_elements / stage_.extents[next]) * stage_.extents[next];
    // With its taps outermost, a window-sized stage is a stack of shifted copies of the plane.
    return widest_step(axis) + (axis < stage_.rank && is_tap(axis) ? max_elements : 0);
  }

 private:
  bool is_assembled() const { return stage_.kind == StageKind::join || stage_.kind == StageKind::pad; }

  /// Whether `outer` continues where `count` steps along `inner` end.
  bool continues(int inner, int64_t count, int outer) const {
    bool moves = false;
    for (const Dims& steps : steps_) {
      if (steps[outer] != steps[inner] * count && steps[outer] != 0) return false;
      moves = moves || steps[outer] != 0;
    }
    return moves && (inner < stage_.rank) == (outer < stage_.rank);
  }

  /// Whether, in some operand, `axis` goes over the same elements as a longer axis.
  bool is_tap(int axis) const {
    const bool grows = stage_.kind == StageKind::pad || stage_.kind == StageKind::fold;
    const Dims& extents = grows ? stage_.operand_extents : stage_.extents;
    for (const Dims& steps : steps_) {
      for (int other = 0; other < stage_.rank; ++other) {
        const int64_t own = std::abs(steps[axis]);
        const int64_t theirs = std::abs(steps[other]);
        if (extents[other] > extents[axis] && theirs < own * extents[axis] && own < theirs * extents[other])
          return true;
      }
    }
    return false;
  }

  const Stage& stage_;
  std::vector<Dims> steps_;
};

}  // namespace pleat::PLEAT_DETAIL
