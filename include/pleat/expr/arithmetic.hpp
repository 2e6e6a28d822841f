// The primitives that compute. Their types decide where one stage ends and the next begins.
#pragma once

#include <algorithm>
#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/for_each.hpp>
#include <boost/hana/unpack.hpp>
#include <memory>
#include <pleat/cpu/kernels/narrowed.hpp>
#include <pleat/expr/nodes.hpp>
#include <pleat/scalar/formula.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL {

namespace hana = boost::hana;

/// Whether a node's arithmetic becomes part of a stage that has `Room` for so many inputs.
/// Otherwise the node is a stage of its own, which the planner can share or compute less often.
template <class N, int Room>
concept Fusible = N::cheap &&(std::ssize(N::Formula::inputs) <= Room);

template <class N, int Room>
struct FormulaOf : std::type_identity<Input<typename N::value_type>> {};
template <class N, int Room>
requires Fusible<N, Room>
struct FormulaOf<N, Room> : std::type_identity<typename N::Formula> {
};

/// Which inputs of `FormulaOf<N, Room>` may vary.
template <class N, int Room>
constexpr auto varying_inputs() {
  if constexpr (Fusible<N, Room> && N::varies != Varies::no) {
    return N::varying();
  } else {
    std::array<bool, FormulaOf<N, Room>::type::inputs.size()> all{};
    all.fill(N::varies != Varies::no);
    return all;
  }
}

template <class Formula, auto Varying, bool Sums, bool ResultKept>
struct FormulaRule;

/// Gives a map or a sum its rule, if one of the operands that `Varying` marks does vary.
template <class Formula, auto Varying, bool Sums>
void set_formula_rule(Graph& graph, int id, const Terms& terms) {
  if (graph.any_varies(terms.operands, Varying.data()))
    graph.set_rule(id, {&FormulaRule<Formula, Varying, Sums, !Sums>::apply});
}

/// What is a compile error where types show that an operand varies.
inline void refuse_variables(const Graph& graph, const Terms& terms, const bool* counted, const char* message) {
  if (graph.any_varies(terms.operands, counted)) fail<Error>(message);
}

/// Adds to `terms` what `FormulaOf<N, Room>` reads, in the order in which it does.
template <int Room, class N>
void collect_terms(const N& node, Graph& graph, Terms& terms) {
  if constexpr (Fusible<N, Room>) {
    node.collect(graph, terms);
  } else {
    terms.operands.push_back(node.lower(graph));
  }
}

/// One value everywhere. A C++ scalar is one of rank 0.
template <class T, int Rank>
struct Fill : NodeBase<T, Rank> {
  using Formula = Constant<T>;
  static constexpr bool cheap = true;
  Compute<T> value;

  void collect(Graph& /*graph*/, Terms& terms) const { terms.constants.push_back(to_word(value)); }
  int lower(Graph& graph) const {
    return graph.compute(map_kernel<Formula>, {.constants = {to_word(value)}}, this->shape, this->shape);
  }
};

struct NoState {};

/// A user's function, or nothing for one of pleat's own operations.
template <class Op>
struct StateOf : std::type_identity<NoState> {};
template <Stateful Op>
struct StateOf<Op> : std::type_identity<std::shared_ptr<const typename Op::Function>> {};

template <class Op>
Word state_word(const typename StateOf<Op>::type& state) {
  if constexpr (Stateful<Op>) return to_word(state.get());
  return 0;
}

/// Factors of one form are most likely one expression.
template <class Op, class... Formulas>
inline constexpr bool is_square = false;
template <class Factor>
inline constexpr bool is_square<op::Mul, Factor, Factor> = true;

/// The inputs that one of `Op`'s operands may bring into its formula. An operand that is squared or broadcast would be
/// computed several times over, so a long one gets no room, and is a stage.
template <class Op, class Operand, class... Operands>
constexpr int room_for() {
  constexpr int share = max_operands / int{sizeof...(Operands)};
  constexpr bool is_long = FormulaOf<Operand, share>::type::cost >= Op::costly - 1 && !Operand::has_small_integers;
  constexpr bool is_repeated =
      ((Operand::rank < Operands::rank) || ...) || is_square<Op, typename FormulaOf<Operands, share>::type...>;
  return Op::per_element || (is_long && is_repeated) ? -1 : share;
}

/// Whether a node is read as 64-bit integers, as coordinates are. Most processors are slow to make reals of those.
template <class N>
concept HoldsInt64 =
    std::is_same_v<typename N::value_type, int64_t> && !N::has_small_integers && !Fusible<N, max_operands>;

