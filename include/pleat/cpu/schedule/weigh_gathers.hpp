// Weighted gathers. A sum of a few gathered elements times weights is made in one loop, which writes none of them.
// Resizing and sampling images are such sums, and so is a bag of embeddings, whose weights are 1.
//
//   before:  t[k, c, i] = x[c, index[k, i]];   y[c, i] = sum(k) t[k, c, i] * w[k, i]
//   after:   y[c, i] = sum(k) x[c, index[k, i]] * w[k, i]
#pragma once

#include <cstdlib>
#include <optional>
#include <pleat/cpu/kernels/gather.hpp>
#include <pleat/cpu/kernels/sums.hpp>
#include <pleat/ir/ranges.hpp>
#include <pleat/passes/builder.hpp>
#include <pleat/passes/casts.hpp>

namespace pleat::PLEAT_DETAIL {

/// The weighted gather for a sum of products of which `factor` is gathered.
inline std::optional<Stage> as_weighted_gather(const Stages& stages, const Stage& sum, int factor) {
  const Access taps = before_cast(stages, sum.operands[factor]);
  const Stage& gather = stages[taps.source];
  if (gather.kind != StageKind::gather || !gather.may_be_fused()) return std::nullopt;
  const Kernel* kernel = gather.kernel->weighted;
  // A gather that is smaller than the sum's box would be done more than once.
  if (kernel == nullptr || kernel->result != sum.type || gather.size() < product(sum.extents)) return std::nullopt;

  // The source's lines must be the same for all taps, and for all results along some axis, which becomes the gather's.
  Access lines = gather.operands[0];
  const Dims along_line = std::exchange(lines.steps[gather.axis], lines.no_step());
  lines = compose(taps, lines);
  Stage weighted{.kind = StageKind::gather,
                 .type = sum.type,
                 .extents = sum.shape(),
                 .rank = sum.rank,
                 .kernel = kernel,
                 .axis = -1,
                 .schedule = sum.schedule};
  weighted.schedule.order = {};
  weighted.schedule.is_pinned = true;
  for (const int64_t axis : sum.schedule.order) {
    const bool moves = sum.extents[axis] > 1 && lines.moves_along(axis);
    if (axis >= sum.rank && moves) return std::nullopt;
    if (axis >= sum.rank) continue;
    weighted.schedule.order.push_back(axis);
    if (!moves && taps.steps[axis][gather.axis] != 0) weighted.axis = static_cast<int>(axis);
  }
  if (weighted.axis < 0) return std::nullopt;
  lines.steps.resize(sum.rank);
  lines.steps[weighted.axis] = along_line;
  weighted.operands = {lines, compose(taps, gather.operands[1]), sum.operands[1 - factor]};
  // Results that are laid out as the source is can be made a vector at a time, if enough lines share their taps.
  int64_t sharing = 1;
  for (int axis = 0; axis < sum.rank; ++axis) sharing *= weighted.operands[1].moves_along(axis) ? 1 : sum.extents[axis];
  const Dims steps = memory_steps(stages, lines);
  if (!sum.stored() && sharing > 4)
    weighted.schedule.order.sort_by(
        [&](int64_t axis) { return -std::abs(steps[lines.moves_along(axis) ? axis : weighted.axis]); });
  const Range results{0, sum.extents[weighted.axis]};
  weighted.spans = {gather.spans[0], results, results};
  weighted.gathered_taps = sum.tap_extents();
  return weighted;
}

/// Whether a plain sum is the only reader of a gather in which each index serves a vector of elements or more.
inline bool sums_gathered_slices(const Builder& builder, const Stage& sum) {
  if (!is_sum(*sum.kernel) || sum.kernel->tokens.size() != 2 || sum.operands.size() != 1) return false;
  const Stage& gather = builder.stages[sum.operands[0].source];
  return gather.kind == StageKind::gather && is_floating(sum.type) && !builder.is_shared(sum.operands[0]) &&
         gather.size() >= builder.target.vector_width * distinct_reads(gather, gather.operands[1]);
}

inline Stage with_unit_weights(Builder& builder, Stage sum) {
  const Kernel& one = sum.type == DType::float64 ? unit_weight_kernel<double> : unit_weight_kernel<float>;
  Access& weights = sum.operands.emplace_back(builder.add({StageKind::compute, sum.type, {}, 0, {}, &one, sum.slot}));
  weights.steps.resize(sum.extents.size());
  return sum;
}

inline std::optional<Access> weigh_gathers(Builder& builder, const Stage& stage) {
  if (!stage.is_reduction() || stage.is_gemm() || stage.is_split() || stage.taps() > most_gathered_taps)
    return std::nullopt;
  const bool is_plain = sums_gathered_slices(builder, stage);
  if (!is_plain && stage.kernel->gemm == nullptr) return std::nullopt;
  const Stage sum = is_plain ? with_unit_weights(builder, stage) : stage;
  for (const int factor : {0, 1}) {
    if (const std::optional<Stage> weighted = as_weighted_gather(builder.stages, sum, factor))
      return builder.add(*weighted);
  }
  return std::nullopt;
}

}  // namespace pleat::PLEAT_DETAIL
