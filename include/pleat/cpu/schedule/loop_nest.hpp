// A loop nest is one loop over tiles. For each tile it computes a box of some stages into scratch, and from those a box
// of its roots into memory.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <pleat/cpu/target.hpp>
#include <pleat/ir/bounds.hpp>
#include <pleat/passes/fusion.hpp>
#include <vector>

namespace pleat::detail {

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

/// A stage's schedule within a loop nest.
struct StageTiling {
  static constexpr int tile_loop = -1;
  static constexpr int absent = -2;

  /// The reduction in whose loop over chunks the stage is computed, or one of the above.
  int loop = absent;
  /// How much of each reduced axis is taken at a time.
  Dims chunk;
  /// The stages anywhere inside that loop over chunks, in order.
  std::vector<int> inside;

  /// The operand that is a pad, if this stage computes the pieces of it that it needs. See borders.hpp.
  int deferred_pad = absent;
  /// Whether it is such a pad.
  bool deferred = false;

  /// For a matrix product: the operand that all tiles need whole, and that stays packed. See gemm_packing.hpp.
  int kept_operand = absent;
  /// Whether it prefetches the operand that it reads in place.
  bool fetches_left = false;

  TapOrder tap_order;

  Writes writes = Writes::cached;
  /// Whether it waits for memory more than it computes.
  bool reads_memory = false;

  // What the cost model expects: its largest box, and the cycles and points of all tiles together.
  Dims box;
  double cycles = 0;
  double points = 0;
};

struct LoopNest {
  Roots roots{};
  std::vector<int> members{};          // the roots and all that they read from scratch, in order
  std::vector<StageTiling> tilings{};  // one for each stage of the plan
  Dims tile{};
  int64_t tiles = 1;
  int64_t scratch_bytes = 0;
  double cycles = 0;

  int threads(int limit, const CpuTarget& target) const {
    return cycles > target.cycles.thread ? static_cast<int>(std::min<int64_t>(limit, tiles)) : 1;
  }
};

inline Box tile_of(const Stages& stages, const LoopNest& nest, int64_t index) {
  const Stage& root = stages[nest.roots[0]];
  return nth_tile(whole_box(root.shape()), 0, nest.tile, root.schedule.order, index);
}

/// Calls `use` with each chunk of a box that includes the reduced axes.
inline void for_each_chunk(const Stage& stage, const StageTiling& tiling, const Box& box, const auto& use) {
  for (int64_t index = 0, count = count_tiles(box.from(stage.rank), tiling.chunk); index < count; ++index)
    use(nth_tile(box, stage.rank, tiling.chunk, stage.schedule.order, index));
}

/// The innermost loop that holds both `a` and `b`. A loop's stage comes after all that is inside it.
inline int common_loop(const LoopNest& nest, int a, int b) {
  while (a != b && a != StageTiling::tile_loop && b != StageTiling::tile_loop) {
    int& inner = a < b ? a : b;
    inner = nest.tilings[inner].loop;
  }
  return a == b ? a : StageTiling::tile_loop;
}

/// Whether `stage` grows with the taps of `reduction`, unlike a padded input, which only gains a halo.
inline bool is_window_sized(const Stage& stage, const Stage& reduction, const CpuTarget& target) {
  // A deep matrix product needs its results in large tiles, so its operands must come a chunk at a time.
  const bool deep = reduction.is_gemm() && reduction.taps() > 4 * target.chunk_taps && stage.size() >= reduction.taps();
  const double factor = deep ? 0 : std::max(2.0, std::sqrt(static_cast<double>(reduction.taps())));
  return !stage.stored() && !stage.must_be_stored() &&
         static_cast<double>(stage.size()) >= factor * static_cast<double>(reduction.size());
}

/// The nest that makes `roots`, not yet tiled. A window-sized stage goes inside the loop of its reduction.
inline LoopNest nest_of(const Stages& stages, const Roots& roots, const CpuTarget& target) {
  LoopNest nest{roots, members_of(stages, roots), std::vector<StageTiling>(stages.size())};
  for (const int root : roots) nest.tilings[root].loop = StageTiling::tile_loop;
  for (auto id = nest.members.rbegin(); id != nest.members.rend(); ++id) {
    const Stage& stage = stages[*id];
    int& loop = nest.tilings[*id].loop;
    while (loop != StageTiling::tile_loop && !is_window_sized(stage, stages[loop], target))
      loop = nest.tilings[loop].loop;
    for (const Access& access : stage.operands) {
      if (stages[access.source].stored()) continue;
      const int here = stage.reduces() ? *id : loop;
      int& theirs = nest.tilings[access.source].loop;
      theirs = theirs == StageTiling::absent ? here : common_loop(nest, theirs, here);
    }
  }
  for (const int id : nest.members) {
    for (int loop = nest.tilings[id].loop; loop != StageTiling::tile_loop; loop = nest.tilings[loop].loop)
      nest.tilings[loop].inside.push_back(id);
  }
  return nest;
}

/// Passes the demands on `members` back to what they read, last stage first.
inline void propagate(const Stages& stages, const std::vector<int>& members, std::span<Demand> demands) {
  for (auto id = members.rbegin(); id != members.rend(); ++id) {
    if (demands[*id].any) demand_operands(stages, stages[*id], with_taps(stages[*id], demands[*id].box), demands);
  }
}

/// Sets the demands on a nest's stages to what one tile needs.
inline void demand_tile(const Stages& stages, const LoopNest& nest, const Box& tile, std::span<Demand> demands) {
  for (const int id : nest.members) demands[id].any = false;
  for (const int root : nest.roots) demands[root].widen(tile);
  propagate(stages, nest.members, demands);
}

/// Sets the demands on the stages inside a reduction's loop to what one chunk needs.
inline void demand_chunk(const Stages& stages, const LoopNest& nest, int id, const Box& chunk,
                         std::span<Demand> demands) {
  const std::vector<int>& inside = nest.tilings[id].inside;
  if (inside.empty()) return;
  for (const int member : inside) demands[member].any = false;
  demand_operands(stages, stages[id], chunk, demands);
  propagate(stages, inside, demands);
}

}  // namespace pleat::detail
