// Chunked scatters. Each tile of a scatter needs all its updates, and could hold only a sliver of many that are
// computed. With a reduced axis for them, it takes them a chunk at a time, in order, as a reduction takes its taps.
//
//   before:  u[e, c] = tanh(x[e, c]);   y[n, c] = scatter(u[e, c] at i[e])             u is computed for all e at once
//   after:   u[e, c] = tanh(x[e, c]);   y[n, c] = scatter(u[e, c] at i[e]) over e      u may be computed in chunks
#pragma once

#include <optional>
#include <pleat/cpu/target.hpp>
#include <pleat/passes/builder.hpp>

namespace pleat::PLEAT_DETAIL {

inline std::optional<Access> chunk_scatters(Builder& builder, const Stage& stage) {
  // Sums of 16-bit floats are rounded once, after all their updates.
  if (stage.kind != StageKind::scatter || (is_floating(stage.type) && size_of(stage.type) == 2)) return std::nullopt;
  const int64_t updates = stage.spans.back().size();
  // A tensor may be scattered into where it is, and must then stay unchanged if any index is bad.
  if (updates <= builder.target_as<CpuTarget>().chunk_taps || scatters_into_tensor(builder.stages, stage))
    return std::nullopt;
  Stage chunked = stage;
  chunked.extents.push_back(updates);
  for (Access& access : chunked.operands) access.steps.push_back(access.no_step());
  chunked.schedule.order.insert(0, stage.rank);
  chunked.schedule.is_pinned = true;
  return builder.add(chunked);
}

}  // namespace pleat::PLEAT_DETAIL
