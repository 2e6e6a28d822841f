// Where a polyphase fold's windows are computed from a signal, a window and its phases together run along that signal.
// This lays the stages in between out in the same way, so that their vectors run along the signal too, and nothing is
// gathered or interleaved.
#pragma once

#include <optional>
#include <pleat/passes/refold.hpp>
#include <pleat/passes/transposition.hpp>

namespace pleat::PLEAT_DETAIL {

class PolyphaseLayout {
 public:
  /// The windows of a fold from such stages, if there is a signal. Its phases are the axis after that of its windows.
  static std::optional<Access> windows_of(Builder& builder, const Stage& fold) {
    PolyphaseLayout layout(builder, fold.foldings[0].axis);
    const std::optional<Access> windows = layout.aligned(fold.operands[0], fold.operand_extents);
    return layout.found_signal_ ? windows : std::nullopt;
  }

 private:
  PolyphaseLayout(Builder& builder, int window) : builder_(builder), window_(window), phase_(window + 1) {}

  /// An access with the values of `read` over `extents`, whose source has each window's phases after the last one's.
  std::optional<Access> aligned(const Access& read, const Dims& extents) {
    const Dims steps = memory_steps(builder_.stages, read);
    if (steps[window_] == 0 && steps[phase_] == 0) return read;
    if (steps[window_] == extents[phase_] && steps[phase_] == 1) return found_signal_ = true, read;

    Stage source = builder_.source_of(read);
    if (source.size() < product(extents))
      return broadcast_copy(builder_, read, extents, {window_, phase_}, product(extents) / 2);
    if (source.is_map()) {
      source.operands = compose(read, source.operands);
      source.extents = extents;
      source.rank = extents.size();
      return add_aligned(source, extents);
    }
    if (source.kind != StageKind::fold) return std::nullopt;
    const std::optional<Refolded> own = Refolded::of(source, read, extents, {window_, phase_});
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
    return builder_.add(stage);
  }

  Builder& builder_;
  int window_;
  int phase_;
  bool found_signal_ = false;
};

}  // namespace pleat::PLEAT_DETAIL
