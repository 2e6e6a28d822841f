// The calls that add a fold's windows up. A kernel sums the taps that meet on a result. Only at the borders of long
// windows, and where the taps come in chunks, are they added one at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/cpu/codegen/box_sweep.hpp>
#include <pleat/cpu/codegen/landings.hpp>
#include <pleat/cpu/codegen/loop_driver.hpp>
#include <span>

namespace pleat::PLEAT_DETAIL {

/// The results along a folded axis that give each tap a whole vector, both to compute and to write.
inline int64_t vector_along(const Stage& stage, const Region& to, Folding folding) {
  if (folding.axis == stage.inner_axis()) return lanes * folding.step;
  return ceil_div(lanes * int64_t{size_of(stage.type)}, std::max<int64_t>(to.steps[folding.axis], 1));
}

/// A row that is shorter than a vector is packed, and a sum would pack it for each of its taps.
inline bool has_short_borders(const Stage& stage) {
  for (int folding = 0; folding < std::ssize(stage.foldings); ++folding) {
    const FoldedAxis along(stage, folding);
    if (!along.has_short_borders(along.axis == stage.inner_axis() ? lanes * along.step : 0)) return false;
  }
  return true;
}

/// Cuts a box into long borders and a middle, along each axis where the middle is worth it.
inline void for_each_part(const Stage& stage, const Region& to, Box box, const auto& use) {
  if (has_short_borders(stage)) return use(box);
  for (int folding = std::ssize(stage.foldings) - 1; folding >= 0; --folding) {
    const int axis = stage.foldings[folding].axis;
    const Range all = box[axis];
    Range middle = overlap(all, FoldedAxis(stage, folding).middle());
    // A border has at least a vector, and the middle begins with one.
    const int64_t vector = vector_along(stage, to, stage.foldings[folding]);
    if (vector > 1 && middle.begin > all.begin)
      middle.begin = all.begin + round_up(middle.begin - all.begin, vector) + vector;
    if (vector > 1 && middle.end < all.end) middle.end -= vector;
    if (middle.size() >= std::max(all.size() / 2, vector)) peel_borders(box, axis, middle, use);
  }
  use(box);
}

/// The sums of one box of a fold.
///
/// Along the axis of the vectors, windows with a step would land on every so many elements. There, each phase of that
/// step gets a dense plane of its own, and the planes are interleaved once at the end.
class FoldCalls {
 public:
  /// The taps come `at_once`, or else in chunks. The planes are scratch at `base`.
  FoldCalls(Emitter& out, const Stage& stage, const Region& to, const Box& box, int base, bool at_once)
      : out_(out), stage_(stage), axis_(stage.inner_axis()), to_(to), box_(box), sums_(to) {
    int64_t step = 1;
    const bool sums_borders = has_short_borders(stage);
    for (int i = 0; const Folding folding : stage.foldings) {
      if (folding.step <= stage.tap_extents()[i] && folding.axis == axis_) step = folding.step;
      const Range results = box[folding.axis];
      summed_.push_back(at_once && (sums_borders || overlap(results, FoldedAxis(stage, i).middle()) == results));
      adds_ = adds_ || !summed_[i++];
    }
    if (step == 1 || box[axis_].size() < step * lanes) {
      if (adds_) fill_box(out, zero_words(), to, box, stage.type);
      return;
    }
    phases_ = step;
    const int64_t size = size_of(stage.type);
    Box plane = box;
    plane[axis_] = {0, ceil_div(box[axis_].size(), step)};
    sums_ = dense_region(out, base, stage, plane, step);
    for (int axis = 0; axis < stage.rank; ++axis)
      plane_bytes_ = std::max(plane_bytes_, plane[axis].size() * sums_.steps[axis]);
    if (adds_) fill_box(out, zero_words(), {{base, 0}, {size}}, {{0, step * plane_bytes_ / size}}, stage.type);
  }

