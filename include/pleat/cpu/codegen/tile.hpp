// Emits the calls that compute the stages of one tile.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <pleat/cpu/codegen/along_axis.hpp>
#include <pleat/cpu/codegen/bands.hpp>
#include <pleat/cpu/codegen/bases.hpp>
#include <pleat/cpu/codegen/box_sweep.hpp>
#include <pleat/cpu/codegen/folds.hpp>
#include <pleat/cpu/codegen/gemm.hpp>
#include <pleat/cpu/codegen/look_ahead.hpp>
#include <pleat/cpu/codegen/loop_driver.hpp>
#include <pleat/cpu/codegen/masks.hpp>
#include <pleat/cpu/codegen/moves.hpp>
#include <pleat/cpu/codegen/online_softmax.hpp>
#include <pleat/cpu/codegen/tile_regions.hpp>
#include <pleat/cpu/codegen/weighted_gather.hpp>
#include <pleat/cpu/schedule/borders.hpp>
#include <pleat/cpu/schedule/in_place.hpp>
#include <span>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

class TileCompiler {
 public:
  /// What a thread keeps from one nest to the next, so that it does not allocate.
  struct Memory {
    std::vector<Demand> demands;
    std::vector<Demand> next_demands;
    std::vector<Region> regions;
    std::vector<int64_t> table;
  };

  TileCompiler(const LoopNest& nest, const CpuTarget& target, const LoopProgram& program, Emitter& out, Memory& memory)
      : stages_(nest.stages),
        nest_(nest),
        target_(target),
        program_(program),
        out_(out),
        memory_(memory),
        regions_(nest, program, memory.regions),
        driver_(out, target.pack_bytes, memory.table) {
    const size_t count = std::max(memory.demands.size(), stages_.size());
    memory.demands.resize(count);
    memory.next_demands.resize(count);
  }

  void emit(int64_t tile) {
    if (tile != next_) demand_tile(nest_, tile_of(nest_, tile), memory_.next_demands);
    std::swap(memory_.demands, memory_.next_demands);
    next_ = tile + 1;
    if (next_ < nest_.tiles) {
      demand_tile(nest_, tile_of(nest_, next_), memory_.next_demands);
      look_ahead(out_, nest_, target_, regions_, memory_.next_demands);
    }
    nest_.is_in_blocks() ? emit_block() : emit_loop(StageTiling::tile_loop, nest_.members);
  }

 private:
  StageBases bases(int id) const { return {program_, id}; }
  static Address constants(int slot) { return Address::of_constant(slot); }

  /// Those of a sum of moments last until the next one's are asked for.
  Address constants_of(const Stage& stage) {
    if (!stage.sums_moments()) return constants(stage.slot);
    moments_ = std::bit_cast<decltype(moments_)>(constants_of_moments(stage));
    return Address::of(out_.keep(moments_));
  }

  Region operand(int id, int index) const { return regions_.operand(id, index); }

  DType index_type(const Stage& stage) const {
    return stage.has_indices() ? stages_[stage.operands[1].source].type : DType::int64;
  }

  void emit_loop(int loop, std::span<const int> members) {
    for (const int id : members) {
      const Stage& stage = stages_[id];
      const Demand& demand = memory_.demands[id];
      const StageTiling& tiling = nest_.tilings[id];
      if (tiling.loop != loop || !demand.any || tiling.deferred || tiling.is_in_reader) continue;
      const StageBases own = bases(id);
      if (stage.stored()) {
        emit_stage(id, regions_.of_root(id), demand.box);
      } else if (!regions_.borrows_source(id, demand.box)) {
        const Region& to = regions_.place(id, room_for(id, demand.box));
        const auto fill = [&] { emit_stage(id, to, demand.box); };
        const bool runs_once = nest_.tiles == 1 && loop == StageTiling::tile_loop;
        runs_once ? fill()
                  : out_.fill_unless_held(
                        contents_of(own.results(), demand.box, own.position(), position_strides(stage)), fill);
      }
    }
  }

  auto mask_calls(int owner) {
    return MaskCalls(out_, nest_, program_, owner, [this](int reader, int index) { return operand(reader, index); });
  }

