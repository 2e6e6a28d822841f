// Computes the stages of one tile.
#pragma once

#include <cstddef>
#include <cstdint>
#include <pleat/cpu/box_sweep.hpp>
#include <pleat/cpu/folds.hpp>
#include <pleat/cpu/lines.hpp>
#include <pleat/cpu/moves.hpp>
#include <pleat/cpu/multiplier.hpp>
#include <pleat/cpu/scratch.hpp>
#include <pleat/cpu/sweeper.hpp>
#include <pleat/plan/borders.hpp>
#include <pleat/plan/graph.hpp>
#include <pleat/plan/pass.hpp>
#include <vector>

namespace pleat::detail {

class Worker {
 public:
  void begin(const Graph& graph, const Stages& stages, const Pass& pass) {
    constants_ = graph.constants.data();
    stages_ = &stages;
    pass_ = &pass;
    if (places_.size() < stages.size()) places_.resize(stages.size());
    for (size_t id = 0; id < stages.size(); ++id) {
      const Stage& stage = stages[id];
      places_[id].filled = places_[id].kept = false;
      places_[id].multiplier.forget();
      if (stage.sums_moments()) places_[id].constants = constants_of_moments(stage);
      places_[id].region.data = stage.stored() ? graph.buffers[stage.buffer] : nullptr;
      places_[id].region.origin = 0;
      places_[id].region.steps = stage.stored() ? scaled(stage.strides, size_of(stage.type)) : Dims(stage.rank, 0);
    }
  }

  /// It uses the demands up. A stage whose scratch still holds its box is not computed again.
  void run_tile(std::span<Demand> demands) {
    demands_ = demands;
    run_loop(Step::tile_loop, pass_->members);
  }

  /// After the first tile: the stages that are whole, and that all tiles read alike, are never computed again.
  void keep_what_rests() {
    for (const int id : pass_->members) {
      const std::vector<Dims>& steps = pass_->steps[id].shift.steps;
      Place& place = places_[id];
      place.kept = place.filled && product(extents_of(place.box)) == (*stages_)[id].size() &&
                   std::all_of(steps.begin(), steps.end(), is_zero);
    }
  }

  /// A tape counts on no other scratch than that, and overwrites it.
  void forget() {
    for (const int id : pass_->members) places_[id].filled = false;
  }

  const Region& region(int id) const { return places_[id].region; }

  Region operand(const Stage& stage, int index) const {
    const Access& access = stage.operands[index];
    return places_[access.source].region.through(access);
  }

  /// Gives the scratch back if plans of many kinds have made it large.
  void clear() {
    constexpr int64_t worth_keeping = 8 << 20;
    int64_t total = 0;
    for (const Place& place : places_) total += place.memory.size() + place.chunk.size() + place.multiplier.bytes();
    if (total > worth_keeping) places_.clear();
  }

 private:
  struct Place {
    Region region;
    Box box;
    bool filled = false;
    bool kept = false;
    MomentCounts::Constants constants;
    Scratch memory;
    Scratch chunk;  // one chunk's share of a reduction, or the phases of a fold
    Multiplier multiplier;
  };

  void run_loop(int loop, const std::vector<int>& members) {
    for (const int id : members) {
      if (pass_->steps[id].loop != loop || !demands_[id].any || pass_->steps[id].deferred) continue;
      Place& place = places_[id];
      if (place.kept || (place.filled && place.box == demands_[id].box)) continue;
      const Stage& stage = (*stages_)[id];
      place.box = demands_[id].box;
      place.filled = !borrows_source(stage, place);
      if (!place.filled) continue;
      if (!stage.stored()) place.region = dense_region(stage, place.box, place.memory);
      run_stage(id, place.region, place.box);
    }
  }

  /// A pad's source, by the pad's own indices.
  Region inside_of(const Stage& pad) const {
    Region source = operand(pad, 0);
    source.origin -= dot(pad.before, source.steps);
    return source;
  }

