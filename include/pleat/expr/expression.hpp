// The `Expression` concept, and the functions that make each primitive. All operations are built on these.
#pragma once

#include <algorithm>
#include <cstdint>
#include <pleat/core/device.hpp>
#include <pleat/expr/arithmetic.hpp>
#include <pleat/expr/nodes.hpp>
#include <pleat/scalar/elementwise.hpp>
#include <type_traits>
#include <vector>

namespace pleat {

template <class T, int Rank>
class Tensor;
template <class T, int Rank>
class Lazy;

namespace PLEAT_DETAIL {

template <class Root>
class LazyTree;

template <class E>
inline constexpr bool is_tensor = false;
template <class T, int Rank>
inline constexpr bool is_tensor<Tensor<T, Rank>> = true;

template <class E>
inline constexpr bool is_lazy = false;
template <class Root>
inline constexpr bool is_lazy<LazyTree<Root>> = true;
template <class T, int Rank>
inline constexpr bool is_lazy<Lazy<T, Rank>> = true;

}  // namespace PLEAT_DETAIL

/// A tensor, or a lazy tree of operations on tensors.
/// Each has `value_type`, `rank`, `shape()`, `size(dim)`, `numel()`, `device()`, and every operation as a method.
template <class E>
concept Expression = detail::is_tensor<std::remove_cvref_t<E>> || detail::is_lazy<std::remove_cvref_t<E>>;

namespace PLEAT_DETAIL {

template <class E>
concept ExpressionOrScalar = Expression<E> || Scalar<E>;

/// The way to an expression's tree, which users do not see.
struct Trees {
  static const auto& of(const Expression auto& x) { return x.tree(); }

  template <class N>
  static N&& take(LazyTree<N>&& x) {
    return std::move(x.root_);
  }

