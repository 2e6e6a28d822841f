// What the back ends share in fusion, which decides what is stored. A stored stage is the root of a loop nest or of a
// kernel, and all other stages are computed wherever they are needed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/ir/stage.hpp>
#include <pleat/ir/target.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Stored stages that are computed together, in order.
using Roots = std::vector<int>;

/// Adds a stage's number to a sorted list, unless it is there.
inline void insert_sorted(std::vector<int>& ids, int id) {
  const auto place = std::lower_bound(ids.begin(), ids.end(), id);
  if (place == ids.end() || *place != id) ids.insert(place, id);
}

/// The most elements that a temporary ordinarily has: a few times the largest input or output. Overlapping windows have
/// more.
inline int64_t largest_temporary(const Stages& stages, const Target& target) {
  int64_t largest = target.small_stage;
  for (const Stage& stage : stages) {
    if (stage.stored()) largest = std::max(largest, 4 * stage.size());
  }
  return largest;
}

/// The roots and all the unstored stages that they read, in order.
inline std::vector<int> members_of(const Stages& stages, const Roots& roots) {
  std::vector<int> members;
  for (std::vector<int> waiting = roots; !waiting.empty();) {
    members.push_back(waiting.back());
    waiting.pop_back();
    for (const Access& access : stages[members.back()].operands) {
      if (!stages[access.source].stored()) insert_sorted(waiting, access.source);
    }
  }
  std::reverse(members.begin(), members.end());
  return members;
}

/// The stored stages that `members` read, in order.
inline std::vector<int> inputs_of(const Stages& stages, const std::vector<int>& members) {
  std::vector<int> inputs;
  for (const int id : members) {
    for (const Access& access : stages[id].operands) {
      if (stages[access.source].stored()) insert_sorted(inputs, access.source);
    }
  }
  return inputs;
}

}  // namespace pleat::PLEAT_DETAIL