/// `Op` applied to broadcast children, which it meets as `T`.
template <class Op, class T, class... Children>
struct Map : NodeBase<typename Op::template Result<T>, std::max({Children::rank...}), Children...> {
  template <class Child>
  static constexpr int room = room_for<Op, Child, Children...>();
  using Formula = Apply<Op, T, typename FormulaOf<Children, room<Children>>::type...>;
  static constexpr bool is_slow_cast =
      std::is_same_v<Op, op::Cast<T>> && std::floating_point<T> && (HoldsInt64<Children> && ...);
  /// Narrowed, a division by a constant is a product.
  static constexpr bool cheap = (Op::cost < Op::costly && !is_slow_cast) ||
                                (Map::has_small_integers && NeedsConstant<Op, T> && Narrowing<Formula>::possible);

  hana::basic_tuple<Children...> children;
  bool may_fail = false;
  [[no_unique_address]] typename StateOf<Op>::type state{};

  static constexpr auto varying() { return concatenate(varying_inputs<Children, room<Children>>()...); }

  template <class... Others>
  Map<Op, T, Others...> with_children(Others... others) const {
    return {{this->shape, this->placement}, hana::basic_tuple<Others...>(std::move(others)...), may_fail, state};
  }

  void collect(Graph& graph, Terms& terms) const {
    graph.may_fail |= may_fail;
    if constexpr (Stateful<Op> && !Op::per_element)
      graph.may_fail |= can_fail<typename Children::value_type...>(*state);
    if constexpr (Stateful<Op>) terms.constants.push_back(state_word<Op>(state));
    hana::for_each(children, [&]<class Child>(const Child& child) { collect_terms<room<Child>>(child, graph, terms); });
  }

  int lower(Graph& graph) const {
    Terms terms;
    collect(graph, terms);
    if constexpr (Op::per_element) {
      if constexpr (Map::varies != Varies::no) {
        refuse_variables(graph, terms, varying().data(),
                         "map: a function with concrete parameter types has no gradient; write a generic lambda, or "
                         "use custom_vjp");
      }
      return graph.compute(element_kernel<Op, typename Children::value_type...>, terms, this->shape, this->shape);
    } else if constexpr (std::is_same_v<Formula, Apply<op::Cast<T>, T, Input<T>>>) {
      return static_cast<int>(terms.operands[0]);
    } else {
      const int id =
          graph.compute(narrowable_kernel_of<Map::has_small_integers, Formula>(), terms, this->shape, this->shape);
      if constexpr (Map::varies != Varies::no) set_formula_rule<Formula, varying(), false>(graph, id, terms);
      return id;
    }
  }

  void list_seals(Seals& found) const {
    hana::for_each(children, [&](const auto& child) { list_seals_of(child, found); });
  }
};

/// A tree with the same `FormulaOf<N, Room>`, and one node for each of that formula's inputs.
template <int Room, class N>
auto with_sealed_inputs(const N& node) {
  if constexpr (N::weight == 1) {
    return node;
  } else if constexpr (Fusible<N, Room>) {
    return hana::unpack(node.children, [&]<class... Children>(const Children&... children) {
      return node.with_children(with_sealed_inputs<N::template room<Children>>(children)...);
    });
  } else {
    return seal(node);
  }
}

/// The child combined by `Op` along the axes at which the shape is 1.
template <class Op, class Child>
struct Reduce : NodeBase<typename Child::value_type, Child::rank, Child> {
  static_assert(Child::varies != Varies::yes || std::derived_from<Op, op::Add>,
                "pleat: reduce with your own function has no gradient; give it one with custom_vjp, or use detach()");

  Child child;
  typename Child::value_type identity;
  [[no_unique_address]] typename StateOf<Op>::type state{};

  int lower(Graph& graph) const {
    graph.may_fail |= Op::may_throw;
    Terms terms{.constants = {to_word(identity), state_word<Op>(state)}};
    collect_terms<max_operands>(child, graph, terms);
    using Formula = typename FormulaOf<Child, max_operands>::type;
    constexpr bool narrows = Reduce::has_small_integers && !Floating<typename Child::value_type> &&
                             OneOf<Op, op::Sum, op::Maximum, op::Minimum>;
    const int id = graph.compute(narrowable_kernel_of<narrows, Formula, Op>(), terms, child.shape, this->shape);
    if constexpr (Reduce::varies != Varies::no) {
      constexpr auto varying = varying_inputs<Child, max_operands>();
      if constexpr (std::derived_from<Op, op::Add>) {
        set_formula_rule<Formula, varying, true>(graph, id, terms);
      } else {
        refuse_variables(graph, terms, varying.data(),
                         "reduce: your own function has no gradient; give it one with custom_vjp, or use detach()");
      }
    }
    return id;
  }
};

}  // namespace pleat::PLEAT_DETAIL
