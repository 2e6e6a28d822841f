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

inline std::optional<Access> write_outputs_directly(Builder& builder, const Stage& output) {
  if (!output.is_root() && !output.schedule.is_materialized) return std::nullopt;
  const Access& read = output.operands[0];
  Stage direct = builder.source_of(read);
  if (direct.stored() || builder.is_shared(read)) return std::nullopt;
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
