// Where the totals of a patch read and write, for the kernels that keep several of them in registers.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/cpu/kernels/patches.hpp>
#include <pleat/scalar/moments.hpp>
#include <pleat/scalar/narrowing.hpp>

namespace pleat::PLEAT_DETAIL {

/// What the compiler knows about the places that a patch's totals read.
enum class Reads : uint8_t {
  anywhere,
  adjacent,  // they follow one another in each input
  shared,    // they are all the same in the last input, as in a filter's weights
};

/// A patch's totals, and the distance in bytes from the first one's inputs and output to each one's.
template <class Formula, int Count, Reads Known, bool EveryOther = false>
struct Slots {
  using T = typename Formula::value_type;
  using Machine = SimdFor<Formula>;
  static constexpr int width = Machine::width;
  static constexpr bool may_pair = EveryOther && Known != Reads::adjacent;
  static constexpr int inputs = Formula::inputs.size();
  static constexpr int64_t size = sizeof(T);

  PLEAT_INLINE Slots(const Block& block, Patch patch)
      : pairs(may_pair && block.every_other ? 1 : 0),
        rows(Known == Reads::adjacent ? 1 : std::min(block.rows, int64_t{1} << patch.down)),
        columns(Known == Reads::adjacent ? Count * width : std::min(block.columns, int64_t{width} << patch.across)) {
    PLEAT_UNROLL
    for (int slot = 0; slot < Count; ++slot) {
      const int vector = slot >> pairs;
      const bool fixed = Known == Reads::adjacent || slot == 0;
      const int64_t row = fixed ? 0 : std::min<int64_t>(vector >> patch.across, rows - 1);
      const int64_t column =
          fixed ? slot * width : std::min<int64_t>((vector & ((1 << patch.across) - 1)) * width, columns - width);
      writes[slot] = row * block.output_row_step + column * size;
      PLEAT_UNROLL
      for (int i = 0; i < inputs; ++i) {
        const int64_t step = fixed ? size_of(Formula::inputs[i]) : block.inputs[i].column_step;
        reads[slot][i] = row * block.inputs[i].row_step + column * step + (slot & pairs) * (width - 1) * (step >> 1);
      }
      if constexpr (Known == Reads::shared) reads[slot].back() = 0;
    }
  }

  PLEAT_INLINE void store(const std::array<Value<T, Machine>, Count>& total, std::byte* output) const {
    if constexpr (may_pair) {
      if (pairs != 0) {
        PLEAT_UNROLL
        for (int slot = 0; slot < Count; slot += 2)
          Machine::template store<T>(output + writes[slot], Simd::every_other(total[slot].raw, total[slot + 1].raw));
        return;
      }
    }
    PLEAT_UNROLL
    for (int slot = 0; slot < Count; ++slot) Machine::template store<T>(output + writes[slot], total[slot].raw);
  }

  int pairs;  // 1 if two slots make one vector of results
  int64_t rows;
  int64_t columns;
  std::array<std::array<int64_t, inputs>, Count> reads;
  std::array<int64_t, Count> writes;
};

/// One row of the table of taps. The centres of a sum of moments are known to be the same for each.
template <class Op, class Formula>
struct Tap {
  PLEAT_INLINE int64_t operator[](int input) const {
    return std::is_same_v<Op, op::SumAround> && is_centre<Formula>(input) ? 0 : offsets[input];
  }
  const int64_t* offsets;
};

}  // namespace pleat::PLEAT_DETAIL
