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
#include <pleat/cuda/schedule/search.hpp>
#include <pleat/passes/partial_reductions.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL::gpu {

/// The threads that would best share one result of a reduction, if that had a kernel of its own.
inline int64_t lanes_for_each_result(const Builder& builder, const Stage& stage) {
  const Roots roots{static_cast<int>(builder.stages.size())};
  Stages stages = builder.stages;
  stages.push_back(stage);
  Work trial(builder.graph, std::move(stages), builder.target_as<GpuTarget>());
  trial.temporaries.store(trial.stages.back());
  Usages probed;
  return probe(trial, roots, probe_budget, probed) ? Search(trial, roots, probed).groups(true)->mapping.group.lanes : 1;
}

inline int64_t parts_to_fill_gpu(const Builder& builder, const Stage& stage) {
  const auto& target = builder.target_as<GpuTarget>();
  if (is_tiled_gemm(stage, target)) return parts_of_gemm(stage, target);
  const int64_t rounds = target.serial_rounds;
  if (stage.taps() < 4 * rounds || stage.size() >= target.full_threads) return 1;
  const int64_t lanes = lanes_for_each_result(builder, stage);
  const int64_t threads = stage.size() * lanes;
  if (threads >= target.full_threads || stage.taps() < lanes * 4 * rounds) return 1;
  const int64_t parts = std::min(16 * target.full_threads / threads, 2 * stage.taps() / (lanes * rounds));
  return static_cast<int64_t>(std::bit_floor<uint64_t>(parts));
}

inline std::optional<Access> fill_gpu(Builder& builder, const Stage& stage) {
  const int64_t parts = stage.is_reduction() ? parts_to_fill_gpu(builder, stage) : 1;
  if (parts <= 1) return std::nullopt;
  return add_in_parts(builder, stage, parts, Split::cyclic);
}

}  // namespace pleat::PLEAT_DETAIL::gpu