  void add_taps(LoopDriver& driver, std::span<const Region> operands, Address constants,
                std::span<const Range> taps) const {
    const bool combines = adds_ && !stage_.computes_windows();
    const Kernel* kernel = combines ? stage_.kernel->combine : stage_.kernel;
    for_each_landing(taps, {}, [&](const Landings& landings) {
      Box counts = box_;
      for (int i = 0; const Landing& landing : landings) {
        counts[stage_.foldings[i++].axis] = {0, landing.count};
        counts.push_back({0, landing.taps});
      }
      const Region sums = sums_of(landings);
      if (is_empty(counts)) return fill_box(out_, zero_words(), sums, counts, stage_.type);
      BoxSweep adding(stage_, counts, kernel, stage_.computes_windows() ? constants : zero_words(), sums);
      adding.sweep.adds = adds_ && !combines;
      for (const Region& windows : operands.first(stage_.operands.size())) adding.add(taps_of(landings, windows));
      if (adds_) adding.add(sums);
      driver.across_results(adding.sweep);
    });
  }

  void finish() const {
    if (phases_ == 1) return;
    Region from = sums_;
    from.steps.push_back(plane_bytes_);
    Region to{to_.origin + box_[axis_].begin * to_.steps[axis_], to_.steps};
    to.steps.push_back(to_.steps[axis_]);
    to.steps[axis_] = to_.steps[axis_] * phases_;
    const auto interleave = [&](Range rounds, int64_t phases) {
      Box piece = box_;
      piece[axis_] = rounds;
      piece.push_back({0, phases});
      if (!is_empty(piece)) copy_box(out_, from, to, piece, stage_.type);
    };
    const int64_t whole = box_[axis_].size() / phases_;
    interleave({0, whole}, phases_);
    interleave({whole, whole + 1}, box_[axis_].size() % phases_);
  }

 private:
  using Landings = SmallVector<Landing>;  // one for each folded axis

  /// Calls `use` with each way to go on from the landings that are `chosen` along the first axes.
  void for_each_landing(std::span<const Range> taps, const Landings& chosen, const auto& use) const {
    const int folding = chosen.size();
    if (folding == summed_.size()) return use(chosen);
    const auto go_on = [&](const Landing& landing) {
      Landings more = chosen;
      more.push_back(landing);
      for_each_landing(taps, more, use);
    };
    const FoldedAxis along(stage_, folding);
    if (!summed_[folding]) return along.for_each_tap(box_[along.axis], taps[folding], go_on);
    along.for_each_sum(box_[along.axis], ceil_div(vector_along(stage_, to_, along), along.step), go_on);
  }

  /// An operand, by the results and the taps of some landings.
  Region taps_of(const Landings& landings, Region windows) const {
    for (int i = 0; i < landings.size(); ++i) {
      const FoldedAxis along(stage_, i);
      const int64_t next_window = windows.steps[along.axis];
      int64_t& next_tap = windows.steps[stage_.rank + i];
      windows.origin.offset += along.first_window(landings[i]) * next_window + landings[i].first_tap * next_tap;
      next_tap = along.step * next_tap - along.dilation * next_window;
    }
    return windows;
  }

  Region sums_of(const Landings& landings) const {
    Region region = sums_;
    for (int i = 0; i < landings.size(); ++i) {
      const auto [axis, step, dilation] = stage_.foldings[i];
      const int64_t phases = axis == axis_ ? phases_ : 1;
      const int64_t place = landings[i].first - (phases > 1 ? box_[axis].begin : 0);
      region.origin.offset += place / phases * sums_.steps[axis] + place % phases * plane_bytes_;
      region.steps[axis] *= step / phases;
    }
    return region;
  }

  Emitter& out_;
  const Stage& stage_;
  int64_t axis_;  // of the vectors
  const Region& to_;
  const Box& box_;
  Region sums_;
  SmallVector<bool> summed_;  // for each folded axis
  bool adds_ = false;         // whether the sums start at zero, and grow
  int64_t phases_ = 1;
  int64_t plane_bytes_ = 0;
};

}  // namespace pleat::PLEAT_DETAIL
