// Polyphase filters. A long window with a stride is split by the phases of that stride. Once the signal is transposed,
// each phase has adjacent windows, so vectors run along them with no packing.
//
//   before:  y[i] = sum(a < 48) x[4 i + a] * w[a]
//   after:   t[r, j] = x[4 j + r];   y[i] = sum(b < 12, r < 4) t[r, i + b] * w[4 b + r]
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <pleat/passes/partial_reductions.hpp>
#include <pleat/passes/transposition.hpp>

namespace pleat::PLEAT_DETAIL {

inline std::optional<Access> polyphase_filters(Builder& builder, const Stage& stage) {
  if (!stage.is_reduction() || stage.is_gemm() || stage.sums_moments() || stage.reduces_along_vectors())
    return std::nullopt;
  const int inner = stage.inner_axis();
  for (int tap = stage.rank; tap < stage.extents.size(); ++tap) {
    for (int i = 0; i < std::ssize(stage.operands); ++i) {
      const Cut cut{tap, window_stride(stage.operands[i], inner, tap)};
      if (cut.size < 2 || stage.extents[tap] < std::max<int64_t>(3 * cut.size, 16)) continue;
      if (memory_steps(builder.stages, stage.operands[i])[tap] != 1) continue;
      Stage phases = in_groups(stage, cut);
      phases.operands[i] = transposed(builder, phases.operands[i], phases.extents, inner);
      return with_left_over(builder, stage, cut, builder.add(phases));
    }
  }
  return std::nullopt;
}

}  // namespace pleat::PLEAT_DETAIL
