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
#include <pleat/passes/builder.hpp>
#include <string_view>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// A softmax that a product reads.
struct Softmax {
  Access scores;
  Access values;
  /// The exponentials of the scores below their largest.
  Access powers;
  /// Whether the weights were rounded to 16 bits, as the values were. An online softmax cannot do that after it has
  /// divided them.
  bool is_rounded;
};

/// Follows the stages that `softmax` is made of. All accesses are from the points of the product that reads it.
class SoftmaxPattern {
 public:
  SoftmaxPattern(const Stages& stages, const std::vector<int>& readers, const Stage& product)
      : stages_(stages), readers_(readers), product_(product) {}

  /// There is one if the operand `index` is a softmax along the product's taps, and nothing else needs its steps.
  std::optional<Softmax> softmax_at(int index) const {
    const Access& weights = product_.operands[index];
    const int readers = readers_[weights.source];
    const bool is_rounded = reads(weights, {"cast", "cast", "mul", "x", "x"}, readers) && has_16_bits(weights) &&
                            has_16_bits(product_.operands[1 - index]);
    if (!is_rounded && !reads(weights, {"mul", "x", "x"}, readers)) return std::nullopt;
    const Access powers = operand(weights, 0);
    const Access inverse = operand(weights, 1);
    if (!reads(powers, {"exp", "sub", "x", "x"}, 2) || !reads(inverse, {"reciprocal", "x"})) return std::nullopt;
    const Access scores = operand(powers, 0);
    if (!reduces_row(operand(inverse, 0), "sum", powers) || !reduces_row(operand(powers, 1), "amax", scores))
      return std::nullopt;
    return Softmax{scores, product_.operands[1 - index], powers, is_rounded};
  }

 private:
  /// Whether an access reads 16-bit floats, which may have been widened.
  bool has_16_bits(const Access& access) const {
    const Stage& source = stages_[access.source];
    const bool casts = source.is_map() && source.kernel->tokens[0].name == std::string_view("cast");
    const DType type = casts && source.type == product_.type ? source.kernel->tokens[1].result : source.type;
    return is_floating(type) && size_of(type) == 2;
  }

  /// Whether an access reads a stage that has this formula in the product's type, and no more than so many readers.
  bool reads(const Access& access, std::initializer_list<std::string_view> formula, int readers = 1) const {
    const Stage& source = stages_[access.source];
    return source.kind == StageKind::compute && source.type == product_.type && !source.must_be_stored() &&
           readers_[access.source] <= readers &&
           std::equal(formula.begin(), formula.end(), source.kernel->tokens.begin(), source.kernel->tokens.end(),
                      [](std::string_view name, const Token& token) { return name == token.name; });
  }

  Access operand(const Access& access, int index) const {
    return compose(access, stages_[access.source].operands[index]);
  }

  /// Whether `total` reads a reduction of all that `elements` reads for the product's taps.
  bool reduces_row(const Access& total, std::string_view operation, const Access& elements) const {
    if (!reads(total, {operation, "x"})) return false;
    if (Dims(stages_[total.source].tap_extents()) != product_.tap_extents()) return false;
    for (int tap = product_.rank; tap < product_.extents.size(); ++tap) {
      if (total.moves_along(tap)) return false;
    }
    Access reduced = operand(total, 0);
    reduced.steps.erase(reduced.steps.begin() + product_.rank, reduced.steps.begin() + product_.extents.size());
    return reduced == elements;
  }

  const Stages& stages_;
  const std::vector<int>& readers_;
  const Stage& product_;
};

/// `Suits` says which products the back end runs in this way.
template <bool (*Suits)(const Builder& builder, const Stage& product, const Softmax& softmax)>
std::optional<Access> fuse_softmax(Builder& builder, const Stage& stage) {
  if (!stage.is_gemm() || stage.folds_product()) return std::nullopt;
  for (const int weights : {0, 1}) {
    if (builder.is_shared(stage.operands[weights])) continue;
    const std::optional<Softmax> softmax = SoftmaxPattern(builder.stages, builder.readers, stage).softmax_at(weights);
    if (!softmax || !Suits(builder, stage, *softmax)) continue;
    Stage fused = stage;
    fused.operands = {softmax->scores, softmax->values};
    fused.takes_softmax = true;
    return builder.add(fused);
  }
  return std::nullopt;
}

}  // namespace pleat::PLEAT_DETAIL
