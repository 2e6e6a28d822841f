// The kernels of formulas that come from small integers, each with its forms in narrower lanes.
#pragma once

#include <array>
#include <cstdint>
#include <pleat/cpu/kernels/kernels.hpp>
#include <pleat/scalar/narrowing.hpp>
#include <tuple>
#include <type_traits>

namespace pleat::PLEAT_DETAIL {

/// A map's kernel, or with `Op` a reduction's.
template <class Formula, class... Op>
constexpr const Kernel& kernel_of() {
  if constexpr (sizeof...(Op) == 0) {
    return map_kernel<Formula>;
  } else {
    return reduce_kernel<std::tuple_element_t<0, std::tuple<Op...>>, Formula>;
  }
}

template <class Formula, class... Op>
inline constexpr auto narrowed_kernels = std::apply(
    []<class... Lane>(Lane... /*lanes*/) { return std::array{&kernel_of<Narrowed<Formula, Lane>, Op...>()...}; },
    lanes_for<Formula>());

template <class Formula, class... Op>
inline constexpr Kernel narrowable_kernel = [] {
  Kernel kernel = kernel_of<Formula, Op...>();
  kernel.narrowed = narrowed_kernels<Formula, Op...>;
  return kernel;
}();

/// The same, with its narrowed forms if they are `Wanted` and it has any.
template <bool Wanted, class Formula, class... Op>
constexpr const Kernel& narrowable_kernel_of() {
  if constexpr (Wanted) {
    if constexpr (std::tuple_size_v<decltype(lanes_for<Formula>())> != 0) return narrowable_kernel<Formula, Op...>;
  }
  return kernel_of<Formula, Op...>();
}

template <class From, class To>
inline constexpr Kernel conversion_kernel =
    kernel_for<Apply<op::Cast<To>, To, Input<From>>>(&map_rows<Apply<op::Cast<To>, To, Input<From>>>, lanes, nullptr);

/// The cast between two of the types from `uint16_t` to `int64_t`.
inline const Kernel* integer_conversion(DType from, DType to) {
  constexpr auto row = []<class From>(From /*tag*/) {
    return std::array{&conversion_kernel<From, uint16_t>, &conversion_kernel<From, int16_t>,
                      &conversion_kernel<From, int32_t>, &conversion_kernel<From, int64_t>};
  };
  constexpr std::array table{row(uint16_t{}), row(int16_t{}), row(int32_t{}), row(int64_t{})};
  constexpr int first = static_cast<int>(DType::uint16);
  return table[static_cast<int>(from) - first][static_cast<int>(to) - first];
}

}  // namespace pleat::PLEAT_DETAIL
