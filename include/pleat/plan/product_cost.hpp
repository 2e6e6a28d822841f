// What one matrix product costs on the CPU, in rough cycles. Only the operand that has the columns is packed.
#pragma once

#include <cstdint>
#include <pleat/plan/kernel.hpp>
#include <pleat/plan/products.hpp>
#include <pleat/scalar/simd.hpp>

namespace pleat::detail {

struct ProductCost {
  /// With `transposed`, the operands change places.
  ProductCost(const ProductShape& shape, DType type, bool transposed) {
    const int64_t rows = transposed ? shape.columns : shape.rows;
    const int64_t columns = transposed ? shape.rows : shape.columns;
    const int64_t per_vector = vector_bytes / size_of(type);
    const auto height = static_cast<double>(round_up(rows, Panels::tile_rows));
    const auto width = static_cast<double>(round_up(columns, per_vector));
    panel = static_cast<double>(shape.depth) * width;
    total = height * width;
    // With a single vector of columns, the loads take longer than the products.
    arithmetic = height * panel / static_cast<double>(2 * per_vector) * (columns > per_vector ? 1 : 1.1);
    cycles = arithmetic + (panel + total) / (transposed ? 2 : 4);
  }

  double panel;  // elements
  double total;
  double arithmetic;
  double cycles;
};

/// Whether to compute the transposed product. So a convolution packs its few weights, and not its many windows.
/// All chunks of the reduced axes get the same answer.
inline bool is_cheaper_transposed(const Stage& stage, ProductShape shape) {
  shape.depth = stage.taps();
  return stage.may_transpose &&
         ProductCost(shape, stage.type, true).cycles < 0.95 * ProductCost(shape, stage.type, false).cycles;
}

}  // namespace pleat::detail
