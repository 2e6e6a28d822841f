// Drops and reorders stages. Each function returns the new number of every stage.
#pragma once

#include <algorithm>
#include <optional>
#include <pleat/ir/stage.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// The number of a stage that is gone.
inline constexpr int dropped = -1;

/// Removes the stages that no output needs.
inline std::vector<int> prune(Stages& stages) {
  std::vector<int> ids(stages.size(), dropped);
  for (auto id = std::ssize(stages) - 1; id >= 0; --id) {
    if (stages[id].is_root()) ids[id] = 0;
    if (ids[id] == dropped) continue;
    for (const Access& access : stages[id].operands) ids[access.source] = 0;
  }
  int kept = 0;
  for (int id = 0; id < std::ssize(stages); ++id) {
    if (ids[id] == dropped) continue;
    for (Access& access : stages[id].operands) access.source = ids[access.source];
    if (kept < id) stages[kept] = std::move(stages[id]);
    ids[id] = kept++;
  }
  stages.erase(stages.begin() + kept, stages.end());
  return ids;
}

/// Keeps the stages that `is_kept` names in their order, and moves ahead of each those that it `waits_for`, which must
/// include all that it reads. If one waits for itself, it returns nothing and changes nothing.
inline std::optional<std::vector<int>> sort_stages(Stages& stages, const auto& is_kept, const auto& waits_for) {
  constexpr int waiting = -2;
  std::vector<int> ids(stages.size(), dropped);
  std::vector<int> order;
  std::vector<int> path;  // each of these waits for the next
  for (int first = 0; first < std::ssize(stages); ++first) {
    if (ids[first] == dropped && is_kept(first)) path.push_back(first);
    while (!path.empty()) {
      const int id = path.back();
      ids[id] = waiting;
      const std::vector<int> others = waits_for(id);
      const auto next = std::find_if(others.begin(), others.end(), [&](int other) { return ids[other] < 0; });
      if (next == others.end()) {
        ids[id] = static_cast<int>(order.size());
        order.push_back(id);
        path.pop_back();
      } else if (ids[*next] == waiting) {
        return std::nullopt;
      } else {
        path.push_back(*next);
      }
    }
  }
  Stages sorted;
  sorted.reserve(order.size());
  for (const int id : order) {
    for (Access& access : sorted.emplace_back(std::move(stages[id])).operands) access.source = ids[access.source];
  }
  stages = std::move(sorted);
  return ids;
}

}  // namespace pleat::PLEAT_DETAIL
