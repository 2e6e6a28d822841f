// Huge windows. A reduction over them gets its own copies of the window-sized stages that it reads. These can then be
// computed inside its loop, a few taps at a time, even if something else reads them too.
//
//   before:  t[i, a] = exp(x[i + a] - m[i]);   y[i] = sum(a) t[i, a];   z[i] = amax(a) t[i, a]
//   after:   t[i, a] = ...;   y[i] = sum(a) t[i, a];   u[i, a] = ...;   z[i] = amax(a) u[i, a]
#pragma once

#include <optional>
#include <pleat/cpu/schedule/partition.hpp>
#include <pleat/cpu/schedule/placement.hpp>
#include <pleat/passes/builder.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Whether even the smallest useful tile of `stage` has more taps than scratch should hold.
inline bool has_huge_windows(const Stage& stage, const CpuTarget& target) {
  for (int tap = stage.rank; const Folding folding : stage.foldings) {
    if (stage.extents[tap++] > 4 * folding.step) return true;
  }
  const int64_t results = stage.reduces_along_vectors() ? 1 : target.vector_width;
  return stage.taps() * results * size_of(stage.type) > target.scratch_limit / 2;
}

inline std::optional<Access> unshare_huge_windows(Builder& builder, const Stage& stage) {
  const auto& target = builder.target_as<CpuTarget>();
  if (!stage.reduces() || stage.is_split() || !has_huge_windows(stage, target)) return std::nullopt;
  std::vector<int> copies(builder.stages.size(), -1);
  const auto with_copies = [&](Stage reader, const auto& recurse) -> Stage {
    for (Access& access : reader.operands) {
      const Stage& source = builder.stages[access.source];
      const bool is_better_stored = is_heavy(builder.stages, source) && source.size() <= builder.ordinary_size;
      if (!is_window_sized(source, stage, target) || is_better_stored) continue;
      int& copy = copies[access.source];
      if (copy < 0) copy = builder.append(recurse(builder.source_of(access), recurse));
      access.source = copy;
    }
    return reader;
  };
  return builder.add_if_changed(with_copies(stage, with_copies), stage);
}

}  // namespace pleat::PLEAT_DETAIL
