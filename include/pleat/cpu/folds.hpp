// The two ways to add a fold's windows up: as a plain sum where none is missing, and else one tap at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/cpu/box_sweep.hpp>
#include <span>

namespace pleat::detail {

/// The part of `range` on which a fold lands all the taps that it lands anywhere, if that is worth a loop of its own.
inline Range fully_covered(const Stage& stage, Range range) {
  if (stage.computes_windows()) return {0, 0};
  const auto [axis, step, dilation] = stage.foldings[0];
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
  const auto [axis, step, dilation] = stage.foldings[0];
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
      : stage_(stage), axis_(stage.order.back()), to_(to), box_(box), sums_(to) {
    int64_t step = 1;
    for (int tap = stage.rank; const Folding folding : stage.foldings) {
      if (folding.step <= stage.extents[tap++] && folding.axis == axis_) step = folding.step;
    }
    if (step == 1 || box[axis_].size() < step * lanes) {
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

  void add_taps(Sweeper& sweeper, std::span<const Region> operands, const Word* constants,
                std::span<const Range> taps) const {
    const Kernel* kernel = stage_.computes_windows() ? stage_.kernel : stage_.kernel->combine;
    const Dims one_tap(static_cast<int>(taps.size()), 1);
    Box all = box_;
    all.append(taps);
    for (int64_t index = 0, count = count_tiles(taps, one_tap); index < count; ++index) {
      const Box landed = windows_over(stage_, nth_tile(all, stage_.rank, one_tap, stage_.order, index));
      if (is_empty(landed)) continue;
      const Region sums = of_tap(landed.from(stage_.rank));
      BoxSweep adding(stage_, landed, kernel, constants, sums);
      adding.sweep.adds = stage_.computes_windows();
      for (const Region& operand : operands.first(stage_.operands.size())) adding.add(operand);
      sweeper.across_results(adding.add(sums).sweep);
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
  Region of_tap(std::span<const Range> tap) const {
    Region region = sums_;
    for (size_t i = 0; i < tap.size(); ++i) {
      const auto [axis, step, dilation] = stage_.foldings[i];
      const int64_t phases = axis == axis_ ? phases_ : 1;
      const int64_t position = tap[i].begin * dilation;
      region.origin += position / phases * sums_.steps[axis] + position % phases * plane_bytes_;
      region.steps[axis] *= step / phases;
    }
    return region;
  }

  const Stage& stage_;
  int64_t axis_;  // of the vectors
  const Region& to_;
  const Box& box_;
  Region sums_;
  int64_t phases_ = 1;
  int64_t plane_bytes_ = 0;
};

}  // namespace pleat::detail
