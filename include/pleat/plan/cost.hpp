// Estimates what a tiled pass costs on the CPU, by following one tile through it.
// The figures are rough cycles. They only have to rank the choices of tile, and never depend on the machine's threads.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <pleat/plan/pass.hpp>
#include <pleat/plan/product_cost.hpp>
#include <pleat/plan/tuning.hpp>
#include <pleat/plan/windows.hpp>
#include <vector>

namespace pleat::detail {

class Estimate {
 public:
  /// Fills in the estimates of `pass` and its steps, and returns the time that it should take.
  static double of(const Stages& stages, Pass& pass, std::vector<Demand>& demands) {
    return Estimate(stages, pass, demands).time();
  }

 private:
  static constexpr double cycles_to_start = 1200;  // to set up a stage's loops
  static constexpr double cycles_per_row = 6;
  static constexpr double cycles_per_piece = 4;
  static constexpr double cycles_per_memory_run = 60;  // until the prefetcher has caught up
  static constexpr double cycles_per_byte = 0.12;

  Estimate(const Stages& stages, Pass& pass, std::vector<Demand>& demands)
      : stages_(stages), pass_(pass), demands_(demands) {}

  double time() {
    const Stage& root = stages_[pass_.roots[0]];
    const Box whole = whole_box(root.extents.first(root.rank));
    pass_.tiles = count_tiles(whole, pass_.tile);
    for (const int id : pass_.members) pass_.steps[id].box = Dims(stages_[id].rank, 0);

    // A tile in the middle has its whole halo. One in the corner is the furthest from its mirror image, and wraps.
    Box middle = whole;
    for (int axis = 0; axis < root.rank; ++axis) {
      middle[axis].begin = (root.extents[axis] / pass_.tile[axis] - 1) / 2 * pass_.tile[axis];
      middle[axis].end = middle[axis].begin + pass_.tile[axis];
    }
    follow(tile_of(stages_, pass_, 0));
    if (pass_.tiles > 1) follow(middle);

    pass_.scratch_bytes = panel_bytes_;
    pass_.cycles = 0;
    for (const int id : pass_.members) {
      if (!stages_[id].stored() && !pass_.steps[id].deferred)
        pass_.scratch_bytes += product(pass_.steps[id].box) * size_of(stages_[id].type);
      pass_.cycles += pass_.steps[id].cycles;
    }
    const auto scratch = static_cast<double>(pass_.scratch_bytes);
    const double cache_misses = 0.2 * (1 - arithmetic_share_) * std::sqrt((scratch + memory_bytes_) / (256 << 10));
    const double excess = std::pow(scratch / static_cast<double>(tuning.scratch_limit), 2);
    const double idle_threads = pass_.cycles > Pass::worth_threads ? 2.0 / static_cast<double>(pass_.tiles) : 0;
    return pass_.cycles * (1 + cache_misses + excess) * (1 + idle_threads);
  }

  void follow(const Box& tile) {
    const double tiles = static_cast<double>(stages_[pass_.roots[0]].size()) / static_cast<double>(product(pass_.tile));
    memory_bytes_ = 0;
    demand_tile(stages_, pass_, tile, demands_);
    for (const int id : pass_.members) {
      if (!followed_) pass_.steps[id].cycles = pass_.steps[id].points = 0;
    }
    followed_ = true;
    follow_loop(Step::tile_loop, pass_.members, tiles);
  }

  void follow_loop(int loop, const std::vector<int>& members, double repeats) {
    for (const int id : members) {
      if (pass_.steps[id].loop == loop && demands_[id].any) follow_stage(id, repeats);
    }
  }

  void follow_stage(int id, double repeats) {
    const Stage& stage = stages_[id];
    Step& step = pass_.steps[id];
    const Dims results = extents_of(demands_[id].box);
    for (int axis = 0; axis < stage.rank; ++axis) step.box[axis] = std::max(step.box[axis], results[axis]);
    // A box that is the same for each tile is computed once.
    if (product(results) == stage.size()) repeats = 1;
    step.points = std::max(step.points, repeats * static_cast<double>(product(results)));

    const Box all_taps = with_taps(stage, demands_[id].box);
    if (is_empty(all_taps)) return;
    const int64_t chunks = count_tiles(all_taps.from(stage.rank), step.chunk);
    const Box chunk = nth_tile(all_taps, stage.rank, step.chunk, stage.order, (chunks - 1) / 2);
    repeats *= static_cast<double>(product(extents_of(all_taps))) / static_cast<double>(product(extents_of(chunk)));
    step.cycles = std::max(step.cycles, repeats * cycles_for(stage, chunk));
    demand_chunk(stages_, pass_, id, chunk, demands_);
    follow_loop(id, step.inside, repeats);
  }

