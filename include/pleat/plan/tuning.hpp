// The planner's thresholds. Tests shrink them, so that small inputs take the paths of large ones.
#pragma once

#include <cstdint>
#include <pleat/core/dims.hpp>

namespace pleat::detail {

struct Tuning {
  /// No tile has more outputs than this.
  int64_t tile_outputs = max_elements;
  /// A sum runs over at most this many taps in each lane before it joins the total, which bounds its rounding error.
  int64_t chunk_taps = 256;
  /// The least work that is worth a part of its own, when a reduction has too few outputs to share among threads.
  int64_t part_taps = 1 << 15;
  /// Scratch beyond this many bytes is all but forbidden.
  int64_t scratch_limit = 2 << 20;
  /// Operands whose strides do not suit a kernel are packed about this many bytes at a time.
  int64_t pack_bytes = 16 << 10;
  /// A stage is stored only if recomputing it for each tile would waste more cycles than this.
  int64_t tolerated_waste = 50'000;
  /// Tensors up to this size are taken to be in the cache, and are not prefetched.
  int64_t cached_bytes = 1 << 20;
  /// Larger results than this go around the cache, if their pass touches five times as much and writes runs this long.
  int64_t streamed_bytes = 8 << 20;
  int64_t streamed_run = 1 << 10;
  /// Only the borders of a pad are copied if it has whole rows this long, and so many windows meet no border.
  int64_t unpadded_row = 16;
  int64_t unpadded_percent = 75;
  /// A tile's calls are taped if a pass has at least this many tiles for each kind.
  int64_t tiles_of_a_kind = 4;
  /// A matrix product has at least this many rows, columns and terms.
  int64_t product_extent = 4;
  /// An elementwise expression of up to this many elements may do without a plan.
  int64_t direct_elements = 8192;

  bool operator==(const Tuning&) const = default;
};

/// The thresholds for expressions that this thread evaluates.
inline thread_local Tuning tuning;

}  // namespace pleat::detail
