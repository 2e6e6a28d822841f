// The type of every expression that is not a tensor, or the base of that type.
#pragma once

#include <pleat/expr/expression.hpp>
#include <pleat/tensor/methods.hpp>
#include <pleat/tensor/scatter.hpp>
#include <type_traits>
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// The tensor that a tree only reshapes, if that is all it does.
template <class N>
struct ReshapedTensor : std::false_type {
  using Stored = typename N::value_type;
};
template <class T, int From, int To>
struct ReshapedTensor<Reshape<Leaf<T, From>, To>> : std::true_type {
  using Stored = T;
};

template <class N>
concept Writable = requires(const N& node) {
  node.merged_shape;
};

/// The right side of `e = e + 1`, where `e` is an `auto`. The error comes from here and not from `LazyTree`, so that it
/// does not spell out the types of both trees.
struct OfAnotherType {
  OfAnotherType(const Operand&) = delete;  // pleat: an `auto` has one expression's type; declare it as a Tensor or Lazy
};

template <class Root>
class LazyTree : public Methods<LazyTree<Root>, typename Root::value_type, Root::rank> {
 public:
  using Tree = Root;
  /// The element type of the tensor that `eval()` gives. It is const if that may share a read-only tensor's memory.
  using Stored = typename ReshapedTensor<Root>::Stored;

  LazyTree(std::in_place_t /*tag*/, auto&& root) : root_(std::forward<decltype(root)>(root)) {}
  LazyTree(const LazyTree&) = default;
  LazyTree(LazyTree&&) noexcept = default;
  LazyTree& operator=(const LazyTree&) & = default;
  LazyTree& operator=(LazyTree&&) & noexcept = default;
  void operator=(OfAnotherType) & {}

  /// Inside a differentiated function, an argument stands for a tensor, and this is `reshape`.
  auto view(const ListPart auto&... extents) const {
    static_assert(Root::varies != Varies::no, "pleat: only a tensor has a view; use reshape");
    return this->reshape(extents...);
  }
  PLEAT_BRACED_METHOD(view)

  /// A subscript of a tensor writes into it. As in Python, `x(rows) += 1` adds once to a row that is named twice.
  void operator=(const auto& source) const&& requires Writable<Root> { write_through(root_, source); }
  void operator+=(const auto& other) const&& requires Writable<Root> {
    write_through(root_, in_place<LazyTree>(*this + other));
  }
  void operator-=(const auto& other) const&& requires Writable<Root> {
    write_through(root_, in_place<LazyTree>(*this - other));
  }
  void operator*=(const auto& other) const&& requires Writable<Root> {
    write_through(root_, in_place<LazyTree>(*this * other));
  }
  void operator/=(const auto& other) const&& requires Writable<Root> {
    write_through(root_, in_place<LazyTree>(*this / other));
  }

  // The compiler quotes the line of a deleted function, and so shows its comment.
  void operator=(const auto&) const&& = delete;  // pleat: a lazy expression cannot be written to; store it first
  void operator+=(const auto&) const& = delete;  // pleat: a lazy expression cannot be written to; store it first
  void operator-=(const auto&) const& = delete;  // pleat: a lazy expression cannot be written to; store it first
  void operator*=(const auto&) const& = delete;  // pleat: a lazy expression cannot be written to; store it first
  void operator/=(const auto&) const& = delete;  // pleat: a lazy expression cannot be written to; store it first
  void copy_(const auto&) const = delete;        // pleat: a lazy expression cannot be written to; store it first

 private:
  friend Trees;
  const Root& tree() const {
    if constexpr (std::is_base_of_v<Erased, Root>) {
      if (!root_.seal) fail<Error>("the Lazy is unset: it was default-constructed or moved from");
    }
    return root_;
  }

  Root root_;
};

}  // namespace pleat::PLEAT_DETAIL

namespace pleat {

// A chain such as `a * b + c` moves its tree along. A copy would count a reference to each tensor in it, which takes
// longer than the arithmetic of a small one.
#define PLEAT_OPERATOR(name, Op)                                                 \
  template <class N>                                                             \
  auto name(detail::LazyTree<N>&& a, const detail::ExpressionOrScalar auto& b) { \
    return elementwise(detail::op::Op{}, std::move(a), b);                       \
  }
PLEAT_OPERATOR(operator+, Add)
PLEAT_OPERATOR(operator-, Sub)
PLEAT_OPERATOR(operator*, Mul)
PLEAT_OPERATOR(operator/, Div)
#undef PLEAT_OPERATOR

}  // namespace pleat
