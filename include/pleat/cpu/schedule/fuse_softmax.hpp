// Online softmax. A matrix product whose weights are a softmax along its taps takes the scores themselves, a chunk at a
// time, and rescales its totals whenever a larger score comes. So no row of scores is needed whole, or needed twice.
//
//   before:  m[i] = amax(a) s[i, a];   e[i, a] = exp(s[i, a] - m[i]);   z[i] = sum(a) e[i, a];   r[i] = 1 / z[i]
//            p[i, a] = e[i, a] * r[i];   y[i, j] = sum(a) p[i, a] * v[a, j]
//   after:   y[i, j] = sum(a) softmax(s[i, a]) * v[a, j]
#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <pleat/cpu/schedule/split_reductions.hpp>
#include <pleat/passes/builder.hpp>
#include <string_view>

namespace pleat::PLEAT_DETAIL {

/// Follows the stages that `softmax` is made of. All accesses are from the points of the product that reads it.
class SoftmaxPattern {
 public:
  SoftmaxPattern(const Builder& builder, const Stage& product) : builder_(builder), product_(product) {}

  /// The scores, if `weights` reads their softmax along the product's taps, and nothing else needs that.
  std::optional<Access> scores_of(const Access& weights) const {
    if (!reads(weights, {"mul", "x", "x"})) return std::nullopt;
    const Access powers = operand(weights, 0);
    const Access inverse = operand(weights, 1);
    if (!reads(powers, {"exp", "sub", "x", "x"}, 2) || !reads(inverse, {"reciprocal", "x"})) return std::nullopt;
    const Access scores = operand(powers, 0);
    const bool matches =
        reduces_row(operand(inverse, 0), "sum", powers) && reduces_row(operand(powers, 1), "amax", scores);
    return matches ? std::optional(scores) : std::nullopt;
  }

 private:
  /// Whether an access reads a stage that has this formula, and no more than so many readers.
  bool reads(const Access& access, std::initializer_list<std::string_view> formula, int readers = 1) const {
    const Stage& source = builder_.stages[access.source];
    return source.kind == StageKind::compute && !source.must_be_stored() &&
           builder_.readers[access.source] <= readers &&
           std::equal(formula.begin(), formula.end(), source.kernel->tokens.begin(), source.kernel->tokens.end(),
                      [](std::string_view name, const Token& token) { return name == token.name; });
  }

  Access operand(const Access& access, int index) const {
    return compose(access, builder_.stages[access.source].operands[index]);
  }

  /// Whether `total` reads a reduction of all that `elements` reads for the product's taps.
  bool reduces_row(const Access& total, std::string_view operation, const Access& elements) const {
    if (!reads(total, {operation, "x"})) return false;
    if (Dims(builder_.stages[total.source].tap_extents()) != product_.tap_extents()) return false;
    for (int tap = product_.rank; tap < product_.extents.size(); ++tap) {
      if (total.moves_along(tap)) return false;
    }
    Access reduced = operand(total, 0);
    reduced.steps.erase(reduced.steps.begin() + product_.rank, reduced.steps.begin() + product_.extents.size());
    return reduced == elements;
  }

  const Builder& builder_;
  const Stage& product_;
};

inline std::optional<Access> fuse_softmax(Builder& builder, const Stage& stage) {
  const auto& target = builder.target_as<CpuTarget>();
  // Rows of one chunk are whole in the cache anyway, and separate sweeps over them are a little faster.
  if (!stage.is_gemm() || stage.folds_product() || stage.taps() <= target.chunk_taps) return std::nullopt;
  for (const int weights : {0, 1}) {
    const std::optional<Access> scores = SoftmaxPattern(builder, stage).scores_of(stage.operands[weights]);
    if (!scores) continue;
    // Threads share out the rows. If those are few and long, they had better share out the taps.
    constexpr int64_t few_rows = 16;
    const int64_t rows = distinct_reads(stage, *scores) / stage.taps();
    if (rows <= few_rows && is_worth_splitting(stage, target)) continue;
    Stage fused = stage;
    fused.operands = {*scores, stage.operands[1 - weights]};
    fused.takes_softmax = true;
    return builder.add(fused);
  }
  return std::nullopt;
}

}  // namespace pleat::PLEAT_DETAIL
