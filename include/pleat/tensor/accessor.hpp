// Access to single elements with no checks, for loops that are written by hand.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <pleat/core/shape.hpp>
#include <pleat/expr/nodes.hpp>

namespace pleat {

/// What `Tensor::accessor` gives. It keeps the memory alive. The last axis is known to be adjacent, so the compiler can
/// vectorise a loop along it.
template <class T, int Rank>
class Accessor {
 public:
  explicit Accessor(const detail::Leaf<T, Rank>& leaf)
      : data_(leaf.data), strides_(leaf.strides), storage_(leaf.storage) {
    static_assert(Rank > 0, "pleat: a tensor of rank 0 has no accessor; use at()");
    if (leaf.strides.back() != 1 && leaf.shape.back() > 1 && detail::product(leaf.shape) > 0) {
      detail::fail("accessor: the last of the strides ", leaf.strides, " is not 1; use contiguous(), or at()");
    }
  }

  /// Each index must be from 0 to below its axis's extent. Nothing checks that.
  [[gnu::always_inline]] T& operator()(std::integral auto... indices) const {
    static_assert(sizeof...(indices) == Rank, "pleat: an accessor needs one index for each axis");
    int64_t offset = 0;
    int axis = 0;
    ((offset += static_cast<int64_t>(indices) * (axis == Rank - 1 ? 1 : strides_[axis]), ++axis), ...);
    return data_[offset];
  }

 private:
  T* data_;
  Shape<Rank> strides_;
  std::shared_ptr<detail::Storage> storage_;
};

}  // namespace pleat
