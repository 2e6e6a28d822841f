// Packed operands. Where many results read the same column or diagonal, each warp would fetch a whole sector for every
// element of it, again and again. A launch of its own puts those elements side by side.
//
//   before:  y[i] = sum(a) x[i, a] - x[a, a]
//   after:   t[a] = x[a, a];   y[i] = sum(a) x[i, a] - t[a]
#pragma once

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <pleat/cuda/target.hpp>
#include <pleat/passes/transposition.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL::gpu {

inline std::optional<Access> pack_operands(Builder& builder, const Stage& stage) {
  if ((!stage.is_reduction() && !stage.is_map()) || stage.is_gemm() || stage.extents.empty()) return std::nullopt;
  const auto& target = builder.target_as<GpuTarget>();
  const int64_t points = product(stage.extents);
  const int inner = stage.inner_axis();
  if (static_cast<double>(points) <= target.launch_cost || stage.extents[inner] < target.serial_rounds)
    return std::nullopt;
  Stage result = stage;
  for (Access& operand : result.operands) {
    const int64_t gap = std::abs(memory_steps(builder.stages, operand)[inner]);
    if (gap < target.vector_width || distinct_reads(stage, operand) > points / target.serial_rounds) continue;
    const int source = std::exchange(operand, transposed(builder, operand, stage.extents, inner)).source;
    if (operand.source != source) builder.stages[operand.source].schedule.is_materialized = true;
  }
  return builder.add_if_changed(result, stage);
}

}  // namespace pleat::PLEAT_DETAIL::gpu
