// The functions that add to a trace.
#pragma once

#include <cmath>
#include <pleat/scalar/recorder.hpp>

namespace pleat::PLEAT_DETAIL {

// NOLINTBEGIN(misc-definitions-in-headers): they are inline, or else only one file includes them

[[gnu::cold]] PLEAT_ENGINE int Recorder::add(Instruction::Kind kind, DType type, Word word) {
  return push({.kind = kind, .type = type, .word = word});
}

[[gnu::cold]] PLEAT_ENGINE int Recorder::add(const char* form, DType type, int a, int b, int c) {
  return push({Instruction::formula, type, form, {a, b, c}});
}

[[gnu::cold]] PLEAT_ENGINE int Recorder::check(const char* form, DType type, std::array<int, 4> operands) {
  return push({Instruction::check, type, form, operands});
}

/// A GPU is slow to convert between reals and integers. A comparison gives one of two literals, and those are
/// converted instead.
[[gnu::cold]] PLEAT_ENGINE int Recorder::converted(const char* form, DType type, int x) {
  const std::vector<Instruction>& all = current().trace_.instructions;
  const auto [mask, a, b, unused] = all[x].operands;
  if (all[x].form != "# ? # : #" || all[a].kind != Instruction::literal || all[b].kind != Instruction::literal)
    return add(form, type, x);
  const int first = add(form, type, a);
  return add("# ? # : #", type, mask, first, add(form, type, b));
}

/// A division is a long sequence with a branch. The reciprocal of an ordinary constant is known here, and the rounded
/// quotient follows from it in three steps, or in one for a power of two.
[[gnu::cold]] PLEAT_ENGINE int Recorder::real_quotient(DType type, int a, int b) {
  const Instruction below = current().trace_.instructions[b];
  if (below.kind == Instruction::argument && type == DType::float32) {
    const auto divisor = from_word<float>(current().constants_[below.word]);
    if (divisor > 0x1p-30F && divisor < 0x1p60F) {
      const int reciprocal = argument(type, to_word(1 / divisor));
      const bool is_exact = divisor == std::exp2(std::logb(divisor));
      return is_exact ? add("# * #", type, a, reciprocal) : add("divided(#, #, #)", type, a, b, reciprocal);
    }
  }
  return add("# / #", type, a, b);
}

/// A number in a user's function may be a captured one, so it must not become part of the kernel's text.
[[gnu::cold]] PLEAT_ENGINE int Recorder::number(DType type, Word bits) {
  return current().in_function_ ? argument(type, bits) : add(Instruction::literal, type, bits);
}

[[gnu::cold]] PLEAT_ENGINE int Recorder::argument(DType type, Word bits) {
  current().trace_.custom = true;
  current().constants_.push_back(bits);
  return add(Instruction::argument, type, current().constants_.size() - 1);
}

[[gnu::cold]] PLEAT_ENGINE int Recorder::constant(DType type, int index) {
  return add(Instruction::argument, type, current().slot_ + index);
}

[[gnu::cold]] PLEAT_ENGINE int Recorder::push(const Instruction& instruction) {
  current().trace_.instructions.push_back(instruction);
  return static_cast<int>(current().trace_.instructions.size()) - 1;
}

// NOLINTEND(misc-definitions-in-headers)

}  // namespace pleat::PLEAT_DETAIL
