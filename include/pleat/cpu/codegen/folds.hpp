// The calls that add a fold's windows up. A kernel sums the taps along the axes where none is missing, and
// the others land one at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/cpu/codegen/box_sweep.hpp>
#include <pleat/cpu/codegen/loop_driver.hpp>
#include <span>

namespace pleat::PLEAT_DETAIL {

/// The results along one folded axis on which all the taps land that land anywhere, if a kernel could sum those.
inline Range fully_covered(const Stage& stage, int folding) {
  const auto [axis, step, dilation] = stage.foldings[folding];
  const int64_t taps = stage.tap_extents()[folding];
  if (step > taps || (step > 1 && dilation > 1)) return {0, 0};
  return {(taps - 1) * dilation + 1 - step, stage.operand_extents[axis] * step};
}

/// The results along a folded axis that give each tap a whole vector, both to compute and to write.
inline int64_t vector_along(const Stage& stage, const Region& to, Folding folding) {
  if (folding.axis == stage.inner_axis()) return lanes * folding.step;
  return ceil_div(lanes * int64_t{size_of(stage.type)}, std::max<int64_t>(to.steps[folding.axis], 1));
}

/// Cuts a box into borders and a middle that is `fully_covered`, along each axis where the middle is worth it.
inline void for_each_part(const Stage& stage, const Region& to, Box box, const auto& use) {
  for (int folding = std::ssize(stage.foldings) - 1; folding >= 0; --folding) {
    const int axis = stage.foldings[folding].axis;
    const Range all = box[axis];
    Range middle = overlap(all, fully_covered(stage, folding));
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
class Landing {
 public:
  /// The taps come `at_once`, or else in chunks. The planes are scratch at `base`.
  Landing(Emitter& out, const Stage& stage, const Region& to, const Box& box, int base, bool at_once)
      : out_(out), stage_(stage), axis_(stage.inner_axis()), to_(to), box_(box), sums_(to) {
    int64_t step = 1;
    for (int i = 0; const Folding folding : stage.foldings) {
      if (folding.step <= stage.tap_extents()[i] && folding.axis == axis_) step = folding.step;
      summed_.push_back(at_once && overlap(box[folding.axis], fully_covered(stage, i)) == box[folding.axis]);
      adds_ = adds_ || !summed_[i++];
    }
    if (step == 1 || box[axis_].size() < step * lanes) {
      if (adds_) fill_box(out, zero_words(), to, box, stage.type);
      return;
    }
    phases_ = step;
    const int64_t size = size_of(stage.type);
    Box plane = box;
    plane[axis_] = {box[axis_].begin / step, ceil_div(box[axis_].end, step)};
    sums_ = dense_region(out, base, stage, plane, step);
    for (int axis = 0; axis < stage.rank; ++axis)
      plane_bytes_ = std::max(plane_bytes_, plane[axis].size() * sums_.steps[axis]);
    if (adds_) fill_box(out, zero_words(), {{base, 0}, {size}}, {{0, step * plane_bytes_ / size}}, stage.type);
  }

  void add_taps(LoopDriver& driver, std::span<const Region> operands, Address constants,
                std::span<const Range> taps) const {
    const bool combines = adds_ && !stage_.computes_windows();
    const Kernel* kernel = combines ? stage_.kernel->combine : stage_.kernel;
    const Dims one_tap(static_cast<int>(taps.size()), 1);
    Box firsts = box_;
    for (int i = 0; i < summed_.size(); ++i) firsts.push_back(summed_[i] ? Range{0, stage_.foldings[i].step} : taps[i]);
    for (int64_t index = 0, count = count_tiles(firsts.from(stage_.rank), one_tap); index < count; ++index) {
      Box landed = windows_over(stage_, nth_tile(firsts, stage_.rank, one_tap, stage_.schedule.order, index));
      if (is_empty(landed)) continue;
      const Region sums = of_tap(landed.from(stage_.rank));
      for (int i = 0; i < summed_.size(); ++i) {
        Range& tap = landed[stage_.rank + i];
        if (summed_[i]) tap.end = tap.begin + ceil_div(taps[i].end - tap.begin, stage_.foldings[i].step);
      }
      BoxSweep adding(stage_, landed, kernel, stage_.computes_windows() ? constants : zero_words(), sums);
      adding.sweep.adds = adds_ && !combines;
      for (const Region& windows : operands.first(stage_.operands.size())) adding.add(meeting_taps(windows, landed));
      if (adds_) adding.add(sums);
      driver.across_results(adding.sweep);
    }
  }

  void finish() const {
    if (phases_ == 1) return;
    Region from = sums_;
    from.steps.push_back(plane_bytes_);
    Region to = to_;
    to.steps.push_back(to_.steps[axis_]);
    to.steps[axis_] = to_.steps[axis_] * phases_;
    Box piece = box_;
    piece.push_back({});
    for (Range rest = box_[axis_]; rest.size() > 0; rest.begin += piece[axis_].size() * piece.back().size()) {
      const int64_t round = rest.begin / phases_;
      const int64_t phase = rest.begin % phases_;
      piece[axis_] = {round, phase == 0 ? std::max(rest.end / phases_, round + 1) : round + 1};
      piece.back() = {phase, std::min(phases_, phase + rest.size())};
      copy_box(out_, from, to, piece, stage_.type);
    }
  }

 private:
  /// Makes a step along a summed axis of taps go to the earlier window whose next tap lands on the same result.
  Region meeting_taps(Region windows, const Box& landed) const {
    for (int i = 0; i < summed_.size(); ++i) {
      if (!summed_[i]) continue;
      const auto [axis, step, dilation] = stage_.foldings[i];
      const int tap = stage_.rank + i;
      const int64_t more = (step - 1) * windows.steps[tap] - dilation * windows.steps[axis];
      windows.steps[tap] += more;
      windows.origin.offset -= landed[tap].begin * more;
    }
    return windows;
  }

  /// Where one tap of each window lands, by the window's index.
  Region of_tap(std::span<const Range> tap) const {
    Region region = sums_;
    for (size_t i = 0; i < tap.size(); ++i) {
      const auto [axis, step, dilation] = stage_.foldings[i];
      const int64_t phases = axis == axis_ ? phases_ : 1;
      const int64_t position = tap[i].begin * dilation;
      region.origin.offset += position / phases * sums_.steps[axis] + position % phases * plane_bytes_;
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
