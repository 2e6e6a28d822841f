// What `explain` returns.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>

namespace pleat {

/// How an expression is evaluated. Printing it shows the loops as well.
struct Plan {
  /// Sweeps over memory, or launches on a GPU.
  int passes = 0;
  /// Buffers that grow with the tensors, and the partial results of long reductions.
  int64_t temporary_bytes = 0;
  /// The fixed working memory of each thread.
  int64_t scratch_bytes = 0;
  int threads = 1;
  /// The elements in one vector.
  int vector_width = 1;
  /// The loops, tiles and stages of each pass, for people to read.
  std::string loops;

  friend std::ostream& operator<<(std::ostream& stream, const Plan& plan) {
    return stream << plan.passes << (plan.passes == 1 ? " pass, " : " passes, ") << plan.temporary_bytes
                  << " temporary bytes, " << plan.scratch_bytes << " scratch bytes per thread, " << plan.threads
                  << (plan.threads == 1 ? " thread" : " threads") << ", vectors of " << plan.vector_width << '\n'
                  << plan.loops;
  }
};

}  // namespace pleat
