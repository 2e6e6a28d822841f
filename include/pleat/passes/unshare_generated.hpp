// Generated stages. Each broadcast of a few stages that read no tensor gets a copy of its own. The counts of a square
// image's rows and of its columns are equal, but a tile needs other parts of them, and would compute all in between.
//
//   before:  n[k] = k;               y[i, j] = n[i] * n[j]
//   after:   m[k] = k;   n[k] = k;   y[i, j] = m[i] * n[j]
#pragma once

#include <optional>
#include <pleat/passes/builder.hpp>

namespace pleat::PLEAT_DETAIL {

/// Whether a stage is made from no tensor, by a tree of fewer than `budget` stages. It spends those from the budget.
inline bool is_generated(const Stages& stages, int id, int& budget) {
  if (--budget <= 0 || !stages[id].may_be_fused()) return false;
  for (const Access& access : stages[id].operands) {
    if (!is_generated(stages, access.source, budget)) return false;
  }
  return true;
}

/// Adds a copy of a stage and of all that it reads. Returns its number.
inline int append_tree(Builder& builder, Stage stage) {
  for (Access& access : stage.operands) access.source = append_tree(builder, builder.source_of(access));
  return builder.append(std::move(stage));
}

inline std::optional<Access> unshare_generated(Builder& builder, const Stage& stage) {
  Stage reader = stage;
  for (Access& access : reader.operands) {
    int budget = 16;
    if (8 * builder.stages[access.source].size() <= stage.size() && is_generated(builder.stages, access.source, budget))
      access.source = append_tree(builder, builder.source_of(access));
  }
  return builder.add_if_changed(reader, stage);
}

}  // namespace pleat::PLEAT_DETAIL
