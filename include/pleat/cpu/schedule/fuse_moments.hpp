// Fused moments. A variance is two sums, S and Q, of which the second reads the first (scalar/moments.hpp). If it has a
// few taps, an aggregate takes both in one sweep. So it does at each level of a window tree.
//
//   before:  s[i] = sum(a < 7) x[i + a] - x[i];   q[i] = sum(a < 7) (x[i + a] - x[i] - s[i] / 7)^2
//   after:   q[i] = aggregate(a < 7) x[i + a]
#pragma once

#include <optional>
#include <pleat/passes/builder.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// The operands of an aggregate over the groups whose Q a stage reads, if those come from such an aggregate too.
inline std::optional<std::vector<Access>> parts_of_groups(Builder& builder, const Stage& stage) {
  Access squares = stage.operands.back();
  Stage groups = builder.source_of(squares);
  if (groups.kind != StageKind::aggregate) return std::nullopt;
  groups.kernel = stage.kernel->moments().sweeps[groups.moments.group > 1 ? 1 : 0];
  groups.type = groups.kernel->result;
  groups.extents[groups.axis] = 2;
  squares.source = builder.add(groups).source;
  Access distances = squares;
  ++distances.origin[groups.axis];
  return {{stage.operands[0], squares, distances}};
}

inline std::optional<Access> fuse_moments(Builder& builder, const Stage& stage) {
  if (!stage.sums_moments() || !stage.is_reduction() || stage.extents.size() != stage.rank + 1) return std::nullopt;
  const MomentKernels kernels = stage.kernel->moments();
  const int level = stage.moments.group > 1 ? 1 : 0;
  const int64_t taps = stage.taps();
  // The S that it reads must be of its own taps, and its lines must lie side by side.
  if (stage.kernel != kernels.squares[level] || stage.moments.around != stage.moments.group * taps || taps < 2 ||
      taps > builder.target.moment_sweep_taps || stage.reduces_along_vectors())
    return std::nullopt;
  const LoopSteps loops(builder.stages, stage);
  if (loops.of(0)[stage.inner_axis()] != 1 || loops.run_from(stage.inner_axis()) < builder.target.vector_width)
    return std::nullopt;
  const auto operands = level == 0 ? std::vector{stage.operands[0]} : parts_of_groups(builder, stage);
  if (!operands) return std::nullopt;

  Stage sweep{.kind = StageKind::aggregate,
              .type = stage.type,
              .extents = stage.shape(),
              .rank = stage.rank + 1,
              .operands = *operands,
              .kernel = kernels.last_sweeps[level],
              .axis = stage.rank,
              .spans = std::vector(operands->size(), Range{0, taps}),
              .moments = stage.moments};
  sweep.extents.push_back(1);
  Access squares = builder.add(sweep);
  squares.steps.pop_back();
  return squares;
}

}  // namespace pleat::PLEAT_DETAIL
