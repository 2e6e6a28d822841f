// A long window is reduced in levels, each of which takes a few groups of the level below: 1000 = 8 x 5 x 5 x 5.
// This file chooses their sizes.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <pleat/scalar/simd.hpp>
#include <utility>

namespace pleat::detail {

/// What writing a result to scratch and reading it back costs, in taps.
inline constexpr double stage_boundary = 3;

/// Taps that are still to be reduced. Costs count the loads that straddle two cache lines.
struct Levels {
  int64_t taps;
  int64_t step;  // in elements
  bool moments;
  bool are_groups;  // whether a level lies below

  /// The taps that the next level should take.
  int64_t first_size() const {
    std::pair best(cost_with(smallest, 2), smallest);
    for (int64_t size = smallest + 1; size <= std::min(taps / 2, largest); ++size)
      best = std::min(best, {cost_with(size, 2), size});
    return best.second;
  }

 private:
  static constexpr int64_t smallest = 2;
  static constexpr int64_t largest = 16;

  /// Of one stage that reads `inputs` for each of `count` taps. An aligned load costs half.
  double cost_of(int64_t count, int inputs) const {
    const double aligned = static_cast<double>(std::gcd(step, int64_t{lanes})) / lanes;
    return static_cast<double>(count * inputs) * (1 - aligned / 2) + stage_boundary;
  }

  /// A group of moments is a pivot and two sums.
  int inputs() const { return moments && are_groups ? 3 : 1; }

  double cost_with(int64_t size, int foresight) const {
    const double distances = moments ? cost_of(size, are_groups ? 2 : 1) : 0;
    const double left_over = taps % size == 0 ? 0 : cost_of(taps % size, inputs()) + cost_of(2, 1);
    return cost_of(size, inputs()) + distances + left_over +
           Levels{taps / size, step % lanes * size, moments, true}.least_cost(foresight);
  }

  /// It tries so many more levels, and guesses that those beyond take five taps each.
  double least_cost(int foresight) const {
    double least = cost_of(taps, inputs());
    if (foresight == 0) return std::min(least, std::log(taps) / std::log(5) * cost_of(5, inputs()) * (moments ? 2 : 1));
    for (int64_t size = smallest; size <= std::min(taps / 2, largest); ++size)
      least = std::min(least, cost_with(size, foresight - 1));
    return least;
  }
};

}  // namespace pleat::detail
