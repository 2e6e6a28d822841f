// The primitives that work along one axis. Their operands have one rank, and broadcast along the other axes.
#pragma once

#include <algorithm>
#include <array>
#include <boost/hana/at.hpp>
#include <cstdint>
#include <memory>
#include <pleat/core/layout.hpp>
#include <pleat/core/name.hpp>
#include <pleat/cpu/kernels/gather.hpp>
#include <pleat/cpu/kernels/scatter.hpp>
#include <pleat/cpu/kernels/sort.hpp>
#include <pleat/engine/engine.hpp>
#include <pleat/expr/expression.hpp>
#include <span>
#include <vector>

namespace pleat::PLEAT_DETAIL {

template <Primitive Which, class T>
struct AlongRule;
template <class T, bool Replaces>
struct ScatterRule;

template <Primitive Which, const Kernel* Code, int Rank, class... Children>
struct Along : NodeBase<TypeOf<Code->result>, Rank, Children...> {
  hana::basic_tuple<Children...> children;
  int axis;
  std::array<Word, 2> constants{};

  int lower(Graph& graph) const {
    Terms terms{.constants = std::span<const Word>(constants)};
    hana::for_each(children, [&](const auto& child) { terms.operands.push_back(child.lower(graph)); });
    const int id = Which == Primitive::gather ? Composing::gather(graph, Code, terms, axis, this->shape)
                                              : graph.along(Which, axis, Code, terms, this->shape);
    // A select, and a scatter that neither puts nor adds, are only given constants.
    using T = Compute<typename Along::value_type>;
    if constexpr (Along::varies != Varies::no && Which == Primitive::gather) {
      if (graph.varies(id)) graph.set_rule(id, {&AlongRule<Which, T>::apply});
    } else if constexpr (Along::varies != Varies::no && Which == Primitive::scatter) {
      if (graph.varies(id)) graph.set_rule(id, {&ScatterRule<T, Code->combine == nullptr>::apply});
    }
    return graph.reshape(id, this->shape);
  }

  void list_seals(Seals& found) const {
    hana::for_each(children, [&](const auto& child) { list_seals_of(child, found); });
  }
};

template <class N>
inline constexpr bool is_leaf = false;
template <class T, int Rank>
inline constexpr bool is_leaf<Leaf<T, Rank>> = true;

template <class Child>
struct Join : NodeBase<typename Child::value_type, Child::rank, Child> {
  std::shared_ptr<const std::vector<Child>> children;
  int axis;

  int lower(Graph& graph) const {
    if constexpr (is_leaf<Child>) {
      // Larger parts are better read where they are.
      if (is_quicker_copied(1024)) return graph.shared(children.get(), [&] { return load_copy(graph); });
    }
    std::vector<int64_t> parts;
    parts.reserve(children->size());
    for (const Child& child : *children) parts.push_back(child.lower(graph));
    return graph.join(parts, axis);
  }

  void list_seals(Seals& found) const {
    for (const Child& child : *children) list_seals_of(child, found);
  }

  /// Whether the parts are many plain tensors, of fewer elements than `limit` on average. A part takes as long to plan
  /// as some thousands of elements take to copy, or some hundreds of rows.
  bool is_quicker_copied(int64_t limit = max_elements) const {
    const int64_t count = product(this->shape);
    const int64_t parts = std::ssize(*children);
    const int64_t most = Engine::most_direct_elements();
    const auto is_plain = [](const Child& part) {
      return part.placement == cpu && is_row_major(part.shape, part.strides);
    };
    return parts > max_axes && count > 0 && count / parts < std::min(most, limit) && 32 * rows() < most &&
           std::all_of(children->begin(), children->end(), is_plain);
  }

  /// Writes such parts in row-major order.
  void copy_to(typename Child::value_type* data) const {
    const int64_t count = rows();
    const int64_t step = product(this->shape) / count;
    for (const Child& part : *children) {
      const int64_t row = product(part.shape) / count;
      for (int64_t i = 0; i < count; ++i) std::copy_n(part.data + i * row, row, data + i * step);
      data += row;
    }
  }

  int64_t rows() const { return product(DimsRef(this->shape).first(axis)); }

