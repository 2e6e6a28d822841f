// The order of a nest's tiles. They run in rounds, each of jobs that threads may take in any order.
//
// Most nests have one round, with a job for each tile. In a nest in blocks, the tiles of one row add to the same
// results, and so do those of one column. Rows and columns are cut into as many stretches as there are rounds, and
// round `r` pairs each stretch of rows `s` with the columns `s + r`, as in a Latin square. So no two jobs of a round
// meet, and the order of each sum depends on the shapes alone.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/cpu/program.hpp>
#include <pleat/ir/bounds.hpp>

namespace pleat::PLEAT_DETAIL {

class Rounds {
 public:
  explicit Rounds(const LoopProgram& program) : program_(program) {
    constexpr int64_t enough_jobs = 64;
    int64_t most = enough_jobs;
    int sides = 0;
    for (const TileAxis& axis : program.axes) {
      if (axis.dealing == Dealing::apart) jobs_ *= axis.count;
      if (axis.dealing != Dealing::rows && axis.dealing != Dealing::columns) continue;
      most = std::min(most, axis.count);
      ++sides;
    }
    if (sides == 2) count_ = std::min(most, ceil_div(enough_jobs, jobs_));
    jobs_ *= count_;
  }

  int64_t count() const { return count_; }
  int64_t jobs() const { return jobs_; }

  /// Calls `use` with the number of each tile of a job.
  void for_each_tile(int64_t round, int64_t job, const auto& use) const {
    if (count_ == 1 && jobs_ == program_.tiles) return use(job);
    const Box box = tiles_of(round, job);
    for (int64_t index = 0, tiles = product(extents_of(box)); index < tiles; ++index) {
      int64_t tile = 0;
      int64_t stride = 1;
      int64_t rest = index;
      for (int axis = 0; axis < box.size(); ++axis) {
        tile += (box[axis].begin + rest % box[axis].size()) * stride;
        rest /= box[axis].size();
        stride *= program_.axes[axis].count;
      }
      use(tile);
    }
  }

 private:
  Box tiles_of(int64_t round, int64_t job) const {
    const int64_t rows = job % count_;
    job /= count_;
    Box box;
    for (const TileAxis& axis : program_.axes) {
      const int64_t stretch = axis.dealing == Dealing::rows ? rows : (rows + round) % count_;
      if (axis.dealing == Dealing::apart) {
        box.push_back({job % axis.count, job % axis.count + 1});
        job /= axis.count;
      } else if (axis.dealing == Dealing::together) {
        box.push_back({0, axis.count});
      } else {
        box.push_back({axis.count * stretch / count_, axis.count * (stretch + 1) / count_});
      }
    }
    return box;
  }

  const LoopProgram& program_;
  int64_t count_ = 1;
  int64_t jobs_ = 1;  // in each round
};

}  // namespace pleat::PLEAT_DETAIL
