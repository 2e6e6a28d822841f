// `Tensor`: the expression whose values are in memory.
#pragma once

#include <cstdint>
#include <optional>
#include <pleat/core/layout.hpp>
#include <pleat/expr/expression.hpp>
#include <pleat/ops/forward.hpp>
#include <pleat/tensor/accessor.hpp>
#include <pleat/tensor/elements.hpp>
#include <pleat/tensor/lazy_tree.hpp>
#include <pleat/tensor/methods.hpp>
#include <pleat/tensor/scatter.hpp>
#include <pleat/tensor/writes.hpp>
#include <type_traits>
#include <utility>

namespace pleat {
namespace PLEAT_DETAIL {

template <class E, class T, int Rank>
concept Unlike = Expression<E> &&(E::rank != Rank || !std::is_same_v<const typename E::value_type, const T>);

}  // namespace PLEAT_DETAIL

/// A shared handle on strided memory. A `const` handle still writes; a `Tensor<const T, Rank>` does not.
template <class T, int Rank>
class Tensor : public detail::Methods<Tensor<T, Rank>, std::remove_const_t<T>, Rank>,
               public detail::WriteMethods<Tensor<T, Rank>, T, Rank>,
               public detail::ScatterMethods<Tensor<T, Rank>, std::remove_const_t<T>, Rank> {
  static_assert(detail::Element<std::remove_const_t<T>>,
                "pleat: the element type must be float, double, Half, BFloat16, bool, int8_t, int16_t, int32_t, "
                "int64_t, uint8_t or uint16_t");
  static_assert(0 <= Rank && Rank <= max_rank, "pleat: a tensor's rank must be from 0 to 12");

 public:
  using Tree = detail::Leaf<T, Rank>;
  using Stored = T;

  /// An unset tensor, which throws if it is used.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;

  /// Evaluates an expression of this element type and rank.
  template <class N>
  requires(std::is_same_v<typename N::value_type, std::remove_const_t<T>>&& N::rank == Rank)
      Tensor(const detail::LazyTree<N>& expression)
      : Tensor(store(expression)) {}

  /// A read-only handle on a tensor.
  template <class Writable>
  requires(std::is_same_v<const Writable, T> && !std::is_const_v<Writable>) Tensor(const Tensor<Writable, Rank>& other)
      : leaf_{{other.leaf_.shape, other.leaf_.placement}, other.leaf_.strides, other.leaf_.data, other.leaf_.storage} {}

  /// On a named tensor, `=` rebinds the name, as in Python.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  void operator=(const detail::Unlike<T, Rank> auto&) & = delete;  // pleat: = needs the same rank and element type
  /// On a temporary view, as in `x(0) = 5`, it writes.
  // NOLINTNEXTLINE(misc-unconventional-assign-operator)
  const Tensor& operator=(const detail::ExpressionOrScalar auto& source) const&& { return this->copy_(source); }

  bool defined() const { return leaf_.storage != nullptr; }
  T* data() const { return tree().data; }
  /// In elements.
  Shape<Rank> strides() const { return tree().strides; }
  int64_t stride(detail::Integer dim) const {
    static_assert(Rank > 0, "pleat: a tensor of rank 0 has no strides");
    return strides()[detail::wrap_axis("stride", dim, leaf_.shape)];
  }
  bool is_contiguous() const { return detail::is_row_major(tree().shape, leaf_.strides); }

  /// A checked reference to one element. A negative index counts from the end.
  T& at(const detail::ListPart auto&... indices) const {
    static_assert(detail::length_of<decltype(indices)...> == Rank, "pleat: at() needs one index for each axis");
    const auto index = detail::list_of(indices...);
    T* element = on_cpu("at").data;
    for (int axis = 0; axis < Rank; ++axis) {
      element += detail::wrap_index("at", index[axis], axis, leaf_.shape) * leaf_.strides[axis];
    }
    return *element;
  }

  /// A function from indices to elements that checks nothing. The last axis must have a stride of 1.
  Accessor<T, Rank> accessor() const { return Accessor<T, Rank>(on_cpu("accessor")); }

  /// References to the elements, in row-major order.
  Elements<T, Rank> elements() const { return Elements<T, Rank>(on_cpu("elements")); }

  /// The same memory under another shape. Unlike `reshape`, it throws if the strides do not allow that.
  auto view(const detail::ListPart auto&... extents) const {
    const auto shape = detail::to_shape<detail::length_of<decltype(extents)...>>(
        detail::infer_extent("view", detail::list_of(extents...), this->numel(), leaf_.shape));
    const auto result = view_of(leaf_, shape);
    if (!result) {
      detail::fail("view: shape ", leaf_.shape, " with strides ", leaf_.strides, " cannot be seen as ", shape,
                   "; use reshape");
    }
    return *result;
  }
  PLEAT_BRACED_METHOD(view)

  /// Any window on the storage. `offset` counts elements from the storage's start, and defaults to this tensor's.
  template <int NewRank>
  Tensor<T, NewRank> as_strided(const Shape<NewRank>& shape, const std::type_identity_t<Shape<NewRank>>& strides,
                                std::optional<detail::Integer> offset = {}) const {
    T* start = reinterpret_cast<T*>(tree().storage->data);
    const int64_t first = offset.value_or(leaf_.data - start);
    detail::check_inside("as_strided", shape, strides, first, leaf_.storage->size / int64_t{sizeof(T)});
    return detail::Trees::tensor(
        detail::Leaf<T, NewRank>{{shape, leaf_.placement}, strides, start + first, leaf_.storage});
  }
  template <size_t NewRank>
  auto as_strided(detail::Braced<NewRank> shape, const Shape<int{NewRank}>& strides,
                  std::optional<detail::Integer> offset = {}) const {
    return as_strided(detail::to_shape<NewRank>(shape), strides, offset);
  }

 private:
  friend detail::Trees;
  template <class, int>
  friend class Tensor;

  Tensor(std::in_place_t /*tag*/, Tree leaf) : leaf_(std::move(leaf)) {}

  const Tree& tree() const {
    if (!defined()) detail::fail<Error>("the tensor is unset: it was default-constructed or moved from");
    return leaf_;
  }

  const Tree& on_cpu(const char* operation) const {
    if (!this->device().is_cpu())
      detail::fail<DeviceError>(operation, ": the tensor is on ", this->device(), "; use item() or to(cpu)");
    return leaf_;
  }

  template <class U, int From, int To>
  static std::optional<Tensor<U, To>> view_of(const detail::Leaf<U, From>& leaf, const Shape<To>& shape) {
    const auto strides = detail::reshaped_strides(leaf.shape, leaf.strides, shape);
    if (!strides) return std::nullopt;
    return detail::Trees::tensor(
        detail::Leaf<U, To>{{shape, leaf.placement}, detail::to_shape<To>(*strides), leaf.data, leaf.storage});
  }

  template <class N>
  static Tensor store(const detail::LazyTree<N>& expression) {
    using Reshaped = detail::ReshapedTensor<N>;
    if constexpr (Reshaped::value && std::is_convertible_v<typename Reshaped::Stored*, T*>) {
      const N& reshape = detail::Trees::of(expression);
      if (const auto shared = view_of(reshape.child, reshape.shape)) return *shared;
    }
    return detail::stored_copy(expression);
  }

  Tree leaf_{};
};

template <class N>
Tensor(const detail::LazyTree<N>&) -> Tensor<typename detail::LazyTree<N>::Stored, N::rank>;

PLEAT_FREE_FUNCTION(clone)
PLEAT_FREE_FUNCTION(detach)
PLEAT_FREE_FUNCTION(numel)
PLEAT_FREE_FUNCTION(as_strided)

template <Expression E, size_t Rank>
auto as_strided(const E& x, detail::Braced<Rank> shape, const Shape<int{Rank}>& strides, const auto&... offset) {
  return x.as_strided(shape, strides, offset...);
}

}  // namespace pleat
