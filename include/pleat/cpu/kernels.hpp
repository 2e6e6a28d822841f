// The innermost loops, compiled for each formula. They see only whole vectors of adjacent elements, and no borders.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/core/dims.hpp>
#include <pleat/cpu/prefetch.hpp>
#include <pleat/cpu/product_kernel.hpp>
#include <pleat/plan/kernel.hpp>
#include <pleat/scalar/formula.hpp>
#include <pleat/scalar/moments.hpp>
#include <pleat/scalar/simd.hpp>
#include <pleat/scalar/trace.hpp>
#include <utility>

namespace pleat::detail {

/// What a formula reads: one vector of each input, and the constants.
/// A kernel keeps it in local variables, so that the compiler knows that no store changes it.
/// Input number `Steady` is the same for each tap.
template <class Formula, int Constants, int Steady = -1>
class Registers {
 public:
  static constexpr int inputs = Formula::inputs.size();
  using Addresses = std::array<const std::byte*, inputs>;

  PLEAT_INLINE explicit Registers(const Block& block) {
    PLEAT_UNROLL
    for (int i = 0; i < Constants; ++i) constants_[i] = block.constants[i];
    PLEAT_UNROLL
    for (int i = 0; i < inputs; ++i) steps_[i] = block.inputs[i].column_step;
  }

  PLEAT_INLINE static Addresses start_of(const Block& block, int64_t row, int64_t column) {
    Addresses start;
    PLEAT_UNROLL
    for (int i = 0; i < inputs; ++i) {
      start[i] = block.inputs[i].data + row * block.inputs[i].row_step + column * block.inputs[i].column_step;
    }
    return start;
  }

  /// Moves addresses along their row.
  PLEAT_INLINE void advance(Addresses& addresses, int64_t columns) const {
    PLEAT_UNROLL
    for (int i = 0; i < inputs; ++i) addresses[i] += columns * steps_[i];
  }

  /// The formula's value at `start`, or `offsets` bytes further if there are any.
  PLEAT_INLINE auto evaluate(const Addresses& start, auto offsets) {
    PLEAT_UNROLL
    for (int i = 0; i < inputs; ++i) {
      at_[i] = start[i];
      if constexpr (std::is_pointer_v<decltype(offsets)>) at_[i] += i == Steady ? 0 : offsets[i];
    }
    return Formula::template evaluate<0, Constants - Formula::constants>(*this);
  }

  template <class T, int I>
  PLEAT_INLINE Value<T, Simd> input() const {
    return {std::in_place, Simd::load<T>(at_[I])};
  }
  template <class T, int C>
  PLEAT_INLINE Value<T, Simd> constant() const {
    return {std::in_place, Simd::splat(from_word<Compute<T>>(constants_[C]))};
  }
  template <class F, int C>
  PLEAT_INLINE const F& function() const {
    return *from_word<const F*>(constants_[C]);
  }

