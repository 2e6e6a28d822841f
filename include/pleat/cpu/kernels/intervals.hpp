// The routines that find bounds on a box of a stage, without computing it. Each has one `Interval` as its output.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <pleat/cpu/kernels/block.hpp>
#include <pleat/cpu/kernels/lanes.hpp>
#include <pleat/scalar/interval.hpp>

namespace pleat::PLEAT_DETAIL {

inline Interval& output_interval(const Block& block) { return *reinterpret_cast<Interval*>(block.output); }

inline const Interval* input_intervals(const Block& block) {
  return reinterpret_cast<const Interval*>(block.inputs[0].data);
}

/// The bounds of the input's elements. If the block `adds`, they include those that are at the output.
template <class T>
void bound_elements(const Block& block) {
  constexpr int width = vector_bytes / sizeof(T);
  using V = Vector<T, width>;
  const auto [data, row_step, column_step] = block.inputs[0];
  const auto splat = [](const std::byte* element) { return V{} + *reinterpret_cast<const T*>(element); };
  V low = splat(data);
  V high = low;
  decltype(low < high) nans{};
  const auto include = [&](V a, V b) PLEAT_INLINE_LAMBDA {
    const V less = a < b ? a : b;
    const V more = a > b ? a : b;
    low = less < low ? less : low;
    high = more > high ? more : high;
    if constexpr (Floating<T>) nans |= (a != a) | (b != b);  // NOLINT(misc-redundant-expression)
  };
  const int64_t columns = block.columns;
  const int64_t whole = column_step == sizeof(T) ? columns - columns % (2 * width) : 0;
  for (int64_t row = 0; row < block.rows; ++row) {
    const std::byte* const line = data + row * row_step;
    for (int64_t i = 0; i < whole; i += 2 * width) {
      V a;
      V b;
      std::memcpy(&a, line + i * sizeof(T), sizeof a);
      std::memcpy(&b, line + i * sizeof(T) + sizeof a, sizeof b);
      // The rows of a block of a stored mask are too short for the processor to prefetch.
      __builtin_prefetch(line + 4 * row_step + i * sizeof(T));
      include(a, b);
    }
    for (int64_t i = whole; i < columns; ++i) include(splat(line + i * column_step), low);
  }
  Interval found{static_cast<double>(fold_lanes<T, width>(low, [](auto a, auto b) { return a < b ? a : b; })),
                 static_cast<double>(fold_lanes<T, width>(high, [](auto a, auto b) { return a > b ? a : b; }))};
  for (int lane = 0; lane < width; ++lane) {
    if (nans[lane] != 0) found = {};
  }
  if constexpr (!Floating<T>) found = converted(found, DType::int64);
  output_interval(block) = block.adds ? hull(found, output_interval(block)) : found;
}

/// The bounds of a map, whose first input has those of its operands, and whose second input is its tokens.
inline void bound_formula(const Block& block) {
  const auto* tokens = reinterpret_cast<const Token*>(block.inputs[1].data);
  output_interval(block) = bounds_of(tokens, input_intervals(block), block.constants);
}

/// The bounds of a sum of `taps` products, with room for its roundings. The input has those of the two factors.
inline void bound_product(const Block& block) {
  const Interval* factors = input_intervals(block);
  const double most = 4 * static_cast<double>(block.taps) * factors[0].magnitude() * factors[1].magnitude();
  output_interval(block) = most < std::numeric_limits<float>::max() ? Interval{-most, most} : Interval{};
}

}  // namespace pleat::PLEAT_DETAIL
