// Polyphase folds. With a step of `s`, tap `j s + r` of window `w` lands on `(w + j) s + r`. So the fold is one without
// a step, over `w` and `j`, and the phase `r` is an axis like any other. If windows do not overlap, no fold is left.
//
//   before:  y[8 w + a] += x[w, a]
//   after:   t[w + j, r] += x[w, 8 j + r];   y[8 k + r] = t[k, r]
//
// The stages that read `y` get the two axes as well, where they can, and then `y` is never made.
#pragma once

#include <cstdint>
#include <optional>
#include <pleat/ir/bounds.hpp>
#include <pleat/passes/box_folds.hpp>
#include <pleat/passes/polyphase_layout.hpp>

namespace pleat::PLEAT_DETAIL {

class PolyphaseFold {
 public:
  explicit PolyphaseFold(Builder& builder) : builder_(builder) {}

  std::optional<Access> rewrite(const Stage& stage) {
    for (const Access& access : stage.operands) {
      const std::optional<int> axis = merged_axis(stage, access);
      if (!axis) continue;
      const Stage split = with_both_axes(stage, *axis, merged_extents(builder_.stages[access.source])[1]);
      const std::optional<Access> rewritten = rewrite(split);
      const Access results = rewritten ? *rewritten : builder_.add(split);
      return *axis >= stage.rank || stage.stored() ? results : merged(results, stage.type, split.shape(), *axis);
    }
    return stage.kind == StageKind::fold && !is_long_box(stage, builder_.target) ? in_phases(stage) : std::nullopt;
  }

 private:
  /// With a shorter step, the phases do not fill vectors unless they come from a signal.
  static constexpr int64_t long_step = 8;

  std::optional<Access> in_phases(const Stage& stage) {
    const auto [axis, step, dilation] = stage.foldings[0];
    const int64_t taps = stage.taps();
    if (step == 1 || dilation > 1 || step > taps || (step < long_step && taps % step != 0)) return std::nullopt;

    Stage fold = stage;
    Access& windows = fold.operands[0];
    windows = with_zeros(builder_, windows, fold, fold.operand_extents, fold.rank, round_up(taps, step));
    const Dims tap = windows.steps.back();
    windows.steps.back() = scaled(tap, step);
    windows.steps.insert(windows.steps.begin() + axis + 1, tap);
    fold.operand_extents.back() = ceil_div(taps, step);
    fold.operand_extents.insert(axis + 1, step);
    fold.extents = fold.operand_extents;
    fold.extents[axis] += fold.extents.back() - 1;
    fold.foldings[0].step = 1;
    ++fold.rank;

    Access phases = windows;
    if (taps == step) {
      phases.steps.pop_back();
    } else {
      const bool is_narrow = step < 2 * builder_.target.vector_width;
      const std::optional<Access> aligned = is_narrow ? PolyphaseLayout::windows_of(builder_, fold) : std::nullopt;
      if (!aligned && step < long_step) return std::nullopt;
      windows = aligned.value_or(windows);
      phases = builder_.add(fold);
    }
    Dims shape = stage.shape();
    shape[axis] = fold.extents[axis] * step;
    return with_zeros(builder_, merged(phases, stage.type, fold.shape(), axis), stage, shape, axis,
                      stage.extents[axis]);
  }

  /// What `read` gives over `shape`, with `axis` and the next as one.
  Access merged(Access read, DType type, const Dims& shape, int axis) {
    if (read.steps[axis] == scaled(read.steps[axis + 1], shape[axis + 1])) {
      read.steps.erase(read.steps.begin() + axis);
      return read;
    }
    Stage regroup{.kind = StageKind::regroup,
                  .type = type,
                  .extents = shape,
                  .rank = shape.size() - 1,
                  .operands = {read},
                  .operand_extents = shape,
                  .axis = axis};
    regroup.extents.erase(axis + 1);
    regroup.extents[axis] *= shape[axis + 1];
    return builder_.add(regroup);
  }

  /// Whether a regroup is better made than the rows of other operands are taken apart.
  bool interleaves_planes(const Stage& regroup) const {
    return merged_extents(regroup)[1] <= builder_.target.interleaved_planes &&
           memory_steps(builder_.stages, regroup.operands[0])[regroup.axis + 1] != 1;
  }

  /// The axis of a stage that goes along the whole of two merged axes of an operand, if it could be two as well.
  std::optional<int> merged_axis(const Stage& stage, const Access& access) const {
    const Stage& source = builder_.stages[access.source];
    if (source.kind != StageKind::regroup || source.operand_extents.size() != source.rank + 1) return std::nullopt;
    if (stage.is_map() && stage.operands.size() > 1 && interleaves_planes(source)) return std::nullopt;
    // The access of a stage that merges axes has other axes than the stage.
    if (stage.merges_axes() && stage.operand_extents.size() > stage.rank) return std::nullopt;
    const std::optional<int> axis = walker_of(access, source.axis);
    if (!axis || stage.extents[*axis] != source.extents[source.axis]) return std::nullopt;
    const bool is_special = stage.kind == StageKind::pad
                                ? stage.before[*axis] != 0 || stage.operand_extents[*axis] != stage.extents[*axis]
                            : stage.kind == StageKind::fold ? *axis == stage.foldings[0].axis || *axis == stage.rank
                                                            : stage.works_along_axis() && *axis == stage.axis;
    return is_special ? std::nullopt : axis;
  }

  /// The stage with `axis` as two, of which the second has `phases` indices.
  Stage with_both_axes(const Stage& whole, int axis, int64_t phases) const {
    Stage stage = whole;
    for (Access& access : stage.operands) {
      const Stage& source = builder_.stages[access.source];
      const bool skips_regroup = merged_axis(whole, access) == axis && merged_extents(source)[1] == phases;
      access.steps.insert(access.steps.begin() + axis, scaled(access.steps[axis], phases));
      if (!skips_regroup) continue;
      access.origin.insert(source.axis, 0);
      for (Dims& step : access.steps) step.insert(source.axis, 0);
      access.steps[axis] = unit_step(access.origin.size(), source.axis);
      access = compose(access, source.operands[0]);
    }
    for (Dims* extents : {&stage.extents, &stage.operand_extents}) {
      if (!extents->empty()) extents->insert(axis, std::exchange((*extents)[axis], phases) / phases);
    }
    if (stage.kind == StageKind::pad) stage.before.insert(axis, 0);
    if (stage.stored()) stage.schedule.strides.insert(axis, stage.schedule.strides[axis] * phases);
    for (Folding& folding : stage.foldings) folding.axis += folding.axis > axis ? 1 : 0;
    stage.axis += stage.axis > axis ? 1 : 0;
    stage.rank += axis < stage.rank ? 1 : 0;
    stage.schedule.order = {};
    for (const int64_t old : whole.schedule.order) {
      if (old == axis) stage.schedule.order.push_back(axis);
      stage.schedule.order.push_back(old + (old >= axis ? 1 : 0));
    }
    return stage;
  }

  Builder& builder_;
};

inline std::optional<Access> polyphase_folds(Builder& builder, const Stage& stage) {
  return PolyphaseFold(builder).rewrite(stage);
}

}  // namespace pleat::PLEAT_DETAIL
