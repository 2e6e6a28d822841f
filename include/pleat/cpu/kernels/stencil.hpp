// The innermost loops of a filter. Most of its loads would straddle two cache lines, so it keeps them in registers for
// the neighbouring windows.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/cpu/kernels/patches.hpp>
#include <pleat/cpu/kernels/prefetch.hpp>
#include <pleat/cpu/kernels/registers.hpp>
#include <utility>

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

/// What a filter reads, with its first input already loaded.
template <class Source, class First>
struct WithFirstInput : Source {
  template <class T, int I>
  PLEAT_INLINE auto input() const {
    if constexpr (I == 0) {
      return first;
    } else {
      return Source::template input<T, I>();
    }
  }

  First first;
};

/// The taps come in runs, in which each total reads what the next one read for the tap before. So each tap of a run
/// loads only one new vector of the first input.
template <class Op, class Formula>
[[gnu::flatten]] void reduce_sliding(const Block& block) {
  using T = typename Formula::value_type;
  using Machine = SimdFor<Formula>;
  constexpr int width = Machine::width;
  constexpr int count = sliding_vectors<Op, Formula>();
  using Element = TypeOf<Formula::inputs[0]>;
  using First = Value<Element, Machine>;
  using Totals = std::array<Value<T, Machine>, count>;

  const bool down = block.slide == Slide::down;
  const int64_t step = down ? block.inputs[0].row_step : width * block.inputs[0].column_step;
  const int64_t output_step = down ? block.output_row_step : width * int64_t{sizeof(T)};
  const int64_t* const first = block.tap_offsets;
  const int64_t* const end = first + 2 * block.taps;
  const int64_t work = count * (block.taps + 1);
  const Value<T, Machine> identity(from_word<T>(block.constants[0]));
  Prefetcher prefetcher;
  Registers<Formula, reduction_constants + Formula::constants> registers(block);

  const auto totals_from = [&](const std::byte* windows, const std::byte* weights) PLEAT_INLINE_LAMBDA {
    prefetcher.step(work);
    Totals total;
    PLEAT_UNROLL
    for (auto& each : total) each = identity;
    for (const int64_t* tap = first; tap != end;) {
      const std::byte* next = windows + tap[0];
      const auto load = [&]() PLEAT_INLINE_LAMBDA {
        return First(std::in_place, Machine::template load<Element>(std::exchange(next, next + step)));
      };
      std::array<First, size_t{2} * count> loaded;
      PLEAT_UNROLL
      for (int slot = 0; slot < count - 1; ++slot) loaded[slot] = load();
      PLEAT_UNROLL
      for (int shift = 0; shift < count; ++shift) {
        loaded[shift + count - 1] = load();
        const auto& source = registers.at({nullptr, weights + tap[1]});
        PLEAT_UNROLL
        for (int slot = 0; slot < count; ++slot) {
          total[slot] = accumulate<Op, Formula, reduction_constants>(
              WithFirstInput<decltype(registers), First>{source, loaded[slot + shift]}, total[slot]);
        }
        tap += 2;
        if (tap == end || tap[0] != tap[-2] + step) break;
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
