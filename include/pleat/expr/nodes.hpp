// The primitives that hold or move data. A node is plain data; `lower` adds it to a graph and returns its number there.
//
// `weight` counts the nodes in a tree's type, so that a tree can be sealed before it grows too large to compile.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <pleat/core/border.hpp>
#include <pleat/core/restriding.hpp>
#include <pleat/core/shape.hpp>
#include <pleat/core/storage.hpp>
#include <pleat/cpu/kernels/kernels.hpp>
#include <pleat/ir/graph.hpp>
#include <type_traits>

namespace pleat::detail {

template <class T, int Rank, class... Children>
struct NodeBase {
  using value_type = T;
  static constexpr int rank = Rank;
  static constexpr int weight = (Children::weight + ... + 1);
  /// Whether it depends on an argument of a function that is being differentiated.
  static constexpr bool varies = Floating<T> && (Children::varies || ...);
  Shape<Rank> shape;
  Placement placement{};
};

/// A tensor's memory. `T` may be const.
template <class T, int Rank>
struct Leaf : NodeBase<std::remove_const_t<T>, Rank> {
  Shape<Rank> strides;
  T* data = nullptr;
  std::shared_ptr<Storage> storage;

  int lower(Graph& graph) const { return graph.load(dtype_of<std::remove_const_t<T>>, data, this->shape, strides); }
};

/// 0, 1, 2 and so on.
struct Iota : NodeBase<int64_t, 1> {
  int lower(Graph& graph) const { return graph.add({Primitive::iota, DType::int64, DimsRef(shape)}); }
};

template <class Child, int Rank>
struct Restride : NodeBase<typename Child::value_type, Rank, Child> {
  Child child;
  std::array<Walk, Rank> walks;
  Shape<Child::rank> origin;

  int lower(Graph& graph) const {
    return graph.restride(child.lower(graph), {std::span<const Walk>(walks), DimsRef(origin)});
  }
};

template <class Child, int Rank>
struct Reshape : NodeBase<typename Child::value_type, Rank, Child> {
  Child child;

  int lower(Graph& graph) const { return graph.reshape(child.lower(graph), this->shape); }
};

/// The child, shifted by `before` and continued by `mode` to fill the shape.
template <class Child>
struct Pad : NodeBase<typename Child::value_type, Child::rank, Child> {
  Child child;
  Shape<Child::rank> before;
  PadMode mode;
  typename Child::value_type constant;

  int lower(Graph& graph) const { return graph.pad(child.lower(graph), this->shape, before, mode, to_word(constant)); }
};

template <class Child, class T = typename Child::value_type>
struct Fold : NodeBase<T, Child::rank - 1, Child> {
  Child child;
  Folding folding;

  int lower(Graph& graph) const {
    return graph.fold(child.lower(graph), this->shape, folding, &reduce_kernel<op::Sum, Input<T>>);
  }
};

/// Its child's values, as a constant.
template <class Child>
struct Detached : NodeBase<typename Child::value_type, Child::rank, Child> {
  static constexpr bool varies = false;
  Child child;

  int lower(Graph& graph) const { return graph.mark(Dims(1, child.lower(graph)), Graph::Mark::plain); }
};

template <class T>
struct StandInRule;

/// The values of one child with the gradient of the other, which is never computed.
template <class Values, class StandIn>
struct Substituted : NodeBase<typename Values::value_type, Values::rank, Values, StandIn> {
  Values values;
  StandIn stand_in;

  int lower(Graph& graph) const {
    const int id = graph.mark({values.lower(graph), stand_in.lower(graph)}, Graph::Mark::plain);
    graph.set_rule(id, {&StandInRule<typename Values::value_type>::apply});
    return id;
  }
};

/// Any tree, with its type forgotten. Copies share it, and it is lowered once.
struct Erased {
  std::shared_ptr<const void> tree;
  int (*lower_tree)(const void*, Graph&);

  int lower(Graph& graph) const {
    return graph.shared(tree.get(), [&] { return lower_tree(tree.get(), graph); });
  }
};

template <class T, int Rank, bool Varies>
struct Sealed : NodeBase<T, Rank>, Erased {
  static constexpr bool varies = Varies && Floating<T>;
};

/// A constant may pass for a tree that `Varies`, so that the two have one type.
template <bool Varies = false, class N>
Sealed<typename N::value_type, N::rank, Varies || N::varies> seal(const N& node) {
  const auto lower = [](const void* tree, Graph& graph) { return static_cast<const N*>(tree)->lower(graph); };
  return {{node.shape, node.placement}, {std::make_shared<const N>(node), lower}};
}

}  // namespace pleat::detail
