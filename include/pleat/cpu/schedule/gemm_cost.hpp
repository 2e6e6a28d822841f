// What one matrix product costs on the CPU, in rough cycles. Only the operand that has the columns is packed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/cpu/kernels/block.hpp>
#include <pleat/ir/gemm.hpp>

namespace pleat::PLEAT_DETAIL {

struct GemmCost {
  /// With `transposed`, the operands change places.
  GemmCost(const Stage& stage, const GemmShape& shape, bool transposed) {
    const int64_t rows = transposed ? shape.columns : shape.rows;
    const int64_t columns = transposed ? shape.rows : shape.columns;
    const int64_t per_vector = vector_bytes / size_of(stage.type);
    const auto height = static_cast<double>(round_up(rows, gemm_tile_rows));
    const auto width = static_cast<double>(round_up(columns, per_vector));
    panel = static_cast<double>(shape.depth) * width;
    total = height * width;
    // A narrow register tile at the end waits for its loads, as if it had a little of each vector that it lacks.
    const int64_t vectors = ceil_div(columns, per_vector);
    const auto lacking = static_cast<double>(round_up(vectors, gemm_tile_vectors) - vectors);
    arithmetic = height * static_cast<double>(shape.depth) * (static_cast<double>(vectors) + 0.2 * lacking) / 2;
    // A fold's steps spread its taps over more results. It packs its rows too, once for all taps.
    double packed_rows = stage.folds_product() ? height * static_cast<double>(shape.depth) : 0;
    for (int tap = stage.rank; const Folding folding : stage.foldings) {
      arithmetic /= static_cast<double>(folding.step);
      packed_rows /= static_cast<double>(folding.step * stage.extents[tap++]);
    }
    // Packing transposes blocks, or else copies runs, and a short one takes as long as a few vectors.
    const auto run = static_cast<double>(stage.schedule.gemm->adjacent_columns);
    const double packing = transposed || run == 1 ? 0.5 : std::max(0.25, 5 / run);
    cycles = arithmetic + packed_rows / 2 + panel * packing + total / (transposed ? 2 : 4);
  }

  double panel;       // the elements of the packed operand
  double total;       // and of the padded results
  double arithmetic;  // the cycles of the kernel alone
  double cycles;
};

inline int packed_operand(const Stage& stage, bool transposed) {
  return transposed ? row_operand(stage) : 1 - row_operand(stage);
}

/// Whether to compute the transposed product. So a convolution packs its few weights, and not its many windows.
/// All chunks of the reduced axes get the same answer.
inline bool is_cheaper_transposed(const Stage& stage, GemmShape shape) {
  // The first operand has the rows: a softmax's weights are made where the kernel reads them, and windows land by rows.
  if (stage.takes_softmax || stage.folds_product()) return row_operand(stage) != 0;
  shape.depth = stage.taps();
  return stage.schedule.gemm->may_transpose &&
         GemmCost(stage, shape, true).cycles < 0.95 * GemmCost(stage, shape, false).cycles;
}

}  // namespace pleat::PLEAT_DETAIL
