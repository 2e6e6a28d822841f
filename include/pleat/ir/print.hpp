// Writes stages out for people to read.
#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <pleat/ir/stage.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// The term of a formula that begins at `token`. It moves that past the term, and `operand` past those that it used.
inline std::string term_text(const Token*& token, const std::string*& operand) {
  const Token own = *token++;
  if (own.name == std::string_view("x")) return *operand++;
  std::string term = own.name;
  for (int i = 0; i < own.arity; ++i) term.append(i == 0 ? "(" : ", ").append(term_text(token, operand));
  return own.arity > 0 ? term + ')' : term;
}

/// What a stage computes, given the text of each operand.
inline std::string formula_text(const Stage& stage, std::vector<std::string> operands) {
  constexpr std::array kinds{"load", "iota",   "",     "copy",      "pad",    "regroup", "fold",
                             "join", "gather", "scan", "aggregate", "select", "sort",    "scatter"};
  if (stage.takes_softmax) operands[0] = "softmax(" + operands[0] + ')';
  std::string formula;
  if (stage.kind == StageKind::compute || (stage.kind == StageKind::fold && stage.computes_windows()) ||
      stage.folds_product()) {
    const Token* token = stage.kernel->tokens.data();
    const std::string* operand = operands.data();
    formula = term_text(token, operand);
  } else {
    for (const std::string& operand : operands) formula.append(formula.empty() ? "" : ", ").append(operand);
  }
  if (stage.kind != StageKind::compute) formula = kinds[static_cast<int>(stage.kind)] + ('(' + formula + ')');
  if (stage.is_reduction() && !stage.kernel->reduces()) formula = "sum(" + formula + ')';
  if (stage.reduces()) formula += text(" over ", Dims(stage.tap_extents()));
  if (stage.gives_statistics) formula += ", with its statistics";
  if (stage.summarises_lines()) formula += text(" over ", Dims{stage.spans[0].size()});
  if (stage.is_weighted_gather()) formula += text(" over ", stage.gathered_taps);
  return formula;
}

/// An access as in `s2[i0, 2*i1+r0]`. The first `rank` axes are called `i`, and those that are reduced `r`.
inline std::string access_text(const Access& access, int rank) {
  std::string indices;
  for (int own = 0; own < access.origin.size(); ++own) {
    std::string sum;
    const auto add = [&](int64_t factor, const std::string& name) {
      if (factor == 0) return;
      sum += factor < 0 ? "-" : sum.empty() ? "" : "+";
      if (std::abs(factor) != 1 || name.empty()) sum.append(text(std::abs(factor))).append(name.empty() ? "" : "*");
      sum += name;
    };
    for (int axis = 0; axis < std::ssize(access.steps); ++axis)
      add(access.steps[axis][own], axis < rank ? text("i", axis) : text("r", axis - rank));
    add(access.origin[own], "");
    indices.append(own > 0 ? ", " : "").append(sum.empty() ? "0" : sum);
  }
  return text("s", access.source) + '[' + indices + ']';
}

/// One stage, as in `s3[4, 8] = sum(s2[i0, i1+r0]) over [7]`.
inline std::string stage_text(const Stages& stages, int id) {
  const Stage& stage = stages[id];
  const int rank = stage.merges_axes() ? stage.operand_extents.size() : stage.rank;
  std::vector<std::string> operands;
  operands.reserve(stage.operands.size());
  for (const Access& access : stage.operands) operands.push_back(access_text(access, rank));
  std::string line = text("s", id, Dims(stage.shape()), " = ", formula_text(stage, operands));
  if (stage.kind == StageKind::pad) line += text(" of ", stage.operand_extents, " at ", stage.before);
  for (const Folding folding : stage.foldings) {
    line += text(", along i", folding.axis, " by ", folding.step);
    if (folding.dilation > 1) line += text(" dilated by ", folding.dilation);
  }
  return line;
}

/// Each stage on a line of its own, with its schedule after a `#`.
inline std::string stages_text(const Stages& stages) {
  std::string lines;
  for (int id = 0; id < std::ssize(stages); ++id) {
    const Stage& stage = stages[id];
    lines += stage_text(stages, id) + text("  # loops ", stage.schedule.order);
    if (stage.is_gemm()) lines += ", GEMM";
    if (stage.schedule.is_materialized) lines += ", materialized";
    if (stage.stored()) lines += text(", in buffer ", stage.schedule.buffer);
    lines += '\n';
  }
  return lines;
}

}  // namespace pleat::PLEAT_DETAIL
