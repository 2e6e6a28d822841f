// The innermost loops of a fold that computes its windows: a map whose values are summed over the taps.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/cpu/kernels/prefetch.hpp>
#include <pleat/cpu/kernels/registers.hpp>
#include <pleat/cpu/kernels/slots.hpp>

namespace pleat::PLEAT_DETAIL {

/// A patch is stored one round late, because the last of a row may overlap it, and must find the totals unchanged.
template <class Formula>
[[gnu::flatten]] void fold_rows(const Block& block) {
  using T = typename Formula::value_type;
  using Totals = std::array<Value<T, Simd>, 2>;
  const bool adds = block.adds;
  const Patch patch = adds && block.rows % 2 != 0 ? Patch{0, 1} : best_patch(block, lanes, 1);
  const Slots<Formula, 2, Reads::anywhere> slots(block, patch);
  Prefetcher prefetcher;
  Registers<Formula, Formula::constants> registers(block);
  const int64_t stride = std::max(registers.inputs + (adds ? 1 : 0), 1);
  const int64_t* const first = block.tap_offsets;
  const int64_t* const end = first + block.taps * stride;
  const int64_t work = 2 * (block.taps * Formula::cost + 1);
  const intptr_t to_total =
      adds ? reinterpret_cast<intptr_t>(block.inputs[registers.inputs].data) - reinterpret_cast<intptr_t>(block.output)
           : 0;
  const Value<T, Simd> zero(T{0});
  Totals pending{zero, zero};
  std::byte* destination = nullptr;

  const auto fold_patch = [&](const auto& start, std::byte* output) PLEAT_INLINE_LAMBDA {
    prefetcher.step(work);
    Totals total{zero, zero};
    PLEAT_UNROLL
    for (int slot = 0; slot < 2; ++slot) {
      if (adds) total[slot].raw = Simd::load<T>(output + to_total + slots.writes[slot]);
    }
    if (destination != nullptr) slots.store(pending, destination);
    for (const int64_t* tap = first; tap != end; tap += stride) {
      PLEAT_UNROLL
      for (int slot = 0; slot < 2; ++slot)
        total[slot] = registers.template accumulate<op::Add>(total[slot], start, tap, slots.reads[slot]);
    }
    pending = total;
    destination = output;
  };
  for_each_patch<T>(block, registers, slots.rows, slots.columns, fold_patch);
  slots.store(pending, destination);
}

/// A costlier map is better computed once than for each fold that reads it.
template <class Formula>
constexpr Routine fold_of() {
  if constexpr (!IsNarrowed<Formula> && sizeof(typename Formula::value_type) >= 4 && Formula::cost <= 16)
    return &fold_rows<Formula>;
  return nullptr;
}

}  // namespace pleat::PLEAT_DETAIL
