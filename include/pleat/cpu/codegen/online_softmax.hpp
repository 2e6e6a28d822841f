// The calls for one box of a product whose weights are a softmax of its first operand. For each chunk of the taps they
// turn scores into weights, let the totals so far fade, and add the product. At the end they divide by the weights'
// sum.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/cpu/codegen/gemm.hpp>
#include <pleat/cpu/kernels/online_softmax.hpp>

namespace pleat::PLEAT_DETAIL {

template <class T>
class SoftmaxCalls {
 public:
  /// `box` includes all its taps, and is that of `gemm`.
  SoftmaxCalls(Emitter& out, const Stage& stage, const StageTiling& tiling, StageBases bases, const Box& box,
               GemmCalls& gemm)
      : out_(out), stage_(stage), box_(box), gemm_(gemm) {
    int64_t bytes = odd_lines(cache_line + product(tiling.chunk) * size);
    for (int i = stage.schedule.order.size() - 1; i >= 0; --i) {
      const int64_t axis = stage.schedule.order[i];
      if (axis >= stage.rank || is_column(axis)) continue;
      row_axes_.insert(0, axis);
      row_steps_[axis] = std::exchange(bytes, bytes * box[axis].size());
    }
    states_ = out.reserve(bases.weights(), bytes);
    for_rows(start_softmax<T>, {}, states_, row_steps_, states_, row_steps_);
    if (!tiling.mask.stages.empty()) gemm.clear();
  }

  void add(Region scores, const Region& values, const Box& chunk) {
    const Region weights = weights_for(chunk);
    const int64_t taps = product(extents_of(chunk).from(stage_.rank));
    if (taps * size < vector_bytes || !has_adjacent_taps(scores, weights, chunk)) {
      Box distinct = chunk;
      for (int axis = 0; axis < stage_.rank; ++axis) {
        if (is_column(axis)) distinct[axis].end = distinct[axis].begin + 1;
      }
      copy_box(out_, std::exchange(scores, weights), weights, distinct, stage_.type);
    }
    for_rows(weigh_scores<T>, {.columns = taps, .taps = stage_.taps()}, states_, row_steps_, scores.first_of(chunk),
             scores.steps);
    scale_totals(offsetof(SoftmaxState<T>, fading));
    gemm_.add({weights, values}, chunk);
  }

  /// Where the largest score so far of each row is.
  Region tops() const {
    Region tops{states_ + offsetof(SoftmaxState<T>, top), row_steps_};
    for (const int64_t axis : row_axes_) tops.origin.offset -= box_[axis].begin * row_steps_[axis];
    return tops;
  }

  void finish(const Region& to) {
    scale_totals(offsetof(SoftmaxState<T>, inverse));
    gemm_.finish(to);
    if (!stage_.gives_statistics) return;
    const int last = stage_.rank - 1;
    for_rows(write_statistics<T>, {.output_column_step = to.steps[last], .taps = stage_.taps()},
             to.first_of(box_) + box_[last].end * to.steps[last], to.steps, states_, row_steps_);
  }

 private:
  static constexpr int64_t size = sizeof(T);

  /// Whether the results along an axis share their scores.
  bool is_column(int64_t axis) const {
    return !stage_.operands[0].moves_along(axis) && stage_.operands[1].moves_along(axis);
  }

  Region weights_for(const Box& chunk) const {
    Region weights{states_ + cache_line, row_steps_};
    int64_t step = size;
    for (int i = stage_.schedule.order.size() - 1; i >= 0; --i) {
      const int64_t axis = stage_.schedule.order[i];
      if (axis >= stage_.rank) weights.steps[axis] = std::exchange(step, step * chunk[axis].size());
      weights.origin.offset -= chunk[axis].begin * weights.steps[axis];
    }
    return weights;
  }

  bool has_adjacent_taps(const Region& scores, const Region& weights, const Box& chunk) const {
    for (int axis = stage_.rank; axis < chunk.size(); ++axis) {
      if (chunk[axis].size() > 1 && scores.steps[axis] != weights.steps[axis]) return false;
    }
    return true;
  }

  /// Multiplies each row of totals by a member of its state.
  void scale_totals(int64_t member) {
    const Region totals = gemm_.totals();
    for_rows(scale_rows<T>, {.columns = gemm_.padded_columns()}, totals.first_of(box_), totals.steps, states_ + member,
             row_steps_);
  }

  /// Calls a routine for all the rows of scores, given the first row and the steps of its output and of its input.
  void for_rows(Routine routine, BlockShape shape, Address to, const Dims& to_steps, Address from,
                const Dims& from_steps) {
    Loops<2> loops;
    for (const int64_t axis : row_axes_) loops.push_back({box_[axis].size(), {from_steps[axis], to_steps[axis]}});
    coalesce(loops);
    const Loop<2> rows = pop_loop(loops);
    shape.rows = rows.extent;
    shape.output_row_step = rows.steps[to_side];
    for_each_point(loops, [&](const auto& offsets) {
      out_.call({routine, shape, to + offsets[to_side]},
                std::array{CallInput{from + offsets[from_side], rows.steps[from_side], size}});
    });
  }

  Emitter& out_;
  const Stage& stage_;
  const Box& box_;
  GemmCalls& gemm_;
  Address states_{};  // for each row, its `SoftmaxState` and then its weights
  Dims row_axes_;     // outermost first
  Dims row_steps_ = Dims(box_.size(), 0);
};

}  // namespace pleat::PLEAT_DETAIL
