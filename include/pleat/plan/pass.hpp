// A pass is one loop over tiles. For each tile it computes a box of some stages into scratch, and from those a box of
// its roots into memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/plan/boxes.hpp>
#include <pleat/plan/simplify.hpp>
#include <pleat/plan/stage.hpp>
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

/// A stage's place in a pass.
struct Step {
  static constexpr int tile_loop = -1;
  static constexpr int absent = -2;

  /// The reduction in whose loop over chunks the stage is computed, or one of the above.
  int loop = absent;
  /// How much of each reduced axis is taken at a time.
  Dims chunk;
  /// The stages anywhere inside that loop over chunks, in order.
  std::vector<int> inside;

  /// How far the points at which it reads its operands move, from one tile to the next along each axis.
  Access shift{};

  /// The operand that is a pad, if this stage computes the pieces of it that it needs. See borders.hpp.
  int deferred_pad = absent;
  /// Whether it is such a pad.
  bool deferred = false;

  /// For a matrix product: the operand that all tiles need whole, and that stays packed. See panels.hpp.
  int kept_operand = absent;
  /// Whether it prefetches the operand that it reads in place.
  bool fetches_left = false;

  TapOrder tap_order;

  Writes writes = Writes::cached;
  /// Whether it waits for memory more than it computes.
  bool reads_memory = false;

  // Estimates.
  Dims box;
  double cycles = 0;
  double points = 0;
};

struct Pass {
  std::vector<int> roots;    // stored stages with equal extents
  std::vector<int> members;  // the roots and all that they read from scratch, in order
  std::vector<Step> steps;   // one for each stage of the plan
  Dims tile;
  int64_t tiles = 1;
  int64_t scratch_bytes = 0;
  double cycles = 0;
  /// The threads that run it do not see this thread's tuning.
  int64_t cached_bytes = tuning.cached_bytes;
  /// How far a tile is from the next along each axis.
  Access shift{};
  /// For each axis, the tiles that do the same work at other addresses. It is empty unless that is worth knowing.
  Box alike{};

  static constexpr int most_kinds = 128;
  /// Less work than this is done before another thread would have woken.
  static constexpr double worth_threads = 40'000;
  int threads(int limit) const {
    return cycles > worth_threads ? static_cast<int>(std::min<int64_t>(limit, tiles)) : 1;
  }
};

inline Box tile_of(const Stages& stages, const Pass& pass, int64_t index) {
  const Stage& root = stages[pass.roots[0]];
  return nth_tile(whole_box(root.extents.first(root.rank)), 0, pass.tile, root.order, index);
}

/// The innermost loop that holds both `a` and `b`. A loop's stage comes after all that is inside it.
inline int common_loop(const Pass& pass, int a, int b) {
  while (a != b && a != Step::tile_loop && b != Step::tile_loop) {
    int& inner = a < b ? a : b;
    inner = pass.steps[inner].loop;
  }
  return a == b ? a : Step::tile_loop;
}

/// The pass that makes `roots`, not yet tiled. A window-sized stage goes inside the loop of its reduction.
inline Pass gather_pass(const Stages& stages, const std::vector<int>& roots) {
  Pass pass{.roots = roots, .members = {}, .steps = std::vector<Step>(stages.size()), .tile = {}};
  for (const int root : roots) pass.steps[root].loop = Step::tile_loop;
  for (int id = static_cast<int>(stages.size()) - 1; id >= 0; --id) {
    const Stage& stage = stages[id];
    int& loop = pass.steps[id].loop;
    if (loop == Step::absent) continue;
    while (loop != Step::tile_loop && !is_window_sized(stage, stages[loop])) loop = pass.steps[loop].loop;
    for (const Access& access : stage.operands) {
      if (stages[access.source].stored()) continue;
      const int here = stage.reduces() ? id : loop;
      int& theirs = pass.steps[access.source].loop;
      theirs = theirs == Step::absent ? here : common_loop(pass, theirs, here);
    }
  }
  for (int id = 0; id < std::ssize(stages); ++id) {
    if (pass.steps[id].loop == Step::absent) continue;
    pass.members.push_back(id);
    for (int loop = pass.steps[id].loop; loop != Step::tile_loop; loop = pass.steps[loop].loop) {
      pass.steps[loop].inside.push_back(id);
    }
  }
  return pass;
}

/// Passes the demands on `members` back to what they read, last stage first.
inline void propagate(const Stages& stages, const std::vector<int>& members, std::span<Demand> demands) {
  for (auto id = members.rbegin(); id != members.rend(); ++id) {
    if (demands[*id].any) demand_operands(stages, stages[*id], with_taps(stages[*id], demands[*id].box), demands);
  }
}

/// Sets the demands on a pass's stages to what one tile needs.
inline void demand_tile(const Stages& stages, const Pass& pass, const Box& tile, std::span<Demand> demands) {
  for (const int id : pass.members) demands[id].any = false;
  for (const int root : pass.roots) demands[root].widen(tile);
  propagate(stages, pass.members, demands);
}

/// Sets the demands on the stages inside a reduction's loop to what one chunk needs.
inline void demand_chunk(const Stages& stages, const Pass& pass, int id, const Box& chunk, std::span<Demand> demands) {
  const std::vector<int>& inside = pass.steps[id].inside;
  if (inside.empty()) return;
  for (const int member : inside) demands[member].any = false;
  demand_operands(stages, stages[id], chunk, demands);
  propagate(stages, inside, demands);
}

}  // namespace pleat::detail
