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
  V nans = low;
  const auto include = [&](V x) PLEAT_INLINE_LAMBDA {
    low = x < low ? x : low;
    high = x > high ? x : high;
    if constexpr (Floating<T>) nans = x == x ? nans : x;  // NOLINT(misc-redundant-expression)
  };
  const int64_t columns = block.columns;
  const int64_t whole = column_step == sizeof(T) ? columns - columns % width : 0;
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int64_t i = 0; i < whole; i += width) {
      V x;
      std::memcpy(&x, data + row * row_step + i * sizeof(T), sizeof x);
      include(x);
    }
    for (int64_t i = whole; i < columns; ++i) include(splat(data + row * row_step + i * column_step));
  }
  Interval found{static_cast<double>(fold_lanes<T, width>(low, [](auto a, auto b) { return a < b ? a : b; })),
                 static_cast<double>(fold_lanes<T, width>(high, [](auto a, auto b) { return a > b ? a : b; }))};
  // NOLINTNEXTLINE(misc-redundant-expression)
  if (std::isnan(fold_lanes<T, width>(nans, [](auto a, auto b) { return a == a ? b : a; }))) found = {};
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
