// The two ways to add a fold's windows up: as a plain sum where none is missing, and else one tap at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/cpu/box_sweep.hpp>

namespace pleat::detail {

/// The part of `range` on which a fold lands all the taps that it lands anywhere, if that is worth a loop of its own.
inline Range fully_covered(const Stage& stage, Range range) {
  const auto [axis, step, dilation] = stage.folding;
  const bool along_vectors = stage.order.back() == axis;
  if (step > stage.taps() || (step > 1 && (dilation > 1 || along_vectors))) return {0, 0};
  const int64_t reach = (stage.taps() - 1) * dilation + 1 - step;
  Range inner = overlap(range, {reach, stage.operand_extents[axis] * step});
  if (!along_vectors) return inner;
  // Each tap should have a whole vector of a border.
  if (inner.begin > range.begin) inner.begin += lanes;
  if (inner.end < range.end) inner.end -= lanes;
  return inner.size() >= std::max<int64_t>(range.size() / 2, lanes) ? inner : Range{0, 0};
}

/// For a box that is `fully_covered`. Each phase of the step is one sum.
inline void gather_taps(Sweeper& sweeper, const Stage& stage, const Region& windows, const Region& to, const Box& box) {
  const auto [axis, step, dilation] = stage.folding;
  for (int64_t first = box[axis].begin; first < std::min(box[axis].begin + step, box[axis].end); ++first) {
    const int64_t phase = first % step;
    Box points = box;
    points[axis] = {first / step, ceil_div(box[axis].end - phase, step)};
    points.push_back({0, ceil_div(stage.taps() - phase, step)});
    Region sums = to;
    sums.origin += phase * sums.steps[axis];
    sums.steps[axis] *= step;
    Region taps = windows;
    taps.origin += phase * taps.steps.back();
    taps.steps.back() = step * taps.steps.back() - dilation * taps.steps[axis];
    sweeper.across_results(BoxSweep(stage, points, stage.kernel, zero_words.data(), sums).add(taps).sweep);
  }
}

/// Where taps are added one at a time.
///
/// Along the axis of the vectors, windows with a step would land on every so many elements. There, each phase of that
/// step gets a dense plane of its own, and the planes are interleaved once at the end.
class Landing {
 public:
  /// It starts at zero.
  Landing(const Stage& stage, const Region& to, const Box& box, Scratch& memory)
      : stage_(stage), axis_(stage.folding.axis), to_(to), box_(box), sums_(to) {
    const int64_t step = stage.folding.step;
    if (step == 1 || step > stage.taps() || stage.order.back() != axis_ || box[axis_].size() < step * lanes) {
      fill_box(zero_words[0], to, box, stage.type);
      return;
    }
    phases_ = step;
    const int64_t size = size_of(stage.type);
    Box plane = box;
    plane[axis_] = {box[axis_].begin / step, ceil_div(box[axis_].end, step)};
    sums_ = dense_region(stage, plane, memory, step);
    for (int axis = 0; axis < stage.rank; ++axis)
      plane_bytes_ = std::max(plane_bytes_, plane[axis].size() * sums_.steps[axis]);
    fill_box(zero_words[0], {sums_.data, 0, {size}}, {{0, step * plane_bytes_ / size}}, stage.type);
  }

  void add_taps(Sweeper& sweeper, Region windows, Range taps) const {
    const int64_t tap_step = windows.steps.pop_back();
    windows.origin += taps.begin * tap_step;
    Box landed = box_;
    for (int64_t tap = taps.begin; tap < taps.end; ++tap, windows.origin += tap_step) {
      landed[axis_] = windows_over(stage_, box_[axis_], {tap, tap + 1});
      if (is_empty(landed)) continue;
      const Region sums = of_tap(tap);
      BoxSweep adding(stage_, landed, stage_.kernel->combine, zero_words.data(), sums);
      sweeper.across_results(adding.add(sums).add(windows).sweep);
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
      copy_box(from, to, piece, stage_.type);
    }
  }

 private:
  /// Where one tap of each window lands, by the window's index.
  Region of_tap(int64_t tap) const {
    const int64_t position = tap * stage_.folding.dilation;
    Region region = sums_;
    region.origin += position / phases_ * sums_.steps[axis_] + position % phases_ * plane_bytes_;
    region.steps[axis_] *= stage_.folding.step / phases_;
    return region;
  }

  const Stage& stage_;
  int axis_;
  const Region& to_;
  const Box& box_;
  Region sums_;
  int64_t phases_ = 1;
  int64_t plane_bytes_ = 0;
};

}  // namespace pleat::detail
