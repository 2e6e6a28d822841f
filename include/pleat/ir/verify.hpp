// The invariants that hold for the stages after every pass.
#pragma once

#include <algorithm>
#include <pleat/ir/bounds.hpp>
#include <pleat/ir/stage.hpp>
#include <string>

namespace pleat::PLEAT_DETAIL {

/// The types that a stage's operands must have.
inline std::vector<DType> operand_types(const Stages& stages, const Stage& stage) {
  const DType own = stage.type;
  const auto index = [&] {
    const DType given = stages[stage.operands.at(1).source].type;
    return is_index_type(given) ? given : DType::int64;
  };
  switch (stage.kind) {
    case StageKind::load:
    case StageKind::iota:
      return {};
    case StageKind::compute:
    case StageKind::fold:
    case StageKind::scan:
    case StageKind::aggregate:
      return {stage.kernel->inputs.begin(), stage.kernel->inputs.end()};
    case StageKind::join:
      return std::vector(stage.spans.size(), own);
    case StageKind::gather:
      if (stage.is_weighted_gather()) return {stage.kernel->inputs[0], index(), own};
      return {own, index()};
    case StageKind::sort:
      return {stages[stage.operands.at(0).source].type};
    case StageKind::scatter:
      return {own, index(), own};
    default:
      return {own};
  }
}

/// What is wrong with the way in which a stage reads one operand, or null.
inline const char* operand_fault(const Stages& stages, const Stage& stage, int operand) {
  const Access& access = stage.operands[operand];
  const Stage& source = stages[access.source];
  const auto fits_source = [&](const Dims& point) { return point.size() == source.rank; };
  if (!fits_source(access.origin) || !std::all_of(access.steps.begin(), access.steps.end(), fits_source))
    return "an access does not have the rank of its source";
  const Box points = operand_box(stage, operand, whole_box(stage.extents));
  if (std::ssize(access.steps) != points.size()) return "an access does not have one step for each axis";
  const Box read = image(access, points);
  for (int axis = 0; axis < source.rank && !is_empty(points); ++axis) {
    if (read[axis].begin < 0 || read[axis].end > source.extents[axis]) return "an access is out of bounds";
  }
  return nullptr;
}

/// What is wrong with the stage `id`, or null. Those before it must be right.
inline const char* stage_fault(const Stages& stages, int id) {
  const Stage& stage = stages[id];
  if (stage.rank < 0 || stage.rank > stage.extents.size()) return "its rank is not that of its first axes";
  if (stage.kind != StageKind::load && stage.size() == 0) return "it has no results";
  const bool has_kernel = stage.kind == StageKind::compute || stage.kind == StageKind::fold;
  if (has_kernel && (stage.kernel == nullptr || stage.kernel->result != stage.type))
    return "its kernel does not give its type";
  if (stage.reduces() && stage.kind != StageKind::fold && stage.kind != StageKind::scatter &&
      !(has_kernel && (stage.kernel->reduces() || stage.kernel->fold != nullptr)))
    return "it has reduced axes, but is no reduction";
  if (stage.works_along_axis() && stage.spans.size() != stage.operands.size()) return "an operand has no span";

  const Dims& order = stage.schedule.order;
  for (int axis = 0; axis < std::max(order.size(), stage.extents.size()); ++axis) {
    if (axis >= stage.extents.size() || std::count(order.begin(), order.end(), axis) != 1)
      return "its loops are not its axes";
  }
  if (stage.schedule.strides.size() != (stage.stored() ? stage.rank : 0)) return "its strides do not fit its storage";

  for (const Access& access : stage.operands) {
    if (access.source < 0 || access.source >= id) return "it reads a stage that does not come before it";
  }
  const std::vector<DType> types = operand_types(stages, stage);
  if (types.size() != stage.operands.size()) return "it has the wrong number of operands";
  for (int i = 0; i < std::ssize(types); ++i) {
    if (!can_read(stages[stage.operands[i].source].type, types[i], stage.kernel))
      return "an operand has the wrong type";
    if (const char* fault = operand_fault(stages, stage, i)) return fault;
  }
  return nullptr;
}

/// Throws an `Error` that names the pass and the first stage that breaks an invariant.
inline void verify(const Stages& stages, const char* pass) {
  for (int id = 0; id < std::ssize(stages); ++id) {
    if (const char* fault = stage_fault(stages, id)) fail<Error>("after ", pass, ", stage ", id, " is wrong: ", fault);
  }
}

}  // namespace pleat::PLEAT_DETAIL
