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

/// The buffers that follow those of the graph.
class Temporaries {
 public:
  Temporaries(const Stages& stages, size_t given_buffers, const Target& target)
      : first_(static_cast<int>(given_buffers)), largest_(largest_temporary(stages, target)) {}

  /// Whether fusion may choose to store a stage. It never stores one as large as overlapping windows.
  bool may_store(const Stage& stage) const {
    return !stage.stored() && stage.kind != StageKind::iota && stage.size() <= largest_;
  }

  bool holds(const Stage& stage) const { return stage.schedule.buffer >= first_; }

  /// Returns the new buffer.
  int add(int64_t size) {
    bytes.push_back(size);
    return first_ + static_cast<int>(bytes.size()) - 1;
  }

  void store(Stage& stage) {
    stage.schedule.buffer = add(stage.bytes());
    stage.schedule.strides = dense_strides(stage, stage.extents);
  }

  std::vector<int64_t> bytes;

 private:
  int first_;
  int64_t largest_;
};

/// The graph's outputs. Those of equal extents are computed together and share their work, unless one `is_alone`.
inline std::vector<Roots> group_outputs(const Stages& stages, const Temporaries& temporaries,
                                        bool (*is_alone)(const Stage&)) {
  std::vector<Roots> groups;
  for (int id = 0; id < std::ssize(stages); ++id) {
    if (!stages[id].is_root() || temporaries.holds(stages[id])) continue;
    const auto same = std::find_if(groups.begin(), groups.end(), [&](const Roots& roots) {
      return Dims(stages[roots[0]].shape()) == stages[id].shape() && !is_alone(stages[roots[0]]);
    });
    (same != groups.end() && !is_alone(stages[id]) ? *same : groups.emplace_back()).push_back(id);
  }
  return groups;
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
