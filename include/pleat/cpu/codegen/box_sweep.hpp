// The sweep that applies a kernel to a box of a stage.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/cpu/codegen/region.hpp>
#include <pleat/cpu/codegen/sweep.hpp>
#include <pleat/cpu/schedule/loop_nest.hpp>

namespace pleat::PLEAT_DETAIL {

/// It has a loop for each axis of the box that has more than one point, in the stage's order.
class BoxSweep {
 public:
  BoxSweep(const Stage& stage, const Box& box, const Kernel* kernel, Address constants, const Region& to)
      : sweep(kernel, constants), box_(box) {
    for (const bool taps : {false, true}) {
      for (const int64_t axis : stage.schedule.order) {
        if (axis >= box.size() || (axis >= stage.rank) != taps || box[axis].size() == 1) continue;
        add_still_loop(taps ? sweep.taps : sweep.results, box[axis].size());
        axes_.push_back(axis);
      }
    }
    add(to);
  }

  /// Moves the loop that a filter slides along to the inside. All inputs must be there.
  void order_taps(TapOrder order) {
    const auto at = static_cast<int>(std::find(axes_.begin(), axes_.end(), order.innermost) - axes_.begin());
    if (at == axes_.size()) return;
    sweep.taps.push_back(sweep.taps.erase(at - sweep.results.size()));
    sweep.period = order.period;
  }

  /// Makes `region` the kernel's next input.
  BoxSweep& add(const Region& region) {
    sweep.data[arrays_] = region.first_of(box_);
    const int results = sweep.results.size();
    for (int i = 0; i < axes_.size() && axes_[i] < region.steps.size(); ++i) {
      (i < results ? sweep.results[i] : sweep.taps[i - results]).steps[arrays_] = region.steps[axes_[i]];
    }
    ++arrays_;
    return *this;
  }

  Sweep sweep;

 private:
  const Box& box_;
  Dims axes_;  // results first
  int arrays_ = 0;
};

}  // namespace pleat::PLEAT_DETAIL
