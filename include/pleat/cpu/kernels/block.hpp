// The arguments of the innermost loops. Kernels, copies and matrix products all take a `Block`.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/ir/kernel.hpp>
#include <pleat/scalar/simd.hpp>

namespace pleat::PLEAT_DETAIL {

inline constexpr int cache_line = 64;

/// The results of a matrix product that stay in registers: so many rows of so many vectors.
inline constexpr int gemm_tile_rows = 6;
inline constexpr int gemm_tile_vectors = vector_registers / 8;

/// The vectors of a row that a map may take at a time.
inline constexpr int map_round = 4;

/// The direction in which the next vector of results reads what this one reads for a later tap.
enum class Slide : uint8_t { none, down, across };

/// Whether sliding saves enough loads, if the next vector's window begins `period` of its `taps` later.
inline bool is_worth_sliding(int64_t taps, int64_t period) { return period > 0 && 2 * taps >= 3 * period; }

/// Whether rows this many bytes apart evict one another from the first-level cache, before narrow vectors are done with
/// a line. Sliding down such rows loses.
inline bool evict_each_other(int64_t row_step) { return vector_bytes < cache_line && row_step % 4096 == 0; }

/// The work of one call, wherever it lies: `rows` rows of `columns` outputs, each reduced over `taps` taps. All steps
/// and offsets are in bytes.
struct BlockShape {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t output_row_step = 0;
  /// Only copies and the kernels that work along an axis have one. The outputs of the others are adjacent.
  int64_t output_column_step = 0;
  int64_t taps = 0;
  const int64_t* tap_offsets = nullptr;  // [tap][input]

  /// For an aggregate or a select: the values that it gives for each line or window, and the step between them.
  /// For a weighted gather: the elements in a line of its source.
  int64_t parts = 0;
  int64_t part_step = 0;

  /// Copies and the kernels of formulas and of moments repeat all that for several planes, so that small ones share a
  /// call.
  int64_t planes = 1;
  int64_t output_plane_step = 0;

  /// For a reduction that allows it: the inputs that move along a row step by two elements.
  bool every_other = false;
  /// For a reduction or a gather: most of what it reads comes from beyond the cache.
  bool reads_memory = false;
  /// For a reduction that allows it: the taps come in runs that slide this way.
  Slide slide = Slide::none;
  /// For a map: it may store around the cache.
  bool streams = false;
  /// For a map: its splats are one vector long, as a reduction's are, and not `map_round` vectors.
  bool has_short_splats = false;
  /// A matrix product adds to its output. A fold's sums start from one more input, which is laid out as the output is.
  bool adds = false;
  /// For a gather: each column of the source and of the output is a pixel of so many adjacent elements.
  uint8_t channels = 1;
  /// For a gather or a scatter: the type of its indices.
  DType index_type = DType::int64;
};

struct Block : BlockShape {
  struct Input {
    const std::byte* data;
    int64_t row_step;
    /// A map or a reduction takes the size of one or two elements, or 0 for a splat: copies of one element,
    /// which serve a whole row. Its rows have at least the kernel's width.
    int64_t column_step;
  };

  PLEAT_INLINE const std::byte* input_at(int input, int64_t plane, int64_t row) const {
    return inputs[input].data + plane * plane_steps[input] + row * inputs[input].row_step;
  }
  PLEAT_INLINE std::byte* output_at(int64_t plane, int64_t row) const {
    return output + plane * output_plane_step + row * output_row_step;
  }

  std::byte* output;
  const Word* constants;
  std::array<Input, max_inputs> inputs;
  std::array<int64_t, max_inputs> plane_steps;
};

}  // namespace pleat::PLEAT_DETAIL
