// What an expression's type hands to the planner for one stage: compiled code, and facts about it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/core/element.hpp>
#include <pleat/scalar/formula.hpp>
#include <span>

namespace pleat::detail {

/// The most tensors that one stage reads, and so the most operands of `map`.
inline constexpr int max_inputs = 12;

/// The work of one call of a CPU kernel: `rows` rows of `columns` outputs, each reduced over `taps` taps.
/// A row has at least the kernel's width. All steps and offsets are in bytes.
struct Block {
  struct Input {
    const std::byte* data;
    int64_t row_step;
    int64_t column_step;  // an element's size, or 0 if `data` is one vector that serves the whole row
  };
  int64_t rows;
  int64_t columns;
  std::byte* output;
  int64_t output_row_step;
  int64_t taps;
  const int64_t* tap_offsets;  // [tap][input]
  const Word* constants;
  std::array<Input, max_inputs> inputs;
};

/// A reduction's constants begin with its identity and its combining function; those of its formula follow.
inline constexpr int reduction_constants = 2;

struct Kernel {
  void (*run)(const Block&);
  int width;  // the outputs in one vector
  DType result;
  std::span<const DType> inputs;
  std::span<const Token> tokens;
  int cost;  // rough cycles for one vector
  /// Gives the formula to the current `Recorder`, and returns the instruction of its result.
  int (*trace)() = nullptr;

  // Only a reduction has these.
  const Kernel* merge = nullptr;  // the same reduction of a plain input of the result's type
  const Kernel* combine =
      nullptr;  // a map that combines two partial results; its constants start at the combining function
};

}  // namespace pleat::detail
