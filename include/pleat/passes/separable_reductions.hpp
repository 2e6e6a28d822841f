// Separable reductions. A reduction over overlapping windows becomes several, whose results neighbouring windows share.
// Nothing is ever subtracted from a running total, so a NaN spoils only the windows that it is in.
//
//   before:  y[i, j] = sum(a, b) x[i + a, j + b]                              49 additions for 7 x 7
//   after:   t[i, j] = sum(a) x[i + a, j];   y[i, j] = sum(b) t[i, j + b]     14
//
// A long window along one axis becomes a tree in the same way:
//
//   before:  y[i] = sum(a < 40) x[i + a]                                      40
//   after:   t[i] = sum(a < 8) x[i + a];   y[i] = sum(b < 5) t[i + 8 b]       13
//
// A variance is two sums around a pivot, which scalar/moments.hpp explains and calls S and Q. Its windows share the S
// and the Q of their groups.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <optional>
#include <pleat/passes/partial_reductions.hpp>
#include <pleat/passes/window_tree.hpp>

namespace pleat::PLEAT_DETAIL {

class SeparableReduction {
 public:
  explicit SeparableReduction(Builder& builder) : builder_(builder) {}

  /// Reduces the groups of the best cut first, if any cut pays. The new stages are cut again in their turn.
  std::optional<Access> separate(const Stage& stage) {
    if (!stage.is_reduction() || stage.operands.empty() || suits_gemm(stage, builder_.target)) return std::nullopt;
    const std::optional<Cut> cut = best_cut(stage.sums_moments() ? distances_of(stage) : stage);
    if (!cut) return std::nullopt;
    const Stage groups = each_group(stage, *cut);
    const Access most = add(stage.sums_moments() ? merging_moments(stage, groups)
                                                 : merging(stage, add(groups), outer_taps(stage, groups)));
    return with_left_over(stage, *cut, most, [this](const Stage& part) { return add(part); });
  }

 private:
  /// A group of moments is a pivot and two sums, which take about this much longer to add than an element.
  static constexpr double merging_moments_cost = 2.2;

  Access add(const Stage& stage) {
    return builder_.add_distinct(stage, [this](const Stage& distinct) { return separate(distinct); });
  }

  std::optional<Cut> best_cut(const Stage& stage) {
    double least = share_of_cost(stage, stage.tap_extents()) * reduction_cost(builder_, stage);
    std::optional<Cut> best;
    // Outer axes come first and win ties: their taps are whole rows, even where the window has a stride.
    for (int axis = stage.rank; axis < stage.extents.size(); ++axis) {
      for (const int64_t size : group_sizes(stage, axis)) {
        if (size < 2 || size > stage.extents[axis] || size == stage.taps()) continue;
        if (const double trial = cost_with(stage, {axis, size}); trial < least * (best ? 0.9 : 1)) {
          least = trial;
          best = {axis, size};
        }
      }
    }
    return best;
  }

  /// The sizes of group that are worth trying along a reduced axis.
  Dims group_sizes(const Stage& stage, int axis) const {
    const Target& target = builder_.target;
    const int64_t extent = stage.extents[axis];
    Dims sizes{extent};
    if (extent < target.least_tree_taps) return sizes;
    if (target.wants_shallow_trees) {
      const auto root = static_cast<int64_t>(std::sqrt(extent));
      int64_t divisor = root;
      while (extent % divisor != 0 && divisor > root - 64) --divisor;
      sizes.append(Dims{divisor, root});
    } else if (distinct_reads(stage, stage.operands[0]) < product(stage.extents)) {
      const int64_t step = memory_steps(builder_.stages, stage.operands[0])[axis];
      sizes.push_back(WindowTree{target, extent, step, stage.sums_moments(), stage.moments.group > 1}.first_size());
    }
    // Windows with a stride share the blocks between their starts.
    for (int position = 0; position < stage.rank; ++position) {
      const int64_t stride = std::abs(window_stride(stage.operands[0], position, axis));
      if (stride > 1 && sizes.size() < 7) sizes.append(Dims{std::gcd(stride, extent), stride});
    }
    return sizes;
  }

  double cost_with(const Stage& stage, Cut cut) {
    const Stage groups = each_group(stage, cut);
    Stage first = groups;
    const Access results = keep_distinct_results(first);
    if (first.size() == groups.size()) return std::numeric_limits<double>::infinity();
    const double second = merging_cost(builder_, stage, first, results, outer_taps(stage, groups));
    const double merge = (stage.sums_moments() ? merging_moments_cost : 1) * second;
    if (!cut.leaves_taps_over(stage)) {
      return share_of_cost(stage, first.tap_extents()) * reduction_cost(builder_, first) +
             share_of_cost(stage, outer_taps(stage, groups)) * merge;
    }
    const double cost = reduction_cost(builder_, first) + merge;
    const double combining = builder_.target.stage_boundary * static_cast<double>(stage.size());
    return cost + (reduction_cost(builder_, left_over(stage, cut)) + combining);
  }

  /// The S and the Q of a few taps take one sweep, and not two. More taps gain less, as they are also sampled.
  double share_of_cost(const Stage& stage, DimsRef taps) const {
    const bool in_one_sweep = stage.sums_moments() && taps.size() == 1 && taps[0] <= builder_.target.moment_sweep_taps;
    return in_one_sweep ? 0.45 + 0.01 * static_cast<double>(taps[0]) : 1;
  }

  /// The reduction of each whole group. Its results are the stage's, and then the groups.
  static Stage each_group(const Stage& stage, Cut cut) {
    Stage groups = in_groups(stage, cut);
    groups.rank = groups.extents.size() - 1;
    if (groups.sums_moments()) {
      // A group's pivot is its first element.
      groups.operands[1] = groups.operands[0];
      groups.operands[1].steps.back() = groups.operands[0].no_step();
      groups.moments.around = groups.moments.group * cut.size;
    }
    return groups;
  }

  static DimsRef outer_taps(const Stage& stage, const Stage& groups) { return groups.shape().subspan(stage.rank); }

  /// The sum of distances from the pivot over a stage's own taps, which is its S.
  static Stage distances_of(Stage stage) {
    stage.kernel = stage.kernel->moments().distances[stage.moments.group > 1 ? 1 : 0];
    stage.type = stage.kernel->result;
    stage.operands.resize(stage.kernel->inputs.size());
    return stage;
  }

  /// Adds the S of each group, and for a sum of squares their Q too. Returns the stage that has the groups as its taps.
  Stage merging_moments(const Stage& stage, Stage groups) {
    const auto for_all_taps = [](Access access, int axes) {
      access.steps.resize(axes, access.no_step());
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

  Builder& builder_;
};

inline std::optional<Access> separable_reductions(Builder& builder, const Stage& stage) {
  return SeparableReduction(builder).separate(stage);
}

}  // namespace pleat::PLEAT_DETAIL