  /// A pad away from its borders is only its source, and so is a regroup of evenly spaced parts. The source must have
  /// the rows that their readers expect.
  bool borrows_source(const Stage& stage, Place& place) const {
    if (stage.stored() || (stage.kind != StageKind::pad && stage.kind != StageKind::regroup)) return false;
    const bool pads = stage.kind == StageKind::pad;
    if (pads && !is_clear_of_borders(stage, place.box, Dims(stage.rank, 1))) return false;
    Region source = pads ? inside_of(stage) : operand(stage, 0);
    for (const int64_t extent : stage.kind == StageKind::regroup ? merged_extents(stage).subspan(1) : DimsRef()) {
      if (const int64_t outer = source.steps.erase(stage.axis); outer != extent * source.steps[stage.axis])
        return false;
    }
    if (source.steps[stage.order.back()] != size_of(stage.type)) return false;
    place.region = source;
    return true;
  }

  void run_stage(int id, const Region& to, const Box& box) {
    const Stage& stage = (*stages_)[id];
    switch (stage.kind) {
      case StageKind::iota:
        if (Tapes* const tapes = Tapes::recording()) tapes->abandon();
        return count_into(to, box[0]);
      case StageKind::pad:
        return pad_box(stage, operand(stage, 0), constants_[stage.slot], to, box);
      case StageKind::regroup:
        return regroup_box(stage, operand(stage, 0), to, box);
      case StageKind::fold:
        return fold(id, to, box);
      case StageKind::compute:
        if (stage.multiplies) return multiply(id, to, box);
        return stage.reduces() ? reduce(id, to, box) : compute(id, to, box);
      case StageKind::copy:
        return copy(id, to, box);
      case StageKind::join:
        return join(stage, to, box);
      default:
        return lines(stage, to, box);
    }
  }

  void copy(int id, const Region& to, const Box& box) {
    const Stage& stage = (*stages_)[id];
    const Writes writes = pass_->steps[id].writes;
    Region from = operand(stage, 0);
    if (writes == Writes::collected) {
      const Region collected = region_in(places_[id].memory, stage, box, extents_of(box));
      copy_box(std::exchange(from, collected), collected, box, stage.type);
    }
    copy_box(from, to, box, stage.type, writes == Writes::cached ? Stores::cached : Stores::streamed);
  }

  void join(const Stage& stage, const Region& to, const Box& box) const {
    for (int i = 0; i < std::ssize(stage.operands); ++i) {
      const Box part = operand_box(stage, i, box);
      if (!is_empty(part)) copy_box(operand(stage, i), to, part, stage.type);
    }
  }

  void lines(const Stage& stage, const Region& to, const Box& box) const {
    std::array<Region, line_operands> operands;
    for (int i = 0; i < std::ssize(stage.operands); ++i) operands[i] = operand(stage, i);
    run_lines(stage, operands, constants_ + stage.slot, to, box);
  }

  /// `box` includes the reduced axes.
  void compute(int id, const Region& to, const Box& box) {
    pass_->steps[id].deferred_pad == Step::absent ? sweep(id, to, box) : sweep_and_pad(id, to, box);
  }

  void sweep_and_pad(int id, const Region& to, Box box) {
    const Stage& stage = (*stages_)[id];
    const Access& windows = stage.operands[pass_->steps[id].deferred_pad];
    const Stage& pad = (*stages_)[windows.source];
    Place& place = places_[windows.source];
    const auto sweep_padded = [&](const Box& slab) {
      if (is_empty(slab)) return;
      const Box padded = image(windows, slab);
      place.region = dense_region(pad, padded, place.memory);
      run_stage(windows.source, place.region, padded);
      sweep(id, to, slab);
    };
    const Box inside = inside_of_borders(stage, windows, pad, box);
    if (is_empty(inside)) return sweep_padded(box);
    place.region = inside_of(pad);
    sweep(id, to, inside);
    for (const int64_t axis : stage.order) peel_borders(box, axis, inside[axis], sweep_padded);
  }

