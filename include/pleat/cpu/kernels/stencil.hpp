// The innermost loops of a filter. Most of its loads would straddle two cache lines, so it keeps them in registers for
// the neighbouring windows.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/cpu/kernels/patches.hpp>
#include <pleat/cpu/kernels/prefetch.hpp>
#include <pleat/cpu/kernels/registers.hpp>

namespace pleat::PLEAT_DETAIL {

/// Whether the reduction is a weighted sum, or as cheap as one.
template <class Op, class Formula>
inline constexpr bool is_filter = Formula::inputs.size() == 2 && Formula::cost <= 4 && std::is_same_v<Op, op::Sum>;

/// The vectors that slide together. Each takes two registers: for its total, and for what it reads.
template <class Op, class Formula>
constexpr int sliding_vectors() {
  constexpr int parts = sizeof(typename Formula::value_type) == 8 ? 2 : 1;
  return is_filter<Op, Formula> ? (vector_registers == 32 ? 8 : 6) / parts : 0;
}

/// The taps come in runs, in which each total reads what the next one read for the tap before. A run is unrolled,
/// so the compiler sees that and loads only one new vector of the first input for each tap.
template <class Op, class Formula>
[[gnu::flatten]] void reduce_sliding(const Block& block) {
  using T = typename Formula::value_type;
  using Machine = SimdFor<Formula>;
  constexpr int width = Machine::width;
  constexpr int count = sliding_vectors<Op, Formula>();
  using Totals = std::array<Value<T, Machine>, count>;

  const bool down = block.slide == Slide::down;
  const int64_t step = down ? block.inputs[0].row_step : width * block.inputs[0].column_step;
  const int64_t output_step = down ? block.output_row_step : width * int64_t{sizeof(T)};
  const int64_t* const first = block.tap_offsets;
  const int64_t* const end = first + 2 * block.taps;
  const Value<T, Machine> identity(from_word<T>(block.constants[0]));
  Prefetcher prefetcher;
  Registers<Formula, reduction_constants + Formula::constants> registers(block);

  const auto totals_from = [&](const std::byte* windows, const std::byte* weights) PLEAT_INLINE_LAMBDA {
    Totals total;
    PLEAT_UNROLL
    for (auto& each : total) each = identity;
    prefetcher.refill();
    for (const int64_t* tap = first; tap != end;) {
      std::array<const std::byte*, size_t{2} * count> at;
      PLEAT_UNROLL
      for (int slot = 0; slot < count; ++slot) at[slot] = slot == 0 ? windows + tap[0] : at[slot - 1] + step;
      PLEAT_UNROLL
      for (int i = 0; i < count / 2; ++i) prefetcher.step();
      PLEAT_UNROLL
      for (int shift = 0; shift < count; ++shift) {
        PLEAT_UNROLL
        for (int slot = 0; slot < count; ++slot)
          total[slot] = registers.template accumulate<Op>(total[slot], {at[slot + shift], weights + tap[1]});
        tap += 2;
        if (tap == end || tap[0] != tap[-2] + step) break;
        at[count + shift] = at[count + shift - 1] + step;
      }
    }
    return total;
  };

  const int64_t columns = down ? width : count * width;
  const auto slide_patch = [&](const auto& start, std::byte* output) PLEAT_INLINE_LAMBDA {
    // With a step of two, the output holds the totals of the first half of the windows until the second is done.
    const std::byte* windows = start[0];
    for (bool second = false;; second = true, windows += (width - 1) * sizeof(T)) {
      Totals total = totals_from(windows, start[1]);
      PLEAT_UNROLL
      for (int slot = 0; slot < count; ++slot) {
        std::byte* const to = output + slot * output_step;
        if constexpr (takes_every_other<Op, Formula>()) {
          if (second) total[slot].raw = Simd::every_other(Simd::load<T>(to), total[slot].raw);
        }
        Machine::template store<T>(to, total[slot].raw);
      }
      if (second || !block.every_other) return;
    }
  };
  for_each_patch<T>(block, registers, down ? count : 1, columns, slide_patch);
}

}  // namespace pleat::PLEAT_DETAIL
