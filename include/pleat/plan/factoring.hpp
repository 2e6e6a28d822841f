// Rewrites a reduction over windows as several, where neighbouring windows can share the work: 7 x 7 taps take 7 + 7
// steps, and 100 take 4 + 5 + 5. Nothing is ever subtracted, so a NaN spoils only the windows that it is in.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <pleat/plan/levels.hpp>
#include <pleat/plan/reductions.hpp>
#include <pleat/plan/short_rows.hpp>
#include <pleat/plan/turning.hpp>
#include <pleat/plan/windows.hpp>

namespace pleat::detail {

/// A GPU's thread has only a few neighbouring results. A cut within an axis takes another launch there, which only a
/// long axis pays for.
enum class Factoring : uint8_t { for_gpu, fully };

class Computations {
 public:
  Computations(Stages& stages, Factoring factoring) : stages_(stages), fully_(factoring == Factoring::fully) {}

  /// Adds a map or a reduction in its cheapest form. Returns its results.
  Access add(Stage stage) {
    const Access old_to_new = drop_repeats(stage);
    if (fully_ && !stage.reduces()) join_short_rows(stages_, stage);
    const std::optional<Access> results = stage.reduces() && stage.taps() > 0 ? add_rewritten(stage) : std::nullopt;
    return compose(old_to_new, results ? *results : add_stage(stages_, stage));
  }

 private:
  /// Groups of `size` neighbours along a reduced axis are reduced first.
  struct Cut {
    int axis;
    int64_t size;
  };

  static constexpr int64_t long_axis = 128;
  /// A group of moments is a pivot and two sums, which take about this much longer to add than an element.
  static constexpr double merging_moments_cost = 2.2;

  /// Adds a reduction as several stages if that pays. If not, it may still have turned the operands.
  std::optional<Access> add_rewritten(Stage& stage) {
    if (fully_) {
      if (std::optional<Access> results = add_short_axis_last(stage)) return results;
      turn_small_planes(stages_, stage);
    }
    if (const std::optional<Cut> cut = best_cut(stage.sums_moments() ? distances_of(stage) : stage))
      return add_in_groups(stage, *cut);
    if (fully_) {
      if (std::optional<Access> results = add_in_phases(stage)) return results;
      turn_packed_operands(stages_, stage);
    }
    return split_into_parts(stages_, stage, fully_);
  }

  std::optional<Cut> best_cut(const Stage& stage) {
    if (stage.operands.empty() || is_matrix_product(stage)) return std::nullopt;
    double least = work(stage);
    std::optional<Cut> best;
    // Outer axes come first and win ties: their taps are whole rows, even where the window has a stride.
    for (int axis = stage.rank; axis < stage.extents.size(); ++axis) {
      for (const int64_t size : group_sizes(stage, axis)) {
        if (size < 2 || size > stage.extents[axis] || size == stage.taps()) continue;
        if (const double trial = work(stage, {axis, size}); trial < least * (best ? 0.9 : 1)) {
          least = trial;
          best = {axis, size};
        }
      }
    }
    return best;
  }

  Dims group_sizes(const Stage& stage, int axis) const {
    const int64_t extent = stage.extents[axis];
    Dims sizes{extent};
    if (!fully_ && extent < long_axis) return sizes;
    if (fully_) {
      const int64_t step = LoopSteps(stages_, stage).step(0, axis);
      sizes.push_back(Levels{extent, step, stage.sums_moments(), stage.moments.group > 1}.first_size());
    } else {
      // Two levels are the fewest launches.
      const auto root = static_cast<int64_t>(std::sqrt(extent));
      int64_t divisor = root;
      while (extent % divisor != 0 && divisor > root - 64) --divisor;
      sizes.append(Dims{divisor, root});
    }
    // Windows with a stride share the blocks between their starts.
    const Access& windows = stage.operands[0];
    for (int position = 0; position < stage.rank; ++position) {
      const int64_t stride = multiple_of(windows.steps[position], windows.steps[axis]);
      if (stride > 1 && sizes.size() < 7) sizes.append(Dims{std::gcd(stride, extent), stride});
    }
    return sizes;
  }

  /// In taps.
  double work(const Stage& stage) const {
    double per_tap = fully_ ? lanes * cycles_per_point(stages_, stage) : 1;
    if (stage.sums_moments()) per_tap *= static_cast<double>(stage.operands.size() - 1);
    return static_cast<double>(stage.size()) * (per_tap * static_cast<double>(stage.taps()) + stage_boundary);
  }

  double work(const Stage& stage, Cut cut) {
    const int64_t left_over = stage.extents[cut.axis] % cut.size;
    const Stage groups = grouped(stage, cut);
    Stage first = groups;
    const Access old_to_new = drop_repeats(first);
    if (first.size() == groups.size()) return std::numeric_limits<double>::infinity();
    const double second = work_to_merge(stage, first, old_to_new, outer_taps(stage, groups));
    const double rest = left_over == 0 ? 0
                                       : work(narrowed(stage, cut.axis, 0, left_over)) +
                                             stage_boundary * static_cast<double>(stage.size());
    return work(first) + (stage.sums_moments() ? merging_moments_cost : 1) * second + rest;
  }

  /// Of finishing `stage` over `taps`, which `read` finds among the results of `first`.
  double work_to_merge(const Stage& stage, Stage first, Access read, DimsRef taps) {
    arrange(stages_, first);
    read.source = static_cast<int>(stages_.size());
    stages_.push_back(first);
    const double result = work(merging(stage, read, taps));
    stages_.pop_back();
    return result;
  }

