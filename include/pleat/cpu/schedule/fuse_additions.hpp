// Fused additions. An addition takes the terms of one that it alone reads, and adds them in the same order. The types
// do that for what a user writes, but not for the terms of a gradient, or of a total that a loop builds.
//
//   before:  t[i] = a[i] + b[i];   y[i] = t[i] + c[i]
//   after:   y[i] = (a[i] + b[i]) + c[i]
#pragma once

#include <optional>
#include <pleat/cpu/kernels/sums.hpp>
#include <pleat/passes/builder.hpp>

namespace pleat::PLEAT_DETAIL {

/// Whether a stage only adds its operands, which are reals, from left to right.
inline bool is_addition(const Stage& stage) {
  if (!stage.is_map() || (stage.type != DType::float32 && stage.type != DType::float64)) return false;
  return has_formula_of(stage.kernel, real_sum_kernel(stage.type).combine) ||
         has_formula_of(stage.kernel, addition_kernel(stage.type, std::ssize(stage.operands)));
}

inline std::optional<Access> fuse_additions(Builder& builder, const Stage& stage) {
  if (stage.operands.size() != 2 || !is_addition(stage)) return std::nullopt;
  for (const int side : {0, 1}) {
    const Access& total = stage.operands[side];
    const Stage& earlier = builder.stages[total.source];
    if (!is_addition(earlier) || !earlier.may_be_fused() || builder.is_shared(total) || earlier.size() < stage.size())
      continue;
    const Kernel* const longer = addition_kernel(stage.type, std::ssize(earlier.operands) + 1);
    if (longer == nullptr) continue;
    Stage sum = stage;
    sum.operands = compose(total, earlier.operands);
    sum.operands.push_back(stage.operands[1 - side]);
    sum.kernel = longer;
    sum.schedule.is_pinned = true;
    return builder.add(sum);
  }
  return std::nullopt;
}

}  // namespace pleat::PLEAT_DETAIL
