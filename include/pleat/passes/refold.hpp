// Gives a fold the axes of the stage that reads it.
#pragma once

#include <algorithm>
#include <optional>
#include <pleat/ir/stage.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// The one axis of an access that goes along its source's `axis`, if that goes by single steps and along no other.
inline std::optional<int> walker_of(const Access& read, int axis) {
  const auto moves = [&](const Dims& step) { return step[axis] != 0; };
  const auto own = std::find_if(read.steps.begin(), read.steps.end(), moves);
  if (std::count_if(own, read.steps.end(), moves) != 1 || *own != unit_step(own->size(), axis)) return std::nullopt;
  return static_cast<int>(own - read.steps.begin());
}

/// A fold that has the axes of its reader, and then its own taps. The reader may take just a part of a folded axis.
struct Refolded {
  /// `read` goes over `extents`. Each folded axis must be one of those, and none of `taken`.
  static std::optional<Refolded> of(Stage fold, Access read, const Dims& extents, const Dims& taken) {
    const Dims taps = fold.extents.from(fold.rank);
    Dims results = extents;
    Dims windows = extents;
    Dims first(extents.size(), 0);
    for (Folding& folding : fold.foldings) {
      const std::optional<int> own = walker_of(read, folding.axis);
      if (!own || std::count(taken.begin(), taken.end(), *own) > 0) return std::nullopt;
      first[*own] = std::exchange(read.origin[folding.axis], 0);
      results[*own] = fold.extents[folding.axis];
      windows[*own] = fold.operand_extents[folding.axis];
      folding.axis = *own;
    }
    fold.operands = compose(read, fold.operands);
    fold.rank = results.size();
    fold.extents = results;
    fold.extents.append(taps);
    fold.operand_extents = windows;
    fold.operand_extents.append(taps);
    return Refolded{fold, first};
  }

  Stage fold;
  Dims first;  // where the reader starts
};

}  // namespace pleat::PLEAT_DETAIL
