// The innermost loops of a sum of the squares of `float`s, whose result is a `double`. Nearly all such sums stay in the
// range of `float`, where they run twice as fast. So they are tried there first.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/cpu/kernels/patches.hpp>
#include <pleat/cpu/kernels/prefetch.hpp>
#include <pleat/cpu/kernels/registers.hpp>
#include <pleat/cpu/kernels/slots.hpp>
#include <pleat/scalar/moments.hpp>

namespace pleat::PLEAT_DETAIL {

template <class Op, class Formula>
concept SumsFloatSquares =
    std::derived_from<Op, op::SumOfSquares> && std::is_same_v < typename SquaresIn<Formula>::Term::value_type,
float > ;

/// Whether a sum of squares has overflowed, or is so small that squares which have underflowed matter. A NaN passes
/// both comparisons by, and is the right result.
PLEAT_INLINE auto has_left_range(op::Batch<float> sum) {
  return (sum < op::Batch<float>(0x1p-100F)) | (sum == op::Batch<float>(inf));
}

/// Returns whether all totals stayed in range. If not, the results are of no use.
template <class Op, class Formula, int Count, Reads Known>
[[gnu::flatten]] bool sum_squares_in_float(const Block& block, Patch patch) {
  using Squares = SquaresIn<Formula>;
  using V = op::Batch<float>;
  constexpr int inputs = Formula::inputs.size();
  constexpr int stride = std::max(inputs, 1);
  constexpr int constants = reduction_constants + Formula::constants;

  const Slots<Formula, Count, Known> slots(block, patch);
  Prefetcher prefetcher;
  Registers<Formula, constants> registers(block);
  const int64_t* const first = block.tap_offsets;
  const int64_t* const end = first + block.taps * stride;
  const int64_t work = Count * block.taps * Formula::cost / 2;
  V lost(0);  // not zero in a lane that has left the range

  const auto term_at = [](const auto& source) PLEAT_INLINE_LAMBDA {
    return Squares::Term::template evaluate<0, reduction_constants>(source).raw.part[0];
  };
  const auto sum_patch = [&](const auto& start, std::byte* output) PLEAT_INLINE_LAMBDA {
    const auto for_each_term = [&](const auto& use) PLEAT_INLINE_LAMBDA {
      Tap<Op, Formula> tap{first};
      do {
        PLEAT_UNROLL
        for (int slot = 0; slot < Count; ++slot) use(slot, registers.at(start, tap, slots.reads[slot]));
      } while ((tap.offsets += stride) != end);
    };

    prefetcher.step(work);
    std::array<V, Count> squares;
    PLEAT_UNROLL
    for (V& each : squares) each = V(0);
    for_each_term([&](int slot, const auto& source) PLEAT_INLINE_LAMBDA {
      const V term = term_at(source);
      squares[slot] = op::fma(term, term, squares[slot]);
    });

    auto any_has_left = has_left_range(squares[0]);
    PLEAT_UNROLL
    for (int slot = 1; slot < Count; ++slot) any_has_left = any_has_left | has_left_range(squares[slot]);
    if (xsimd::any(any_has_left)) [[unlikely]] {
      // A total of 0 is right if all its terms are 0.
      for_each_term([&](int slot, const auto& source)
                        PLEAT_INLINE_LAMBDA { lost |= select(has_left_range(squares[slot]), term_at(source), V(0)); });
    }
    std::array<Value<double, Simd>, Count> total;
    PLEAT_UNROLL
    for (int slot = 0; slot < Count; ++slot) {
      total[slot].raw = Simd::convert<double>(Pack<float>{squares[slot]});
      if constexpr (Squares::of_groups) total[slot] *= registers.template constant<double, constants - 1>();
    }
    if constexpr (Squares::of_groups) {
      for_each_term([&](int slot, const auto& source)
                        PLEAT_INLINE_LAMBDA { total[slot] += source.template input<double, inputs - 1>(); });
    }
    slots.store(total, output);
  };
  for_each_patch<double>(block, registers, slots.rows, slots.columns, sum_patch);
  return xsimd::all(lost == V(0));
}

}  // namespace pleat::PLEAT_DETAIL
