// A fold with a step, in phases: tap `j * step + r` of window `w` lands on `(w + j) * step + r`. So it is a fold
// without a step over `w` and `j`, and the phase `r` is an axis like any other.
//
// Where the windows are computed from a signal, `w` and `r` together run along that signal. This file lays the stages
// in between out in the same way, so that vectors run along the signal too, and nothing is gathered or interleaved.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/plan/folds.hpp>
#include <pleat/plan/reductions.hpp>
#include <pleat/plan/short_rows.hpp>

namespace pleat::detail {

class Phases {
 public:
  /// Makes the fold read such stages, if that is possible. Its phases are the axis after that of its windows.
  static bool align(Stages& stages, Stage& fold) {
    Stages trial = stages;
    Phases phases(trial, fold.foldings[0].axis);
    const std::optional<Access> windows = phases.aligned(fold.operands[0], fold.operand_extents);
    if (!windows || !phases.found_signal_) return false;
    fold.operands[0] = *windows;
    stages = std::move(trial);
    return true;
  }

 private:
  Phases(Stages& stages, int window) : stages_(stages), window_(window), phase_(window + 1) {}

  /// An access with the values of `read` over `extents`, whose source has each window's phases after the last one's.
  std::optional<Access> aligned(const Access& read, const Dims& extents) {
    const Stage source = stages_[read.source];
    const Dims steps = memory_steps(read, source.stored() ? source.strides : dense_strides(source, source.extents));
    if (steps[window_] == 0 && steps[phase_] == 0) return read;
    if (steps[window_] == extents[phase_] && steps[phase_] == 1) return found_signal_ = true, read;
    if (source.size() < product(extents)) return spread(stages_, read, extents, {window_, phase_}, 2);
    if (source.kind == StageKind::fold) return aligned_fold(source, read, extents);
    return source.kind == StageKind::compute && !source.reduces() ? aligned_map(source, read, extents) : std::nullopt;
  }

  std::optional<Access> aligned_map(Stage map, const Access& read, const Dims& extents) {
    map.operands = compose(read, map.operands);
    map.extents = extents;
    map.rank = extents.size();
    return add_aligned(map, extents);
  }

  /// The fold of other axes.
  std::optional<Access> aligned_fold(const Stage& fold, const Access& read, const Dims& extents) {
    const std::optional<Refolded> own = Refolded::of(fold, read, extents, {window_, phase_});
    std::optional<Access> result = own ? add_aligned(own->fold, own->fold.operand_extents) : std::nullopt;
    if (result) result->origin = own->first;
    return result;
  }

  /// Adds a stage that has the axes of its reader.
  std::optional<Access> add_aligned(Stage stage, const Dims& operand_extents) {
    for (Access& access : stage.operands) {
      const std::optional<Access> operand = aligned(access, operand_extents);
      if (!operand) return std::nullopt;
      access = *operand;
    }
    return add_stage(stages_, stage);
  }

  Stages& stages_;
  int window_;
  int phase_;
  bool found_signal_ = false;
};

}  // namespace pleat::detail
