// The calls that find out whether a mask hides a whole chunk of an online softmax, before its scores are computed.
//
// They find bounds on all that the scores are made of, and follow those through the maps by interval arithmetic. A
// chunk is hidden if its scores can only be minus infinity. It is skipped only if its values are finite too, because a
// weight of 0 does not get rid of the others. So skipping never changes a result.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <pleat/cpu/codegen/bases.hpp>
#include <pleat/cpu/codegen/region.hpp>
#include <pleat/cpu/kernels/intervals.hpp>
#include <pleat/cpu/schedule/demands.hpp>
#include <span>

namespace pleat::PLEAT_DETAIL {

/// `operand(id, index)` gives the `Region` of a stage's operand.
template <class Operands>
class MaskCalls {
 public:
  MaskCalls(Emitter& out, const LoopNest& nest, const LoopProgram& program, int softmax, Operands operand)
      : out_(out), nest_(nest), program_(program), softmax_(softmax), operand_(operand) {}

  /// Whether a stage in the loop is computed only for the chunks that are not skipped.
  bool may_spare(int id) const { return std::binary_search(mask().stages.begin(), mask().stages.end(), id); }

  /// Emits the calls of `use`, which run unless the chunk adds nothing. All stages that are not spared must be ready.
  void unless_hidden(const Box& chunk, std::span<const Demand> demands, const auto& use) {
    if (mask().stages.empty()) return use();
    const Address flag = bounds(softmax_, own);
    for (const int id : mask().stages) bound_stage(id, with_taps(nest_.stages[id], demands[id].box));
    bound_operand(softmax_, 0, chunk);
    out_.call({is_hidden, {}, flag}, operand_bounds(softmax_));
    out_.only_if(flag, [&] { bound_operand(softmax_, 1, chunk); });
    out_.call({is_needed, {}, flag}, operand_bounds(softmax_));
    out_.only_if(flag, use);
  }

 private:
  static constexpr int own = -1;
  static constexpr int64_t interval_bytes = sizeof(Interval);

  static bool hides(const Block& block) {
    return input_intervals(block)[0].is(-std::numeric_limits<double>::infinity());
  }
  static void is_hidden(const Block& block) { *reinterpret_cast<bool*>(block.output) = hides(block); }
  static void is_needed(const Block& block) {
    *reinterpret_cast<bool*>(block.output) = !hides(block) || !input_intervals(block)[1].is_finite();
  }

  const Masking& mask() const { return nest_.tilings[softmax_].mask; }

  /// Where the bounds on an operand of a stage are, or those on the stage itself.
  Address bounds(int id, int index) {
    const int64_t bytes = (1 + std::ssize(nest_.stages[id].operands)) * interval_bytes;
    return out_.reserve(StageBases(program_, id).bounds(), bytes) + (1 + index) * interval_bytes;
  }

  std::array<CallInput, 1> operand_bounds(int id) { return {{{bounds(id, 0), 0, 0}}}; }

  void copy(Address from, Address to) { Copier({{interval_bytes, {1, 1}}}, 1).emit(out_, from, to); }

  void give_up(Address to) {
    static constexpr Interval anything;
    copy(Address::of(&anything), to);
  }

  /// Bounds what the stage `id` reads of an operand for `box`, which includes its taps.
  void bound_operand(int id, int index, const Box& box) {
    const int source = nest_.stages[id].operands[index].source;
    if (may_spare(source)) return copy(bounds(source, own), bounds(id, index));
    // What a product makes in its own loop is not there yet.
    if (id != softmax_ && nest_.tilings[source].loop == id) return give_up(bounds(id, index));
    scan(operand_(id, index), nest_.stages[source].type, box, bounds(id, index));
  }

  void bound_stage(int id, const Box& box) {
    const Stage& stage = nest_.stages[id];
    // The size of a product matters only to a mask that is added to it.
    if (stage.is_gemm() && (!mask().is_added || stage.takes_softmax)) return give_up(bounds(id, own));
    for (int i = 0; i < std::ssize(stage.operands); ++i) bound_operand(id, i, box);
    if (stage.is_gemm()) return out_.call({bound_product, {.taps = stage.taps()}, bounds(id, own)}, operand_bounds(id));
    out_.call({bound_formula, {}, bounds(id, own), Address::of_constant(stage.slot)},
              std::array{operand_bounds(id)[0], CallInput{Address::of(stage.kernel->tokens.data()), 0, 0}});
  }

  void scan(const Region& region, DType type, const Box& box, Address to) {
    const Routine routine = type == DType::float32   ? bound_elements<float>
                            : type == DType::float64 ? bound_elements<double>
                            : type == DType::int64   ? bound_elements<int64_t>
                            : type == DType::int32   ? bound_elements<int32_t>
                            : type == DType::boolean ? bound_elements<uint8_t>
                                                     : nullptr;
    if (routine == nullptr) return give_up(to);
    Loops<1> loops;
    for (int axis = 0; axis < box.size(); ++axis) {
      if (region.steps[axis] != 0) loops.push_back({box[axis].size(), {region.steps[axis]}});
    }
    loops.sort_by([](const Loop<1>& loop) { return -std::abs(loop.steps[0]); });
    coalesce(loops);
    const Loop<1> columns = pop_loop(loops);
    const Loop<1> rows = pop_loop(loops);
    Call call{routine, {rows.extent, columns.extent}, to};
    for_each_point(loops, [&](const auto& offsets) {
      out_.call(call, std::array{CallInput{region.first_of(box) + offsets[0], rows.steps[0], columns.steps[0]}});
      call.shape.adds = true;
    });
  }

  Emitter& out_;
  const LoopNest& nest_;
  const LoopProgram& program_;
  int softmax_;
  Operands operand_;
};

}  // namespace pleat::PLEAT_DETAIL
