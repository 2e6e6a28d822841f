// All that tensors and lazy expressions have in common.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <pleat/core/lease.hpp>
#include <pleat/engine/engine.hpp>
#include <pleat/expr/expression.hpp>
#include <pleat/ops/compare.hpp>
#include <pleat/ops/extremes.hpp>
#include <pleat/ops/fold.hpp>
#include <pleat/ops/movement.hpp>
#include <pleat/ops/statistics.hpp>
#include <pleat/ops/subscripts.hpp>
#include <pleat/ops/triangles.hpp>
#include <type_traits>
#include <vector>

namespace pleat::detail {

/// A contiguous tensor whose elements are not set.
template <class T, int Rank>
Tensor<T, Rank> allocate(const char* operation, const Shape<Rank>& shape, Device device) {
  check_shape(operation, shape);
  std::shared_ptr<Storage> storage = allocate_storage(product(shape) * int64_t{sizeof(T)}, device);
  T* data = reinterpret_cast<T*>(storage->data);
  return Trees::tensor(Leaf<T, Rank>{{shape}, to_shape<Rank>(row_major_strides(shape)), data, std::move(storage)});
}

/// Evaluates a tree into new memory, in row-major order.
template <class N>
void evaluate_into(const N& tree, typename N::value_type* data) {
  const Lease<Graph> graph;
  graph->store(tree.lower(*graph), data, row_major_strides(tree.shape));
  Engine::run(*graph);
}

template <class Self, class T, int Rank>
class Methods : public ElementwiseMethods<Self>,
                public MovementMethods<Self, Rank>,
                public SubscriptMethods<Self, Rank>,
                public FoldMethods<Self, T, Rank>,
                public TriangleMethods<Self, T, Rank>,
                public ComparisonMethods<Self>,
                public ExtremeMethods<Self, T, Rank>,
                public StatisticMethods<Self, T, Rank> {
 public:
  using value_type = T;
  static constexpr int rank = Rank;

  Shape<Rank> shape() const { return Trees::of(self()).shape; }
  int64_t size(Integer dim) const {
    static_assert(Rank > 0, "pleat: a tensor of rank 0 has no axis whose size could be asked");
    return shape()[wrap_axis("size", dim, shape())];
  }
  int64_t numel() const { return product(shape()); }
  static constexpr int dim() { return Rank; }
  Device device() const { return cpu; }

  /// The values as a tensor. A tensor gives itself.
  auto eval() const { return Tensor<typename Self::Stored, Rank>(self()); }

  /// The values as a new contiguous tensor.
  Tensor<T, Rank> clone() const {
    Tensor<T, Rank> result = allocate<T>("clone", shape(), device());
    evaluate_into(Trees::of(self()), result.data());
    return result;
  }

  /// The values as a contiguous tensor, which is a copy only if it has to be.
  auto contiguous() const {
    const auto stored = eval();
    return stored.is_contiguous() ? stored : decltype(stored)(stored.clone());
  }

  /// The values as a tensor on `device`.
  auto to(Device /*device*/) const { return eval(); }

  /// The one element.
  T item() const {
    if (numel() != 1) fail("item: shape ", shape(), " has ", numel(), " elements, not one");
    T value{};
    evaluate_into(Trees::of(self()), &value);
    return value;
  }

  /// The elements in row-major order.
  std::vector<T> to_vector() const {
    const auto stored = contiguous();
    return std::vector<T>(stored.data(), stored.data() + numel());
  }

  explicit operator bool() const requires(Rank == 0) { return item() != T{}; }

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }
};

}  // namespace pleat::detail
