// How an extent of a result follows an extent of an argument. A compiler with symbolic shapes needs a formula for that,
// and pleat's shapes are plain numbers, so the formula is fitted to the shapes of several calls.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <pleat/core/dims.hpp>

namespace pleat::PLEAT_DETAIL {

/// `(scale * n + offset) / step`, rounded down: what windows, slices, pads and reshapes make of an extent `n`.
struct ExtentRule {
  int64_t scale;
  int64_t offset;
  int64_t step;

  static constexpr int64_t longest_step = 64;

  bool operator==(const ExtentRule&) const = default;
};

/// The rule of the shortest step that takes each `n` of `samples` to its extent, if there is one. Only steps are tried
/// for which `known` and the `n` one step on are both among the samples.
inline std::optional<ExtentRule> fit_extent_rule(const std::map<int64_t, int64_t>& samples, int64_t known) {
  for (int64_t step = 1; step <= ExtentRule::longest_step; ++step) {
    if (!samples.contains(known + step)) continue;
    const int64_t scale = samples.at(known + step) - samples.at(known);
    // A sample allows the offsets from `step * extent - scale * n` to `step - 1` more.
    int64_t lowest = std::numeric_limits<int64_t>::max();
    int64_t highest = std::numeric_limits<int64_t>::min();
    for (const auto& [n, extent] : samples) {
      lowest = std::min(lowest, step * extent - scale * n);
      highest = std::max(highest, step * extent - scale * n);
    }
    if (highest - lowest < step) return ExtentRule{scale, highest, step};
  }
  return std::nullopt;
}

}  // namespace pleat::PLEAT_DETAIL
