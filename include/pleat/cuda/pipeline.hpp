// The GPU's passes, in order. docs/architecture.md says what holds after each.
#pragma once

#include <array>
#include <pleat/cuda/program.hpp>
#include <pleat/cuda/schedule/attention.hpp>
#include <pleat/cuda/schedule/fill_gpu.hpp>
#include <pleat/cuda/schedule/fuse.hpp>
#include <pleat/cuda/schedule/pack_operands.hpp>
#include <pleat/passes/box_folds.hpp>
#include <pleat/passes/drop_repeats.hpp>
#include <pleat/passes/factor_folds.hpp>
#include <pleat/passes/pipeline.hpp>
#include <pleat/passes/separable_aggregates.hpp>
#include <pleat/passes/separable_reductions.hpp>
#include <pleat/passes/write_outputs_directly.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

inline constexpr auto gpu_rewrites = std::to_array<Rewrite>({
    {"drop_repeats", drop_repeats},
    {"factor_folds", factor_folds},
    {"box_folds", box_folds},
    {"separable_reductions", separable_reductions},
    {"separable_aggregates", separable_aggregates},
    {"fuse_softmax", fuse_softmax<suits_online_softmax>},
    {"write_outputs_directly", write_outputs_directly},
    {"pack_operands", pack_operands},
    {"fill_gpu", fill_gpu},
});

inline Program plan_for_gpu(const Graph& graph, const GpuTarget& target) {
  Work work(graph, lower_and_rewrite(graph, target, gpu_rewrites), target);
  std::vector<Launch> launches = fuse_and_schedule(work);
  report("fuse_and_schedule", work.stages);
  return {std::move(launches), std::move(work)};
}

}  // namespace pleat::PLEAT_DETAIL::gpu
