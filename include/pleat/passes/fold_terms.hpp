// The pieces from which rewrites move a map after the fold that reads it.
#pragma once

#include <optional>
#include <pleat/passes/builder.hpp>

namespace pleat::PLEAT_DETAIL {

/// The map that makes a fold's windows, with the fold's results. Its operands are still read over the windows.
inline std::optional<Stage> map_of_windows(const Builder& builder, const Stage& fold) {
  const Stage map = builder.source_of(fold.operands[0]);
  if (!map.is_map() || map.size() < product(fold.operand_extents)) return std::nullopt;
  return Stage{StageKind::compute, map.type, fold.shape(), fold.rank, compose(fold.operands[0], map.operands),
               map.kernel,         map.slot};
}

/// Adds the same fold of other windows, or what `rewrite` makes of that.
inline Access add_fold_of(Builder& builder, Stage fold, const Access& windows, const auto& rewrite) {
  fold.operands = {windows};
  return builder.add_distinct(fold, [&](const Stage& distinct) { return rewrite(builder, distinct); });
}

}  // namespace pleat::PLEAT_DETAIL