  /// A tile of a nest of products in blocks.
  void emit_block() {
    auto mask = mask_calls(nest_.roots[0]);
    const auto emit_members = [&](bool spared) {
      for (const int& id : nest_.members) {
        if ((mask.may_spare(id) || stages_[id].stored()) == spared) emit_loop(StageTiling::tile_loop, {&id, 1});
      }
    };
    emit_members(false);
    mask.unless_zero(memory_.demands, [&] { emit_members(true); });
  }

  /// Scratch for a box. A product that feeds the chunks or blocks of another leaves long rows where it has summed them.
  Region room_for(int id, const Box& box) {
    const Stage& stage = stages_[id];
    const StageTiling& tiling = nest_.tilings[id];
    if (stage.is_gemm() && (tiling.loop != StageTiling::tile_loop || nest_.is_in_blocks()) &&
        box[stage.inner_axis()].size() >= 4 * lanes) {
      const Region totals = GemmCalls(out_, stage, tiling, bases(id), with_taps(stage, box), memory_.table).totals();
      if (totals.steps[stage.inner_axis()] == size_of(stage.type)) return totals;
    }
    return dense_region(out_, bases(id).results(), stage, box);
  }

  void emit_stage(int id, const Region& to, const Box& box) {
    const Stage& stage = stages_[id];
    switch (stage.kind) {
      case StageKind::iota:
        return out_.call({count_up, {.columns = box[0].size(), .output_column_step = to.steps[0]}, to.first_of(box)},
                         std::array{CallInput{{bases(id).position(), box[0].begin}, 0, 1}});
      case StageKind::pad:
      case StageKind::join:
        return assemble(id, to, box);
      case StageKind::regroup:
        return regroup_box(out_, stage, operand(id, 0), to, box);
      case StageKind::fold:
        return stage.is_gemm() ? multiply(id, to, box) : fold(id, to, box);
      case StageKind::compute:
        if (stage.taps() == 0) return fill_box(out_, constants(stage.slot), to, box, stage.type);
        if (stage.is_gemm()) return multiply(id, to, box);
        if (const auto band = band_of(stage, target_); band && band->of_results) return multiply(id, *band, to, box);
        return stage.reduces() ? reduce(id, to, box) : sweep_and_pad(id, to, box);
      case StageKind::copy:
        return copy(id, to, box);
      case StageKind::gather:
        if (!stage.is_weighted_gather()) return along_axis(id, to, box);
        return emit_weighted_gather(out_, stage, index_type(stage), {operand(id, 0), operand(id, 1), operand(id, 2)},
                                    to, box, memory_.table);
      case StageKind::scatter:
        return for_each_ready_chunk(id, box, [&](const Box& chunk) { along_axis(id, to, chunk); });
      default:
        return along_axis(id, to, box);
    }
  }

  void copy(int id, const Region& to, const Box& box) {
    const Stage& stage = stages_[id];
    const Writes writes = nest_.tilings[id].writes;
    Region from = operand(id, 0);
    if (writes == Writes::collected) {
      const Region collected = region_in(out_, bases(id).spare(), stage, box, extents_of(box));
      copy_box(out_, std::exchange(from, collected), collected, box, stage.type);
    }
    copy_box(out_, from, to, box, stage.type, writes == Writes::cached ? CopyKind::plain : CopyKind::streamed);
  }

  /// Computes an operand that is left to the stage `id`. If all that is read of it belongs in `room`, it goes there.
  void compute_in_place(int id, int index, const Region& to, const Box& read, const Box& room) {
    const Access& access = stages_[id].operands[index];
    const int source = access.source;
    if (!nest_.tilings[source].is_in_reader || is_empty(read)) return;
    const Box box = image(access, read);
    const Region region = contains(room, read) ? to.back_through(access, read)
                                               : dense_region(out_, bases(source).results(), stages_[source], box);
    emit_stage(source, regions_.place(source, region), box);
  }

  void pad(int id, const Region& to, const Box& box) {
    const Stage& stage = stages_[id];
    Box room = box;
    for (int axis = 0; axis < stage.rank; ++axis)
      room[axis] = {box[axis].begin - stage.before[axis], box[axis].end - stage.before[axis]};
    compute_in_place(id, 0, {to.origin + dot(stage.before, to.steps), to.steps}, operand_box(stage, 0, box), room);
    pad_box(out_, stage, operand(id, 0), constants(stage.slot), to, box);
  }

