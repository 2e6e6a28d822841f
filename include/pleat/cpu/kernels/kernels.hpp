// The innermost loops, compiled for each formula. They see only whole vectors of adjacent elements, and no borders.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/core/dims.hpp>
#include <pleat/cpu/kernels/block.hpp>
#include <pleat/cpu/kernels/fold.hpp>
#include <pleat/cpu/kernels/gemm.hpp>
#include <pleat/cpu/kernels/prefetch.hpp>
#include <pleat/cpu/kernels/reduce.hpp>
#include <pleat/cpu/kernels/registers.hpp>
#include <pleat/scalar/formula.hpp>
#include <pleat/scalar/moments.hpp>
#include <pleat/scalar/simd.hpp>
#include <pleat/scalar/trace.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// Calls `use` for each vector of a row, and `move` with the columns to the next. The last overlaps the one before it.
template <int Width = lanes>
PLEAT_INLINE void for_each_vector(int64_t columns, const auto& use, const auto& move) {
  while (true) {
    for (; columns >= Width; columns -= Width) {
      use();
      move(Width);
    }
    if (columns == 0) return;
    move(std::exchange(columns, Width) - Width);
  }
}

inline bool has_aligned_output(const Block& block) {
  return (reinterpret_cast<intptr_t>(block.output) | block.output_row_step) % vector_bytes == 0 &&
         block.columns % lanes == 0;
}

/// A vector that may overlap the next is stored one round late, so the output may be an input too.
template <class Formula>
[[gnu::flatten]] void map_rows(const Block& block) {
  using T = typename Formula::value_type;
  using Machine = SimdFor<Formula>;
  Prefetcher prefetcher;
  Registers<Formula, Formula::constants> registers(block);
  std::array<std::byte, Machine::width * sizeof(T)> nowhere;
  std::byte* destination = nowhere.data();
  auto pending = Machine::splat(Compute<T>{0});
  [[maybe_unused]] const bool streams = block.streams && has_aligned_output(block);
  for (int64_t row = 0; row < block.rows; ++row) {
    auto inputs = registers.start_of(block, row);
    std::byte* output = block.output + row * block.output_row_step;
    prefetcher.refill();
    for_each_vector<Machine::width>(
        block.columns,
        [&]() PLEAT_INLINE_LAMBDA {
          prefetcher.step();
          const auto value = registers.evaluate(inputs).raw;
          if constexpr (sizeof(T) >= 4) {
            if (streams) return Simd::stream(output, value);
          }
          Machine::template store<T>(std::exchange(destination, output), pending);
          pending = value;
        },
        [&](int64_t columns) {
          registers.advance(inputs, columns);
          output += columns * int64_t{sizeof(T)};
        });
  }
  Machine::template store<T>(destination, pending);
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
constexpr Kernel kernel_for(Routine run, int width, int (*trace)(), Routine fold = nullptr) {
  return {.run = run,
          .width = width,
          .result = dtype_of<typename Formula::value_type>,
          .inputs = Formula::inputs,
          .tokens = Formula::tokens,
          .cost = Formula::cost,
          .trace = trace,
          .fold = fold,
          .lane = dtype_of<typename LaneOf<Formula>::type>};
}

/// The trace of a map, or with `Op` that of a reduction. A narrowed formula runs only on the CPU.
template <class Formula, class... Op>
constexpr decltype(Kernel::trace) trace_of() {
  if constexpr (IsNarrowed<Formula>) {
    return nullptr;
  } else if constexpr (sizeof...(Op) == 0) {
    return &trace_map<Formula>;
  } else {
    return &trace_reduction<Op..., Formula, reduction_constants>;
  }
}

template <class Formula>
inline constexpr Kernel map_kernel = kernel_for<Formula>(&map_rows<Formula>, SimdFor<Formula>::width,
                                                         trace_of<Formula>(), fold_of<Formula>());

template <class Op, class... Ts>
inline constexpr Kernel element_kernel = kernel_for<Apply<Op, void, Input<Ts>...>>(&map_elements<Op, Ts...>, 1,
                                                                                   &refuse_plain_function);

template <class Op, class T>
inline constexpr const Kernel* combine_kernel = &map_kernel<Apply<Op, T, Input<T>, Input<T>>>;

template <class Op, class Formula, class T>
constexpr Routine gemm_of() {
  if constexpr (std::derived_from<Op, op::Add> && std::is_same_v<Formula, Apply<op::Mul, T, Input<T>, Input<T>>> &&
                sizeof(T) >= 4) {
    return &multiply_panels<T>;
  } else {
    return nullptr;
  }
}

template <class T>
MomentKernels moment_kernels();

template <class Op, class Formula>
constexpr decltype(Kernel::moments) moments_of() {
  if constexpr (std::is_same_v<Op, op::SumAround>) {
    using T = TypeOf<Formula::inputs[0]>;
    static_assert(std::is_same_v<Formula, ElementDistance<T>> || std::is_same_v<Formula, ElementSquare<T>> ||
                      std::is_same_v<Formula, GroupDistances<T>> || std::is_same_v<Formula, GroupSquares<T>>,
                  "the planner knows the operands of these four formulas, and of no other");
    return &moment_kernels<T>;
  }
  return nullptr;
}

/// The operation that merges the partial results of `Op`.
template <class Op>
using Merging = std::conditional_t<std::derived_from<Op, op::Sum>, op::Sum, Op>;

/// A formula that works on the results of `Formula`. If that is narrowed, this has the lanes of those results.
template <class Formula, class Next, class T = typename Formula::value_type>
using After = std::conditional_t<IsNarrowed<Formula>, InLanes<std::conditional_t<Integral<T>, T, uint8_t>, Next>, Next>;

template <class Op, class Formula>
constexpr const Kernel* unnarrowed_of();

template <class Op, class Formula, class T = typename Formula::value_type>
inline constexpr Kernel reduce_kernel{.run = &reduce_rows<Op, Formula>,
                                      .width = SimdFor<Formula>::width,
                                      .result = dtype_of<T>,
                                      .inputs = Formula::inputs,
                                      .tokens = Apply<Op, T, Formula>::tokens,
                                      .cost = Formula::cost + Op::cost,
                                      .trace = trace_of<Formula, Op>(),
                                      .merge = &reduce_kernel<Merging<Op>, After<Formula, Input<T>>>,
                                      .combine = &map_kernel<After<Formula, Apply<Merging<Op>, T, Input<T>, Input<T>>>>,
                                      .gemm = gemm_of<Op, Formula, T>(),
                                      .moments = moments_of<Op, Formula>(),
                                      .every_other = takes_every_other<Op, Formula>(),
                                      .sliding = sliding_vectors<Op, Formula>(),
                                      .lane = dtype_of<typename LaneOf<Formula>::type>,
                                      .unnarrowed = unnarrowed_of<Op, Formula>()};

template <class Op, class Formula>
constexpr const Kernel* unnarrowed_of() {
  using Plain = Input<typename Formula::value_type>;
  if constexpr (SimdFor<Formula>::width > lanes && std::derived_from<Formula, Plain>) return &reduce_kernel<Op, Plain>;
  return nullptr;
}

template <class T>
MomentKernels moment_kernels() {
  return {{&reduce_kernel<op::SumAround, ElementDistance<T>>, &reduce_kernel<op::SumAround, GroupDistances<T>>},
          {&reduce_kernel<op::SumAround, ElementSquare<T>>, &reduce_kernel<op::SumAround, GroupSquares<T>>}};
}

}  // namespace pleat::PLEAT_DETAIL
