// What the planner knows about the CPU. Tests shrink these figures, so that small inputs take the paths of large ones.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/core/dims.hpp>
#include <pleat/ir/target.hpp>
#include <pleat/scalar/simd.hpp>

#if __has_include(<unistd.h>)
#include <unistd.h>
#endif

namespace pleat::PLEAT_DETAIL {

struct CpuTarget : Target {
  CpuTarget()
      : Target{.vector_width = lanes, .moment_sweep_taps = 32, .slides_aggregates = true, .multiplies_bands = true} {}

  // These can change the order of a sum, and so they are the same on every processor.

  /// No tile has more outputs than this.
  int64_t tile_outputs = max_elements;
  /// A sum runs over at most this many taps in each lane before it joins the total, which bounds its rounding error.
  int64_t chunk_taps = 256;
  /// The least work that is worth a part of its own, when a reduction has too few outputs to share among threads.
  int64_t part_taps = 1 << 15;
  /// So many parts are enough for the threads.
  int64_t enough_parts = 64;
  /// A part of a scatter has at least this many updates for each of its totals.
  int64_t scatter_hits = 8;
  /// Scratch beyond this many bytes is all but forbidden.
  int64_t scratch_limit = 2 << 20;
  /// A stage is stored only if recomputing it for each tile would waste more cycles than this.
  int64_t tolerated_waste = 50'000;
  /// Fusion makes no nest of more stages or matrix products than this, unless it would have to store windows.
  int64_t nest_stages = 64;
  int64_t nest_products = 4;
  /// Only the borders of a pad are copied if so many percent of the results meet no border, and if its rows are long:
  /// for a reduction so many elements, and for a map so many vectors.
  int64_t unpadded_elements = 16;
  int64_t unpadded_vectors = 16;
  int64_t unpadded_percent = 75;

  /// Rough cycles, fitted to the layers of the benchmark. They only have to rank the choices of tile.
  struct Costs {
    double stage = 1200;           // to begin a stage's loops in a tile
    double nest = 2000;            // to begin a loop nest, and to wait for its last tile
    double row = 6;                // to begin a row
    double piece = 4;              // to pack a piece of a row that a tile has cut shorter than a vector
    double sliver = 36;            // to fetch a cache line by an index, for a part of it
    double memory_run = 60;        // until the prefetcher has caught up with a new run of addresses
    double byte = 0.12;            // to move a byte to or from memory
    double thread = 40'000;        // to wake another thread
    double temporary_byte = 0.25;  // to get a byte of fresh memory
    /// The price of a byte in a temporary that is much larger than any tensor. It rises with the size from 256 MB on.
    double huge_byte = 2.5;
    /// A huge product is not stored if its readers take at most this share longer to compute it again. That keeps the
    /// memory of attention's gradient linear, while the logits of a large vocabulary, which cost more, are stored.
    double huge_product_share = 0.5;
    /// A tile that touches this many bytes loses a fifth of its time to the cache.
    double working_set = 256 << 10;

    bool operator==(const Costs&) const = default;
  } cycles;

  // These never change a value. `host_target` sets the first three from the processor's caches.

  /// Operands whose strides do not suit a kernel are packed about this many bytes at a time.
  int64_t pack_bytes = 16 << 10;
  /// Tensors up to this size are taken to be in the cache, and are not prefetched.
  int64_t cached_bytes = 1 << 20;
  /// Larger results than this go around the cache, if their nest touches five times as much and writes runs this long.
  int64_t streamed_bytes = 8 << 20;
  int64_t streamed_run = 1 << 10;
  /// The ranges of a graph's integers are analysed if one of its nodes could gain from that at so many points.
  int64_t narrowed_points = 1 << 13;
  /// A loop nest whose program would be longer than this is compiled again for each tile, while that tile runs.
  int64_t program_bytes = 4 << 20;

  bool operator==(const CpuTarget&) const = default;
};

inline const CpuTarget& host_target() {
  static const CpuTarget host = [] {
    CpuTarget target;
#ifdef _SC_LEVEL1_DCACHE_SIZE
    if (const int64_t first = sysconf(_SC_LEVEL1_DCACHE_SIZE); first > 0) target.pack_bytes = first / 2;
    if (const int64_t second = sysconf(_SC_LEVEL2_CACHE_SIZE); second > 0) target.cached_bytes = second;
    // The last level is shared, often with other machines' programs, so a large one counts for no more than the
    // default.
    if (const int64_t third = sysconf(_SC_LEVEL3_CACHE_SIZE); third > 0)
      target.streamed_bytes = std::min(target.streamed_bytes, third / 4);
#endif
    return target;
  }();
  return host;
}

}  // namespace pleat::PLEAT_DETAIL