  void join(int id, const Region& to, const Box& box) {
    const Stage& stage = stages_[id];
    for (int i = 0; i < std::ssize(stage.operands); ++i) {
      const Box part = operand_box(stage, i, box);
      compute_in_place(id, i, to, part, part);
      if (!is_empty(part)) copy_box(out_, operand(id, i), to, part, stage.type);
    }
  }

  void assemble(int id, const Region& to, const Box& box) {
    const Stage& stage = stages_[id];
    const std::optional<int> channels = assembled_channels(stage, to.steps, size_of(stage.type));
    const bool interleaves = channels && product(extents_of(box)) >= 16 * lanes;
    const Region collected = interleaves ? planes_in(out_, bases(id).spare(), stage, box, *channels) : to;
    stage.kind == StageKind::pad ? pad(id, collected, box) : join(id, collected, box);
    copy_box(out_, collected, to, box, stage.type);
  }

  void along_axis(int id, const Region& to, const Box& box) {
    const Stage& stage = stages_[id];
    LineCalls::Regions operands;
    for (int i = 0; i < std::ssize(stage.operands); ++i) operands[i] = operand(id, i);
    LineCalls::emit(out_, stage, index_type(stage), operands, constants_of(stage), to, box, memory_.table);
  }

  /// Applies a stage's kernel to a box, which includes the reduced axes.
  void sweep(int id, const Region& to, const Box& box) {
    const Stage& stage = stages_[id];
    const StageTiling& tiling = nest_.tilings[id];
    const std::optional<Band> band = band_of(stage, target_);
    if (band &&
        emit_band_of_weights(out_, stage, *band, operand(id, 1 - band->windows), operand(id, band->windows), to, box))
      return;
    BoxSweep all(stage, box, stage.kernel, constants_of(stage), to);
    for (int i = 0; i < std::ssize(stage.operands); ++i) all.add(operand(id, i));
    all.order_taps(tiling.tap_order);
    all.sweep.reads_memory = tiling.reads_memory;
    all.sweep.streams = tiling.writes == Writes::streamed;
    stage.reduces_along_vectors() ? driver_.along_taps(all.sweep) : driver_.across_results(all.sweep);
  }

  /// Sweeps the middle of a box from the sources of its deferred pads, and each slab at a border from padded copies.
  void sweep_and_pad(int id, const Region& to, Box box) {
    const Stage& stage = stages_[id];
    SmallVector<int, max_inputs> pads;
    for (const Access& access : stage.operands) {
      if (nest_.tilings[access.source].deferred && std::ranges::count(pads, access.source) == 0)
        pads.push_back(access.source);
    }
    if (pads.empty()) return sweep(id, to, box);
    const auto sweep_padded = [&](const Box& slab) {
      if (is_empty(slab)) return;
      for (const int pad : pads) emit_piece(pad, stage, slab);
      sweep(id, to, slab);
    };
    const Box inside = inside_of_borders(nest_, stage, box);
    if (is_empty(inside)) return sweep_padded(box);
    for (const int pad : pads) regions_.place(pad, regions_.inside_of(pad));
    sweep(id, to, inside);
    for (const int64_t axis : stage.schedule.order) peel_borders(box, axis, inside[axis], sweep_padded);
  }

  /// Computes what a box of `reader` needs of a deferred pad.
  void emit_piece(int pad, const Stage& reader, const Box& box) {
    Box piece;
    for (const Access& access : reader.operands) {
      if (access.source == pad) piece = piece.empty() ? image(access, box) : hull(piece, image(access, box));
    }
    if (!regions_.borrows_source(pad, piece))
      emit_stage(pad, regions_.place(pad, dense_region(out_, bases(pad).results(), stages_[pad], piece)), piece);
  }

  /// Calls `use` for each chunk of a box's taps, once the stages inside the loop of `id` are computed for that chunk.
  void for_each_ready_chunk(int id, const Box& box, const auto& use) {
    for_each_chunk(stages_[id], nest_.tilings[id], with_taps(stages_[id], box), [&](const Box& chunk) {
      demand_chunk(nest_, id, chunk, memory_.demands);
      emit_loop(id, nest_.tilings[id].inside);
      use(chunk);
    });
  }

  void reduce(int id, const Region& to, const Box& box) {
    const Stage& stage = stages_[id];
    bool is_first = true;
    for_each_ready_chunk(id, box, [&](const Box& chunk) {
      if (std::exchange(is_first, false)) return sweep_and_pad(id, to, chunk);
      const Region share = dense_region(out_, bases(id).spare(), stage, box);
      sweep_and_pad(id, share, chunk);
      merge(id, share, to, box);
    });
  }

