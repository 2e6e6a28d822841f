// `nn::pad`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/core/border.hpp>
#include <pleat/tensor/tensor.hpp>

namespace pleat {
namespace PLEAT_DETAIL {

/// Refuses a border that is wider than its mode can make from `extent` elements.
inline void check_border(PadMode mode, int64_t amount, int axis, DimsRef shape) {
  const int64_t extent = shape[axis];
  const int64_t widest = mode == PadMode::constant || (mode == PadMode::replicate && extent > 0) ? max_elements
                         : mode == PadMode::reflect ? std::max<int64_t>(extent - 1, 0)
                                                    : extent;
  if (amount > widest) {
    fail("pad: a border of ", amount, " is too wide for axis ", axis, " of shape ", Dims(shape), "; this mode allows ",
         widest);
  }
}

template <Expression E, int Count>
auto pad_by(const E& x, const Shape<Count>& amounts, PadMode mode, typename E::value_type constant) {
  static_assert(Count % 2 == 0 && Count <= 2 * E::rank, "pleat: pad needs two amounts for each axis that it pads");
  const Shape<E::rank> old = x.shape();
  Shape<E::rank> before;
  Shape<E::rank> shape = old;
  for (int i = 0; i < Count; ++i) {
    const int axis = E::rank - 1 - i / 2;
    check_border(mode, amounts[i], axis, old);
    if (amounts[i] < -old[axis] || (i % 2 == 1 && std::min<int64_t>(before[axis], 0) + amounts[i] < -old[axis])) {
      fail("pad: amounts ", amounts, " crop more than axis ", axis, " of shape ", old, " has");
    }
    if (i % 2 == 0) before[axis] = amounts[i];
    shape[axis] += amounts[i];
  }
  return padded("pad", x, before, shape, mode, constant);
}

}  // namespace PLEAT_DETAIL

namespace nn {

/// Adds a constant border. The amounts come in pairs, before and after, starting at the last axis. Negative ones crop.
template <Expression E, int Count, detail::Scalar S = int>
auto pad(const E& x, const Shape<Count>& amounts, S value = 0) {
  return detail::pad_by(x, amounts, PadMode::constant, detail::fitted<typename E::value_type>("pad", value));
}

/// Adds a border that is made from the elements themselves.
template <Expression E, int Count, detail::Scalar S = int>
auto pad(const E& x, const Shape<Count>& amounts, PadMode mode, S value = 0) {
  // As in PyTorch, a circular border wraps around what is left after cropping.
  Shape<Count> crops;
  Shape<Count> rest = amounts;
  for (int i = 0; i < Count; ++i) {
    if (mode == PadMode::circular && amounts[i] < 0) std::swap(crops[i], rest[i]);
  }
  return detail::pad_by(pad(x, crops), rest, mode, detail::fitted<typename E::value_type>("pad", value));
}

template <Expression E, size_t Count>
auto pad(const E& x, detail::Braced<Count> amounts, const auto&... border) {
  return pad(x, detail::to_shape<Count>(amounts), border...);
}

}  // namespace nn
}  // namespace pleat
