// What two loop nests of one plan have in common.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/cpu/schedule/loop_nest.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// A nest's number for one of the plan's stages.
inline std::optional<int> number_in(const LoopNest& nest, int origin) {
  const auto at = std::find(nest.origins.begin(), nest.origins.end(), origin);
  return at == nest.origins.end() ? std::nullopt : std::optional<int>(at - nest.origins.begin());
}

inline Roots origins_of_roots(const LoopNest& nest) {
  Roots roots;
  for (const int root : nest.roots) roots.push_back(nest.origins[root]);
  return roots;
}

/// The nest that makes the roots of `nest`, and `more` of the plan's stages.
inline LoopNest nest_with(const Stages& stages, const LoopNest& nest, Roots more) {
  for (const int root : nest.roots) insert_sorted(more, nest.origins[root]);
  return nest_of(stages, more);
}

inline bool reads(const LoopNest& reader, const LoopNest& writer) {
  return std::any_of(writer.roots.begin(), writer.roots.end(),
                     [&](int root) { return number_in(reader, writer.origins[root]).has_value(); });
}

/// How many stages one or both of two nests compute.
inline int64_t count_members(const LoopNest& a, const LoopNest& b) {
  std::vector<int> origins;
  for (const LoopNest* nest : {&a, &b}) {
    for (const int id : nest->members) insert_sorted(origins, nest->origins[id]);
  }
  return std::ssize(origins);
}

/// The bytes of a stored stage that a nest reads or writes, at most.
inline int64_t bytes_used(const LoopNest& nest, int id) {
  int64_t points = nest.stages[id].is_root() ? max_elements : 0;
  for (const Stage& stage : nest.stages) {
    for (const Access& access : stage.operands) {
      if (access.source == id) points = std::max(points, product(stage.extents));
    }
  }
  return std::min(points, nest.stages[id].size()) * size_of(nest.stages[id].type);
}

/// The stages of `a` that `b` has too.
struct SharedStages {
  SharedStages(const LoopNest& a, const LoopNest& b) {
    int64_t most = 0;
    for (int id = 0; id < std::ssize(a.stages); ++id) {
      const std::optional<int> other = number_in(b, a.origins[id]);
      const bool is_input = id < a.members[0];
      if (!other || (!is_input && a.stages[id].stored())) continue;
      const int64_t own = is_input ? std::min(bytes_used(a, id), bytes_used(b, *other)) : a.stages[id].bytes();
      if (own > std::exchange(most, std::max(most, own))) largest = a.origins[id];
      if (is_input) bytes += static_cast<double>(own);
    }
  }

  double bytes = 0;  // of those that `a` reads from memory
  int largest = 0;   // which may be one that both compute
};

}  // namespace pleat::PLEAT_DETAIL
