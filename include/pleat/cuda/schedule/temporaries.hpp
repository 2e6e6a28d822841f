// What launches store: their temporaries, and the outputs that one launch makes together.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <pleat/passes/fusion.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

/// The buffers that follow those of the graph.
class Temporaries {
 public:
  Temporaries(const Stages& stages, size_t given_buffers, const Target& target)
      : first(static_cast<int>(given_buffers)), largest_(largest_temporary(stages, target)) {}

  /// Whether a stage has an ordinary size. Overlapping windows are larger.
  bool is_ordinary(const Stage& stage) const { return stage.size() <= largest_; }

  bool holds(const Stage& stage) const { return stage.schedule.buffer >= first; }

  /// Returns the new buffer.
  int add(int64_t size) {
    bytes.push_back(size);
    return first + static_cast<int>(bytes.size()) - 1;
  }

  void store(Stage& stage, DType type) {
    stage.schedule.buffer = add(stage.size() * size_of(type));
    stage.schedule.strides = dense_strides(stage, stage.extents);
    types_[stage.schedule.buffer] = type;
  }

  /// The type in which a stored stage's elements are in memory.
  DType type_of(const Stage& stage) const { return holds(stage) ? types_.at(stage.schedule.buffer) : stage.type; }

  int first;  // the number of the first
  std::vector<int64_t> bytes;

 private:
  int64_t largest_;
  std::map<int, DType> types_;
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

}  // namespace pleat::PLEAT_DETAIL::gpu
