// The kernels of plain sums, for what the planner and the backward pass add of their own.
#pragma once

#include <pleat/cpu/kernels/kernels.hpp>

namespace pleat::PLEAT_DETAIL {

/// The sum of `float`s or of `double`s.
inline const Kernel& real_sum_kernel(DType type) {
  return type == DType::float64 ? reduce_kernel<op::Sum, Input<double>> : reduce_kernel<op::Sum, Input<float>>;
}

template <class T>
const Kernel* addition_kernel(int64_t terms) {
  using Two = Apply<op::Add, T, Input<T>, Input<T>>;
  using Three = Apply<op::Add, T, Two, Input<T>>;
  using Four = Apply<op::Add, T, Three, Input<T>>;
  return terms == 2 ? &map_kernel<Two> : terms == 3 ? &map_kernel<Three> : terms == 4 ? &map_kernel<Four> : nullptr;
}

/// The map that adds two to four `float`s or `double`s from left to right, or null for another count.
inline const Kernel* addition_kernel(DType type, int64_t terms) {
  return type == DType::float64 ? addition_kernel<double>(terms) : addition_kernel<float>(terms);
}

/// The map that changes no `float` or `double`. Over reduced axes it is a sum that takes no constants.
inline const Kernel& real_identity_kernel(DType type) {
  return type == DType::float64 ? map_kernel<Input<double>> : map_kernel<Input<float>>;
}

/// The map that makes a 1 of the two constants of a sum, which are both 0.
template <class T>
inline constexpr const Kernel& unit_weight_kernel =
    map_kernel<Apply<op::Cast<T>, T, Apply<op::Eq, T, Constant<T>, Constant<T>>>>;

}  // namespace pleat::PLEAT_DETAIL
