// Gives a fold the axes of the stage that reads it.
#pragma once

#include <algorithm>
#include <optional>
#include <pleat/passes/builder.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// The one axis of an access that goes along its source's `axis`, if that goes by single steps and along no other.
inline std::optional<int> walker_of(const Access& read, int axis) {
  const auto moves = [&](const Dims& step) { return step[axis] != 0; };
  const auto own = std::find_if(read.steps.begin(), read.steps.end(), moves);
  if (std::count_if(own, read.steps.end(), moves) != 1 || *own != unit_step(own->size(), axis)) return std::nullopt;
  return static_cast<int>(own - read.steps.begin());
}

/// What `read` gives over `shape`, with a fold's zeros added to the end of one axis, or with that cropped.
inline Access with_zeros(Builder& builder, const Access& read, const Stage& fold, const Dims& shape, int axis,
                         int64_t extent) {
  if (shape[axis] == extent) return read;
  Stage pad{StageKind::pad, fold.type, shape, shape.size(), {read}, nullptr, fold.slot, shape, scaled(shape, 0)};
  pad.extents[axis] = extent;
  return builder.add(pad);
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

  /// Returns the access to what the reader took.
  Access add_to(Builder& builder) const {
    Access results = builder.add(fold);
    results.origin = first.first(fold.rank);
    return results;
  }

  Stage fold;
  Dims first;  // where the reader starts
};

/// One fold for `outer` and the fold that it reads.
inline std::optional<Refolded> fold_of_fold(const Stage& outer, const Stage& inner) {
  const Folding folding = outer.foldings[0];
  std::optional<Refolded> both =
      Refolded::of(inner, outer.operands[0], outer.operand_extents, {folding.axis, outer.rank});
  if (!both) return std::nullopt;
  Stage& fold = both->fold;
  fold.rank = outer.rank;
  fold.extents[folding.axis] = outer.extents[folding.axis];
  fold.foldings.insert(fold.foldings.begin(), folding);
  return both;
}

}  // namespace pleat::PLEAT_DETAIL
