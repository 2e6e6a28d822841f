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
#include <utility>

namespace pleat::PLEAT_DETAIL {

/// Whether a tree depends on a variable: an argument of a function that is being differentiated. A `Lazy` hides that.
enum class Varies : uint8_t { no, maybe, yes };

template <class T, int Rank, class... Children>
struct NodeBase {
  using value_type = T;
  static constexpr int rank = Rank;
  static constexpr int weight = (Children::weight + ... + 1);
  static constexpr bool has_seals = (Children::has_seals || ...);
  /// Whether it comes from integers of 8 or 16 bits. Only such trees pay for the compiling of narrowed kernels.
  static constexpr bool has_small_integers = (Children::has_small_integers || ... || (Integral<T> && sizeof(T) <= 2));
  static constexpr Varies varies = !Floating<T>                                   ? Varies::no
                                   : ((Children::varies == Varies::yes) || ...)   ? Varies::yes
                                   : ((Children::varies == Varies::maybe) || ...) ? Varies::maybe
                                                                                  : Varies::no;
  Shape<Rank> shape;
  Placement placement{};
};

/// Appends the seals that are leaves of a tree. A node that has not just one `child` lists its own.
template <class N>
void list_seals_of(const N& node, Seals& found) {
  if constexpr (N::has_seals && requires { node.child; }) {
    list_seals_of(node.child, found);
  } else if constexpr (N::has_seals) {
    node.list_seals(found);
  }
}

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
  static constexpr Varies varies = Varies::no;
  Child child;

  int lower(Graph& graph) const { return graph.detach(child.lower(graph)); }
};

/// Its child's values, which the planner has to store.
template <class Child>
struct Materialized : NodeBase<typename Child::value_type, Child::rank, Child> {
  Child child;

  int lower(Graph& graph) const { return graph.materialize(child.lower(graph)); }
};

template <class T>
struct StandInRule;

/// The values of one child with the gradient of the other, which is never computed. Lowering the first must meet a
/// variable if the second has any.
template <class Values, class StandIn>
struct Substituted : NodeBase<typename Values::value_type, Values::rank, Values, StandIn> {
  Values values;
  StandIn stand_in;

  int lower(Graph& graph) const {
    const int plain = values.lower(graph);
    const int slopes = graph.has_variables() ? stand_in.lower(graph) : plain;
    if (!graph.varies(slopes)) return plain;
    const int id = graph.mark({plain, slopes}, Graph::Mark::plain);
    graph.set_rule(id, {&StandInRule<typename Values::value_type>::apply});
    return id;
  }

  void list_seals(Seals& found) const {
    list_seals_of(values, found);
    list_seals_of(stand_in, found);
  }
};

/// Any tree, with its type forgotten. Copies share it, and it is lowered once.
struct Erased {
  std::shared_ptr<const Seal> seal;

  Erased() = default;
  explicit Erased(std::shared_ptr<const Seal> its_seal) : seal(std::move(its_seal)) {}
  Erased(const Erased&) = default;
  Erased(Erased&&) noexcept = default;
  Erased& operator=(const Erased&) = default;
  Erased& operator=(Erased&&) noexcept = default;
  ~Erased() {
    if (seal.use_count() == 1) Seal::destroy(std::move(seal));
  }

  int lower(Graph& graph) const { return graph.open(*seal); }
  void list_seals(Seals& found) const { found.push_back(seal.get()); }
};

template <class N>
struct SealOf : Seal {
  N tree;

  explicit SealOf(const N& node) : Seal{&lower_tree, &list_in_tree}, tree(node) {}  // NOLINT(modernize-pass-by-value)

  static int lower_tree(const Seal& self, Graph& graph) { return static_cast<const SealOf&>(self).tree.lower(graph); }
  static void list_in_tree(const Seal& self, Seals& found) {
    list_seals_of(static_cast<const SealOf&>(self).tree, found);
  }
};

template <class N>
Erased erased(const N& node) {
  if constexpr (std::is_base_of_v<Erased, N>) {
    return node;
  } else {
    return Erased(std::make_shared<const SealOf<N>>(node));
  }
}

template <class T, int Rank, Varies How>
struct Sealed : NodeBase<T, Rank>, Erased {
  static constexpr bool has_seals = true;
  static constexpr Varies varies = Floating<T> ? How : Varies::no;
};

/// A tree may pass for one that varies more, so that the two have one type.
template <Varies AtLeast = Varies::no, class N>
auto seal(const N& node) {
  constexpr Varies varies = AtLeast > N::varies ? AtLeast : N::varies;
  return Sealed<typename N::value_type, N::rank, varies>{{node.shape, node.placement}, erased(node)};
}

}  // namespace pleat::PLEAT_DETAIL
