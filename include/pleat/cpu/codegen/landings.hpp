// Where the taps of a fold land along one of its axes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/ir/bounds.hpp>

namespace pleat::PLEAT_DETAIL {

/// Results that are a step of the windows apart, and on which the same taps land. Those taps are a step apart too, each
/// from an earlier window than the one before.
struct Landing {
  int64_t first;
  int64_t count;
  int64_t first_tap;
  int64_t taps;
};

class FoldedAxis : public Folding {
 public:
  FoldedAxis(const Stage& stage, int folding)
      : Folding(stage.foldings[folding]), windows_(stage.operand_extents[axis]), taps_(stage.tap_extents()[folding]) {}

  /// Whether the taps that meet on a result are evenly spaced, so that a kernel can sum them.
  bool can_sum() const { return step <= taps_ && (step == 1 || dilation == 1); }

  /// Whether so few meet that each result at a border can have a sum of its own, beside a middle of `least` results.
  bool has_short_borders(int64_t least) const { return can_sum() && taps_ <= 4 * step && middle().size() >= least; }

  /// The results that lack no tap, if a kernel can sum those.
  Range middle() const { return can_sum() ? Range{(taps_ - 1) * dilation + 1 - step, windows_ * step} : Range{0, 0}; }

  /// The window of a landing's first result and first tap.
  int64_t first_window(const Landing& landing) const { return (landing.first - landing.first_tap * dilation) / step; }

  /// Calls `use` for each of `taps` that lands among `results`.
  void for_each_tap(Range results, Range taps, const auto& use) const {
    for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
      const Range windows = overlap(windows_anywhere_over(*this, results, {tap, tap + 1}), {0, windows_});
      if (windows.size() > 0) use(Landing{windows.begin * step + tap * dilation, windows.size(), tap, 1});
    }
  }

  /// Calls `use` with landings that have all the taps of `results`. One at a border is widened towards the middle, to
  /// `least` results. It lacks some taps of those, and so it comes before the landings that have them.
  void for_each_sum(Range results, int64_t least, const auto& use) const {
    for (int64_t phase = 0; phase < step; ++phase) {
      const Range rounds{ceil_div(results.begin - phase, step), ceil_div(results.end - phase, step)};
      sums_from(rounds.begin, rounds, phase, least, use);
    }
  }

 private:
  /// The result of a `round` is `round * step + phase`. Its `n`th tap comes from the window `round - n * dilation`.
  void sums_from(int64_t round, Range rounds, int64_t phase, int64_t least, const auto& use) const {
    if (round >= rounds.end) return;
    const int64_t all = ceil_div(taps_ - phase, step);
    const Range taps{std::clamp<int64_t>(ceil_div(round - windows_ + 1, dilation), 0, all),
                     std::min(all, round / dilation + 1)};
    const bool gains = taps.end < all;
    const Range have_them = overlap(rounds, {(taps.end - 1) * dilation, windows_ + taps.begin * dilation});
    int64_t next = taps.begin < all ? have_them.end : rounds.end;
    if (gains) next = std::min(next, taps.end * dilation);

    Range own{round, next};
    if (taps.size() > 0 && own.size() < least)
      own = overlap(have_them, gains ? Range{round, round + least} : Range{next - least, next});
    const Landing landing{own.begin * step + phase, own.size(), taps.begin * step + phase, taps.size()};
    if (gains) use(landing);
    sums_from(next, rounds, phase, least, use);
    if (!gains) use(landing);
  }

  int64_t windows_;
  int64_t taps_;
};

}  // namespace pleat::PLEAT_DETAIL
