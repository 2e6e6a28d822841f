// Products in blocks. Some matrix products reduce the rows of one large matrix and others its columns, so no tiles of
// their results could share it. Their nest goes over blocks of that matrix instead, and each adds to all the results.
//
//   before:  for rows i: a[i, c] = sum(j) p[i, j] * x[j, c];   for columns j: b[j, c] = sum(i) p[i, j] * y[i, c]
//   after:   for blocks (I, J): p[I, J] = ...,   a[I, c] += p[I, J] * x[J, c],   b[J, c] += p[I, J] * y[I, c]
//
// This file sets their stages apart before fusion, and block_nest.hpp makes their nest.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <pleat/cpu/target.hpp>
#include <pleat/ir/bounds.hpp>
#include <pleat/passes/fusion.hpp>
#include <pleat/passes/loop_order.hpp>
#include <pleat/passes/renumbering.hpp>
#include <set>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Stages by their numbers, each with its own axis for every axis of the matrix.
using AlignedStages = std::map<int, Dims>;

struct BlockedProducts {
  int matrix;
  /// The axes of its rows and those of its columns. Along any other, a block has one index.
  std::array<Dims, 2> sides;
  AlignedStages products{};

  void renumber(const std::vector<int>& ids) {
    matrix = ids[matrix];
    for (auto& [id, axes] : std::exchange(products, {})) products.emplace(ids[id], axes);
  }
};

inline bool is_map_or_copy(const Stage& stage) { return stage.is_map() || stage.kind == StageKind::copy; }

/// Undoes the splits of the products that read a matrix, directly or through maps. Blocks will split them anew.
inline void rejoin_products(Stages& stages, int matrix, const CpuTarget& target) {
  std::vector<bool> is_reached(stages.size());
  is_reached[matrix] = true;
  for (int id = matrix + 1; id < std::ssize(stages); ++id) {
    Stage& stage = stages[id];
    const std::vector<int> sources = sources_of(stage);
    if (std::none_of(sources.begin(), sources.end(), [&](int source) { return is_reached[source]; })) continue;
    is_reached[id] = is_map_or_copy(stage) || (stage.is_split() && stage.is_gemm());
    if (!merges_parts(stages, stage)) continue;
    const Stage& parts = stages[sources[0]];
    Access results = stage.operands[0];
    results.steps.resize(stage.rank);
    stage.operands = compose(results, parts.operands);
    stage.kernel = parts.kernel;
    stage.extents.resize(stage.rank);
    stage.extents.append(parts.extents.from(parts.rank));
    order_loops(stages, stage, target);
  }
  for (int id = matrix + 1; id < std::ssize(stages); ++id) {
    if (is_reached[id] && stages[id].is_split()) stages[id].operands.clear();
  }
}

/// Finds the products that read the matrix, directly or through maps. Returns false if anything else does.
inline bool find_products(const Stages& stages, BlockedProducts& blocks) {
  const int rank = stages[blocks.matrix].rank;
  AlignedStages maps{{blocks.matrix, {}}};
  for (int axis = 0; axis < rank; ++axis) maps[blocks.matrix].push_back(axis);
  for (int id = blocks.matrix + 1; id < std::ssize(stages); ++id) {
    const Stage& stage = stages[id];
    for (const Access& access : stage.operands) {
      const auto source = maps.find(access.source);
      if (source == maps.end()) continue;
      const std::optional<Dims> own = permuted_axes(access, stage.extents, stages[access.source].shape());
      if (!own || stage.is_split() || stage.takes_softmax) return false;
      Dims axes;
      for (const int64_t axis : source->second) axes.push_back((*own)[axis]);
      const bool keeps_a_side = std::any_of(blocks.sides.begin(), blocks.sides.end(), [&](const Dims& side) {
        return std::all_of(side.begin(), side.end(), [&](int64_t axis) { return axes[axis] < stage.rank; });
      });
      const bool is_map = is_map_or_copy(stage) && stage.rank == rank && stage.may_be_fused();
      if (!is_map && !(stage.is_reduction() && stage.is_gemm() && keeps_a_side)) return false;
      if ((is_map ? maps : blocks.products).emplace(id, axes).first->second != axes) return false;
    }
  }
  return !blocks.products.empty();
}

/// Whether a block of a stage needs only blocks of others, and is cheap to compute again.
inline bool suits_blocks(const Stage& stage, const CpuTarget& target) {
  return stage.kind == StageKind::copy || stage.kind == StageKind::gather ||
         (stage.kind == StageKind::compute && stage.taps() <= target.chunk_taps);
}

