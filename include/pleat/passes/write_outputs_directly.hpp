// Outputs. Lowering makes a copy for each, and for each `materialize`. The stage that it copies takes its place, if
// nothing else reads that stage.
//
//   before:  t[i, j] = exp(x[i, j]);   out[j, i] = t[i, j]
//   after:   out[j, i] = exp(x[i, j])
#pragma once

#include <optional>
#include <pleat/passes/builder.hpp>

namespace pleat::PLEAT_DETAIL {

/// Whether an access only leaves out the axis along which a stage has one value for each line.
inline bool drops_line(const Access& read, const Stage& stage) {
  if (!stage.summarises_lines()) return false;
  Access others = identity_access(read.source, stage.rank);
  others.steps.erase(others.steps.begin() + stage.axis);
  return read == others;
}

/// Whether the vectors of a select, those that go across the lines of a scan or a gather, or those that a rewrite has
/// chosen for a fold, run along another axis than an output's elements do. It would then have to gather or scatter
/// them, where a copy transposes whole blocks.
inline bool runs_across(const Builder& builder, const Stage& stage, const Stage& output) {
  const bool takes_lines = stage.kind == StageKind::scan || stage.kind == StageKind::gather;
  const bool is_bound = stage.kind == StageKind::select || (takes_lines && stage.inner_axis() != stage.axis) ||
                        (stage.kind == StageKind::fold && stage.schedule.is_pinned);
  if (!is_bound || !builder.target.packs_operands || !output.is_root()) return false;
  const Dims& strides = output.schedule.strides;
  const Dims steps = memory_steps(builder.stages, output.operands[0]);
  for (int axis = 0; axis < output.rank; ++axis) {
    if (steps[axis] == 1 && strides[axis] != 1 && output.extents[axis] > 1) return true;
  }
  return false;
}

inline std::optional<Access> write_outputs_directly(Builder& builder, const Stage& output) {
  if (!output.is_root() && !output.schedule.is_materialized) return std::nullopt;
  const Access& read = output.operands[0];
  Stage direct = builder.source_of(read);
  if (direct.stored() || builder.is_shared(read) || runs_across(builder, direct, output)) return std::nullopt;
  // A kernel can go over the output's own axes, unless it would then repeat work for a broadcast.
  const bool repeats = direct.reduces() ? distinct_reads(output, read) < output.size() : direct.size() < output.size();
  if (direct.kind == StageKind::compute && (!repeats || direct.operands.empty())) {
    const Dims taps = direct.tap_extents();
    direct.operands = compose(read, direct.operands);
    direct.extents = output.extents;
    direct.extents.append(taps);
    direct.rank = output.rank;
  } else if (drops_line(read, direct) && output.size() == direct.size()) {
    direct.schedule = output.schedule;
    if (direct.stored()) direct.schedule.strides.insert(direct.axis, 0);
    return Access{builder.add(direct).source, read.origin, read.steps};
  } else if (read != identity_access(read.source, direct.rank) || output.size() != direct.size()) {
    return std::nullopt;
  }
  direct.schedule = output.schedule;
  return builder.add(direct);
}

}  // namespace pleat::PLEAT_DETAIL
