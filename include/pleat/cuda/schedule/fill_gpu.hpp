// Split reductions. A long reduction with too few results to fill the GPU is cut into parts, which take its taps in
// turn so that neighbouring threads read neighbouring memory. The parts depend on the shape alone, and so do results.
//
//   before:  y = sum(a < 1000000) x[a]
//   after:   t[p] = sum(a < 15625) x[64 a + p];   y = sum(p < 64) t[p]
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <pleat/cuda/codegen/gemm.hpp>
#include <pleat/cuda/schedule/matrices.hpp>
#include <pleat/cuda/schedule/thread_group.hpp>
#include <pleat/ir/windows.hpp>
#include <pleat/passes/partial_reductions.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL::gpu {

/// Whether fusion will give a product to cuBLASLt, which splits the depth in its own way.
inline bool goes_to_blas(const Builder& builder, const Stage& stage) {
  if (!is_deep_product(stage, builder.target_as<GpuTarget>())) return false;
  int last_operand = -1;
  for (const Access& operand : stage.operands) last_operand = std::max(last_operand, operand.source);
  Stages stages(builder.stages.begin(), builder.stages.begin() + last_operand + 1);
  stages.push_back(stage);
  Work trial(builder.graph, std::move(stages), builder.target_as<GpuTarget>());
  demote_thin_products(trial);
  return trial.stages.back().is_gemm() && repays_storing(std::move(trial), last_operand + 1);
}

/// Whether several results read the same taps of an operand. A thread then takes a tile of them.
inline bool shares_taps(const Stage& stage) {
  return std::any_of(stage.operands.begin(), stage.operands.end(), [&](const Access& access) {
    const int64_t reads = distinct_reads(stage, access);
    return reads >= stage.taps() && reads <= product(stage.extents) / 4;
  });
}

inline int64_t parts_to_fill_gpu(const Builder& builder, const Stage& stage) {
  const auto& target = builder.target_as<GpuTarget>();
  if (is_tiled_gemm(stage, target)) return parts_of_gemm(stage, target);
  const int64_t rounds = target.serial_rounds;
  // A thread that works alone loads whole vectors only if it has four results.
  const int64_t enough_results = 4 * target.full_threads;
  if (stage.taps() < 4 * rounds || stage.size() >= enough_results) return 1;
  // Threads share a result where its taps are adjacent.
  const int64_t lanes = stage.reduces_along_vectors() ? ThreadGroup::lanes_for(stage.taps()) : 1;
  const int64_t threads = ceil_div(stage.size(), lanes > 1 && shares_taps(stage) ? 8 : 1) * lanes;
  if (threads >= enough_results || stage.taps() < lanes * 4 * rounds) return 1;
  const int64_t parts = std::min(16 * target.full_threads / threads, 2 * stage.taps() / (lanes * rounds));
  return static_cast<int64_t>(std::bit_floor<uint64_t>(parts));
}

inline std::optional<Access> fill_gpu(Builder& builder, const Stage& stage) {
  if (!stage.is_reduction() || (stage.is_gemm() && goes_to_blas(builder, stage))) return std::nullopt;
  const int64_t parts = parts_to_fill_gpu(builder, stage);
  if (parts <= 1) return std::nullopt;
  return add_in_parts(builder, stage, parts, Split::cyclic);
}

}  // namespace pleat::PLEAT_DETAIL::gpu