/// The stages that each block computes for the products: all that move with both its rows and its columns, and counts.
/// There are none if one of those can neither be computed by blocks nor be stored.
inline std::optional<std::vector<int>> stages_in_blocks(const Stages& stages, const BlockedProducts& blocks,
                                                        const CpuTarget& target) {
  using Shifts = std::array<Dims, 2>;  // of a stage's box, for a step along each side
  const Stage& matrix = stages[blocks.matrix];
  const int64_t largest = largest_temporary(stages, target);
  std::map<int, Shifts, std::greater<>> members;
  for (const auto& [id, axes] : blocks.products) {
    for (const int side : {0, 1}) {
      Dims& shift = members[id][side] = Dims(stages[id].extents.size(), 0);
      for (const int64_t axis : blocks.sides[side]) shift[axes[axis]] = 1;
    }
  }
  // Scaled queries and positions are not worth storing, unless they are also the keys.
  const auto is_cheap = [](const Stage& stage) {
    return stage.is_map() && stage.operands.size() == 1 && stage.kernel->cost <= 4;
  };
  std::set<int> on_both_sides;
  std::vector<int> found;
  for (const auto& [id, own] : members) {
    if (!blocks.products.contains(id)) found.insert(found.begin(), id);
    for (int i = 0; i < std::ssize(stages[id].operands); ++i) {
      const Access& access = stages[id].operands[i];
      const Stage& source = stages[access.source];
      Shifts shifts;
      for (const int side : {0, 1}) shifts[side] = displacement(access, *shift_of_reads(stages[id], i, own[side]));
      if (!source.may_be_fused()) continue;
      const bool is_pairwise = source.size() > target.chunk_taps * target.chunk_taps &&
                               std::count(shifts.begin(), shifts.end(), access.no_step()) == 0;
      if (source.kind == StageKind::iota ||
          (!is_pairwise && is_cheap(source) && !on_both_sides.contains(access.source))) {
        if (members.emplace(access.source, shifts).first->second == shifts || !source.is_map()) continue;
        members.erase(access.source);
        on_both_sides.insert(access.source);
      } else if (is_pairwise && suits_blocks(source, target) && source.size() <= matrix.size()) {
        if (members.emplace(access.source, shifts).first->second != shifts) return std::nullopt;
      } else if (source.size() > largest && (is_pairwise || 4 * source.size() > matrix.size())) {
        return std::nullopt;
      }
    }
  }
  return found;
}

/// Gives the products their own copies of the `members`, and has all else that those read stored.
inline void set_apart(Stages& stages, BlockedProducts& blocks, const std::vector<int>& members) {
  std::map<int, int> copies;
  const auto take = [&](int id) {
    stages[id].schedule.is_in_blocks = true;
    for (Access& access : stages[id].operands) {
      if (const auto copy = copies.find(access.source); copy != copies.end()) {
        access.source = copy->second;
      } else if (!stages[access.source].stored()) {
        stages[access.source].schedule.is_materialized = true;
      }
    }
  };
  for (const int id : members) {
    stages.push_back(stages[id]);
    take(copies[id] = static_cast<int>(stages.size()) - 1);
  }
  for (const auto& [id, axes] : blocks.products) {
    take(id);
    stages[id].schedule.is_materialized = !stages[id].stored();
  }
  blocks.matrix = copies.at(blocks.matrix);
}

/// Puts each stage after those that it reads, and each product in blocks after all that its nest reads. Returns the
/// new numbers, or nothing if some product needs another of its own nest.
inline std::optional<std::vector<int>> sort_with_blocks(Stages& stages, std::vector<BlockedProducts>& all) {
  std::vector<std::vector<int>> waits_for;
  for (const Stage& stage : stages) waits_for.push_back(sources_of(stage));
  for (const BlockedProducts& blocks : all) {
    for (const auto& [id, axes] : blocks.products) {
      for (const auto& [other, its_axes] : blocks.products) {
        for (const Access& access : stages[other].operands) waits_for[id].push_back(access.source);
      }
    }
  }
  std::optional<std::vector<int>> ids = sort_stages(
      stages, [](int /*id*/) { return true; }, [&](int id) { return waits_for[id]; });
  if (!ids) return std::nullopt;
  const std::vector<int> kept = prune(stages);
  for (int& id : *ids) id = kept[id];
  for (BlockedProducts& blocks : all) blocks.renumber(*ids);
  return ids;
}

}  // namespace pleat::PLEAT_DETAIL