 private:
  std::array<Word, Constants> constants_;
  std::array<int64_t, inputs> steps_;
  Addresses at_;
};

/// Calls `use` for each vector of a row, and `move` with the columns to the next. The last overlaps the one before it.
PLEAT_INLINE void for_each_vector(int64_t columns, const auto& use, const auto& move) {
  while (true) {
    for (; columns >= lanes; columns -= lanes) {
      use();
      move(lanes);
    }
    if (columns == 0) return;
    move(std::exchange(columns, lanes) - lanes);
  }
}

/// Each vector is stored one round late, so the output may be an input too.
template <class Formula>
[[gnu::flatten]] void map_rows(const Block& block) {
  using T = typename Formula::value_type;
  Prefetcher prefetcher;
  Registers<Formula, Formula::constants> registers(block);
  std::array<std::byte, lanes * sizeof(T)> nowhere;
  std::byte* destination = nowhere.data();
  auto pending = Simd::splat(Compute<T>{0});
  for (int64_t row = 0; row < block.rows; ++row) {
    auto inputs = registers.start_of(block, row, 0);
    std::byte* output = block.output + row * block.output_row_step;
    prefetcher.refill();
    for_each_vector(
        block.columns,
        [&] {
          prefetcher.step();
          const auto value = registers.evaluate(inputs, nullptr).raw;
          Simd::store<T>(std::exchange(destination, output), pending);
          pending = value;
        },
        [&](int64_t columns) {
          registers.advance(inputs, columns);
          output += columns * int64_t{sizeof(T)};
        });
  }
  Simd::store<T>(destination, pending);
}

/// Four totals grow side by side, which hides the latency of `Op`: those of four rows, or of the quarters of one.
/// With `Shares`, all four read the same elements of the last input, as they do of a filter's weights.
template <class Op, class Formula, bool Shares>
[[gnu::flatten]] void reduce_slots(const Block& block) {
  using T = typename Formula::value_type;
  using Source =
      Registers<Formula, reduction_constants + Formula::constants, std::is_same_v<Op, op::SumAround> ? 1 : -1>;
  constexpr int slots = 4;
  // Starting from the first tap saves a step, but doubles the code.
  constexpr bool peel = Formula::cost <= 4 && !Stateful<Op>;
  Prefetcher prefetcher;
  Source registers(block);
  const Value<T, Simd> identity(from_word<T>(block.constants[0]));
  constexpr int stride = std::max(Source::inputs, 1);
  const int64_t* const offsets = block.tap_offsets;
  const int64_t* const end = offsets + block.taps * stride;
  const int64_t quarter = std::min(block.columns, ceil_div(block.columns, int64_t{slots} * lanes) * lanes);

  for (int64_t row = 0; row < block.rows;) {
    // The quarters of a row could not share an input that moves along it, so the last four rows overlap those before.
    if (Shares && block.inputs[1].column_step != 0) row = std::min(row, block.rows - slots);
    const bool whole_rows = block.rows - row >= slots;
    const int64_t columns = whole_rows ? block.columns : quarter;
    std::array<typename Source::Addresses, slots> start;
    std::array<std::byte*, slots> output;
    PLEAT_UNROLL
    for (int slot = 0; slot < slots; ++slot) {
      const int64_t own_row = whole_rows ? row + slot : row;
      const int64_t first = std::min(slot * columns, block.columns - columns);
      start[slot] = Source::start_of(block, own_row, first);
      if constexpr (Shares) start[slot].back() = start[0].back();
      output[slot] = block.output + own_row * block.output_row_step + first * sizeof(T);
    }
    const auto reduce = [&] {
      prefetcher.refill();
      prefetcher.step();
      std::array<Value<T, Simd>, slots> total;
      PLEAT_UNROLL
      for (int slot = 0; slot < slots; ++slot) total[slot] = peel ? registers.evaluate(start[slot], offsets) : identity;
      for (const int64_t* tap = offsets + (peel ? stride : 0); tap != end; tap += stride) {
        prefetcher.step();
        PLEAT_UNROLL
        for (int slot = 0; slot < slots; ++slot) {
          total[slot] = call<Op, T, 1>(registers, total[slot], registers.evaluate(start[slot], tap));
        }
      }
      PLEAT_UNROLL
      for (int slot = 0; slot < slots; ++slot) Simd::store<T>(output[slot], total[slot].raw);
    };
    for_each_vector(columns, reduce, [&](int64_t count) {
      PLEAT_UNROLL
      for (int slot = 0; slot < slots; ++slot) {
        registers.advance(start[slot], count);
        output[slot] += count * int64_t{sizeof(T)};
        if constexpr (Shares) start[slot].back() = start[0].back();
      }
    });
    row += whole_rows ? slots : 1;
  }
}

template <class Op, class Formula>
void reduce_rows(const Block& block) {
  if constexpr (Formula::inputs.size() == 2 && Formula::cost <= 4 && std::is_same_v<Op, op::Sum>) {
    const Block::Input& last = block.inputs[1];
    if (last.row_step == 0 && (last.column_step == 0 || block.rows >= 4)) return reduce_slots<Op, Formula, true>(block);
  }
  reduce_slots<Op, Formula, false>(block);
}

/// Calls a user's function, which takes plain numbers, once for each element.
template <class Op, class... Ts>
void map_elements(const Block& block) {
  using R = typename Op::template Result<void>;
  const auto& function = *from_word<const typename Op::Function*>(block.constants[0]);
  [&, block ]<size_t... I>(std::index_sequence<I...> /*inputs*/) {
    for (int64_t row = 0; row < block.rows; ++row) {
      R* output = reinterpret_cast<R*>(block.output + row * block.output_row_step);
      for (int64_t column = 0; column < block.columns; ++column) {
        output[column] = function(*reinterpret_cast<const Ts*>(block.inputs[I].data + row * block.inputs[I].row_step +
                                                               column * block.inputs[I].column_step)...);
      }
    }
  }
  (std::index_sequence_for<Ts...>{});
}

template <class Formula>
constexpr Kernel kernel_for(void (*run)(const Block&), int width, int (*trace)()) {
  return {run, width, dtype_of<typename Formula::value_type>, Formula::inputs, Formula::tokens, Formula::cost, trace};
}

template <class Formula>
inline constexpr Kernel map_kernel = kernel_for<Formula>(&map_rows<Formula>, lanes, &trace_map<Formula>);

template <class Op, class... Ts>
inline constexpr Kernel element_kernel = kernel_for<Apply<Op, void, Input<Ts>...>>(&map_elements<Op, Ts...>, 1,
                                                                                   &refuse_plain_function);

template <class Op, class T>
inline constexpr const Kernel* combine_kernel = &map_kernel<Apply<Op, T, Input<T>, Input<T>>>;

template <class Op, class Formula, class T>
constexpr decltype(Kernel::multiply) product_of() {
  if constexpr (std::derived_from<Op, op::Add> && std::is_same_v<Formula, Apply<op::Mul, T, Input<T>, Input<T>>> &&
                sizeof(T) >= 4) {
    return &multiply_panels<T>;
  } else {
    return nullptr;
  }
}

template <class T>
MomentKernels moment_kernels();

template <class Op, class T>
constexpr decltype(Kernel::moments) moments_of() {
  if constexpr (std::is_same_v<Op, op::SumAround>) return &moment_kernels<T>;
  return nullptr;
}

/// The operation that merges the partial results of `Op`.
template <class Op>
using Merging = std::conditional_t<std::is_same_v<Op, op::SumAround>, op::Sum, Op>;

template <class Op, class Formula, class T = typename Formula::value_type>
inline constexpr Kernel reduce_kernel{&reduce_rows<Op, Formula>,
                                      lanes,
                                      dtype_of<T>,
                                      Formula::inputs,
                                      Apply<Op, T, Formula>::tokens,
                                      Formula::cost + Op::cost,
                                      &trace_reduction<Op, Formula, reduction_constants>,
                                      &reduce_kernel<Merging<Op>, Input<T>>,
                                      combine_kernel<Merging<Op>, T>,
                                      product_of<Op, Formula, T>(),
                                      moments_of<Op, T>()};

template <class T>
MomentKernels moment_kernels() {
  return {{&reduce_kernel<op::SumAround, Distance<T>>, &reduce_kernel<op::SumAround, GroupDistance<T>>},
          {&reduce_kernel<op::SumAround, SquaredDistance<T>>, &reduce_kernel<op::SumAround, GroupSquaredDistance<T>>}};
}

}  // namespace pleat::detail
