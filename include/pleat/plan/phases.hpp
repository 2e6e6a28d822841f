// A fold with a step, in phases: tap `j * step + r` of window `w` lands on `(w + j) * step + r`. So it is a fold
// without a step over `w` and `j`, and the phase `r` is an axis like any other.
//
// Where the windows are computed from a signal, `w` and `r` together run along that signal. This file lays the stages
// in between out in the same way, so that vectors run along the signal too, and nothing is gathered or interleaved.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/plan/reductions.hpp>

namespace pleat::detail {

class Phases {
 public:
  /// Makes the fold read such stages, if that is possible. Its phases are the axis after that of its windows.
  static bool align(Stages& stages, Stage& fold) {
    Stages trial = stages;
    Phases phases(trial, fold.folding.axis);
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
    if (source.size() < product(extents)) return spread(read, extents);
    if (source.kind == StageKind::fold) return refolded(source, read, extents);
    return source.kind == StageKind::compute && !source.reduces() ? over(extents, source, read, extents) : std::nullopt;
  }

  /// The stage again, with the axes of its reader.
  std::optional<Access> over(const Dims& extents, Stage stage, const Access& read, const Dims& operand_extents) {
    for (Access& access : stage.operands) {
      const std::optional<Access> operand = aligned(compose(read, access), operand_extents);
      if (!operand) return std::nullopt;
      access = *operand;
    }
    const Dims taps = stage.extents.from(stage.rank);
    stage.extents = extents;
    stage.extents.append(taps);
    stage.rank = extents.size();
    return add_stage(stages_, stage);
  }

  /// The fold of another axis. The reader may take just a part of that.
  std::optional<Access> refolded(Stage fold, Access read, Dims extents) {
    const int axis = fold.folding.axis;
    const auto moves = [&](const Dims& step) { return step[axis] != 0; };
    const auto own = static_cast<int>(std::find_if(read.steps.begin(), read.steps.end(), moves) - read.steps.begin());
    if (std::count_if(read.steps.begin(), read.steps.end(), moves) != 1 || own == window_ || own == phase_ ||
        read.steps[own] != identity_access(0, fold.rank).steps[axis])
      return std::nullopt;
    const int64_t first = std::exchange(read.origin[axis], 0);
    Dims windows = extents;
    windows[own] = fold.operand_extents[axis];
    windows.push_back(fold.taps());
    extents[own] = fold.extents[axis];
    fold.operand_extents = windows;
    fold.folding.axis = own;
    std::optional<Access> result = over(extents, fold, read, windows);
    if (result) result->origin[own] = first;
    return result;
  }

  /// A copy of a small operand, such as a mean or a taper, that repeats it for each phase or for each window.
  std::optional<Access> spread(const Access& read, const Dims& extents) {
    Stage copy{StageKind::copy, stages_[read.source].type, {}, 0, {{read.source, read.origin, {}}}};
    Dims kept;
    for (int axis = 0; axis < extents.size(); ++axis) {
      if (axis != window_ && axis != phase_ && !is_zero(read.steps[axis])) kept.push_back(axis);
    }
    kept.append(Dims{window_, phase_});
    Access result{0, Dims(kept.size(), 0), std::vector(extents.size(), Dims(kept.size(), 0))};
    for (const int64_t axis : kept) {
      copy.extents.push_back(extents[axis]);
      copy.operands[0].steps.push_back(read.steps[axis]);
      copy.order.push_back(copy.rank);
      result.steps[axis][copy.rank++] = 1;
    }
    if (2 * copy.size() > product(extents)) return std::nullopt;
    result.source = add_arranged(stages_, copy);
    return result;
  }

  Stages& stages_;
  int window_;
  int phase_;
  bool found_signal_ = false;
};

}  // namespace pleat::detail