  int load_copy(Graph& graph) const {
    using T = typename Child::value_type;
    const auto storage = allocate_storage(product(this->shape) * int64_t{sizeof(T)}, cpu);
    graph.keep(storage);
    graph.keep(children);  // The graph knows the copy by their address.
    copy_to(reinterpret_cast<T*>(storage->data));
    return graph.load(dtype_of<T>, storage->data, this->shape, row_major_strides(this->shape));
  }
};

namespace op {

/// Passes an index on if it is in range. Its other operands are the lowest index and the extent.
template <Name Caller>
struct InRange : Operation {
  static constexpr const char* name = Caller.letters.data();
  static constexpr int cost = costly;
  template <class T, class V>
  PLEAT_INLINE static V apply(V index, V low, V extent) {
    const V checked = in_range(name, index, low, extent);
    return select(checked < V(0), checked + extent, checked);
  }
};

}  // namespace op

/// Whether a tree only converts bytes to a wider integer.
template <class N>
inline constexpr bool widens_bytes = false;
template <class To, class Bytes>
inline constexpr bool widens_bytes<Map<op::Cast<To>, To, Bytes>> =
    sizeof(To) > 1 && std::is_same_v<typename Bytes::value_type, uint8_t>;

/// Marks its child as a check, which a write may make before it touches its destination.
template <class Child>
struct Checked : NodeBase<int64_t, Child::rank, Child> {
  Child child;  // its children are the index, the lowest index and the extent

  int lower(Graph& graph) const {
    const auto& index = hana::at_c<0>(child.children);
    if constexpr (widens_bytes<std::decay_t<decltype(index)>>) {
      // No byte is beyond a table of 256.
      if (hana::at_c<2>(child.children).value > highest<uint8_t>())
        return map_node<op::Cast<int64_t>, int64_t>(hana::at_c<0>(index.children)).lower(graph);
    }
    return graph.checks.emplace_back(child.lower(graph));
  }
};

/// Indices into an axis of `extent`, as `int64_t`. One that is out of range is an `IndexError` when it is read.
template <Name Caller, Expression E>
auto checked_indices(const E& index, int64_t extent, bool negatives_wrap = false) {
  static_assert(kind_of(dtype_of<typename E::value_type>) == 1, "pleat: indices must have integer elements");
  auto node = map_node<op::InRange<Caller>, int64_t>(
      Trees::of(index), Fill<int64_t, 0>{{}, negatives_wrap ? -extent : 0}, Fill<int64_t, 0>{{}, extent});
  return lazy(Checked<decltype(node)>{{node.shape, node.placement}, std::move(node)});
}

/// A result of `extent` along `axis`.
template <Primitive Which, const Kernel* Code, Expression First, Expression... Rest>
auto along(const char* operation, int axis, int64_t extent, std::array<Word, 2> constants, const First& first,
           const Rest&... rest) {
  Shape<First::rank> shape = first.shape();
  [[maybe_unused]] const auto widen = [&](Shape<First::rank> other) {
    other[axis] = 1;
    broadcast_into(shape, other);
  };
  (widen(rest.shape()), ...);
  shape[axis] = extent;
  check_shape(operation, shape);
  return lazy(Along<Which, Code, First::rank, TreeOf<First>, TreeOf<Rest>...>{
      {shape, common_placement(operation, {placement_of(first), placement_of(rest)...})},
      hana::basic_tuple<TreeOf<First>, TreeOf<Rest>...>(Trees::of(first), Trees::of(rest)...),
      axis,
      constants});
}

/// `index` has been checked.
template <Expression E>
auto gathered(const char* operation, const E& x, int axis, const Expression auto& index) {
  return along<Primitive::gather, &gather_kernel<typename E::value_type>>(operation, axis, index.shape()[axis], {}, x,
                                                                          index);
}

/// `index` has been checked, and is as long as `source` along `axis`.
template <class Merge, Expression E>
auto scattered(const char* operation, const E& base, int axis, const Expression auto& index,
               const Expression auto& source) {
  return along<Primitive::scatter, &scatter_kernel<typename E::value_type, Merge>>(operation, axis, base.shape()[axis],
                                                                                   {}, base, index, source);
}

/// The indices of the elements that sorting along `axis` would put at `ranks`.
template <Expression E>
auto ranked(const E& x, int axis, bool descending, Range ranks) {
  return along<Primitive::sort, &sort_kernel<typename E::value_type>>("sort", axis, ranks.size(),
                                                                      {to_word(descending), to_word(ranks.begin)}, x);
}

}  // namespace pleat::PLEAT_DETAIL
