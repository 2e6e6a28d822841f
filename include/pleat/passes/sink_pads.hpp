// Pads after reductions. Where a reduction's taps do not run along a padded axis, its results are padded instead of its
// operand. It then reads whole rows where they are, and only the borders of its results are copied.
//
//   before:  p[i, j] = pad(x) along i and j;   t[i, j] = sum(a) p[i + a, j]
//   after:   p[i, j] = pad(x) along i;         s[i, j] = sum(a) p[i + a, j];   t[i, j] = pad(s) along j
#pragma once

#include <algorithm>
#include <optional>
#include <pleat/ir/bands.hpp>
#include <pleat/passes/transposition.hpp>
#include <string_view>

namespace pleat::PLEAT_DETAIL {

/// Whether a reduction of a border gives what the pad would put beside the results. A plan does not know the constant.
inline bool commutes_with(const Stage& stage, const Stage& pad) {
  const std::string_view name = stage.kernel->tokens[0].name;
  const bool is_extreme = stage.kernel->tokens.size() == 2 && (name == "amax" || name == "amin");
  return pad.mode != PadMode::constant || (is_extreme && stage.type == pad.type);
}

/// The padded axis that the result axis `axis` goes through, if nothing else moves along either.
inline std::optional<int> padded_axis(const Stage& stage, const Access& read, const Stage& pad, int axis) {
  const std::optional<int> own = unit_axis(read.steps[axis]);
  if (!own || pad.operand_extents[*own] == 0 || stage.extents[axis] <= pad.operand_extents[*own]) return std::nullopt;
  const auto walks_it = [&](const Dims& step) { return step[*own] != 0; };
  const auto moves = [&](const Access& access) { return access.moves_along(axis); };
  const bool is_alone = std::count_if(read.steps.begin(), read.steps.end(), walks_it) == 1 &&
                        std::count_if(stage.operands.begin(), stage.operands.end(), moves) == 1;
  return is_alone ? own : std::nullopt;
}

/// Adds a reduction whose operand `index` is not padded along `own`, and pads its results along `axis`.
inline Access add_padded_after(Builder& builder, const Stage& stage, int index, int axis, int own) {
  Stage pad = builder.source_of(stage.operands[index]);
  Stage inside = stage;
  Access& read = inside.operands[index];
  Stage after{.kind = StageKind::pad,
              .type = stage.type,
              .extents = stage.shape(),
              .rank = stage.rank,
              .slot = pad.slot,
              .before = Dims(stage.rank, 0),
              .mode = pad.mode};
  after.before[axis] = std::exchange(pad.before[own], 0) - std::exchange(read.origin[own], 0);
  inside.extents[axis] = pad.extents[own] = pad.operand_extents[own];
  const bool still_pads = pad.extents != pad.operand_extents || pad.before != Dims(pad.rank, 0);
  read = compose(read, still_pads ? builder.add(pad) : pad.operands[0]);
  after.operand_extents = inside.shape();
  after.operands = {builder.add(inside)};
  return builder.add(after);
}

inline std::optional<Access> sink_pads(Builder& builder, const Stage& stage) {
  if (!stage.is_reduction() || stage.is_gemm() || stage.reduces_along_vectors() || band_of(stage, builder.target))
    return std::nullopt;
  for (int i = 0; i < std::ssize(stage.operands); ++i) {
    const Access& read = stage.operands[i];
    const Stage& pad = builder.stages[read.source];
    if (pad.kind != StageKind::pad || pad.schedule.is_pinned || builder.is_shared(read) || !commutes_with(stage, pad))
      continue;
    for (int axis = stage.rank - 1; axis >= 0; --axis) {
      if (const std::optional<int> own = padded_axis(stage, read, pad, axis))
        return add_padded_after(builder, stage, i, axis, *own);
    }
  }
  return std::nullopt;
}

}  // namespace pleat::PLEAT_DETAIL