  static Stage narrowed(Stage stage, int axis, int64_t first, int64_t count) {
    stage.extents[axis] = count;
    for (Access& access : stage.operands) add_scaled(access.origin, access.steps[axis], first);
    return stage;
  }

  /// The reduction of each whole group. Its results are the stage's, and then the groups.
  Stage grouped(Stage stage, Cut cut) const {
    const bool whole = cut.size == stage.extents[cut.axis];
    stage.extents[cut.axis] /= cut.size;
    stage.extents.push_back(cut.size);
    for (Access& access : stage.operands) {
      access.steps.push_back(access.steps[cut.axis]);
      access.steps[cut.axis] = scaled(access.steps[cut.axis], cut.size);
      if (whole) access.steps.erase(access.steps.begin() + cut.axis);
    }
    if (whole) stage.extents.erase(cut.axis);
    stage.rank = stage.extents.size() - 1;
    if (stage.sums_moments()) {
      // A group's pivot is its first element.
      stage.operands[1] = stage.operands[0];
      stage.operands[1].steps.back() = scaled(stage.operands[0].origin, 0);
      stage.moments.around = stage.moments.group * cut.size;
    }
    return stage;
  }

  static DimsRef outer_taps(const Stage& stage, const Stage& groups) {
    return groups.extents.first(groups.rank).subspan(stage.rank);
  }

  Access add_in_groups(const Stage& stage, Cut cut) {
    const Stage groups = grouped(stage, cut);
    return with_left_over(stage, cut,
                          add(stage.sums_moments() ? merging_moments(stage, groups)
                                                   : merging(stage, add(groups), outer_taps(stage, groups))));
  }

  /// Vectors run along joined rows first, and only their totals have to be packed.
  std::optional<Access> add_short_axis_last(const Stage& stage) {
    for (int axis = stage.rank; axis < stage.extents.size() && !is_matrix_product(stage); ++axis) {
      const std::optional<Stage> rows = over_joined_rows(stages_, stage, axis);
      const Dims taps{stage.extents[axis]};
      if (rows && work(*rows) + work_to_merge(stage, *rows, identity_access(0, rows->rank), taps) < 0.6 * work(stage))
        return add(merging(stage, add(*rows), taps));
    }
    return std::nullopt;
  }

  /// Long windows with a stride along the vectors. Each phase of that stride has adjacent windows, once it is turned.
  std::optional<Access> add_in_phases(const Stage& stage) {
    if (stage.operands.empty() || is_matrix_product(stage) || stage.sums_moments()) return std::nullopt;
    const auto inner = static_cast<int>(choose_order(stages_, stage).back());
    for (int axis = stage.rank; axis < stage.extents.size() && inner < stage.rank; ++axis) {
      for (int i = 0; i < std::ssize(stage.operands); ++i) {
        const int64_t stride = multiple_of(stage.operands[i].steps[inner], stage.operands[i].steps[axis]);
        if (stride < 2 || stage.extents[axis] < std::max<int64_t>(3 * stride, 16)) continue;
        if (LoopSteps(stages_, stage).step(i, axis) != 1) continue;
        Stage phases = grouped(stage, {axis, stride});
        phases.rank = stage.rank;
        phases.operands[i] = turned(stages_, phases.operands[i], phases.extents, inner);
        return with_left_over(stage, {axis, stride}, add(phases));
      }
    }
    return std::nullopt;
  }

  /// Completes `most`, which has the whole groups of a cut.
  Access with_left_over(const Stage& stage, Cut cut, const Access& most) {
    const int64_t left_over = stage.extents[cut.axis] % cut.size;
    if (left_over == 0) return most;
    Stage both = merging(stage, most, {});
    both.operands.push_back(add(narrowed(stage, cut.axis, stage.extents[cut.axis] - left_over, left_over)));
    both.kernel = stage.kernel->combine;
    both.slot = stage.slot + 1;
    return add(both);
  }

  /// The S of a stage's own taps, which reads the first of its operands. See scalar/moments.hpp.
  static Stage distances_of(Stage stage) {
    stage.kernel = stage.kernel->moments().distances[stage.moments.group > 1 ? 1 : 0];
    stage.type = stage.kernel->result;
    stage.operands.resize(stage.kernel->inputs.size());
    return stage;
  }

  /// Adds the S of each group, and for a Q their Q too. Returns the sum of moments that has the groups as its taps.
  Stage merging_moments(const Stage& stage, Stage groups) {
    const auto for_all_taps = [](Access access, int axes) {
      access.steps.resize(axes, scaled(access.origin, 0));
      return access;
    };
    const MomentKernels kernels = stage.kernel->moments();
    const Stage distances = distances_of(groups);
    const Access group_sums = add(distances);

    Stage merge = merging(stage, for_all_taps(groups.operands[1], groups.rank), outer_taps(stage, groups));
    merge.moments = {stage.moments.whole, stage.moments.around, groups.moments.around};
    merge.kernel = kernels.distances[1];
    merge.operands.push_back(for_all_taps(stage.operands[1], groups.rank));
    merge.operands.push_back(group_sums);
    if (stage.kernel == distances.kernel) return merge;

    Access& sum = groups.operands[distances.operands.size()];
    merge.kernel = kernels.squares[1];
    merge.operands.push_back(for_all_taps(sum, groups.rank));
    sum = for_all_taps(group_sums, groups.extents.size());
    merge.operands.push_back(add(groups));
    return merge;
  }

  Stages& stages_;
  bool fully_;
};

}  // namespace pleat::detail
