// A loop nest is one loop over tiles. For each tile it computes a box of some stages into scratch, and from those a box
// of its roots into memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <pleat/cpu/target.hpp>
#include <pleat/ir/bounds.hpp>
#include <pleat/passes/fusion.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// How a root's results reach memory.
enum class Writes : uint8_t {
  cached,
  streamed,   // around the cache, as far as they are aligned
  collected,  // in scratch, and then streamed
};

/// The reduced axis whose taps are added innermost, or -1 for the stage's own order. It takes every `period`th tap,
/// and then the ones after those.
struct TapOrder {
  int innermost = -1;
  int64_t period = 1;
};

/// How the scores of an online softmax, or those of a nest in blocks, may be masked. See masks.hpp.
struct Masking {
  /// The stages that a hidden chunk or block does not need. There are none if it has no mask.
  std::vector<int> stages;
  /// Whether the mask may be added to the scores, and not just chosen in their place.
  bool is_added = false;
};

/// A stage's schedule within a loop nest.
struct StageTiling {
  static constexpr int tile_loop = -1;
  static constexpr int absent = -2;

  /// The reduction in whose loop over chunks the stage is computed, or one of the above.
  int loop = absent;
  /// How much of each reduced axis is taken at a time.
  Dims chunk{};
  /// The stages anywhere inside that loop over chunks, in order.
  std::vector<int> inside{};

  /// Whether it is a pad of which its readers compute the pieces that they need. See borders.hpp.
  bool deferred = false;
  /// Whether the pad or the join that reads it computes it, among its own results. See in_place.hpp.
  bool is_in_reader = false;

  /// For a matrix product: the operand that all tiles need whole, and that stays packed. See gemm_packing.hpp.
  int kept_operand = absent;
  /// Whether it prefetches the operand that it reads in place.
  bool fetches_left = false;

  Masking mask{};
  TapOrder tap_order{};

  Writes writes = Writes::cached;
  /// Whether it waits for memory more than it computes.
  bool reads_memory = false;

  // What the cost model expects: its largest box, and the cycles and points of all tiles together.
  Dims box{};
  double cycles = 0;
  double points = 0;
};

/// A loop nest's tiles, and what the cost model expects of them.
struct NestSchedule {
  std::vector<StageTiling> tilings;  // one for each stage
  Dims tile;
  int64_t tiles = 1;
  int64_t scratch_bytes = 0;
  double cycles = 0;  // of all its stages
  double time = 0;    // those cycles, with what the cache and idle threads add to them
};

/// An axis that tiles may cut, as the axis that it is in each root. In a split root after the first, it may be a
/// reduced one, and each tile then makes one part.
using TileCut = std::vector<int>;

struct LoopNest : NestSchedule {
  /// A nest numbers its own stages. Those that it reads from memory come first, as loads.
  Stages stages;
  std::vector<int> origins;  // the plan's number for each
  /// A tile is a box of the first root. The others have the same ranges along the cuts, and are whole elsewhere.
  Roots roots;
  std::vector<TileCut> cuts;
  std::vector<int> members;  // the roots and all that they read from scratch, in order
  /// In a nest of products in blocks: an axis of the rows and one of the columns, which threads share. See
  /// block_nest.hpp.
  std::optional<std::array<int, 2>> sides;

  bool is_in_blocks() const { return sides.has_value(); }
  bool may_cut(int64_t axis) const { return cut_along(axis) != cuts.end(); }
  /// What an axis of the tiles is in the root at `place`.
  int axis_of_root(size_t place, int64_t axis) const { return (*cut_along(axis))[place]; }

  /// The extent that tiles must have along a cut axis, if they make the parts of a root along it.
  std::optional<int64_t> block_along(int64_t axis) const {
    for (size_t i = 0; i < roots.size(); ++i) {
      const Stage& root = stages[roots[i]];
      if (const int own = axis_of_root(i, axis); own >= root.rank) return root.block[own - root.rank];
    }
    return std::nullopt;
  }

