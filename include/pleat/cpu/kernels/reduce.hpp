// The innermost loops of a reduction. Several totals grow side by side, which hides the latency of adding to one.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/core/dims.hpp>
#include <pleat/cpu/kernels/patches.hpp>
#include <pleat/cpu/kernels/prefetch.hpp>
#include <pleat/cpu/kernels/registers.hpp>
#include <pleat/cpu/kernels/slots.hpp>
#include <pleat/cpu/kernels/squares.hpp>
#include <pleat/cpu/kernels/stencil.hpp>
#include <pleat/scalar/moments.hpp>

namespace pleat::PLEAT_DETAIL {

template <class Op, class Formula, int Count, Reads Known>
[[gnu::flatten]] void reduce_patches(const Block& block, Patch patch) {
  using T = typename Formula::value_type;
  using Machine = SimdFor<Formula>;
  // Starting from the first tap saves a step, but doubles the code.
  constexpr bool peel = Formula::cost <= 4 && !Stateful<Op>;
  constexpr int stride = std::max<int>(Formula::inputs.size(), 1);

  const Slots<Formula, Count, Known, takes_every_other<Op, Formula>()> slots(block, patch);
  Prefetcher prefetcher;
  Registers<Formula, reduction_constants + Formula::constants> registers(block);
  const Value<T, Machine> identity(from_word<T>(block.constants[0]));
  const int64_t* const first = block.tap_offsets;
  const int64_t* const end = first + block.taps * stride;
  const int64_t work = Count * (block.taps * Formula::cost + 1);

  const auto reduce_patch = [&](const auto& start, std::byte* output) PLEAT_INLINE_LAMBDA {
    prefetcher.step(work);
    std::array<Value<T, Machine>, Count> total;
    PLEAT_UNROLL
    for (int slot = 0; slot < Count; ++slot)
      total[slot] = peel ? registers.evaluate(start, Tap<Op, Formula>{first}, slots.reads[slot]) : identity;
    for (Tap<Op, Formula> tap{first + (peel ? stride : 0)}; tap.offsets != end; tap.offsets += stride) {
      PLEAT_UNROLL
      for (int slot = 0; slot < Count; ++slot)
        total[slot] = registers.template accumulate<Op>(total[slot], start, tap, slots.reads[slot]);
    }
    slots.store(total, output);
  };
  for_each_patch<T>(block, registers, slots.rows, slots.columns, reduce_patch);
}

template <class Op, class Formula, Reads Known>
void reduce_four(const Block& block, Patch patch) {
  if constexpr (SumsFloatSquares<Op, Formula>) {
    if (!sum_squares_in_float<Op, Formula, 4, Known>(block, patch))
      reduce_patches<Op, Formula, 4, Reads::anywhere>(block, patch);
  } else {
    reduce_patches<Op, Formula, 4, Known>(block, patch);
  }
}

template <class Op, class Formula>
void reduce_rows(const Block& block) {
  constexpr auto inputs = Formula::inputs.size();
  constexpr int width = SimdFor<Formula>::width;
  const int size = block.every_other ? 1 : 2;
  const Patch patch = best_patch(block, width, size);
  if constexpr (is_filter<Op, Formula>) {
    if (block.slide != Slide::none) return reduce_sliding<Op, Formula>(block);
    // One input's addresses leave registers for twice the totals, which take one and a half times as long.
    constexpr int more = sizeof(typename Formula::value_type) <= 4 ? 1 : 0;
    const auto [data, row_step, column_step] = block.inputs[1];
    const Patch shared = row_step != 0      ? Patch{0, size + more}
                         : column_step != 0 ? Patch{size + more, 0}
                                            : best_patch(block, width, size + more);
    const bool possible = column_step == 0 || (row_step == 0 && !block.every_other);
    if (possible && (2 + more) * shared.count_in(block, width) <= 2 * patch.count_in(block, width))
      return reduce_patches<Op, Formula, 4 << more, Reads::shared>(block, shared);
  } else if constexpr (std::is_same_v<Op, op::SumAround> || (Formula::cost <= 2 && !Stateful<Op>)) {
    const auto moves = [](const Block::Input& input) { return input.column_step != 0; };
    constexpr Patch row{0, 2};
    if (!block.every_other && block.columns >= 4 * width &&
        7 * row.count_in(block, width) <= 8 * patch.count_in(block, width) &&
        std::all_of(block.inputs.begin(), block.inputs.begin() + inputs, moves))
      return reduce_four<Op, Formula, Reads::adjacent>(block, row);
  }
  reduce_four<Op, Formula, Reads::anywhere>(block, patch);
}

}  // namespace pleat::PLEAT_DETAIL
