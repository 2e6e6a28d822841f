// The short ways for expressions whose plans would take longer to find than to run. If all the tensors of a small
// elementwise one are laid out as the result is, it is one call of one kernel. A join of many small tensors is copies.
#pragma once

#include <algorithm>
#include <array>
#include <boost/hana/for_each.hpp>
#include <cstddef>
#include <cstdint>
#include <pleat/core/layout.hpp>
#include <pleat/engine/engine.hpp>
#include <pleat/expr/arithmetic.hpp>
#include <pleat/expr/lines.hpp>

namespace pleat::PLEAT_DETAIL {

/// Whether a tree is one formula of nothing but tensors and constants.
template <class N>
inline constexpr bool is_one_formula = false;
template <class T, int Rank>
inline constexpr bool is_one_formula<Fill<T, Rank>> = true;
template <class Op, class T, class... Children>
inline constexpr bool is_one_formula<Map<Op, T, Children...>> =
    !Stateful<Op> && ((is_leaf<Children> || (is_one_formula<Children> &&
                                             Fusible<Children, Map<Op, T, Children...>::template room<Children>>)) &&
                      ...);

template <class A, class B>
bool lie_apart(const A* first, int64_t first_count, const B* second, int64_t second_count) {
  const int64_t ahead = reinterpret_cast<intptr_t>(second) - reinterpret_cast<intptr_t>(first);
  return ahead >= first_count * int64_t{sizeof(A)} || -ahead >= second_count * int64_t{sizeof(B)};
}

template <class Root>
class DirectCall {
 public:
  /// Writes the tree's values to the CPU's memory in row-major order, or else does nothing and returns false.
  static bool run(const Root& tree, typename Root::value_type* data) {
    const int64_t count = product(tree.shape);
    if (count < lanes || count > Engine::most_direct_elements() || tree.placement.value_or(cpu) != cpu) return false;
    DirectCall call(count, reinterpret_cast<std::byte*>(data));
    call.add(tree);
    if (call.possible_) map_rows<typename Root::Formula>(call.block_);
    return call.possible_;
  }

 private:
  static constexpr int64_t result_size = sizeof(typename Root::value_type);

  DirectCall(int64_t count, std::byte* output) {
    block_.columns = count;
    block_.output = output;
    block_.constants = constants_.data();
  }

  template <class T, int Rank>
  void add(const Leaf<T, Rank>& leaf) {
    const auto* data = reinterpret_cast<const std::byte*>(leaf.data);
    const int64_t count = block_.columns;
    const bool apart = lie_apart(leaf.data, count, block_.output, count * result_size);
    possible_ = possible_ && (apart || (data == block_.output && sizeof(T) == result_size)) &&
                product(leaf.shape) == count && is_row_major(leaf.shape, leaf.strides);
    block_.plane_steps[inputs_] = 0;
    block_.inputs[inputs_++] = {data, 0, sizeof(T)};
  }

  template <class T, int Rank>
  void add(const Fill<T, Rank>& fill) {
    constants_[constants_used_++] = to_word(fill.value);
  }

  template <class Op, class T, class... Children>
  void add(const Map<Op, T, Children...>& map) {
    possible_ = possible_ && !map.may_fail;
    hana::for_each(map.children, [&](const auto& child) { add(child); });
  }

  Block block_;
  std::array<Word, Root::Formula::constants> constants_;
  int inputs_ = 0;
  int constants_used_ = 0;
  bool possible_ = true;
};

/// Returns whether the short way has written the tree to `data`.
template <class N>
bool ran_directly(const N& tree, typename N::value_type* data) {
  if constexpr (is_one_formula<N>) {
    return DirectCall<N>::run(tree, data);
  } else {
    return false;
  }
}

template <class T, int Rank>
bool ran_directly(const Join<Leaf<T, Rank>>& join, std::remove_const_t<T>* data) {
  const auto is_apart = [&](const Leaf<T, Rank>& part) {
    return lie_apart(part.data, product(part.shape), data, product(join.shape));
  };
  if (!join.is_quicker_copied() || !std::all_of(join.children->begin(), join.children->end(), is_apart)) return false;
  join.copy_to(data);
  return true;
}

}  // namespace pleat::PLEAT_DETAIL