  /// Takes a share of a reduction into the results so far.
  void merge(int id, const Region& share, const Region& to, const Box& box) {
    const Stage& stage = stages_[id];
    const Sweep merging = merging_sweep(*stage.kernel, constants(stage.slot));
    driver_.across_results(
        BoxSweep(stage, box, merging.kernel->combine, merging.constants + sizeof(Word), to).add(to).add(share).sweep);
  }

  void multiply(int id, const Region& to, const Box& box) {
    const StageTiling& tiling = nest_.tilings[id];
    Box all = with_taps(stages_[id], box);
    if (stages_[id].gives_statistics) all = operand_box(stages_[id], 1, all);
    GemmCalls gemm(out_, stages_[id], tiling, bases(id), all, memory_.table);
    if (stages_[id].takes_softmax)
      return stages_[id].type == DType::float32 ? attend<float>(id, gemm, to, all) : attend<double>(id, gemm, to, all);
    if (gemm.keeps_right()) gemm.pack_kept(operand(id, tiling.kept_operand));
    for_each_ready_chunk(id, box, [&](const Box& chunk) { gemm.add({operand(id, 0), operand(id, 1)}, chunk); });
    nest_.is_in_blocks() && stages_[id].stored() ? merge(id, gemm.totals(), to, box) : gemm.finish(to);
  }

  void multiply(int id, const Band& band, const Region& to, const Box& box) {
    const Box all = with_taps(stages_[id], box);
    BandOfResults product(out_, stages_[id], band, nest_.tilings[id], bases(id), all, memory_.table);
    for_each_ready_chunk(id, box, [&](const Box& chunk) { product.add({operand(id, 0), operand(id, 1)}, chunk); });
    product.finish(to);
  }

  /// A product with an online softmax.
  template <class T>
  void attend(int id, GemmCalls& gemm, const Region& to, const Box& all) {
    const StageTiling& tiling = nest_.tilings[id];
    SoftmaxCalls<T> softmax(out_, stages_[id], tiling, bases(id), all, gemm);
    auto mask = mask_calls(id);
    for_each_chunk(stages_[id], tiling, all, [&](const Box& chunk) {
      demand_chunk(nest_, id, chunk, memory_.demands);
      for (const int& member : tiling.inside) {
        if (!mask.may_spare(member)) emit_loop(id, {&member, 1});
      }
      mask.unless_hidden(chunk, softmax.tops(), memory_.demands, [&] {
        emit_loop(id, tiling.mask.stages);
        softmax.add(operand(id, 0), operand(id, 1), chunk);
      });
    });
    softmax.finish(to);
  }

  /// The thread owns the whole box, so nothing has to be atomic.
  void fold(int id, const Region& to, const Box& box) {
    const Stage& stage = stages_[id];
    const auto add = [&](const FoldCalls& sums, const Box& chunk) {
      std::array<Region, max_inputs> operands;
      for (int i = 0; i < std::ssize(stage.operands); ++i) operands[i] = operand(id, i);
      sums.add_taps(driver_, operands, constants(stage.slot), chunk.from(stage.rank));
    };
    if (count_tiles(with_taps(stage, box).from(stage.rank), nest_.tilings[id].chunk) != 1) {
      const FoldCalls sums(out_, stage, to, box, bases(id).spare(), false);
      for_each_ready_chunk(id, box, [&](const Box& chunk) { add(sums, chunk); });
      return sums.finish();
    }
    for_each_ready_chunk(id, box, [&](const Box& chunk) {
      for_each_part(stage, to, box, [&](const Box& part) {
        const FoldCalls sums(out_, stage, to, part, bases(id).spare(), true);
        add(sums, chunk);
        sums.finish();
      });
    });
  }

  const Stages& stages_;
  const LoopNest& nest_;
  const CpuTarget& target_;
  const LoopProgram& program_;
  Emitter& out_;
  Memory& memory_;
  TileRegions regions_;
  LoopDriver driver_;
  std::array<int64_t, std::tuple_size_v<MomentCounts::Constants>> moments_{};
  int64_t next_ = -1;  // the tile that `next_demands` are for
};

}  // namespace pleat::PLEAT_DETAIL
