// The calls of a kernel that run a sweep, once its arrays are as the kernel wants them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/cpu/sweep.hpp>
#include <pleat/cpu/tapes.hpp>
#include <vector>

namespace pleat::detail {

/// Runs sweeps whose innermost loop is at least a vector long, and has the steps that a `Block` allows.
class KernelCalls {
 public:
  void prepare(const Sweep& sweep) {
    kernel_ = sweep.kernel;
    run_ = kernel_->fold != nullptr && (sweep.adds || !sweep.taps.empty()) ? kernel_->fold : kernel_->run;
    inputs_ = sweep.arrays() - 1;
    outer_ = sweep.results;
    coalesce(outer_);
    const SweepLoop columns = pop_loop(outer_);
    const SweepLoop rows = take_rows(columns);
    block_.rows = rows.extent;
    block_.columns = columns.extent;
    block_.output_row_step = rows.steps[Sweep::output];
    block_.constants = sweep.constants;
    block_.reads_memory = sweep.reads_memory;
    block_.streams = sweep.streams;
    block_.adds = sweep.adds;
    block_.every_other = sweep.takes_every_other(columns);
    for (int i = 0; i < inputs_; ++i) block_.inputs[i] = {nullptr, rows.steps[array_of(i)], columns.steps[array_of(i)]};
    choose_slide(sweep);
    list_taps(sweep.taps, std::max<int64_t>(sweep.period, 1));
  }

  void operator()(const Sweep::Addresses& data) {
    Tapes* const tapes = Tapes::recording();
    for_each_point(outer_, [&](const auto& offsets) {
      block_.output = data[Sweep::output] + offsets[Sweep::output];
      for (int i = 0; i < inputs_; ++i) block_.inputs[i].data = data[array_of(i)] + offsets[array_of(i)];
      if (tapes != nullptr) tapes->add(run_, block_, inputs_);
      run_(block_);
    });
  }

 private:
  /// A sum of products loads its last factor once for several vectors, if that rests along the columns or the rows. So
  /// it prefers such a loop.
  SweepLoop take_rows(const SweepLoop& columns) {
    swapped_ = kernel_->multiply != nullptr && columns.steps[1] == 0 && columns.steps[2] != 0;
    for (int i = outer_.size() - 1; i >= 0 && kernel_->multiply != nullptr; --i) {
      for (const int factor : {2, 1}) {
        if (outer_[i].steps[factor] != 0 || outer_[i].extent < (columns.steps[factor] == 0 ? 4 : 7)) continue;
        swapped_ = factor == 1;
        return outer_.erase(i);
      }
    }
    return pop_loop(outer_);
  }

  /// Whether after `period` rounds, `taps` reads what the next vector of results does in this direction.
  bool can_slide(const SweepLoop& taps, int64_t period, Slide slide) const {
    const bool down = slide == Slide::down;
    const int64_t width = kernel_->width;
    const auto step_of = [&](int i) { return down ? block_.inputs[i].row_step : width * block_.inputs[i].column_step; };
    if ((down ? block_.rows : block_.columns / width) < kernel_->sliding || step_of(1) != 0) return false;
    if ((block_.every_other && block_.inputs[1].column_step != 0) || (down && evict_each_other(step_of(0))))
      return false;
    return step_of(0) == period * taps.steps[array_of(0)] && is_worth_sliding(taps.extent, period);
  }

  void choose_slide(const Sweep& sweep) {
    block_.slide = Slide::none;
    for (const Slide slide : {Slide::across, Slide::down}) {
      if (sweep.period > 0 && can_slide(sweep.taps.back(), sweep.period, slide)) block_.slide = slide;
    }
  }

  void list_taps(Loops<Sweep::capacity> taps, int64_t period) {
    block_.taps = count_points(taps);
    const int64_t entries = block_.taps * std::max(inputs_, 1);
    if (std::ssize(tap_offsets_) < entries) tap_offsets_.resize(entries);
    int64_t* const table = tap_offsets_.data();
    block_.tap_offsets = table;
    const SweepLoop inner = pop_loop(taps);
    for (int i = 0; i < inputs_; ++i) {
      int64_t filled = 0;
      for (int64_t phase = 0; phase < period; ++phase) {
        for (int64_t tap = phase; tap < inner.extent; tap += period, filled += inputs_)
          table[filled + i] = tap * inner.steps[array_of(i)];
      }
      // Each loop repeats the table of the loops inside it.
      for (int loop = taps.size() - 1; loop >= 0; filled *= taps[loop--].extent) {
        const int64_t step = taps[loop].steps[array_of(i)];
        const int64_t end = filled * taps[loop].extent;
        for (int64_t first = i; first < filled; first += inputs_) {
          for (int64_t at = first + filled, offset = table[first]; at < end; at += filled) table[at] = offset += step;
        }
      }
    }
  }

  int array_of(int input) const { return swapped_ ? 2 - input : 1 + input; }

  const Kernel* kernel_ = nullptr;
  void (*run_)(const Block&) = nullptr;
  bool swapped_ = false;
  int inputs_ = 0;
  Loops<Sweep::capacity> outer_;
  Block block_{};
  std::vector<int64_t> tap_offsets_;
};

}  // namespace pleat::detail
