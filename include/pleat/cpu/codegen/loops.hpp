// Nested loops over several strided arrays at once.
#pragma once

#include <array>
#include <cstdint>
#include <pleat/core/dims.hpp>

namespace pleat::PLEAT_DETAIL {

template <int Arrays>
struct Loop {
  int64_t extent;
  std::array<int64_t, Arrays> steps;  // in bytes

  /// Whether a step of `outer` goes just past the end of this loop.
  bool leads_to(const Loop& outer) const {
    for (int i = 0; i < Arrays; ++i) {
      if (outer.steps[i] != steps[i] * extent) return false;
    }
    return true;
  }

  /// The loop that makes `count` rounds of `stride` steps of this one.
  Loop by(int64_t stride, int64_t count) const {
    Loop result{count, steps};
    for (int64_t& step : result.steps) step *= stride;
    return result;
  }
};

/// A nest of loops, outermost first.
template <int Arrays>
using Loops = SmallVector<Loop<Arrays>>;

template <int Arrays>
int64_t count_points(const Loops<Arrays>& loops) {
  int64_t count = 1;
  for (const Loop<Arrays>& loop : loops) count *= loop.extent;
  return count;
}

/// Leaves as few loops as visit the same points in the same order.
template <int Arrays>
void coalesce(Loops<Arrays>& loops) {
  int kept = 0;
  for (const Loop<Arrays>& loop : loops) {
    if (loop.extent == 1) continue;
    if (kept > 0 && loop.leads_to(loops[kept - 1])) {
      loops[kept - 1] = {loops[kept - 1].extent * loop.extent, loop.steps};
    } else {
      if (&loop != &loops[kept]) loops[kept] = loop;
      ++kept;
    }
  }
  loops.resize(kept);
}

/// Takes off the innermost loop, or else gives one of a single round.
template <int Arrays>
Loop<Arrays> pop_loop(Loops<Arrays>& loops) {
  return loops.empty() ? Loop<Arrays>{1, {}} : loops.pop_back();
}

/// Takes off the loop for the rows of a call. It is the innermost, unless that is too `small` to be worth a call, and
/// the next is longer.
template <int Arrays>
Loop<Arrays> pop_rows(Loops<Arrays>& loops, const auto& small) {
  const int last = loops.size() - 1;
  return last > 0 && small(loops[last]) && loops[last - 1].extent > loops[last].extent ? loops.erase(last - 1)
                                                                                       : pop_loop(loops);
}

/// The same for its planes.
template <int Arrays>
Loop<Arrays> pop_planes(Loops<Arrays>& loops) {
  return pop_rows(loops, [](const Loop<Arrays>& planes) { return planes.extent <= 4; });
}

/// Calls `visit` with the offset into each array, at each point. No loop is empty.
template <int Arrays>
void for_each_point(const Loops<Arrays>& loops, const auto& visit) {
  std::array<int64_t, Arrays> offsets{};
  Dims index(loops.size(), 0);
  while (true) {
    visit(offsets);
    int at = loops.size() - 1;
    for (; at >= 0 && index[at] + 1 == loops[at].extent; --at) {
      for (int i = 0; i < Arrays; ++i) offsets[i] -= loops[at].steps[i] * index[at];
      index[at] = 0;
    }
    if (at < 0) return;
    ++index[at];
    for (int i = 0; i < Arrays; ++i) offsets[i] += loops[at].steps[i];
  }
}

}  // namespace pleat::PLEAT_DETAIL
