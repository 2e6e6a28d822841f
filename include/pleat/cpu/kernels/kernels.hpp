// The kernels of formulas. Their loops see only whole vectors of adjacent elements, and no borders.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <pleat/core/dims.hpp>
#include <pleat/cpu/kernels/block.hpp>
#include <pleat/cpu/kernels/fold.hpp>
#include <pleat/cpu/kernels/gemm.hpp>
#include <pleat/cpu/kernels/map.hpp>
#include <pleat/cpu/kernels/moments.hpp>
#include <pleat/cpu/kernels/reduce.hpp>
#include <pleat/cpu/kernels/registers.hpp>
#include <pleat/scalar/formula.hpp>
#include <pleat/scalar/moments.hpp>
#include <pleat/scalar/simd.hpp>
#include <pleat/scalar/trace.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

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

/// The factor of a product of reals that is computed, if the other is a plain input.
template <class Formula>
struct ComputedFactor : std::type_identity<void> {};
template <std::floating_point T, class Op, class... Operands>
struct ComputedFactor<Apply<op::Mul, T, Apply<Op, T, Operands...>, Input<T>>>
    : std::type_identity<Apply<Op, T, Operands...>> {};
template <std::floating_point T, class Op, class... Operands>
struct ComputedFactor<Apply<op::Mul, T, Input<T>, Apply<Op, T, Operands...>>>
    : std::type_identity<Apply<Op, T, Operands...>> {};

template <class Op, class Formula>
constexpr std::array<const Kernel*, 2> factor_and_dot();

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
                                      .factor = factor_and_dot<Op, Formula>()[0],
                                      .dot = factor_and_dot<Op, Formula>()[1],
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

template <class Op, class Formula>
constexpr std::array<const Kernel*, 2> factor_and_dot() {
  using Factor = typename ComputedFactor<Formula>::type;
  using T = typename Formula::value_type;
  if constexpr (std::is_same_v<Op, op::Sum> && !std::is_void_v<Factor>) {
    if constexpr (std::is_same_v<typename Factor::value_type, T> && Factor::inputs.size() > 0)
      return {&map_kernel<Factor>, &reduce_kernel<Op, Apply<op::Mul, T, Input<T>, Input<T>>>};
  }
  return {};
}

template <class T>
MomentKernels moment_kernels() {
  return {{&reduce_kernel<op::SumAround, ElementDistance<T>>, &reduce_kernel<op::SumAround, GroupDistances<T>>},
          {&reduce_kernel<op::SumAround, ElementSquare<T>>, &reduce_kernel<op::SumAround, GroupSquares<T>>},
          {&moment_sweep_kernel<T, false, false>, &moment_sweep_kernel<T, true, false>},
          {&moment_sweep_kernel<T, false, true>, &moment_sweep_kernel<T, true, true>}};
}

}  // namespace pleat::PLEAT_DETAIL
