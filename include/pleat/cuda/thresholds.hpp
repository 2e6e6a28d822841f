// The GPU planner's thresholds. Tests shrink them, so that small inputs take the paths of large ones.
#pragma once

#include <cstdint>
#include <pleat/core/element.hpp>

namespace pleat::detail::gpu {

struct Thresholds {
  /// With fewer threads than this the GPU is not full, and a thread is given no more outputs than it must have.
  int64_t full_threads = 1 << 15;
  /// No thread of a GPU that is not full should loop longer than this.
  int64_t serial_rounds = 64;
  /// A sum takes at most this many rounds before it joins the total, which bounds its rounding error.
  int64_t chunk_rounds = 1024;
  /// A window of up to this many taps is unrolled.
  int64_t unrolled_taps = 64;
  /// What a launch costs, in the instructions of one thread that the GPU would run meanwhile.
  double launch_cost = 1e7;
  /// A larger tile must be this much faster, by the estimate.
  double least_gain = 1.08;
  /// A matrix product has at least this many rows and columns, and half as many terms.
  int64_t product_extent = 16;
  /// A block sorts this many elements in its shared memory. It is a power of two.
  int64_t sorted_in_block = 1024;
  /// Offsets up to this are computed in 32 bits.
  int64_t narrow_indices = highest<int32_t>();

  bool operator==(const Thresholds&) const = default;
};

/// The thresholds for expressions that this thread evaluates.
inline thread_local Thresholds thresholds;

}  // namespace pleat::detail::gpu
