// The CPU's passes, in order. docs/architecture.md says what holds after each.
#pragma once

#include <array>
#include <pleat/cpu/codegen/compile.hpp>
#include <pleat/cpu/plan.hpp>
#include <pleat/cpu/schedule/attention_gradients.hpp>
#include <pleat/cpu/schedule/block_nest.hpp>
#include <pleat/cpu/schedule/buffers.hpp>
#include <pleat/cpu/schedule/chunk_scatters.hpp>
#include <pleat/cpu/schedule/fold_products.hpp>
#include <pleat/cpu/schedule/fuse.hpp>
#include <pleat/cpu/schedule/fuse_additions.hpp>
#include <pleat/cpu/schedule/fuse_moments.hpp>
#include <pleat/cpu/schedule/fuse_sums.hpp>
#include <pleat/cpu/schedule/gemm_packing.hpp>
#include <pleat/cpu/schedule/hoist_gathers.hpp>
#include <pleat/cpu/schedule/join_nests.hpp>
#include <pleat/cpu/schedule/masks.hpp>
#include <pleat/cpu/schedule/narrow_indices.hpp>
#include <pleat/cpu/schedule/online_softmax.hpp>
#include <pleat/cpu/schedule/order_nests.hpp>
#include <pleat/cpu/schedule/roll_windows.hpp>
#include <pleat/cpu/schedule/split_reductions.hpp>
#include <pleat/cpu/schedule/split_scatters.hpp>
#include <pleat/cpu/schedule/tap_order.hpp>
#include <pleat/cpu/schedule/traffic.hpp>
#include <pleat/cpu/schedule/transpose_batches.hpp>
#include <pleat/cpu/schedule/transpose_short_lines.hpp>
#include <pleat/cpu/schedule/transpose_short_rows.hpp>
#include <pleat/cpu/schedule/unshare_distant_reads.hpp>
#include <pleat/cpu/schedule/unshare_huge_windows.hpp>
#include <pleat/cpu/schedule/weigh_gathers.hpp>
#include <pleat/passes/box_folds.hpp>
#include <pleat/passes/crop_filters.hpp>
#include <pleat/passes/distribute_folds.hpp>
#include <pleat/passes/drop_repeats.hpp>
#include <pleat/passes/factor_folds.hpp>
#include <pleat/passes/fuse_folds.hpp>
#include <pleat/passes/gather_folds.hpp>
#include <pleat/passes/hoist_factors.hpp>
#include <pleat/passes/hoist_packing.hpp>
#include <pleat/passes/join_short_rows.hpp>
#include <pleat/passes/join_views.hpp>
#include <pleat/passes/pipeline.hpp>
#include <pleat/passes/polyphase_filters.hpp>
#include <pleat/passes/polyphase_folds.hpp>
#include <pleat/passes/separable_aggregates.hpp>
#include <pleat/passes/separable_reductions.hpp>
#include <pleat/passes/sink_pads.hpp>
#include <pleat/passes/transpose_small_planes.hpp>
#include <pleat/passes/unshare_generated.hpp>
#include <pleat/passes/write_outputs_directly.hpp>

namespace pleat::PLEAT_DETAIL {

inline constexpr auto cpu_rewrites = std::to_array<Rewrite>({
    {"join_views", join_views},
    {"drop_repeats", drop_repeats},
    {"hoist_gathers", hoist_gathers},
    {"hoist_factors", hoist_factors},
    {"factor_folds", factor_folds},
    {"polyphase_folds", polyphase_folds},
    {"distribute_folds", distribute_folds},
    {"box_folds", box_folds},
    {"fuse_folds", fuse_folds},
    {"fold_products", fold_products},
    {"gather_folds", gather_folds},
    {"crop_filters", crop_filters},
    {"transpose_small_planes", transpose_small_planes},
    {"join_short_rows", join_short_rows},
    {"transpose_short_rows", transpose_short_rows},
    {"separable_reductions", separable_reductions},
    {"roll_windows", roll_windows},
    {"separable_aggregates", separable_aggregates},
    {"sink_pads", sink_pads},
    {"polyphase_filters", polyphase_filters},
    {"hoist_packing", hoist_packing},
    {"fuse_moments", fuse_moments},
    {"fuse_softmax", fuse_softmax<suits_online_softmax>},
    {"transpose_batches", transpose_batches},
    {"split_reductions", split_reductions},
    {"split_scatters", split_scatters},
    {"unshare_generated", unshare_generated},
    {"write_outputs_directly", write_outputs_directly},
    {"transpose_short_lines", transpose_short_lines},
    {"fuse_additions", fuse_additions},
    {"fuse_sums", fuse_sums},
    {"unshare_huge_windows", unshare_huge_windows},
    {"unshare_distant_reads", unshare_distant_reads},
    {"narrow_indices", narrow_indices},
    {"weigh_gathers", weigh_gathers},
    {"chunk_scatters", chunk_scatters},
});

inline CpuPlan plan_for_cpu(const Graph& graph, const CpuTarget& target) {
  CpuPlan plan{{target}, lower_and_rewrite(graph, target, cpu_rewrites)};
  const std::vector<BlockedProducts> blocked = block_attention_gradients(plan.stages, target);
  if (!blocked.empty()) report("block_attention_gradients", plan.stages);
  plan.nests = Fusion(plan.stages, target).run();
  for (const BlockedProducts& blocks : blocked) plan.nests.push_back(nest_in_blocks(plan.stages, blocks, target));
  order_nests(plan);
  NestJoining(plan).run();
  assign_buffers(plan, static_cast<int>(graph.buffers.size()));
  report("fuse_and_tile", plan.stages);
  for (LoopNest& nest : plan.nests) {
    keep_packed_operands(nest, target);
    plan_traffic(nest, target);
    order_taps(nest);
    find_masks(nest);
    for (size_t i = 1; nest.is_in_blocks() && i < nest.roots.size(); ++i)
      plan.programs.push_back(compile(clearing_nest(nest.stages[nest.roots[i]]), target));
    plan.programs.push_back(compile(nest, target));
  }
  return plan;
}

}  // namespace pleat::PLEAT_DETAIL
