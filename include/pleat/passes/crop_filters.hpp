// Crops before filters. The gradient of a padded filter is a filter whose border is cut off. Only the results that are
// kept are computed instead, so that later rewrites see how short the rows are, and nothing is copied.
//
//   before:  s[i] = sum(a) p[i + a] * w[a]   for 16 results;   y[i] = s[i + 1]   for 14
//   after:   y[i] = sum(a) p[i + 1 + a] * w[a]                                   for 14
#pragma once

#include <optional>
#include <pleat/passes/builder.hpp>

namespace pleat::PLEAT_DETAIL {

inline std::optional<Access> crop_filters(Builder& builder, const Stage& crop) {
  if (crop.kind != StageKind::pad) return std::nullopt;
  const Access& read = crop.operands[0];
  Stage filter = builder.source_of(read);
  if (!filter.sums_products() || builder.is_shared(read) || read != identity_access(read.source, filter.rank))
    return std::nullopt;
  for (int axis = 0; axis < crop.rank; ++axis) {
    const int64_t first = -crop.before[axis];
    if (first < 0 || first + crop.extents[axis] > crop.operand_extents[axis]) return std::nullopt;
    filter.extents[axis] = crop.extents[axis];
    for (Access& access : filter.operands) add_scaled(access.origin, access.steps[axis], first);
  }
  return builder.add(filter);
}

}  // namespace pleat::PLEAT_DETAIL
