// Estimates what a tiled loop nest costs, by following a few tiles through it.
// The figures are rough cycles. They only have to rank the choices of tile, and never depend on the machine's threads.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <pleat/cpu/schedule/gemm_cost.hpp>
#include <pleat/cpu/schedule/line_cost.hpp>
#include <pleat/cpu/schedule/loop_nest.hpp>
#include <pleat/cpu/schedule/probes.hpp>
#include <pleat/cpu/schedule/tap_order.hpp>
#include <pleat/ir/bands.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class Estimate {
 public:
  /// Fills in the estimates of `nest` and its stages, and returns a score of its tiles. Less is better.
  static double of(LoopNest& nest, const CpuTarget& target, Probes& probes) {
    return Estimate(nest, target, probes).score();
  }

 private:
  Estimate(LoopNest& nest, const CpuTarget& target, Probes& probes)
      : stages_(nest.stages), nest_(nest), target_(target), probes_(probes) {}

  double score() {
    const Stage& root = stages_[nest_.roots[0]];
    nest_.tiles = count_tiles(whole_box(root.shape()), nest_.tile);
    for (const int id : nest_.members) nest_.tilings[id].box = Dims(stages_[id].rank, 0);

    probes_.for_each([&] { follow(); });

    nest_.scratch_bytes = panel_bytes_ + weight_bytes_;
    nest_.cycles = 0;
    for (const int id : nest_.members) {
      if (!stages_[id].stored() && !nest_.tilings[id].deferred && !nest_.tilings[id].is_in_reader)
        nest_.scratch_bytes += product(nest_.tilings[id].box) * size_of(stages_[id].type);
      nest_.cycles += nest_.tilings[id].cycles;
    }
    const auto scratch = static_cast<double>(nest_.scratch_bytes);
    const double cache_misses =
        0.2 * (1 - arithmetic_share_) * std::sqrt((scratch + memory_bytes_) / target_.cycles.working_set);
    const double excess = std::pow(scratch / static_cast<double>(target_.scratch_limit), 2);
    const double idle_threads = nest_.cycles > target_.cycles.thread ? 2.0 / static_cast<double>(nest_.tiles) : 0;
    // The penalties on scratch steer the search. Timed beside their stored layers, blocks lost about a quarter of them.
    nest_.time = nest_.cycles * (1 + (cache_misses + excess) / 4) * (1 + idle_threads);
    return nest_.cycles * (1 + cache_misses + excess) * (1 + idle_threads);
  }

  void follow() {
    const double tiles = static_cast<double>(stages_[nest_.roots[0]].size()) / static_cast<double>(product(nest_.tile));
    // A probe that asks for no root adds to the tile before it.
    if (probes_.demands[nest_.roots[0]].any) memory_bytes_ = 0;
    for (const int id : nest_.members) {
      if (!followed_) nest_.tilings[id].cycles = nest_.tilings[id].points = 0;
    }
    followed_ = true;
    follow_loop(StageTiling::tile_loop, nest_.members, tiles);
  }

  void follow_loop(int loop, const std::vector<int>& members, double repeats) {
    for (const int id : members) {
      if (nest_.tilings[id].loop == loop && probes_.demands[id].any)
        follow_stage(id, repeats * probes_.demands[id].share);
    }
  }

  void follow_stage(int id, double repeats) {
    const Stage& stage = stages_[id];
    StageTiling& tiling = nest_.tilings[id];
    const Dims results = extents_of(probes_.demands[id].box);
    for (int axis = 0; axis < stage.rank; ++axis) tiling.box[axis] = std::max(tiling.box[axis], results[axis]);
    // A box that is the same for each tile is computed once by each thread.
    constexpr double usual_threads = 4;
    if (product(results) == stage.size()) repeats = std::min(repeats, usual_threads);
    tiling.points = std::max(tiling.points, repeats * static_cast<double>(product(results)));

    const Box all_taps = with_taps(stage, probes_.demands[id].box);
    if (is_empty(all_taps)) return;
    const int64_t chunks = count_tiles(all_taps.from(stage.rank), tiling.chunk);
    const Box chunk = nth_tile(all_taps, stage.rank, tiling.chunk, stage.schedule.order, (chunks - 1) / 2);
    repeats *= static_cast<double>(product(extents_of(all_taps))) / static_cast<double>(product(extents_of(chunk)));
    tiling.cycles = std::max(tiling.cycles, repeats * cycles_for(stage, chunk));
    demand_chunk(nest_, id, chunk, probes_.demands, Asking::all_pieces);
    follow_loop(id, tiling.inside, repeats);
  }

  double cycles_for(const Stage& stage, const Box& box) {
    Dims extents = extents_of(box);
    double cycles = target_.cycles.stage;
    if (stage.scatters_in_chunks()) {
      // A chunk has its own updates, and its share of the results.
      const int64_t updates = extents.pop_back();
      extents[stage.axis] = std::max(updates, extents[stage.axis] * updates / stage.taps());
    }
    if (stage.stored()) {
      cycles += memory_cycles(extents.first(stage.rank), stage.schedule.strides, stage.type);
      cycles += cycles_for_fields(stage, extents);
    }
    for (int i = 0; i < std::ssize(stage.operands); ++i) {
      const Stage& source = stages_[stage.operands[i].source];
      if (source.kind != StageKind::load) continue;
      const Dims steps = memory_steps(stage.operands[i], source.schedule.strides);
      cycles += exposure(stage, extents, i) * memory_cycles(extents_read(stage, i, box, extents), steps, source.type);
    }
    if (stage.takes_softmax) cycles += softmax_cycles(stage, extents);
    if (stage.is_gemm()) return cycles + gemm_cycles(stage, extents);
    if (const auto band = band_of(stage, target_); band && band->of_results)
      return cycles + gemm_cycles(around_band(stage, *band), extents_of(around_band(box, *band)));
    if (stage.kind == StageKind::scan || stage.summarises_lines()) return cycles + cycles_for_lines(stage, extents);
    // However many lines share them, the places of the taps are read one by one.
    if (stage.is_weighted_gather())
      cycles += 8.0 * static_cast<double>(extents[stage.axis] * product(stage.gathered_taps));
    if (stage.makes_whole_lines() && !stage.reduces())
      extents[stage.axis] = std::max(extents[stage.axis], stage.spans.back().end);
    if (stage.has_indices()) cycles += cycles_for_slivers(stage, extents);
    if (stage.kind == StageKind::fold) {
      const int64_t taps = product(extents.from(stage.rank));
      cycles += target_.cycles.stage * static_cast<double>(taps);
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

    // A short row goes on through the next axes. Where a tile cuts one of those, it is packed in pieces.
    const int64_t width = width_of(stage);
    int64_t row = 1;
    int64_t piece = 0;
    for (int i = stage.schedule.order.size() - 1, joined = 0; i >= 0 && row < (joined > 1 ? 4 * width : width); --i) {
      const int64_t axis = stage.schedule.order[i];
      if ((axis >= stage.rank) != stage.reduces_along_vectors()) continue;
      row *= extents[axis];
      ++joined;
      if (piece == 0 && row < width && extents[axis] < stage.extents[axis]) piece = row;
    }
    if (piece > 0) cycles += static_cast<double>(product(extents)) * target_.cycles.piece / static_cast<double>(piece);
    const double rows = static_cast<double>(product(extents)) / static_cast<double>(row);
    const double per_vector = stage.kernel != nullptr ? stage.kernel->cost : 2;
    cycles += rows * (static_cast<double>(ceil_div(row, width)) * per_vector +
                      (stage.reduces() && !stage.scatters_in_chunks() ? 1 : target_.cycles.row));
    const double per_result = stage.reduces_along_vectors() ? 2 * lanes : 2.0 / static_cast<double>(width);
    return cycles + per_result * static_cast<double>(product(extents.first(stage.rank)));
  }

  /// The extents of what a box of `extents` reads of an operand.
  Dims extents_read(const Stage& stage, int operand, const Box& box, Dims extents) const {
    if (operand == 0 && picks_across_lines(stage)) {
      const int64_t abreast = cache_line / size_of(stage.type);
      extents[stage.axis] = std::min(extents[stage.axis] * abreast, stage.spans[0].size());
    }
    // A gather may read anywhere, and a pad that wraps at both ends. Neither reads more than it writes.
    const bool jumps = stage.kind == StageKind::gather || stage.mode == PadMode::circular;
    return jumps || stage.scatters_in_chunks() ? extents : extents_of(operand_box(stage, operand, box));
  }

  /// Whether a gather has other indices for each of the lines that share a cache line, and so fetches it for each.
  /// A tile that held long lines whole would be too narrow to gain from that.
  bool picks_across_lines(const Stage& stage) const {
    if (stage.kind != StageKind::gather || stage.is_weighted_gather() || stage.spans[0].size() > 256) return false;
    const Dims steps = memory_steps(stages_, stage.operands[0]);
    for (int axis = 0; axis < stage.rank; ++axis) {
      if (axis != stage.axis && std::abs(steps[axis]) == 1 && stage.operands[1].moves_along(axis)) return true;
    }
    return false;
  }

  /// A narrowed kernel has more lanes.
  static int64_t width_of(const Stage& stage) {
    return std::max(stage.kernel != nullptr ? stage.kernel->width : 0, lanes);
  }

  /// The cycles for each element that go to packing, if a tile cuts rows into pieces that are shorter than a vector.
  double cycles_for_pieces(const Stage& stage, DimsRef extents) const {
    if (stage.schedule.order.empty()) return 0;
    const int64_t inner = stage.inner_axis();
    const bool cut = extents[inner] < std::min(width_of(stage), stage.extents[inner]);
    return cut ? target_.cycles.piece / static_cast<double>(extents[inner]) : 0;
  }

  /// If a tile has only some fields of short records, and its vectors run across those, it stores them one by one.
  double cycles_for_fields(const Stage& stage, DimsRef extents) const {
    for (int axis = 0; axis < stage.rank; ++axis) {
      const bool is_cut = extents[axis] < std::min<int64_t>(stage.extents[axis], 4);
      if (is_cut && stage.schedule.strides[axis] == 1 && axis != stage.inner_axis())
        return target_.cycles.piece * static_cast<double>(product(extents.first(stage.rank)));
    }
    return 0;
  }

  /// Each index of a gather or a scatter fetches a whole cache line, also where a tile cuts its slice shorter.
  double cycles_for_slivers(const Stage& stage, DimsRef extents) const {
    const int inner = stage.inner_axis();
    const bool is_cut = inner != stage.axis &&
                        extents[inner] < std::min<int64_t>(stage.extents[inner], cache_line / size_of(stage.type));
    return is_cut ? target_.cycles.sliver * static_cast<double>(product(extents)) / static_cast<double>(extents[inner])
                  : 0;
  }

  /// How much a stage waits for an operand's memory. Packing does nothing else, while arithmetic hides other reads.
  static double exposure(const Stage& stage, DimsRef extents, int operand) {
    if (!stage.is_gemm()) return 1;
    return operand == packed_operand(stage, is_cheaper_transposed(stage, gemm_shape(stage, extents))) ? 3 : 1;
  }

  /// The cycles of a box of a matrix product. It also counts the panels against the cache.
  double gemm_cycles(const Stage& stage, DimsRef extents) {
    const GemmShape shape = gemm_shape(stage, extents);
    const GemmCost cost(stage, shape, is_cheaper_transposed(stage, shape));
    const auto batch = static_cast<double>(shape.batch);
    const double panel_bytes = size_of(stage.type) * (cost.panel + batch * cost.total);
    panel_bytes_ = std::max(panel_bytes_, static_cast<int64_t>(panel_bytes));
    arithmetic_share_ = cost.arithmetic / (cost.arithmetic + panel_bytes / batch);
    return batch * (target_.cycles.stage + cost.cycles + (cost.panel + cost.total) * cycles_for_pieces(stage, extents));
  }

  /// The cycles that turn a box's scores into weights. It also counts the weights against the cache.
  double softmax_cycles(const Stage& stage, DimsRef extents) {
    constexpr double per_vector = 18;
    constexpr double per_row = 120;
    const GemmShape shape = gemm_shape(stage, extents);
    const int64_t rows = shape.batch * (row_operand(stage) == 0 ? shape.rows : shape.columns);
    weight_bytes_ = std::max(weight_bytes_, rows * shape.depth * size_of(stage.type));
    return static_cast<double>(rows) * (per_row + per_vector * static_cast<double>(ceil_div(shape.depth, lanes)));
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
    return runs * target_.cycles.memory_run + bytes * target_.cycles.byte;
  }

  const Stages& stages_;
  LoopNest& nest_;
  const CpuTarget& target_;
  Probes& probes_;
  double memory_bytes_ = 0;
  int64_t panel_bytes_ = 0;
  int64_t weight_bytes_ = 0;
  /// How far a matrix product's arithmetic hides the misses of the cache.
  double arithmetic_share_ = 0;
  bool followed_ = false;
};

}  // namespace pleat::PLEAT_DETAIL
