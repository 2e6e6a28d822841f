// Joined views. Evenly spaced slices of one source, stacked, are a view of it.
//
//   before:  y[i, 0] = x[i];   y[i, 1] = x[i];   y[i, 2] = x[i]
//   after:   y[i, c] = x[i]
#pragma once

#include <optional>
#include <pleat/passes/builder.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

inline std::optional<Access> join_views(Builder& /*builder*/, const Stage& stage) {
  const auto count = std::ssize(stage.operands);
  if (stage.kind != StageKind::join || count < 2 || count != stage.extents[stage.axis]) return std::nullopt;
  std::vector<Access> slices = stage.operands;
  for (int i = 0; i < count; ++i) {
    if (stage.spans[i].size() != 1 || slices[i].source != slices[0].source) return std::nullopt;
    add_scaled(slices[i].origin, std::exchange(slices[i].steps[stage.axis], slices[i].no_step()), i);
  }
  Dims spacing = slices[1].origin;
  add_scaled(spacing, slices[0].origin, -1);
  for (int i = 1; i < count; ++i) {
    add_scaled(slices[i].origin, spacing, -i);
    if (slices[i] != slices[0]) return std::nullopt;
  }
  slices[0].steps[stage.axis] = spacing;
  return slices[0];
}

}  // namespace pleat::PLEAT_DETAIL
