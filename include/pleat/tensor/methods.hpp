// All that tensors and lazy expressions have in common.
#pragma once

#include <cstdint>
#include <memory>
#include <pleat/core/lease.hpp>
#include <pleat/engine/engine.hpp>
#include <pleat/expr/expression.hpp>
#include <pleat/ops/compare.hpp>
#include <pleat/ops/extremes.hpp>
#include <pleat/ops/fold.hpp>
#include <pleat/ops/gaps.hpp>
#include <pleat/ops/indexing.hpp>
#include <pleat/ops/join.hpp>
#include <pleat/ops/movement.hpp>
#include <pleat/ops/order.hpp>
#include <pleat/ops/products.hpp>
#include <pleat/ops/quantiles.hpp>
#include <pleat/ops/scans.hpp>
#include <pleat/ops/scatters.hpp>
#include <pleat/ops/statistics.hpp>
#include <pleat/ops/subscripts.hpp>
#include <pleat/ops/triangles.hpp>
#include <pleat/tensor/direct.hpp>
#include <type_traits>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// A contiguous tensor whose elements are not set.
template <class T, int Rank>
Tensor<T, Rank> allocate(const char* operation, const Shape<Rank>& shape, Device device) {
  check_shape(operation, shape);
  std::shared_ptr<Storage> storage = allocate_storage(product(shape) * int64_t{sizeof(T)}, device);
  T* data = reinterpret_cast<T*>(storage->data);
  return Trees::tensor(
      Leaf<T, Rank>{{shape, device}, to_shape<Rank>(row_major_strides(shape)), data, std::move(storage)});
}

template <class N>
constexpr void check_storable() {
  static_assert(N::varies != Varies::yes,
                "pleat: storing a value that depends on a differentiated function's arguments would cut its gradient; "
                "keep it in an `auto`, or detach() it");
}

/// Evaluates a tree into new memory on `target`, in row-major order. It runs where its operands are.
template <class N>
void evaluate_into(const N& tree, typename N::value_type* data, Device target) {
  check_storable<N>();
  if (target.is_cpu() && ran_directly(tree, data)) return;
  const Device source = tree.placement.value_or(target);
  const int64_t size = product(tree.shape) * int64_t{sizeof(*data)};
  const std::shared_ptr<Storage> staged = source == target ? nullptr : allocate_storage(size, source);
  const Lease<Graph> graph;
  graph->placement = source;
  graph->store(tree.lower(*graph), staged ? static_cast<void*>(staged->data) : data, row_major_strides(tree.shape));
  Engine::run(*graph);
  if (staged) transfer(data, target, staged->data, source, size);
}

template <Expression E>
auto stored_copy(const E& x) {
  auto result = allocate<typename E::value_type>("clone", x.shape(), x.device());
  evaluate_into(Trees::of(x), result.data(), x.device());
  return result;
}

template <class Self, class T, int Rank>
class Methods : public ElementwiseMethods<Self>,
                public MovementMethods<Self, Rank>,
                public SubscriptMethods<Self, Rank>,
                public FoldMethods<Self, T, Rank>,
                public TriangleMethods<Self, T, Rank>,
                public ComparisonMethods<Self>,
                public ExtremeMethods<Self, T, Rank>,
                public StatisticMethods<Self, T, Rank>,
                public GapMethods<Self, T, Rank>,
                public QuantileMethods<Self, T, Rank>,
                public ScanMethods<Self, T, Rank>,
                public ProductMethods<Self, T, Rank>,
                public CuttingMethods<Self, Rank>,
                public IndexingMethods<Self, Rank>,
                public ScatteringMethods<Self, T, Rank>,
                public OrderMethods<Self, T, Rank> {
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
  Device device() const { return placement_of(self()).value_or(cpu); }

  /// The values as a tensor. A tensor gives itself.
  auto eval() const { return Tensor<typename Self::Stored, Rank>(self()); }

  /// The same values, through which no gradient passes.
  auto detach() const { return detached(self()); }

  /// The values as a new contiguous tensor. Inside a differentiated function, this and `contiguous` stay lazy.
  auto clone() const {
    if constexpr (Varying<Self>) {
      return self();
    } else {
      return stored_copy(self());
    }
  }

  /// The values as a contiguous tensor, which is a copy only if it has to be.
  auto contiguous() const {
    if constexpr (Varying<Self>) {
      return self();
    } else {
      const auto stored = eval();
      return stored.is_contiguous() ? stored : decltype(stored)(stored.clone());
    }
  }

  /// The values as a tensor on `device`.
  auto to(Device target) const {
    using Result = decltype(eval());
    if (target == device()) return eval();
    const Tensor<T, Rank> result = allocate<T>("to", shape(), target);
    if constexpr (is_tensor<Self>) {
      if (self().is_contiguous()) {
        transfer(result.data(), target, self().data(), device(), numel() * int64_t{sizeof(T)});
        return Result(result);
      }
    }
    evaluate_into(Trees::of(self()), result.data(), target);
    return Result(result);
  }

  /// The one element.
  T item() const {
    if (numel() != 1) fail("item: shape ", shape(), " has ", numel(), " elements, not one");
    T value{};
    evaluate_into(Trees::of(self()), &value, cpu);
    return value;
  }

  /// The elements in row-major order.
  std::vector<T> to_vector() const {
    const auto stored = to(cpu).contiguous();
    return std::vector<T>(stored.data(), stored.data() + numel());
  }

  explicit operator bool() const requires(Rank == 0) { return item() != T{}; }

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }
};

}  // namespace pleat::PLEAT_DETAIL
