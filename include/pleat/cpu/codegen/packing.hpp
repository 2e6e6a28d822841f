// Decides how each array of a sweep reaches the kernel, and how much of the sweep to take at a time.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <pleat/cpu/codegen/sweep.hpp>
#include <pleat/cpu/kernels/block.hpp>

namespace pleat::PLEAT_DETAIL {

enum class Route : uint8_t {
  direct,  // its elements are adjacent along a row
  splat,   // it is constant along a row, and the kernel reads a few vectors of copies
  packed,  // it goes through a buffer in which its elements are adjacent
};

class Packing {
 public:
  explicit Packing(const Sweep& sweep)
      : sweep_(sweep), width_(sweep.kernel->width), first_column_(sweep.results.size()) {
    // A row is the innermost loop. If that is shorter than a vector, the next loops join it.
    if (first_column_ > 0) columns_ = sweep.results[--first_column_].extent;
    const bool too_short = columns_ < width_;
    while (too_short && first_column_ > 0 && columns_ < 4 * width_) columns_ *= sweep.results[--first_column_].extent;
    const int spacing = !too_short && sweep.takes_every_other(sweep.results.back()) ? 2 : 1;
    for (int array = 0; array < sweep.arrays(); ++array) {
      routes_[array] = route_for(array, array == Sweep::output ? 1 : spacing);
      if (routes_[array] == Route::splat)
        has_short_splats_ |= sweep.kernel->reduces() || results_served(array) < 4 * width_ * map_round;
    }
  }

  Route route(int array) const { return routes_[array]; }
  bool all_direct() const {
    return std::count(routes_.begin(), routes_.end(), Route::direct) == Sweep::capacity && !padded();
  }

  /// The first of the loops that make up a row.
  int first_column() const { return first_column_; }
  /// Whether the whole sweep has fewer results than a vector.
  bool padded() const { return columns_ < width_; }

  /// Whether a splat serves so few results that more than one vector of it would not pay.
  bool has_short_splats() const { return has_short_splats_; }
  /// The elements that a splat has for each row.
  int64_t splat_width() const { return has_short_splats_ ? width_ : map_round * width_; }

  /// How much of each loop to take at a time, so that the buffers stay in the first-level cache.
  Dims piece(int64_t pack_bytes) const {
    const auto& loops = sweep_.results;
    const int64_t bytes = bytes_per_result();
    Dims piece(loops.size(), 1);
    if (const int loop = transposed_loop(); loop >= 0) piece[loop] = std::min(loops[loop].extent, width_);
    const int64_t budget = bytes == 0 ? max_elements : std::max(pack_bytes / bytes, 4 * width_ * product(piece));
    for (int i = loops.size() - 1; i >= 0; --i) {
      const int64_t extent = loops[i].extent;
      const int64_t room = std::max<int64_t>(budget / (product(piece) / piece[i]), 1);
      const int64_t granule = i + 1 == loops.size() || piece[i] > 1 ? width_ : room >= 4 ? 4 : 1;
      piece[i] = std::min(extent, ceil_div(ceil_div(extent, ceil_div(extent, room)), granule) * granule);
      if (piece[i] < extent) break;
    }
    return piece;
  }

 private:
  Route route_for(int array, int spacing) const {
    bool constant = array != Sweep::output;
    bool adjacent = !padded();
    int64_t expected = int64_t{spacing} * sweep_.element_size(array);
    for (int i = sweep_.results.size() - 1; i >= first_column_; --i) {
      constant = constant && sweep_.results[i].steps[array] == 0;
      adjacent = adjacent && sweep_.results[i].steps[array] == expected;
      expected *= sweep_.results[i].extent;
    }
    return adjacent ? Route::direct : constant ? Route::splat : Route::packed;
  }

  /// The results in a row for which a splat stays the same.
  int64_t results_served(int array) const {
    int64_t count = 1;
    for (int i = sweep_.results.size() - 1; i >= 0 && sweep_.results[i].steps[array] == 0; --i)
      count *= sweep_.results[i].extent;
    return count;
  }

  int64_t bytes_per_result() const {
    int64_t total = 0;
    for (int array = 0; array < sweep_.arrays(); ++array) {
      if (routes_[array] == Route::direct) continue;
      int64_t bytes = sweep_.element_size(array);
      for (const SweepLoop& tap : sweep_.taps) bytes *= tap.steps[array] != 0 ? tap.extent : 1;
      const bool packed = routes_[array] == Route::packed;
      if (!packed) bytes = ceil_div(bytes * splat_width(), columns_);
      // Rows that read the same elements share them.
      bool moves = packed;
      for (int i = first_column_ - 1; i >= 0; --i) {
        const SweepLoop& loop = sweep_.results[i];
        if (loop.steps[array] == 0 && (packed || !moves)) bytes = ceil_div(bytes, loop.extent);
        moves = moves || loop.steps[array] != 0;
      }
      total += moves ? bytes : 0;
    }
    return total;
  }

  /// An outer loop along which a packed array's elements are adjacent, or -1. A piece takes whole cache lines of it.
  int transposed_loop() const {
    for (int array = 0; array < sweep_.arrays(); ++array) {
      for (int i = 0; i < first_column_ && routes_[array] == Route::packed; ++i) {
        if (sweep_.results[i].steps[array] == sweep_.element_size(array)) return i;
      }
    }
    return -1;
  }

  const Sweep& sweep_;
  int64_t width_;
  int first_column_;
  int64_t columns_ = 1;
  bool has_short_splats_ = false;
  std::array<Route, Sweep::capacity> routes_{};
};

}  // namespace pleat::PLEAT_DETAIL