  void sweep(int id, const Region& to, const Box& box) {
    const Stage& stage = (*stages_)[id];
    BoxSweep all(stage, box, stage.kernel,
                 stage.sums_moments() ? places_[id].constants.data() : constants_ + stage.slot, to);
    for (int i = 0; i < std::ssize(stage.operands); ++i) all.add(operand(stage, i));
    all.order_taps(pass_->steps[id].tap_order);
    all.sweep.reads_memory = pass_->steps[id].reads_memory;
    all.sweep.streams = pass_->steps[id].writes == Writes::streamed;
    stage.reduces_along_vectors() ? sweeper_.along_taps(all.sweep) : sweeper_.across_results(all.sweep);
  }

  /// Calls `use` for each chunk of the stage's taps, once the stages inside its loop are computed for that chunk.
  void for_each_chunk(int id, const Box& box, const auto& use) {
    const Stage& stage = (*stages_)[id];
    const Step& step = pass_->steps[id];
    const Box all = with_taps(stage, box);
    const int64_t chunks = count_tiles(all.from(stage.rank), step.chunk);
    for (int64_t index = 0; index < chunks; ++index) {
      const Box chunk = nth_tile(all, stage.rank, step.chunk, stage.order, index);
      demand_chunk(*stages_, *pass_, id, chunk, demands_);
      run_loop(id, step.inside);
      use(chunk, index);
    }
  }

  void reduce(int id, const Region& to, const Box& box) {
    const Stage& stage = (*stages_)[id];
    if (stage.taps() == 0) return fill_box(constants_[stage.slot], to, box, stage.type);
    for_each_chunk(id, box, [&](const Box& chunk, int64_t index) {
      if (index == 0) return compute(id, to, chunk);
      const Region share = dense_region(stage, box, places_[id].chunk);
      compute(id, share, chunk);
      sweeper_.across_results(
          BoxSweep(stage, box, stage.kernel->combine, constants_ + stage.slot + 1, to).add(to).add(share).sweep);
    });
  }

  void multiply(int id, const Region& to, const Box& box) {
    const Stage& stage = (*stages_)[id];
    Multiplier& multiplier = places_[id].multiplier;
    multiplier.begin(stage, pass_->steps[id], with_taps(stage, box));
    for_each_chunk(id, box, [&](const Box& chunk, int64_t /*index*/) {
      multiplier.add(stage, {operand(stage, 0), operand(stage, 1)}, chunk);
    });
    multiplier.finish(stage, to, box);
  }

  /// The thread owns the whole box, so nothing has to be atomic.
  void fold(int id, const Region& to, const Box& box) {
    const Stage& stage = (*stages_)[id];
    const auto land = [&](const Landing& landing, const Box& chunk) {
      std::array<Region, max_inputs> operands;
      for (int i = 0; i < std::ssize(stage.operands); ++i) operands[i] = operand(stage, i);
      landing.add_taps(sweeper_, operands, constants_ + stage.slot, chunk.from(stage.rank));
    };
    if (count_tiles(with_taps(stage, box).from(stage.rank), pass_->steps[id].chunk) != 1) {
      const Landing landing(stage, to, box, places_[id].chunk, false);
      for_each_chunk(id, box, [&](const Box& chunk, int64_t /*index*/) { land(landing, chunk); });
      return landing.finish();
    }
    for_each_chunk(id, box, [&](const Box& chunk, int64_t /*index*/) {
      for_each_part(stage, to, box, [&](const Box& part) {
        const Landing landing(stage, to, part, places_[id].chunk, true);
        land(landing, chunk);
        landing.finish();
      });
    });
  }

  const Word* constants_ = nullptr;
  const Stages* stages_ = nullptr;
  const Pass* pass_ = nullptr;
  std::vector<Place> places_;  // one for each stage
  std::span<Demand> demands_;
  Sweeper sweeper_;
};

}  // namespace pleat::detail
