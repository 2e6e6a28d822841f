// Sorted scatters. Threads cannot add to one element in a fixed order, so each output looks its own updates up instead.
// With many updates it finds them by bisection, among indices that are sorted once for all the lines that share them.
//
//   before:  y = scatter(base, index, source)
//   after:   order = sort(index);   targets = gather(index, order);   y = scatter(base, index, source, order, targets)
#pragma once

#include <optional>
#include <pleat/passes/builder.hpp>

namespace pleat::PLEAT_DETAIL::gpu {

inline std::optional<Access> sort_scatter_updates(Builder& builder, const Stage& stage) {
  constexpr int64_t few_updates = 8;
  if (stage.kind != StageKind::scatter || stage.spans[1].size() <= few_updates) return std::nullopt;
  // A scatter's constants are zeros, which ask a sort for all its ranks in ascending order.
  Stage order{.kind = StageKind::sort,
              .type = DType::int64,
              .extents = stage.extents,
              .rank = stage.rank,
              .operands = {stage.operands[1]},
              .slot = stage.slot,
              .axis = stage.axis,
              .spans = {stage.spans[1]},
              .schedule = {.is_pinned = true}};
  order.extents[order.axis] = stage.spans[1].size();
  Access shared = identity_access(0, order.rank);
  for (int axis = 0; axis < order.rank; ++axis) {
    if (axis == order.axis) continue;
    order.schedule.order.push_back(axis);
    if (order.operands[0].moves_along(axis)) continue;
    order.extents[axis] = 1;
    shared.steps[axis][axis] = 0;
  }
  order.schedule.order.push_back(order.axis);

  Stage scatter = stage;
  const auto give_to_scatter = [&](const Stage& sorted) {
    shared.source = builder.add(sorted).source;
    scatter.operands.push_back(shared);
    scatter.spans.push_back(stage.spans[1]);
  };
  give_to_scatter(order);
  Stage targets = order;
  targets.kind = StageKind::gather;
  targets.operands.push_back(shared);
  targets.spans.push_back(stage.spans[1]);
  give_to_scatter(targets);
  return builder.add(scatter);
}

}  // namespace pleat::PLEAT_DETAIL::gpu
