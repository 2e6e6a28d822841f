// Plays a formula's trace into a kernel's code.
#pragma once

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <pleat/cuda/codegen/memory.hpp>
#include <pleat/scalar/trace.hpp>
#include <string>

namespace pleat::PLEAT_DETAIL::gpu {

inline std::string literal(DType type, Word bits) {
  if (type == DType::int32) return std::to_string(from_word<int32_t>(bits));
  if (type == DType::int64) return "int64(" + std::to_string(from_word<int64_t>(bits)) + ')';
  const double value = type == DType::float32 ? from_word<float>(bits) : from_word<double>(bits);
  if (value == std::trunc(value) && std::abs(value) < 1e9) {
    return (std::signbit(value) ? "-" : "") + std::to_string(std::llabs(std::llround(value))) +
           (type == DType::float32 ? ".0f" : ".0");
  }
  // Bits are exact, and owe nothing to the locale.
  return (type == DType::float32 ? "__int_as_float(" : "__longlong_as_double(") + std::to_string(bits) + "u)";
}

/// The value of each instruction. `wanted()` is the condition under which the inputs are real, and so can be at fault.
inline Ids values_of(Memory& code, const Trace& trace, const Ids& inputs, const auto& wanted) {
  Ids values;
  const auto value_of = [&](const Instruction& instruction) {
    const Type type = instruction.type == DType::boolean ? Type::truth : register_type(instruction.type);
    if (instruction.kind == Instruction::input) return inputs.at(instruction.word);
    if (instruction.kind == Instruction::output) return values[instruction.word];
    if (instruction.kind == Instruction::argument)
      return code.constant(static_cast<int>(instruction.word), instruction.type);
    if (instruction.kind == Instruction::literal) return code.name(type, literal(instruction.type, instruction.word));

    std::string form(instruction.form);
    Ids operands(std::count(form.begin(), form.end(), '#'));
    for (size_t i = 0; i < operands.size(); ++i) operands[i] = values[instruction.operands[i]];
    if (instruction.kind == Instruction::check) {
      form.insert(form.size() - 1, ", #, #");
      operands.insert(operands.end(), {code.condition(wanted()), code.fault()});
    }
    return code.arithmetic(type, std::move(form), std::move(operands));
  };
  for (const Instruction& instruction : trace.instructions) values.push_back(value_of(instruction));
  return values;
}

inline Id play(Memory& code, const Trace& trace, const Ids& inputs, const auto& wanted) {
  return values_of(code, trace, inputs, wanted)[trace.result];
}

/// Whether a stage is the Q of a variance of `float`s (scalar/moments.hpp).
inline bool sums_float_squares(const Stage& stage) {
  return stage.sums_moments() && stage.type == DType::float64 && stage.kernel->inputs[0] == DType::float32;
}

/// What `step`, the trace of such a stage, makes of `total` after all these taps. The squares are added in `float`.
inline Id play_squares(Memory& code, const Stage& stage, const Trace& step, const std::vector<Ids>& taps, Id total) {
  const auto find_wide = [&](Instruction::Kind kind) {
    return std::find_if(step.instructions.begin(), step.instructions.end(),
                        [&](const Instruction& each) { return each.kind == kind && each.type == DType::float64; });
  };
  const Instruction& widening = *find_wide(Instruction::formula);
  const bool of_groups = stage.moments.group > 1;
  Ids terms;
  std::string form;
  for (Ids inputs : taps) {
    if (of_groups) total = code.formula(Type::float64, "# + #", {total, inputs.back()});
    inputs.push_back(total);
    terms.push_back(values_of(code, step, inputs, [] { return nowhere; })[widening.operands[0]]);
    form += form.empty() ? "sum_of_squares(#" : ", #";
  }
  const Id squares = code.formula(Type::float64, form + ')', terms);
  if (!of_groups) return code.formula(Type::float64, "# + #", {total, squares});
  const Id weight = code.constant(static_cast<int>(find_wide(Instruction::argument)->word), DType::float64);
  return code.formula(Type::float64, "fma(#, #, #)", {squares, weight, total});
}

/// For a trace that ends with several outputs.
inline Ids play_all(Memory& code, const Trace& trace, const Ids& inputs) {
  const Ids values = values_of(code, trace, inputs, [] { return always; });
  const auto is_output = [](const Instruction& each) { return each.kind == Instruction::output; };
  return {values.end() - std::count_if(trace.instructions.begin(), trace.instructions.end(), is_output), values.end()};
}

}  // namespace pleat::PLEAT_DETAIL::gpu
