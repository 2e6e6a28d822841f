// Finds the axes along which two loop nests can be cut into the same tiles.
#pragma once

#include <algorithm>
#include <optional>
#include <pleat/cpu/schedule/loop_nest.hpp>
#include <pleat/passes/transposition.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Follows the slices of a nest's roots along one cut to all that they read.
class Slices {
 public:
  Slices(const LoopNest& nest, const TileCut& cut) : nest_(nest), reads_(nest.stages.size()) {
    for (size_t i = 0; i < cut.size(); ++i)
      reads_[nest.roots[i]] = Read{step_along(nest.stages[nest.roots[i]], cut[i]), true};
    for (auto id = nest.members.rbegin(); id != nest.members.rend(); ++id) {
      const Stage& stage = nest.stages[*id];
      for (int i = 0; i < std::ssize(stage.operands); ++i) {
        const Read read = through(stage, i, *reads_[*id]);
        std::optional<Read>& all = reads_[stage.operands[i].source];
        all = !all ? read : all->shift != read.shift ? Read{} : Read{read.shift, read.is_exact && all->is_exact};
      }
    }
  }

  /// Whether no slice of a root needs any other slice of a root.
  bool are_independent() const {
    return std::all_of(nest_.roots.begin(), nest_.roots.end(), [&](int root) { return reads_[root]->is_exact; });
  }

  /// Whether all that reads a stage moves through it at one pace.
  bool keep_pace_in(int id) const {
    const std::optional<Dims>& shift = reads_[id]->shift;
    return shift && *shift != scaled(*shift, 0);
  }

 private:
  /// What the slices need of a stage.
  struct Read {
    std::optional<Dims> shift;  // from one to the next, if that is even
    bool is_exact = false;      // whether each needs only the stage's slice of the same number
  };

  static Read through(const Stage& stage, int operand, const Read& own) {
    const std::optional<Dims> points = own.shift ? shift_of_reads(stage, operand, *own.shift) : std::nullopt;
    if (!points) return {};
    const Access& access = stage.operands[operand];
    const Dims shift = displacement(access, *points);
    const std::optional<int> axis = unit_axis(shift);
    Box first = whole_box(stage.shape());
    if (!own.is_exact || !axis || !is_clear_of_borders(stage, first, *own.shift)) return {shift};
    const int cut = *unit_axis(*own.shift);
    if (cut < stage.rank) first[cut] = {0, 1};
    first = with_taps(stage, first);
    first[cut] = {0, 1};
    const Box read = operand_box(stage, operand, first);
    return {shift, !is_empty(read) && image(access, read)[*axis] == Range{0, 1}};
  }

  const LoopNest& nest_;
  std::vector<std::optional<Read>> reads_;  // of each stage
};

/// Writes a cut of the nest `from` into one of the nest `to`, for the roots that both have.
inline void carry_cut(const LoopNest& from, const TileCut& given, const LoopNest& to, TileCut& cut) {
  for (size_t i = 0; i < from.roots.size(); ++i) {
    for (size_t j = 0; j < to.roots.size(); ++j) {
      if (from.origins[from.roots[i]] == to.origins[to.roots[j]]) cut[j] = given[i];
    }
  }
}

/// The cuts of the nest `both`, which has the roots of `a` and `b`. Along each, a root reads only its own slice of
/// another, and all move alike through `shared`.
inline std::vector<TileCut> common_cuts(const LoopNest& both, const LoopNest& a, const LoopNest& b,
                                        std::optional<int> shared) {
  const Stage& first = a.stages[a.roots[0]];
  const Stage& second = b.stages[b.roots[0]];
  if (first.split != second.split || first.block != second.block) return {};
  const auto is_parts = [](const Stage& root, int axis) { return root.is_split() && axis == root.rank - 1; };
  std::vector<TileCut> cuts;
  std::vector<TileCut> unmatched = b.cuts;
  for (const TileCut& own : a.cuts) {
    const int64_t extent = first.extents[own[0]];
    const bool parts = is_parts(first, own[0]);
    TileCut cut(both.roots.size());
    carry_cut(a, own, both, cut);
    const auto match = std::find_if(unmatched.begin(), unmatched.end(), [&](const TileCut& other) {
      if (extent == 1 || second.extents[other[0]] != extent || is_parts(second, other[0]) != parts) return false;
      carry_cut(b, other, both, cut);
      const Slices slices(both, cut);
      return slices.are_independent() && (!shared || parts || slices.keep_pace_in(*shared));
    });
    if (match == unmatched.end()) continue;
    unmatched.erase(match);
    cuts.push_back(cut);
  }
  return cuts;
}

}  // namespace pleat::PLEAT_DETAIL
