// Separable aggregates. An aggregate over overlapping windows becomes several, whose states neighbouring windows share.
// Elements still meet in their order.
//
//   before:  y[i] = aggregate(a < 1000) x[10 i + a]
//   after:   t[j] = aggregate(a < 10) x[10 j + a];   y[i] = aggregate(b < 100) t[i + b]
//
// Windows of several axes that were merged into one line, as those of `nn::unfold` are, go an axis at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <pleat/ir/bounds.hpp>
#include <pleat/passes/refold.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class SeparableAggregate {
 public:
  explicit SeparableAggregate(Builder& builder) : builder_(builder) {}

  /// The new stages are separated again in their turn.
  std::optional<Access> separate(const Stage& stage) {
    const Target& target = builder_.target;
    if (stage.kind != StageKind::aggregate || stage.spans[0].size() <= target.whole_aggregate_taps) return std::nullopt;
    if (target.slides_aggregates && sliding_lines(stage)) return std::nullopt;
    const int64_t taps = stage.spans[0].size();
    const Dims lengths = levels_of(stage);
    const Stage split = with_line_split(stage, lengths);
    Stage first = level_of(split, lengths);
    const int64_t apart = first.size();
    keep_distinct_results(first);
    if (2 * first.size() > apart) return std::nullopt;
    if (product(lengths) == taps) return add_levels(split, lengths);

    Stage rest = stage;
    for (Access& access : rest.operands) add_scaled(access.origin, access.steps[stage.axis], product(lengths));
    const Access most = add_levels(with_whole_states(split), lengths);
    return add_both(stage, {most, add_levels(with_whole_states(rest), {taps - product(lengths)})});
  }

 private:
  static constexpr int64_t longest_group = 16;

  /// The extents of the axes that a regroup has merged into an operand's line, if there is one.
  std::optional<Dims> merged_in(const Stage& stage, const Access& access) const {
    const Stage& source = builder_.stages[access.source];
    if (source.kind != StageKind::regroup || walker_of(access, source.axis) != stage.axis ||
        source.extents[source.axis] != stage.spans[0].size())
      return std::nullopt;
    return merged_extents(source);
  }

  /// The length of a line in each of the aggregates, of which the last comes first. They may leave some taps over.
  Dims levels_of(const Stage& stage) const {
    if (const std::optional<Dims> merged = merged_in(stage, stage.operands[0])) return *merged;
    const int64_t taps = stage.spans[0].size();
    // Windows with a stride share the blocks between their starts.
    for (int axis = 0; axis < stage.rank; ++axis) {
      const int64_t stride = std::abs(common_stride(stage, axis, stage.axis));
      if (stride < 2 || stride >= taps || stage.extents[axis] == 1) continue;
      const int64_t size = std::gcd(stride, taps) >= longest_group ? std::gcd(stride, taps) : stride;
      return {taps / size, size};
    }
    const int64_t most = std::min(longest_group, ceil_div(taps, 4) + 1);
    int64_t size = most;
    while (size > most / 3 && taps % size != 0) --size;
    return size > std::max<int64_t>(most / 3, 1) ? Dims{taps / size, size} : Dims{taps / most, most};
  }

  /// The stage whose operands have an axis for each of `lengths`, in the place of their line.
  Stage with_line_split(const Stage& whole, const Dims& lengths) const {
    Stage stage = whole;
    const Dims strides = row_major_strides(lengths);
    for (Access& access : stage.operands) {
      const bool skips_regroup = merged_in(whole, access) == lengths;
      const auto line = access.steps.insert(access.steps.begin() + stage.axis, lengths.size() - 1, Dims());
      for (int i = 0; i < lengths.size(); ++i) line[i] = scaled(line[lengths.size() - 1], strides[i]);
      if (!skips_regroup) continue;
      const Stage& regroup = builder_.stages[access.source];
      for (int i = 1; i < lengths.size(); ++i) {
        access.origin.insert(regroup.axis, 0);
        for (Dims& step : access.steps) step.insert(regroup.axis, 0);
      }
      for (int i = 0; i < lengths.size(); ++i) line[i] = unit_step(access.origin.size(), regroup.axis + i);
      access = compose(access, regroup.operands[0]);
    }
    return stage;
  }

  static Stage with_whole_states(Stage stage) {
    stage.extents[stage.axis] = std::ssize(stage.kernel->reducer->state);
    return stage;
  }

  /// The aggregate along the last axis of a line that is split.
  static Stage level_of(const Stage& split, DimsRef lengths) {
    Stage level = lengths.size() > 1 ? with_whole_states(split) : split;
    for (const int64_t length : lengths.first(lengths.size() - 1)) level.extents.insert(level.axis++, length);
    level.rank = level.extents.size();
    level.spans.assign(level.operands.size(), {0, lengths.back()});
    level.schedule = {};
    return level;
  }

  /// The stage whose elements are the states that have their parts along `axis`.
  static Stage resumed(Stage stage, Access states, int axis) {
    const Dims next_part = states.steps[axis];
    states.steps.erase(states.steps.begin() + axis);
    stage.kernel = stage.kernel->resumed;
    stage.operands.assign(stage.kernel->inputs.size(), states);
    for (int part = 0; Access & access : stage.operands) add_scaled(access.origin, next_part, part++);
    return stage;
  }

  Access add_levels(const Stage& split, Dims lengths) {
    const Access states =
        builder_.add_distinct(level_of(split, lengths), [this](const Stage& level) { return separate(level); });
    lengths.pop_back();
    return lengths.empty() ? states : add_levels(resumed(split, states, split.axis + lengths.size()), lengths);
  }

  /// Finishes a stage, given the states of the two parts of each line.
  Access add_both(const Stage& stage, std::vector<Access> states) {
    Stage both{.kind = StageKind::join,
               .type = stage.type,
               .extents = with_whole_states(stage).extents,
               .rank = stage.rank + 1,
               .operands = std::move(states),
               .axis = stage.axis,
               .spans = {{0, 1}, {1, 2}}};
    both.extents.insert(stage.axis, 2);
    for (Access& access : both.operands) access.steps.insert(access.steps.begin() + stage.axis, access.no_step());
    return builder_.add(level_of(resumed(stage, builder_.add(both), stage.axis + 1), Dims{2}));
  }

  Builder& builder_;
};

inline std::optional<Access> separable_aggregates(Builder& builder, const Stage& stage) {
  return SeparableAggregate(builder).separate(stage);
}

}  // namespace pleat::PLEAT_DETAIL
