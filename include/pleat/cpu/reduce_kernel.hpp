// The innermost loops of a reduction. Several totals grow side by side, which hides the latency of adding to one.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/core/dims.hpp>
#include <pleat/cpu/patches.hpp>
#include <pleat/cpu/prefetch.hpp>
#include <pleat/cpu/registers.hpp>
#include <pleat/cpu/sliding_kernel.hpp>
#include <pleat/scalar/moments.hpp>

namespace pleat::detail {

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
  static constexpr bool may_pair = EveryOther && Known != Reads::adjacent;
  static constexpr int inputs = Formula::inputs.size();
  static constexpr int64_t size = sizeof(T);

  PLEAT_INLINE Slots(const Block& block, Patch patch)
      : pairs(may_pair && block.every_other ? 1 : 0),
        rows(Known == Reads::adjacent ? 1 : std::min(block.rows, int64_t{1} << patch.down)),
        columns(Known == Reads::adjacent ? Count * lanes : std::min(block.columns, int64_t{lanes} << patch.across)) {
    PLEAT_UNROLL
    for (int slot = 0; slot < Count; ++slot) {
      const int vector = slot >> pairs;
      const bool fixed = Known == Reads::adjacent || slot == 0;
      const int64_t row = fixed ? 0 : std::min<int64_t>(vector >> patch.across, rows - 1);
      const int64_t column =
          fixed ? slot * lanes : std::min<int64_t>((vector & ((1 << patch.across) - 1)) * lanes, columns - lanes);
      writes[slot] = row * block.output_row_step + column * size;
      PLEAT_UNROLL
      for (int i = 0; i < inputs; ++i) {
        const int64_t step = fixed ? size_of(Formula::inputs[i]) : block.inputs[i].column_step;
        reads[slot][i] = row * block.inputs[i].row_step + column * step + (slot & pairs) * (lanes - 1) * (step >> 1);
      }
      if constexpr (Known == Reads::shared) reads[slot].back() = 0;
    }
  }

  PLEAT_INLINE void store(const std::array<Value<T, Simd>, Count>& total, std::byte* output) const {
    if constexpr (may_pair) {
      if (pairs != 0) {
        PLEAT_UNROLL
        for (int slot = 0; slot < Count; slot += 2)
          Simd::store<T>(output + writes[slot], Simd::every_other(total[slot].raw, total[slot + 1].raw));
        return;
      }
    }
    PLEAT_UNROLL
    for (int slot = 0; slot < Count; ++slot) Simd::store<T>(output + writes[slot], total[slot].raw);
  }

  int pairs;  // 1 if two slots make one vector of results
  int64_t rows;
  int64_t columns;
  std::array<std::array<int64_t, inputs>, Count> reads;
  std::array<int64_t, Count> writes;
};

/// One row of the table of taps. The centre of a sum of moments is known to be the same for each.
template <class Op>
struct Tap {
  PLEAT_INLINE int64_t operator[](int input) const {
    return std::is_same_v<Op, op::SumAround> && input == 1 ? 0 : offsets[input];
  }
  const int64_t* offsets;
};

template <class Op, class Formula, int Count, Reads Known>
[[gnu::flatten]] void reduce_patches(const Block& block, Patch patch) {
  using T = typename Formula::value_type;
  // Starting from the first tap saves a step, but doubles the code.
  constexpr bool peel = Formula::cost <= 4 && !Stateful<Op>;
  constexpr int stride = std::max<int>(Formula::inputs.size(), 1);

  const Slots<Formula, Count, Known, takes_every_other<Op, Formula>()> slots(block, patch);
  Prefetcher prefetcher;
  Registers<Formula, reduction_constants + Formula::constants> registers(block);
  const Value<T, Simd> identity(from_word<T>(block.constants[0]));
  const int64_t* const first = block.tap_offsets;
  const int64_t* const end = first + block.taps * stride;

  const auto reduce_patch = [&](const auto& start, std::byte* output) PLEAT_INLINE_LAMBDA {
    prefetcher.refill();
    prefetcher.step();
    std::array<Value<T, Simd>, Count> total;
    PLEAT_UNROLL
    for (int slot = 0; slot < Count; ++slot)
      total[slot] = peel ? registers.evaluate(start, Tap<Op>{first}, slots.reads[slot]) : identity;
    for (Tap<Op> tap{first + (peel ? stride : 0)}; tap.offsets != end; tap.offsets += stride) {
      prefetcher.step();
      PLEAT_UNROLL
      for (int slot = 0; slot < Count; ++slot)
        total[slot] = call<Op, T, 1>(registers, total[slot], registers.evaluate(start, tap, slots.reads[slot]));
    }
    slots.store(total, output);
  };
  for_each_patch<T>(block, registers, slots.rows, slots.columns, reduce_patch);
}

template <class Op, class Formula>
void reduce_rows(const Block& block) {
  constexpr auto inputs = Formula::inputs.size();
  const int size = block.every_other ? 1 : 2;
  const Patch patch = best_patch(block, size);
  if constexpr (is_filter<Op, Formula>) {
    if (block.slide != Slide::none) return reduce_sliding<Op, Formula>(block);
    // One input's addresses leave registers for twice the totals, which take one and a half times as long.
    constexpr int more = sizeof(typename Formula::value_type) <= 4 ? 1 : 0;
    const auto [data, row_step, column_step] = block.inputs[1];
    const Patch shared = row_step != 0      ? Patch{0, size + more}
                         : column_step != 0 ? Patch{size + more, 0}
                                            : best_patch(block, size + more);
    const bool possible = column_step == 0 || (row_step == 0 && !block.every_other);
    if (possible && (2 + more) * shared.count_in(block) <= 2 * patch.count_in(block))
      return reduce_patches<Op, Formula, 4 << more, Reads::shared>(block, shared);
  } else if constexpr (std::is_same_v<Op, op::SumAround> || (Formula::cost == 1 && !Stateful<Op>)) {
    const auto moves = [](const Block::Input& input) { return input.column_step != 0; };
    if (patch.across == 2 && block.columns >= 4 * lanes &&
        std::all_of(block.inputs.begin(), block.inputs.begin() + inputs, moves))
      return reduce_patches<Op, Formula, 4, Reads::adjacent>(block, patch);
  }
  reduce_patches<Op, Formula, 4, Reads::anywhere>(block, patch);
}

}  // namespace pleat::detail
