// Finds the softmaxes whose scores may be masked, and the stages that a chunk or a block does not need if all of it is.
// A plan serves all masks, so whether one hides a chunk is asked while it runs: see codegen/masks.hpp.
#pragma once

#include <algorithm>
#include <optional>
#include <pleat/cpu/schedule/loop_nest.hpp>
#include <string_view>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Whether a stage is a map that applies `operation` to floating-point operands.
inline bool applies_to_reals(const Stage& stage, std::string_view operation) {
  const auto is_it = [&](const Token& token) { return token.name == operation && is_floating(token.type); };
  return stage.is_map() && std::any_of(stage.kernel->tokens.begin(), stage.kernel->tokens.end(), is_it);
}

/// The products and maps among `members` that can be bounded without being computed, and do not go into one that is
/// `needed` anyway. Lists are not among them: those take no time, and their elements give better bounds.
inline std::vector<int> sparable_stages(const LoopNest& nest, const std::vector<int>& members,
                                        std::optional<int> needed = std::nullopt) {
  std::vector<bool> has_other_use(nest.stages.size());
  if (needed) has_other_use[*needed] = true;
  std::vector<int> found;
  for (auto id = members.rbegin(); id != members.rend(); ++id) {
    const Stage& stage = nest.stages[*id];
    if (stage.stored()) continue;
    const bool is_product = stage.is_gemm() && stage.is_reduction();
    const bool is_sparable = !has_other_use[*id] && stage.rank >= 2 && (stage.is_map() || is_product);
    if (is_sparable) found.insert(found.begin(), *id);
    if (is_sparable && stage.is_map()) continue;
    for (const Access& access : stage.operands) has_other_use[access.source] = true;
  }
  return found;
}

/// How the `spared` stages are masked, if one of those among the `scores` may apply a mask.
inline Masking masking(const LoopNest& nest, const std::vector<int>& scores, const std::vector<int>& spared) {
  const auto any_applies = [&](std::string_view operation) {
    return std::any_of(scores.begin(), scores.end(), [&](int id) {
      return std::binary_search(spared.begin(), spared.end(), id) && applies_to_reals(nest.stages[id], operation);
    });
  };
  const bool is_added = any_applies("add") || any_applies("sub");
  return is_added || any_applies("where") ? Masking{spared, is_added} : Masking{};
}

inline void find_masks(LoopNest& nest) {
  if (nest.is_in_blocks()) {
    const Stage& weights = nest.stages[nest.roots[0]];
    const int scores = nest.stages[weights.operands[0].source].operands[0].source;
    nest.tilings[nest.roots[0]].mask =
        masking(nest, members_of(nest.stages, {scores}), sparable_stages(nest, nest.members));
  }
  for (const int id : nest.members) {
    const Stage& stage = nest.stages[id];
    if (!stage.takes_softmax) continue;
    const std::vector<int> scores = sparable_stages(nest, nest.tilings[id].inside, stage.operands[1].source);
    nest.tilings[id].mask = masking(nest, scores, scores);
  }
}

}  // namespace pleat::PLEAT_DETAIL
