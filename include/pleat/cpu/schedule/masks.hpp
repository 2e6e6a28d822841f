// Finds the online softmaxes whose scores may be masked, and the stages that a chunk does not need if all of it is.
// A plan serves all masks, so whether one hides a chunk is asked while it runs: see codegen/masks.hpp.
#pragma once

#include <algorithm>
#include <pleat/cpu/schedule/loop_nest.hpp>
#include <string_view>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Whether a stage is a map that applies `operation` to floating-point operands.
inline bool applies_to_reals(const Stage& stage, std::string_view operation) {
  const auto is_it = [&](const Token& token) { return token.name == operation && is_floating(token.type); };
  return stage.is_map() && std::any_of(stage.kernel->tokens.begin(), stage.kernel->tokens.end(), is_it);
}

/// The products and maps in the loop of the softmax `loop` that only go into its scores. Lists are not among them,
/// because those take no time, and their elements give better bounds than their formulas.
inline std::vector<int> score_stages(const LoopNest& nest, int loop) {
  std::vector<bool> has_other_use(nest.stages.size());
  has_other_use[nest.stages[loop].operands[1].source] = true;
  std::vector<int> found;
  const std::vector<int>& inside = nest.tilings[loop].inside;
  for (auto id = inside.rbegin(); id != inside.rend(); ++id) {
    const Stage& stage = nest.stages[*id];
    const bool is_score = !has_other_use[*id] && stage.rank >= 2 && (stage.is_map() || stage.is_gemm());
    if (is_score) found.insert(found.begin(), *id);
    if (is_score && stage.is_map()) continue;
    for (const Access& access : stage.operands) has_other_use[access.source] = true;
  }
  return found;
}

inline void find_masks(LoopNest& nest) {
  for (const int id : nest.members) {
    if (!nest.stages[id].takes_softmax) continue;
    const std::vector<int> scores = score_stages(nest, id);
    const auto any_applies = [&](std::string_view operation) {
      return std::any_of(scores.begin(), scores.end(),
                         [&](int score) { return applies_to_reals(nest.stages[score], operation); });
    };
    const bool is_added = any_applies("add") || any_applies("sub");
    if (is_added || any_applies("where")) nest.tilings[id].mask = {scores, is_added};
  }
}

}  // namespace pleat::PLEAT_DETAIL
