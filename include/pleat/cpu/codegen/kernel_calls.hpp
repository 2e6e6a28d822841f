// The calls of a kernel that run a sweep, once its arrays are as the kernel wants them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <pleat/cpu/codegen/emitter.hpp>
#include <pleat/cpu/codegen/sweep.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// The sweep's innermost loop is at least a vector long, and has the steps that a `Block` allows.
class KernelCalls {
 public:
  /// `table` is working memory, which is in use until the last call is emitted.
  KernelCalls(Emitter& out, const Sweep& sweep, std::vector<int64_t>& table)
      : out_(out), kernel_(sweep.kernel), count_(sweep.arrays() - 1), outer_(sweep.results) {
    coalesce(outer_);
    const SweepLoop columns = pop_loop(outer_);
    const SweepLoop rows = take_rows(columns, sweep.period > 0);
    const SweepLoop planes = pop_planes(outer_);
    const bool folds = kernel_->fold != nullptr && (sweep.adds || !sweep.taps.empty());
    call_ = {.routine = folds ? kernel_->fold : kernel_->run,
             .shape = {.rows = rows.extent,
                       .columns = columns.extent,
                       .output_row_step = rows.steps[Sweep::output],
                       .taps = count_points(sweep.taps),
                       .planes = planes.extent,
                       .output_plane_step = planes.steps[Sweep::output],
                       .every_other = sweep.takes_every_other(columns),
                       .reads_memory = sweep.reads_memory,
                       .streams = sweep.streams,
                       .has_short_splats = sweep.has_short_splats,
                       .adds = sweep.adds},
             .constants = sweep.constants};
    for (int i = 0; i < count_; ++i)
      inputs_[i] = {{}, rows.steps[array_of(i)], columns.steps[array_of(i)], planes.steps[array_of(i)]};
    for (const Slide slide : {Slide::across, Slide::down}) {
      if (sweep.period > 0 && can_slide(sweep.taps.back(), sweep.period, slide)) call_.shape.slide = slide;
    }
    table.resize(call_.shape.taps * std::max(count_, 1));
    list_taps(sweep.taps, std::max<int64_t>(sweep.period, 1), table.data());
    call_.shape.tap_offsets = out.keep(table);
  }

  void emit(const Sweep::Addresses& data) {
    for_each_point(outer_, [&](const auto& offsets) {
      call_.output = data[Sweep::output] + offsets[Sweep::output];
      for (int i = 0; i < count_; ++i) inputs_[i].data = data[array_of(i)] + offsets[array_of(i)];
      out_.call(call_, std::span(inputs_).first(count_));
    });
  }

 private:
  /// A sum of products loads its last factor once for several vectors, if that rests along the columns or the rows. So
  /// it prefers such a loop.
  SweepLoop take_rows(const SweepLoop& columns, bool slides) {
    swapped_ = kernel_->gemm != nullptr && columns.steps[1] == 0 && columns.steps[2] != 0;
    for (int i = outer_.size() - 1; i >= 0 && kernel_->gemm != nullptr; --i) {
      for (const int factor : {2, 1}) {
        if (outer_[i].steps[factor] != 0 || outer_[i].extent < (columns.steps[factor] == 0 ? 4 : 7)) continue;
        swapped_ = factor == 1;
        return outer_.erase(i);
      }
    }
    return pop_rows(outer_, [&](const SweepLoop& rows) {
      return !slides && rows.extent * columns.extent <= 8 * int64_t{kernel_->width};
    });
  }

  /// Whether after `period` rounds, `taps` reads what the next vector of results does in this direction.
  bool can_slide(const SweepLoop& taps, int64_t period, Slide slide) const {
    const bool down = slide == Slide::down;
    const int64_t width = kernel_->width;
    const auto step_of = [&](int i) { return down ? inputs_[i].row_step : width * inputs_[i].column_step; };
    if ((down ? call_.shape.rows : call_.shape.columns / width) < kernel_->sliding || step_of(1) != 0) return false;
    if ((call_.shape.every_other && inputs_[1].column_step != 0) || (down && evict_each_other(step_of(0))))
      return false;
    return step_of(0) == period * taps.steps[array_of(0)] && is_worth_sliding(taps.extent, period);
  }

  void list_taps(Loops<Sweep::capacity> taps, int64_t period, int64_t* table) const {
    const SweepLoop inner = pop_loop(taps);
    for (int i = 0; i < count_; ++i) {
      int64_t filled = 0;
      for (int64_t phase = 0; phase < period; ++phase) {
        for (int64_t tap = phase; tap < inner.extent; tap += period, filled += count_)
          table[filled + i] = tap * inner.steps[array_of(i)];
      }
      // Each loop repeats the table of the loops inside it.
      for (int loop = taps.size() - 1; loop >= 0; filled *= taps[loop--].extent) {
        const int64_t step = taps[loop].steps[array_of(i)];
        const int64_t end = filled * taps[loop].extent;
        for (int64_t first = i; first < filled; first += count_) {
          for (int64_t at = first + filled, offset = table[first]; at < end; at += filled) table[at] = offset += step;
        }
      }
    }
  }

  int array_of(int input) const { return swapped_ ? 2 - input : 1 + input; }

  Emitter& out_;
  const Kernel* kernel_;
  int count_;  // of the inputs
  Loops<Sweep::capacity> outer_;
  bool swapped_ = false;  // whether the two factors of a sum of products change places
  Call call_;
  std::array<CallInput, max_inputs> inputs_;
};

}  // namespace pleat::PLEAT_DETAIL
