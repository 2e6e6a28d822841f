// What the planner knows about a GPU. Tests shrink these figures, so that small inputs take the paths of large ones.
#pragma once

#include <cstdint>
#include <pleat/core/element.hpp>
#include <pleat/ir/target.hpp>

namespace pleat::PLEAT_DETAIL::gpu {

struct GpuTarget : Target {
  /// A thread has only a few neighbouring results, so each level of a window tree takes another launch.
  GpuTarget()
      : Target{.packs_operands = false,
               .interleaved_planes = 0,
               .least_tree_taps = 65,  // shorter windows are unrolled
               .wants_shallow_trees = true,
               .whole_fold_taps = 128} {}

  // These can change the order of a sum, and so they are those of one large GPU, whatever the card.

  /// With fewer threads than this the GPU is not full, and a thread is given no more outputs than it must have.
  int64_t full_threads = 1 << 15;
  /// No thread of a GPU that is not full should loop longer than this.
  int64_t serial_rounds = 64;
  /// A sum takes at most this many rounds before it joins the total, which bounds its rounding error.
  int64_t chunk_rounds = 1024;
  /// A window of up to this many taps is unrolled.
  int64_t unrolled_taps = 64;
  /// What a launch costs, and moving a byte to or from memory, in the instructions that the GPU would run meanwhile.
  double launch_cost = 1e7;
  double byte_cost = 7;
  /// The same for what cuBLASLt saves on each term of a product.
  double blas_gain = 0.25;
  /// A larger tile must be this much faster, by the estimate.
  double least_gain = 1.08;
  /// A matrix product goes through shared memory if it has this many rows and columns, and half as many terms.
  int64_t tiled_gemm_extent = 16;
  /// A scatter adds up lines of this many outputs in shared memory, where each warp has its own.
  int64_t histogram_bins = 1024;

  /// Rough cycles. They only have to rank schedules.
  struct Costs {
    double multiprocessors = 128;  // that share the work
    double latency = 500;          // of a load
    double warp = 35;              // a multiprocessor starts warps no faster than this
    double serial = 20'000;        // threads that take longer are worth another launch, if they are too few
    double sector = 1.75;          // to move 32 bytes to or from the second-level cache

    bool operator==(const Costs&) const = default;
  } cycles;

  // These never change a value.

  /// The card's own. They decide when a kernel without a sum has enough threads to give each several outputs.
  int multiprocessors = 128;
  /// A block sorts up to this many elements in its shared memory. It is a power of two.
  int64_t sorted_in_block = 4096;
  /// Offsets up to this are computed in 32 bits.
  int64_t narrow_indices = highest<int32_t>();

  /// The threads that fill this very card.
  int64_t card_threads() const { return full_threads * multiprocessors / static_cast<int64_t>(cycles.multiprocessors); }

  bool operator==(const GpuTarget&) const = default;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
