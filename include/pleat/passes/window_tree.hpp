// Window trees. A long window is reduced in levels, each of which takes a few groups of the level below:
// 1000 = 8 x 5 x 5 x 5. This file chooses their sizes.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <pleat/ir/target.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// Taps that are still to be reduced. A cost of 1 is a load that straddles two cache lines.
struct WindowTree {
  const Target& target;
  int64_t taps;
  int64_t step;  // in elements
  bool moments;
  bool are_groups;  // whether a level lies below

  /// The taps that the next level should take, or 0 if there are too few for two levels.
  int64_t first_size() const { return best_level(2).second; }

 private:
  /// What it costs to check a sum of squares and convert it to `double`.
  static constexpr double widening = 5;

  /// The cost and the size of the best next level. It tries `foresight` more, and guesses at those beyond.
  std::pair<double, int64_t> best_level(int foresight) const {
    std::pair<double, int64_t> best(std::numeric_limits<double>::infinity(), 0);
    for (int64_t size = 2; size <= std::min<int64_t>(taps / 2, 16); ++size) {
      if (taps % size != 0 && size != 4 && size != 8) continue;
      const WindowTree above{target, taps / size, step % target.vector_width * size, moments, true};
      const double more = foresight > 0 ? above.best_level(foresight - 1).first : above.guess();
      best = std::min(best, {cost_of_level(size) + std::min(above.cost_as_last(above.taps), more), size});
    }
    return best;
  }

  double guess() const { return std::log(taps) / std::log(5) * cost_as_last(5); }

  /// The cost of a level of `size` taps, and of the taps that it leaves over.
  double cost_of_level(int64_t size) const {
    if (taps % size == 0) return cost_as_last(size);
    // What merges groups of unequal sizes takes two stages, and so needs the S of the level below as well.
    return cost_as_last(size) + cost_apart(taps % size) + cost_of_stage(2) + (moments ? cost_apart(size) : 0);
  }

  /// A sweep of moments reads three values of a group.
  double cost_as_last(int64_t count) const {
    if (!moments || count > target.moment_sweep_taps) return cost_apart(count);
    return cost_of_stage(count * (are_groups ? 3 : 1)) + widening;
  }

  /// Other moments take two stages, S and Q. A group of them is a pivot, an S, and a Q that is twice as wide.
  double cost_apart(int64_t count) const {
    if (!moments) return cost_of_stage(count);
    return cost_of_stage(count * (are_groups ? 2 : 1)) + cost_of_stage(count * (are_groups ? 4 : 1)) + widening;
  }

  /// The cost of a stage that makes so many loads for each result. An aligned one costs half.
  double cost_of_stage(int64_t loads) const {
    const double aligned =
        static_cast<double>(std::gcd(step, target.vector_width)) / static_cast<double>(target.vector_width);
    return static_cast<double>(loads) * (1 - aligned / 2) + target.stage_boundary;
  }
};

}  // namespace pleat::PLEAT_DETAIL
