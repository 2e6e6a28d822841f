// The calls that find out whether a mask hides a whole chunk of an online softmax, or a whole block of its gradient,
// before the scores are computed.
//
// They find bounds on all that the scores are made of, and follow those through the maps by interval arithmetic. A
// chunk is hidden if its scores are minus infinity, or so far below the largest so far that their weights are 0. It is
// skipped only if its values are finite too, because a weight of 0 does not get rid of the others. A block is skipped
// if all its products are of 0 with finite numbers. So skipping never changes a result.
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

/// `softmax` is a product that takes one, or the weights of a nest in blocks. `operand(id, index)` gives the `Region`
/// of a stage's operand.
template <class Operands>
class MaskCalls {
 public:
  MaskCalls(Emitter& out, const LoopNest& nest, const LoopProgram& program, int softmax, Operands operand)
      : out_(out), nest_(nest), program_(program), softmax_(softmax), operand_(operand) {}

  /// Whether a stage in the loop is computed only for the chunks that are not skipped.
  bool may_spare(int id) const { return std::binary_search(mask().stages.begin(), mask().stages.end(), id); }

  /// Emits the calls of `use`, which run unless the chunk adds nothing. All stages that are not spared must be ready.
  /// `tops` has the largest score so far of each row.
  void unless_hidden(const Box& chunk, const Region& tops, std::span<const Demand> demands, const auto& use) {
    if (mask().stages.empty()) return use();
    const Address flag = bounds(softmax_, own);
    bound_stages(softmax_, demands, mask().is_added);
    bound_operand(softmax_, 0, chunk);
    scan(tops, nest_.stages[softmax_].type, chunk, bounds(softmax_, 2));
    out_.call({is_hidden, {}, flag}, operand_bounds(softmax_));
    out_.only_if(flag, [&] { bound_operand(softmax_, 1, chunk); });
    out_.call({is_needed, {}, flag}, operand_bounds(softmax_));
    out_.only_if(flag, use);
  }

  /// Emits the calls of `use`, which run unless a block adds nothing to any product.
  void unless_zero(std::span<const Demand> demands, const auto& use) {
    if (!may_spare(softmax_)) return use();
    const Address flag = bounds(nest_.roots[1], own);
    const Address adds = flag + 1;
    bound_stages(softmax_, demands, mask().is_added);
    out_.call({test_weights, {}, flag}, std::array{CallInput{bounds(softmax_, own), 0, 0}});
    out_.only_if(flag, [&] {
      bound_stages(mask().stages.back(), demands, true);
      for (const int id : std::span(nest_.roots).subspan(1)) {
        for (const int index : {0, 1}) bound_operand(id, index, with_taps(nest_.stages[id], demands[id].box));
        out_.call({test_product, {}, adds}, operand_bounds(id));
      }
    });
    out_.only_if(adds, use);
  }

 private:
  static constexpr int own = -1;
  static constexpr int64_t interval_bytes = sizeof(Interval);

  static bool hides(const Block& block) {
    const Interval scores = input_intervals(block)[0];
    return scores.is(-std::numeric_limits<double>::infinity()) ||
           scores.high - input_intervals(block)[2].low < vanishing_exponent;
  }
  static void is_hidden(const Block& block) { *reinterpret_cast<bool*>(block.output) = hides(block); }
  static void is_needed(const Block& block) {
    *reinterpret_cast<bool*>(block.output) = !hides(block) || !input_intervals(block)[1].is_finite();
  }

  /// Writes whether the weights are all 0, and then whether they are not.
  static void test_weights(const Block& block) {
    auto* const flags = reinterpret_cast<bool*>(block.output);
    flags[0] = input_intervals(block)[0].is(0);
    flags[1] = !flags[0];
  }
  /// Sets the flag unless a product is 0.
  static void test_product(const Block& block) {
    const Interval* factors = input_intervals(block);
    if (!bounds_of("mul", DType::float64, {factors[0], factors[1]}).is(0))
      *reinterpret_cast<bool*>(block.output) = true;
  }

  const Masking& mask() const { return nest_.tilings[softmax_].mask; }

  /// Where the bounds on an operand of a stage are, or those on the stage itself. There is room for one more.
  Address bounds(int id, int index) {
    const int64_t bytes = (2 + std::ssize(nest_.stages[id].operands)) * interval_bytes;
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
    const Region region = operand_(id, index);
    const Address to = bounds(id, index);
    const auto scan_box = [&] { scan(region, nest_.stages[source].type, box, to); };
    if (nest_.stages[source].kind != StageKind::load) return scan_box();
    // The bounds on a tensor hold while the box has the same start and the same extents.
    const Address first = region.first_of(box);
    const int64_t extents = dot(extents_of(box), row_major_strides(nest_.stages[id].extents));
    out_.fill_unless_held({StageBases(program_, id).operand(index), first, first + extents}, scan_box);
  }

  /// Bounds the spared stages up to `last`. The size of a product does not matter to a mask that takes its place.
  void bound_stages(int last, std::span<const Demand> demands, bool with_products) {
    for (const int id : mask().stages) {
      if (id <= last) bound_stage(id, with_taps(nest_.stages[id], demands[id].box), with_products);
    }
  }

  void bound_stage(int id, const Box& box, bool with_products) {
    const Stage& stage = nest_.stages[id];
    if (stage.is_gemm() && (!with_products || stage.takes_softmax)) return give_up(bounds(id, own));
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
