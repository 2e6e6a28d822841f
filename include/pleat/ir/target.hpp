// What the passes that all back ends share know about the machine. Each back end's target adds to it.
#pragma once

#include <cstdint>
#include <pleat/core/linkage.hpp>
#include <string_view>

namespace pleat::PLEAT_DETAIL {

struct Target {
  /// The elements that are best computed side by side, from adjacent memory.
  int64_t vector_width = 8;
  /// Whether an operand that is not adjacent along the vectors has to be packed first.
  bool packs_operands = true;
  /// So many planes are better interleaved than the rows that they meet are taken apart.
  int64_t interleaved_planes = 4;
  /// What writing a result and reading it back in another stage costs, in the time of one tap.
  double stage_boundary = 3;

  /// A stage of up to this many elements is never too large to store.
  int64_t small_stage = 1 << 18;

  /// A reduced axis with fewer taps than this is never cut into a window tree.
  int64_t least_tree_taps = 0;
  /// Whether a level of a window tree is so costly that two large ones beat several small ones.
  bool wants_shallow_trees = false;
  /// A variance of up to this many taps takes both its sums in one sweep. With many, too much would cancel.
  int64_t moment_sweep_taps = 0;
  /// An aggregate of up to this many taps is never separated, nor is a fold in which so many meet.
  int64_t whole_aggregate_taps = 24;
  int64_t whole_fold_taps = 12;
  /// Whether an aggregate's kernel shares the work of windows that move by one element.
  bool slides_aggregates = false;

  /// A matrix product has at least this many rows, columns and terms.
  int64_t gemm_extent = 4;
  /// Fewer filters than this over wide planes are a stencil, because packing would cost more than it saves.
  int64_t gemm_filters = 12;
  /// Whether it has routines for the products of ir/bands.hpp.
  bool multiplies_bands = false;

  /// The name of a rewrite that is not run. Results are right without any one, and the tests check that.
  std::string_view left_out{};

  bool operator==(const Target&) const = default;
};

}  // namespace pleat::PLEAT_DETAIL
