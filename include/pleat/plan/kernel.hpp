// What an expression's type hands to the planner for one stage: compiled code, and facts about it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/core/element.hpp>
#include <pleat/scalar/formula.hpp>
#include <pleat/scalar/simd.hpp>
#include <span>

namespace pleat::detail {

/// The most tensors that one stage of an expression reads, and so the most operands of `map`.
inline constexpr int max_operands = 12;
/// A stage of a gradient may also read the result and its gradient, and then add to a total.
inline constexpr int max_inputs = max_operands + 3;

/// The direction in which the next vector of results reads what this one reads for a later tap.
enum class Slide : uint8_t { none, down, across };

/// Whether sliding saves enough loads, if the next vector's window begins `period` of its `taps` later.
inline bool is_worth_sliding(int64_t taps, int64_t period) { return period > 0 && 2 * taps >= 3 * period; }

/// Whether rows this many bytes apart evict one another from the first-level cache, before narrow vectors are done with
/// a line. Sliding down such rows loses.
inline bool evict_each_other(int64_t row_step) { return vector_bytes < 64 && row_step % 4096 == 0; }

/// The work of one call of a CPU kernel: `rows` rows of `columns` outputs, each reduced over `taps` taps.
/// A row has at least the kernel's width. All steps and offsets are in bytes.
struct Block {
  struct Input {
    const std::byte* data;
    int64_t row_step;
    int64_t column_step;  // one or two elements' size, or 0 if `data` is one vector that serves the whole row
  };
  int64_t rows;
  int64_t columns;
  std::byte* output;
  int64_t output_row_step;
  int64_t taps;
  const int64_t* tap_offsets;  // [tap][input]
  const Word* constants;
  std::array<Input, max_inputs> inputs;
  /// Only for kernels that work on whole lines. Their rows are the lines, `columns` long in the output and `taps` long
  /// in the last input, and their steps may be anything.
  int64_t output_column_step = 0;
  /// For a reduction that allows it: the inputs that move along a row step by two elements.
  bool every_other = false;
  /// For a reduction: most of what it reads comes from beyond the cache.
  bool reads_memory = false;
  /// For a reduction that allows it: the taps come in runs that slide this way.
  Slide slide = Slide::none;
  /// For a map: it may store around the cache.
  bool streams = false;
  /// For `Kernel::fold`: the sums start from one more input, which is laid out as the output is.
  bool adds = false;
};

/// The work of a matrix product's kernel, padded to whole register tiles. Steps and offsets are in bytes.
struct Panels {
  static constexpr int tile_rows = 6;
  static constexpr int tile_vectors = vector_registers / 8;

  int64_t rows;
  int64_t columns;
  int64_t depth;
  const std::byte* left;  // read an element at a time, at the sum of two offsets
  const int64_t* row_offsets;
  const int64_t* depth_offsets;
  const std::byte* right;  // [depth][columns]
  std::byte* product;      // [rows][columns]
  int64_t step;            // of `right` and `product`
  bool accumulate;
  bool fetches_left;  // whether a register tile prefetches the rows of the next
};

/// A reduction's constants begin with its identity and its combining function; those of its formula follow.
inline constexpr int reduction_constants = 2;

struct Kernel;

/// Sums around a pivot: of single elements, and then of groups. See scalar/moments.hpp.
struct MomentKernels {
  std::array<const Kernel*, 2> distances;
  std::array<const Kernel*, 2> squares;
};

struct Kernel {
  void (*run)(const Block&);
  /// The outputs in one vector. It may differ from the engine's `lanes`, because a sealed tree can come from a file
  /// that was compiled for another instruction set.
  int width;
  DType result;
  std::span<const DType> inputs;
  std::span<const Token> tokens;
  int cost;  // rough cycles for one vector
  /// Gives the formula to the current `Recorder`, and returns the instruction of its result.
  int (*trace)() = nullptr;

  /// For a reduction: the same reduction of a plain input of the result's type.
  const Kernel* merge = nullptr;
  /// For a reduction, a scan or a scatter that adds: the map that combines two values. Its constants start at the
  /// combining function.
  const Kernel* combine = nullptr;
  /// For a sum of the products of two plain inputs.
  void (*multiply)(const Panels&) = nullptr;
  /// For one of those kernels.
  MomentKernels (*moments)() = nullptr;
  /// For a reduction: whether it allows `Block::every_other`.
  bool every_other = false;
  /// For a reduction: the vectors of results that slide together, or 0 if it does not allow `Block::slide`.
  int sliding = 0;
  /// For a cheap map: the sum of its values over a block's taps.
  void (*fold)(const Block&) = nullptr;

  bool reduces() const { return merge != nullptr; }
};

}  // namespace pleat::detail
