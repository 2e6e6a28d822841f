// What the back ends share in fusion, which decides what is stored. A stored stage is the root of a loop nest or of a
// kernel, and all other stages are computed wherever they are needed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/ir/stage.hpp>
#include <vector>

namespace pleat::detail {

/// Stored stages with equal extents, which are computed together.
using Roots = std::vector<int>;

/// The buffers that follow those of the graph.
class Temporaries {
 public:
  Temporaries(const Stages& stages, size_t given_buffers) : first_(static_cast<int>(given_buffers)) {
    for (const Stage& stage : stages) {
      if (stage.stored()) largest_ = std::max(largest_, 4 * stage.size());
    }
  }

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
  int64_t largest_ = 1 << 18;  // in elements: a few times the largest input or output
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
  std::vector<int> is_member(roots.back() + 1, 0);
  for (const int root : roots) is_member[root] = 1;
  std::vector<int> members;
  for (int id = roots.back(); id >= 0; --id) {
    if (is_member[id] == 0) continue;
    members.push_back(id);
    for (const Access& access : stages[id].operands) is_member[access.source] |= stages[access.source].stored() ? 0 : 1;
  }
  std::reverse(members.begin(), members.end());
  return members;
}

}  // namespace pleat::detail
