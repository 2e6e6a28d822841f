// Rewrites a fold so that its windows are never stored: it computes them itself, and adds each tap where it lands.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <pleat/plan/reductions.hpp>
#include <pleat/plan/windows.hpp>
#include <vector>

namespace pleat::detail {

/// A fold that has the axes of its reader, and then its own taps. The reader may take just a part of a folded axis.
struct Refolded {
  /// `read` goes over `extents`. Each folded axis must be one of those, and none of `taken`.
  static std::optional<Refolded> of(Stage fold, Access read, const Dims& extents, const Dims& taken) {
    const Dims taps = fold.extents.from(fold.rank);
    Dims results = extents;
    Dims windows = extents;
    Dims first(extents.size(), 0);
    for (Folding& folding : fold.foldings) {
      const int axis = folding.axis;
      const auto moves = [&](const Dims& step) { return step[axis] != 0; };
      const auto own = std::find_if(read.steps.begin(), read.steps.end(), moves) - read.steps.begin();
      if (std::count_if(read.steps.begin(), read.steps.end(), moves) != 1 ||
          std::count(taken.begin(), taken.end(), own) > 0 ||
          read.steps[own] != identity_access(0, fold.rank).steps[axis])
        return std::nullopt;
      first[own] = std::exchange(read.origin[axis], 0);
      results[own] = fold.extents[axis];
      windows[own] = fold.operand_extents[axis];
      folding.axis = static_cast<int>(own);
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

class Folds {
 public:
  explicit Folds(Stages& stages) : stages_(stages) {}

  /// Adds a plain fold of one axis in its cheapest form. Returns its results.
  Access add(const Stage& fold) {
    const Stage source = stages_[fold.operands[0].source];
    if (source.size() < product(fold.operand_extents)) return without_repeats(fold);
    std::optional<Access> results;
    if (source.kind == StageKind::fold && source.computes_windows()) {
      results = merged(fold, source);
    } else if (source.kind == StageKind::compute && !source.reduces()) {
      results = term_by_term(fold, source);
      if (!results) results = fused(fold, source);
    }
    return results ? *results : without_repeats(fold);
  }

 private:
  /// Unless no order of loops suits both.
  std::optional<Access> fused(Stage fold, const Stage& map) {
    if (map.kernel->fold == nullptr) return std::nullopt;
    const double apart = cycles_per_point(stages_, map) + cycles_per_point(stages_, fold);
    fold.operands = compose(fold.operands[0], map.operands);
    fold.kernel = map.kernel;
    fold.slot = map.slot;
    if (cycles_per_point(stages_, fold) > apart) return std::nullopt;
    return add_stage(stages_, fold);
  }

  /// One fold of the axes of both.
  std::optional<Access> merged(const Stage& outer, const Stage& inner) {
    const Folding folding = outer.foldings[0];
    std::optional<Refolded> both =
        Refolded::of(inner, outer.operands[0], outer.operand_extents, {folding.axis, outer.rank});
    if (!both) return std::nullopt;
    Stage& fold = both->fold;
    fold.rank = outer.rank;
    fold.extents[folding.axis] = outer.extents[folding.axis];
    fold.foldings.insert(fold.foldings.begin(), folding);
    Access results = add_stage(stages_, fold);
    results.origin = both->first.first(fold.rank);
    return results;
  }

  /// For a sum of which one term is the same for all taps, as the gradient of a window's mean is.
  std::optional<Access> term_by_term(const Stage& fold, const Stage& map) {
    if (map.kernel != fold.kernel->combine) return std::nullopt;
    std::array terms{fold, fold};
    for (const int i : {0, 1}) terms[i].operands[0] = compose(fold.operands[0], map.operands[i]);
    const auto is_still = [](const Stage& term) { return is_zero(term.operands[0].steps.back()); };
    if (is_still(terms[0]) == is_still(terms[1])) return std::nullopt;
    Stage sum = map;
    sum.extents = fold.extents.first(fold.rank);
    sum.rank = fold.rank;
    sum.operands = {add(terms[0]), add(terms[1])};
    return add_stage(stages_, sum);
  }

  /// It drops the axes along which nothing changes.
  Access without_repeats(Stage fold) {
    Access results = identity_access(0, fold.rank);
    int& folded = fold.foldings[0].axis;
    for (int axis = fold.rank - 1; axis >= 0; --axis) {
      if (axis == folded || !is_zero(fold.operands[0].steps[axis])) continue;
      drop_axis(fold, axis, results);
      fold.operand_extents.erase(axis);
      if (folded > axis) --folded;
    }
    return compose(results, add_stage(stages_, fold));
  }

  Stages& stages_;
};

}  // namespace pleat::detail