  /// Whether a tile has one whole part of each split root.
  bool makes_whole_parts() const {
    for (size_t i = 0; i < roots.size(); ++i) {
      const Stage& root = stages[roots[i]];
      const auto cut_of = [&](int axis) {
        return std::find_if(cuts.begin(), cuts.end(), [&](const TileCut& cut) { return cut[i] == axis; });
      };
      if (!root.is_split() || cut_of(root.rank - 1) != cuts.end()) continue;
      for (int axis = root.rank; axis < root.extents.size(); ++axis) {
        const int64_t block = root.block[axis - root.rank];
        const auto cut = cut_of(axis);
        if (i == 0 || (cut == cuts.end() ? block < root.extents[axis] : block_along((*cut)[0]) != block)) return false;
      }
    }
    return true;
  }

  int64_t most_threads(const CpuTarget& target) const { return cycles > target.cycles.thread ? tiles : 1; }

 private:
  std::vector<TileCut>::const_iterator cut_along(int64_t axis) const {
    return std::find_if(cuts.begin(), cuts.end(), [&](const TileCut& cut) { return cut[0] == axis; });
  }
};

/// How many times over the tiles compute a stage.
inline double repeats(const LoopNest& nest, int id) {
  return nest.tilings[id].points / static_cast<double>(nest.stages[id].size());
}

/// The cycles of a nest without the work that its tiles repeat.
inline double useful_cycles(const LoopNest& nest) {
  double cycles = 0;
  for (const int id : nest.members) cycles += nest.tilings[id].cycles / std::max(1.0, repeats(nest, id));
  return cycles;
}

inline Box tile_of(const LoopNest& nest, int64_t index) {
  const Stage& root = nest.stages[nest.roots[0]];
  return nth_tile(whole_box(root.shape()), 0, nest.tile, root.schedule.order, index);
}

/// Calls `use` with each chunk of a box that includes the reduced axes.
inline void for_each_chunk(const Stage& stage, const StageTiling& tiling, const Box& box, const auto& use) {
  for (int64_t index = 0, count = count_tiles(box.from(stage.rank), tiling.chunk); index < count; ++index)
    use(nth_tile(box, stage.rank, tiling.chunk, stage.schedule.order, index));
}

/// The nest that makes `roots` of a plan's stages, not yet scheduled.
inline LoopNest nest_of(const Stages& stages, const Roots& roots) {
  const std::vector<int> members = members_of(stages, roots);
  std::vector<int> inputs = inputs_of(stages, members);
  std::erase_if(inputs, [&](int id) { return std::binary_search(roots.begin(), roots.end(), id); });
  const auto own_number = [&](int id) {
    const auto member = std::lower_bound(members.begin(), members.end(), id);
    if (member != members.end() && *member == id)
      return static_cast<int>(std::ssize(inputs) + (member - members.begin()));
    return static_cast<int>(std::lower_bound(inputs.begin(), inputs.end(), id) - inputs.begin());
  };
  LoopNest nest;
  nest.origins = inputs;
  nest.stages.reserve(inputs.size() + members.size());
  for (const int id : inputs) {
    Stage& input = nest.stages.emplace_back(stages[id]);
    input.kind = StageKind::load;
    input.operands.clear();
  }
  for (const int id : members) {
    for (Access& access : nest.stages.emplace_back(stages[id]).operands) access.source = own_number(access.source);
    nest.origins.push_back(id);
    nest.members.push_back(own_number(id));
  }
  for (const int root : roots) nest.roots.push_back(own_number(root));
  const Stage& first = stages[roots[0]];
  for (int axis = 0; axis < first.rank; ++axis) {
    const bool is_whole =
        first.gives_statistics ? axis == first.rank - 1 : first.makes_whole_lines() && axis == first.axis;
    if (!is_whole) nest.cuts.emplace_back(roots.size(), axis);
  }
  return nest;
}

}  // namespace pleat::PLEAT_DETAIL