  double cycles_for(const Stage& stage, const Box& box) {
    Dims extents = extents_of(box);
    double cycles = cycles_to_start;
    if (stage.stored()) cycles += memory_cycles(extents.first(stage.rank), stage.strides, stage.type);
    for (int i = 0; i < std::ssize(stage.operands); ++i) {
      const Stage& source = stages_[stage.operands[i].source];
      if (!source.stored()) continue;
      // A gather may read anywhere, but reads only as much as it writes.
      const Dims read = extents_of(stage.kind == StageKind::gather ? box : operand_box(stage, i, box));
      cycles += exposure(stage, extents, i) *
                memory_cycles(read, memory_steps(stage.operands[i], source.strides), source.type);
    }
    if (stage.multiplies) return cycles + product_cycles(stage, extents);
    if (stage.makes_whole_lines()) extents[stage.axis] = std::max(extents[stage.axis], stage.spans.back().end);
    if (stage.kind == StageKind::fold) {
      const int64_t taps = product(extents.from(stage.rank));
      cycles += cycles_to_start * static_cast<double>(taps);
      // Unless all taps are at hand, each one reads and writes the sums again.
      if (taps < stage.taps() && !stage.computes_windows()) extents.back() *= 3;
      for (const Folding folding : stage.foldings)
        extents[folding.axis] = ceil_div(extents[folding.axis], folding.step);
    }

    // Rows that slide go in whole patches, and much less than one patch takes twice as long.
    if (const int axis = sliding_axis(stage); axis >= 0) {
      const int patch = stage.kernel->sliding;
      extents[axis] = extents[axis] < patch - 1 ? 2 * extents[axis] : round_up(extents[axis], patch);
    }

    // A short row goes on through the next axes.
    int64_t row = 1;
    for (int i = stage.order.size() - 1; i >= 0 && row < lanes; --i) {
      if ((stage.order[i] >= stage.rank) == stage.reduces_along_vectors()) row *= extents[stage.order[i]];
    }
    cycles += static_cast<double>(product(extents)) * cycles_for_pieces(stage, extents);
    const double rows = static_cast<double>(product(extents)) / static_cast<double>(row);
    const double per_vector = stage.kernel != nullptr ? stage.kernel->cost : 2;
    cycles += rows * (static_cast<double>(ceil_div(row, lanes)) * per_vector + (stage.reduces() ? 1 : cycles_per_row));
    const double per_result = stage.reduces_along_vectors() ? 2 * lanes : 2.0 / lanes;
    return cycles + per_result * static_cast<double>(product(extents.first(stage.rank)));
  }

  /// For each element. If a tile cuts rows shorter than a vector, the pieces have to be packed.
  static double cycles_for_pieces(const Stage& stage, DimsRef extents) {
    if (stage.order.empty()) return 0;
    const int64_t inner = stage.order.back();
    const bool cut = extents[inner] < std::min<int64_t>(lanes, stage.extents[inner]);
    return cut ? cycles_per_piece / static_cast<double>(extents[inner]) : 0;
  }

  /// How much a stage waits for an operand's memory. Packing does nothing else, while arithmetic hides other reads.
  static double exposure(const Stage& stage, DimsRef extents, int operand) {
    if (!stage.multiplies) return 1;
    return operand == packed_operand(stage, is_cheaper_transposed(stage, product_shape(stage, extents))) ? 3 : 1;
  }

  /// It also counts the panels against the cache.
  double product_cycles(const Stage& stage, DimsRef extents) {
    const ProductShape shape = product_shape(stage, extents);
    const ProductCost cost(stage, shape, is_cheaper_transposed(stage, shape));
    const auto batch = static_cast<double>(shape.batch);
    const double panel_bytes = size_of(stage.type) * (cost.panel + batch * cost.total);
    panel_bytes_ = std::max(panel_bytes_, static_cast<int64_t>(panel_bytes));
    arithmetic_share_ = cost.arithmetic / (cost.arithmetic + panel_bytes / batch);
    return batch * (cycles_to_start + cost.cycles + (cost.panel + cost.total) * cycles_for_pieces(stage, extents));
  }

  /// The cost of moving a strided box to or from memory. It also counts the box's bytes against the cache.
  double memory_cycles(DimsRef extents, DimsRef steps, DType type) {
    Dims axes;
    for (int axis = 0; axis < length(extents); ++axis) {
      if (extents[axis] <= 0) return 0;
      if (steps[axis] != 0) axes.push_back(axis);
    }
    axes.sort_by([&](int64_t axis) { return std::abs(steps[axis]); });
    const int64_t line = 64 / size_of(type);
    int64_t run = 1;
    double runs = 1;
    int64_t reach = 1;
    for (const int64_t axis : axes) {
      const int64_t step = std::abs(steps[axis]);
      if (runs == 1 && step <= run + line) {
        run += step * (extents[axis] - 1);
      } else {
        // Windows that overlap add only the runs that stick out.
        const double overlap = std::min(1.0, static_cast<double>(step) / static_cast<double>(reach));
        runs *= 1 + overlap * static_cast<double>(extents[axis] - 1);
      }
      reach += step * (extents[axis] - 1);
    }
    const double bytes = runs * static_cast<double>(std::max(run, line) * size_of(type));
    memory_bytes_ += bytes;
    return runs * cycles_per_memory_run + bytes * cycles_per_byte;
  }

  const Stages& stages_;
  Pass& pass_;
  std::vector<Demand>& demands_;
  double memory_bytes_ = 0;
  int64_t panel_bytes_ = 0;
  /// How far a matrix product's arithmetic hides the misses of the cache.
  double arithmetic_share_ = 0;
  bool followed_ = false;
};

}  // namespace pleat::detail