  template <class T, int Rank>
  static Tensor<T, Rank> tensor(Leaf<T, Rank> leaf) {
    return {std::in_place, std::move(leaf)};
  }
};

template <class E>
using TreeOf = typename E::Tree;

/// Whether an expression's type says that it depends on an argument of a function that is being differentiated.
template <class E>
concept Varying = (TreeOf<E>::varies == Varies::yes);

/// Whether it does, or holds a `Lazy` that might. An operation on such an expression has to provide its gradient.
template <class E>
concept MayVary = (TreeOf<E>::varies != Varies::no);

Placement placement_of(const Expression auto& x) { return Trees::of(x).placement; }

/// A tree of more nodes than this has parts of it sealed, so that `x = x * x + x` in a loop does not grow
/// exponentially.
inline constexpr int heaviest_tree = 48;

/// Whether a node's whole formula has to stay in its type, for the node that reads it to take over.
template <class N>
concept KeepsFormula = N::cheap &&(N::Formula::tokens.size() <= heaviest_tree);

/// The expression of a tree. A large one is sealed only where a stage ends anyway, or where one formula alone is too
/// long. So an operation becomes the same nodes of a graph however deep its operands are.
template <class Given, class N = std::remove_cvref_t<Given>>
auto lazy(Given&& node) {
  static_assert(N::rank <= max_rank, "pleat: the result would have more than 12 axes");
  if constexpr (N::weight <= heaviest_tree) {
    return LazyTree<N>(std::in_place, std::forward<Given>(node));
  } else if constexpr (KeepsFormula<N>) {
    return lazy(with_sealed_inputs<max_operands>(node));
  } else {
    return lazy(seal(node));
  }
}

/// An expression whose type says only its element type and rank, for a choice of tree that is made at run time.
template <Varies AtLeast = Varies::no, Expression E>
auto sealed(const E& x) {
  return lazy(seal<AtLeast>(Trees::of(x)));
}

/// A vector of expressions that have one element type and rank.
template <Expression... Es>
auto sealed_alike(const Es&... xs) {
  constexpr Varies varies = std::max({TreeOf<Es>::varies...});
  return std::vector{sealed<varies>(xs)...};
}

template <Expression E>
auto detached(const E& x) {
  if constexpr (MayVary<E>) {
    return lazy(Detached<TreeOf<E>>{{x.shape(), placement_of(x)}, Trees::of(x)});
  } else {
    return x;
  }
}

/// The constant `values`, with the gradient of `stand_in`, which has their shape and type.
template <Expression E, Expression StandIn>
auto with_gradient_of(const E& values, const StandIn& stand_in) {
  return lazy(Substituted<TreeOf<E>, TreeOf<StandIn>>{
      {values.shape(), placement_of(values)}, Trees::of(values), Trees::of(stand_in)});
}

/// The constant `values`, whose gradient `g` gives `x` the gradient `backward(g)`. It is defined in grad/custom.hpp.
template <Expression Values, Expression X, class Backward>
auto with_backward(const Values& values, const X& x, const Backward& backward);

template <int Rank>
Shape<Rank> shape_after(const Restriding& restriding) {
  Shape<Rank> shape;
  for (int axis = 0; axis < Rank; ++axis) shape[axis] = restriding.walks[axis].extent;
  return shape;
}

template <int Rank, class N>
Restride<N, Rank> restride_node(const char* operation, const N& child, const Restriding& restriding) {
  Restride<N, Rank> node{
      {shape_after<Rank>(restriding), child.placement}, child, {}, to_shape<N::rank>(restriding.origin)};
  check_shape(operation, node.shape);
  std::copy_n(restriding.walks.begin(), Rank, node.walks.begin());
  return node;
}

/// A view of a tensor, or a lazy node of a lazy one.
template <int Rank, Expression E>
auto restrided(const char* operation, const E& x, const Restriding& restriding) {
  static_assert(Rank <= max_rank, "pleat: the result would have more than 12 axes");
  const auto& tree = Trees::of(x);
  if constexpr (is_tensor<E>) {
    const Shape<Rank> shape = shape_after<Rank>(restriding);
    check_shape(operation, shape);
    const int64_t offset = product(shape) == 0 ? 0 : dot(restriding.origin, tree.strides);
    return Trees::tensor(
        Leaf<std::remove_pointer_t<decltype(tree.data)>, Rank>{{shape, tree.placement},
                                                               to_shape<Rank>(strides_after(restriding, tree.strides)),
                                                               tree.data + offset,
                                                               tree.storage});
  } else {
    return lazy(restride_node<Rank>(operation, tree, restriding));
  }
}

/// The same elements in row-major order, under a shape that is known to hold as many. It also ends a stage.
template <Expression E, int Rank>
auto reshaped(const E& x, const Shape<Rank>& shape) {
  return lazy(Reshape<TreeOf<E>, Rank>{{shape, placement_of(x)}, Trees::of(x)});
}

/// Makes `x` a stage of its own. Then it is not computed again for each element that it is broadcast to.
auto own_stage(const Expression auto& x) { return reshaped(x, x.shape()); }

template <Expression E>
auto padded(const char* operation, const E& x, const Shape<E::rank>& before, const Shape<E::rank>& shape, PadMode mode,
            typename E::value_type constant = {}) {
  check_shape(operation, shape);
  return lazy(Pad<TreeOf<E>>{{shape, placement_of(x)}, Trees::of(x), before, mode, constant});
}

template <class T, int Rank>
auto filled(const char* operation, T value, const Shape<Rank>& shape, Placement placement = {}) {
  check_shape(operation, shape);
  return lazy(Fill<T, Rank>{{shape, placement}, value});
}

/// Each element's place in row-major order.
template <int Rank>
auto numbered(const Shape<Rank>& shape) {
  return lazy(Reshape<Iota, Rank>{{shape}, {{Shape{product(shape)}}}});
}

/// The indices along an axis of `extent`, followed by `Trailing` axes of extent 1.
template <int Trailing = 0>
auto indices(int64_t extent) {
  auto shape = uniform_shape<1 + Trailing>(1);
  shape[0] = extent;
  return numbered(shape);
}

/// The map of `Op` over nodes, which must broadcast together.
template <class Op, class T, class... Children>
auto map_node(Children&&... children) {
  using Node = Map<Op, T, std::remove_cvref_t<Children>...>;
  auto shape = uniform_shape<Node::rank>(1);
  if (!(broadcast_into(shape, children.shape) && ...)) fail_to_broadcast(Op::name, {children.shape...});
  check_shape(Op::name, shape);
  return Node{{shape, common_placement(Op::name, {children.placement...})},
              decltype(Node::children)(std::forward<Children>(children)...)};
}

/// The tree of an operand that `Op` meets as `T`. A slow conversion comes first, and so before any broadcast.
template <class Op, class T, class Given, class A = std::remove_cvref_t<Given>>
decltype(auto) operand_node(Given&& operand) {
  if constexpr (Scalar<A>) {
    return Fill<T, 0>{{}, scalar_operand<Op, T>(operand)};
  } else if constexpr (std::floating_point<T> && HoldsInt64<TreeOf<A>> && !OneOf<Op, op::Cast<T>, Composite>) {
    return map_node<op::Cast<T>, T>(Trees::of(operand));
  } else if constexpr (std::is_same_v<Given, LazyTree<TreeOf<A>>>) {
    return Trees::take(std::forward<Given>(operand));
  } else {
    return Trees::of(operand);
  }
}

/// Whether an operand is a tensor of rank 0 that keeps its precision beside 16-bit floats `T`, as a C++ scalar does.
template <class A, class Op, class T>
concept StaysWide = Reduced16<T> && Op::wide_scalars && A::rank == 0 && !Reduced16<typename A::value_type>;

template <class Op, class... As>
requires(Expression<As> || ...) auto elementwise(Op /*op*/, As&&... operands) {
  using T = OperandType<Op, std::remove_cvref_t<As>...>;
  if constexpr ((StaysWide<std::remove_cvref_t<As>, Op, T> || ...)) {
    return lazy(map_node<op::Cast<T>, T>(map_node<Op, float>(operand_node<Op, float>(std::forward<As>(operands))...)));
  } else if constexpr (accepts<Op, std::remove_cvref_t<As>...>()) {
    constexpr bool ends_in_scalar = !Expression<std::tuple_element_t<sizeof...(As) - 1, std::tuple<As...>>>;
    auto node = map_node<Op, T>(operand_node<Op, T>(std::forward<As>(operands))...);
    if constexpr (Op::divides && !Floating<T>) {
      if constexpr (ends_in_scalar) op::checked_divisor(hana::at_c<1>(node.children).value);
      node.may_fail = !ends_in_scalar;
    }
    if constexpr (std::is_same_v<Op, op::Pow> && !Floating<T> && ends_in_scalar) {
      if (const auto exponent = static_cast<int64_t>(std::get<1>(std::tie(operands...))); exponent < 0)
        fail<Error>("pow: integers cannot be raised to the negative power ", exponent, "; cast them to float");
    }
    return lazy(std::move(node));
  } else {
    return filled("", T{}, Shape<0>{});
  }
}

/// `x` with elements of type `T`. Unlike `cast`, it adds no node if they already are.
template <class T, Expression E>
auto as(const E& x) {
  if constexpr (std::is_same_v<T, typename E::value_type>) {
    return x;
  } else {
    return cast<T>(x);
  }
}

/// `x` with 16-bit floats widened to `float`.
template <Expression E>
auto widened(const E& x) {
  using T = typename E::value_type;
  return as<std::conditional_t<Reduced16<T>, float, T>>(x);
}

/// A list as an expression of `Rank` axes that runs along `axis`.
template <int Rank>
auto along_axis(const Expression auto& list, int axis) {
  auto shape = uniform_shape<Rank>(1);
  shape[axis] = list.numel();
  return reshaped(list, shape);
}

/// `x` with `extents` along all axes but `axis`, where it has at least as many.
template <Expression E>
auto cropped(const char* operation, const E& x, const Shape<E::rank>& extents, int axis = -1) {
  Restriding restriding = movement::identity(x.shape());
  for (int other = 0; other < E::rank; ++other) {
    if (other == axis) continue;
    if (extents[other] > x.shape()[other]) {
      fail(operation, ": an index of shape ", extents, " is larger than shape ", x.shape(), " along axis ", other);
    }
    restriding.walks[other] = walk(extents[other], other);
  }
  return restrided<E::rank>(operation, x, restriding);
}

/// The result of an operation that ends an expression: a tensor, unless that could cut a gradient.
template <Expression E>
auto concluded(const E& x) {
  if constexpr (MayVary<E>) {
    return x;
  } else {
    return x.eval();
  }
}

/// The element type of a quotient of `T`.
template <class T>
using RealType = op::Real::OperandType<T>;

/// Combines the elements of `x` along the axes at which `kept` is 1.
template <class Op, Expression E>
auto reduced(const E& x, typename E::value_type identity, const Shape<E::rank>& kept,
             typename StateOf<Op>::type state = {}) {
  return lazy(Reduce<Op, TreeOf<E>>{{kept, placement_of(x)}, Trees::of(x), identity, std::move(state)});
}

}  // namespace PLEAT_DETAIL
}  // namespace pleat
