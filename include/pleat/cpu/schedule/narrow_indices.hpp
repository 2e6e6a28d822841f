// Narrow indices. A gather or a scatter reads indices of 8 or 32 bits as they are, and not from a copy of 64 bits.
//
//   before:  t[i] = int64_t(x[i]);   y[i] = table[t[i]]
//   after:   y[i] = table[x[i]]
#pragma once

#include <optional>
#include <pleat/passes/builder.hpp>
#include <pleat/passes/casts.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// The same indices, from where they were narrower.
inline Access before_widening(Builder& builder, Access indices) {
  if (Stage source = builder.source_of(indices); source.kind == StageKind::regroup && source.may_be_fused()) {
    source.operands[0] = before_widening(builder, source.operands[0]);
    const DType type = builder.stages[source.operands[0].source].type;
    if (std::exchange(source.type, type) != type) indices.source = builder.add(source).source;
    return indices;
  }
  const Access narrow = before_cast(builder.stages, indices);
  return is_index_type(builder.stages[narrow.source].type) ? narrow : indices;
}

inline std::optional<Access> narrow_indices(Builder& builder, const Stage& stage) {
  if (!stage.has_indices()) return std::nullopt;
  Stage narrowed = stage;
  narrowed.operands[1] = before_widening(builder, stage.operands[1]);
  return builder.add_if_changed(narrowed, stage);
}

}  // namespace pleat::PLEAT_DETAIL
