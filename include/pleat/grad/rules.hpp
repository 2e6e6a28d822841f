// The rules of the primitives that compute. A node registers its rule when it is lowered, if it varies.
#pragma once

#include <pleat/expr/lines.hpp>
#include <pleat/grad/backward.hpp>
#include <pleat/grad/partial.hpp>
#include <pleat/ir/access.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL {

template <class Product>
inline constexpr auto linear_tokens = [] {
  auto tokens = Product::tokens;
  tokens[0].is_linear = true;
  return tokens;
}();

/// The product that is the gradient of a product. As with any other gradient, a fold may take its factor out.
template <class Product>
inline constexpr Kernel scaling_kernel = [] {
  Kernel kernel = map_kernel<Product>;
  kernel.tokens = linear_tokens<Product>;
  return kernel;
}();

/// That product with weights that are known to be finite, so that a zero stays one, or a sum of such products. Either
/// has the constants of a sum.
template <class T, bool Summed = false, class Product = Apply<op::Mul, T, Input<T>, Input<T>>>
inline constexpr Kernel weighing_kernel = [] {
  Kernel kernel = Summed ? reduce_kernel<op::Sum, Product> : scaling_kernel<Product>;
  kernel.dot = &reduce_kernel<op::Sum, Product>;
  return kernel;
}();

/// The first operand of a formula, if the root has a costly derivative that several of that operand's inputs need, as
/// in `silu(x * w + b)`.
template <class F, auto Varying>
struct SharedOperand : std::type_identity<void> {};
template <class Op, class T, class First, class... Others, auto Varying>
requires(Op::cost >= Op::costly && !Stateful<Op>) struct SharedOperand<Apply<Op, T, First, Others...>, Varying> {
  static constexpr bool is_shared = []<int... I>(std::integer_sequence<int, I...> /*inputs*/) {
    constexpr auto own = (0 + ... + int{Varying[I]});
    if constexpr (own > 1 && own == std::count(Varying.begin(), Varying.end(), true)) {
      return !Path<Apply<Op, T, First, Others...>, first_operand>::reads_result;
    } else {
      return false;
    }
  }
  (std::make_integer_sequence<int, First::inputs.size()>{});
  using type = std::conditional_t<is_shared, First, void>;
};

/// A map of formula `F`, or a sum of one. `Varying` marks the inputs that may depend on a variable. The node has the
/// result of `F`, unless it sums it or `F` is only a part of its formula.
template <class F, auto Varying, bool Sums, bool ResultKept>
struct FormulaRule {
  static void apply(Backward& backward, int id, int g) {
    using First = typename SharedOperand<F, Varying>::type;
    if constexpr (!std::is_void_v<First> && ResultKept) {
      const int shared =
          compute<Partial<F, Path<F, first_operand>, true>>(backward.graph, id, g, terms_of(backward.graph, id));
      FormulaRule<First, Varying, false, false>::apply(backward, id, shared);
    } else {
      const Dims operands = pull_repeated(backward, id, g);
      [&]<int... I>(std::integer_sequence<int, I...>) { (pull<I>(backward, id, g, operands[I]), ...); }
      (std::make_integer_sequence<int, Varying.size()>{});
    }
  }

 private:
  using T = typename F::value_type;
  using Product = Apply<op::Mul, T, Input<T>, Input<T>>;

  static constexpr int64_t done = -1;

  /// Gives each node that makes up much of the inputs its whole gradient at once. Returns the operands that are left.
  static Dims pull_repeated(Backward& backward, int id, int g) {
    Dims operands = backward.graph.nodes[id].operands;
    using Ways = ChosenPaths<F, Varying>;
    if constexpr (Ways::is_worthwhile) {
      for (int i = 0; i < Ways::choices; ++i) {
        if (!Varying[i] || !backward.graph.varies(operands[i])) operands[i] = done;
      }
      const auto least = std::max<int64_t>(3, std::count(Varying.begin(), Varying.end(), true) / 3);
      for (const int64_t operand : operands) {
        if (operand == done || std::count(operands.begin(), operands.end(), operand) < least) continue;
        Terms own = terms_of(backward.graph, id);
        for (int i = 0; i < Ways::choices; ++i)
          own.constants.push_back(to_word<typename Ways::Gradient>(operands[i] == operand ? 1 : 0));
        backward.send(operand, compute<Partial<F, Ways, ResultKept>>(backward.graph, id, g, own));
        std::replace(operands.begin(), operands.end(), operand, done);
      }
    }
    return operands;
  }

  template <int I>
  static void pull(Backward& backward, int id, int g, int64_t operand) {
    if constexpr (Varying[I]) {
      if (operand != done && backward.graph.varies(operand)) backward.send(operand, gradient<I>(backward.graph, id, g));
    }
  }

  template <int I>
  static int gradient(Graph& graph, int id, int g) {
    const Node node = graph.nodes[id];
    using Way = Path<F, Path<F, I>::first_alike>;
    if constexpr (Way::passes_through) {
      return graph.restride(g, movement::expand("gradient", node.shape, node.domain));
    } else if constexpr (std::is_same_v<F, Product> && sizeof(T) >= 4) {
      // Left as one sum of products, this may be a matrix product too.
      const Dims kept = Adjoints::aligned(graph.nodes[node.operands[I]].shape, node.domain.size());
      const Dims factors{g, node.operands[1 - I]};
      constexpr int64_t most_terms = 12;  // A product of more gains nothing from becoming a filter.
      const bool may_filter = Sums && product(node.domain) / most_terms <= product(kept) &&
                              Engine::has_finite_elements(graph, factors[1], product(kept) / 64);
      if (kept != node.domain) {
        const Kernel& sum = may_filter ? weighing_kernel<T, true> : reduce_kernel<op::Sum, F>;
        return graph.compute(sum, {factors, {0, 0}}, node.domain, kept);
      }
      return may_filter ? graph.compute(weighing_kernel<T>, {factors, {0, 0}}, kept, kept)
                        : graph.compute(scaling_kernel<F>, {factors}, kept, kept);
    } else {
      Terms own = terms_of(graph, id);
      Path<F, I>::mirror(own.operands.begin(), own.constants.begin());
      return compute<Partial<F, Way, ResultKept>>(graph, id, g, own);
    }
  }

  /// What the formula reads.
  static Terms terms_of(const Graph& graph, int id) {
    const Node& node = graph.nodes[id];
    Terms terms{.operands = node.operands};
    for (int i = 0; i < F::constants; ++i)
      terms.constants.push_back(graph.constants[node.slot + (Sums ? reduction_constants : 0) + i]);
    return terms;
  }

  template <class P>
  static int compute(Graph& graph, int id, int g, const Terms& own) {
    Terms terms{{g}, own.constants};
    if (P::reads_result) terms.operands.push_back(id);
    for (int i = 0; i < std::ssize(F::inputs); ++i) {
      if (P::reads_input[i]) terms.operands.push_back(own.operands[i]);
    }
    const Dims domain = graph.nodes[id].domain;
    return graph.compute(map_kernel<P>, terms, domain, domain);
  }
};

template <class T>
struct AlongRule<Primitive::gather, T> {
  static void apply(Backward& backward, int id, int g) {
    Graph& graph = backward.graph;
    const Node node = graph.nodes[id];
    Dims shape = node.shape;
    shape[node.axis] = graph.nodes[node.operands[0]].shape[node.axis];
    if (picks_from_long_lines(graph, node)) return backward.send(node.operands[0], one_hot(graph, node, g, shape));
    const Dims source = graph.nodes[node.operands[0]].shape;
    backward.send(node.operands[0],
                  Composing::added_at(graph, g, static_cast<int>(node.operands[1]), node.axis, source));
  }

 private:
  /// Whether a gather takes one element of each of many long lines that are computed, as a loss takes those of labels.
  static bool picks_from_long_lines(const Graph& graph, const Node& gather) {
    const Dims& source = graph.nodes[gather.operands[0]].shape;
    const int64_t line = source[gather.axis];
    const bool takes_one_of_each = gather.shape[gather.axis] == 1 && product(source) == line * product(gather.shape);
    return takes_one_of_each && product(graph.nodes[gather.operands[1]].shape) > 1 && line >= 256 &&
           line <= highest<int32_t>() && !is_moved_load(graph, gather.operands[0]);
  }

  /// The gradient of such a gather as a map. Unlike a scatter, that can be computed in tiles of any shape.
  static int one_hot(Graph& graph, const Node& gather, int g, const Dims& shape) {
    using Narrowed = Apply<op::Cast<int32_t>, int32_t, Input<int64_t>>;
    using IsChosen = Apply<op::Eq, int32_t, Input<int32_t>, Input<int32_t>>;
    const auto narrowed = [&](int64_t id) {
      const Dims own = graph.nodes[id].shape;
      return graph.compute(map_kernel<Narrowed>, {{id}}, own, own);
    };
    Dims line(shape.size(), 1);
    line[gather.axis] = shape[gather.axis];
    const int places = graph.reshape(narrowed(graph.add({Primitive::iota, DType::int64, Dims{product(line)}})), line);
    return graph.compute(map_kernel<Apply<op::Where, T, IsChosen, Input<T>, Constant<T>>>,
                         {{places, narrowed(gather.operands[1]), g}, {0}}, shape, shape);
  }
};

/// As in PyTorch, an update gets its element's gradient even if a later one replaces it.
template <class T, bool Replaces>
struct ScatterRule {
  static void apply(Backward& backward, int id, int g) {
    Graph& graph = backward.graph;
    const Node node = graph.nodes[id];
    const int64_t index = node.operands[1];
    Dims updates = node.shape;
    updates[node.axis] = graph.nodes[index].shape[node.axis];
    backward.send(node.operands[2],
                  graph.along(Primitive::gather, node.axis, &gather_kernel<T>, {{g, index}, {0, 0}}, updates));
    if constexpr (Replaces) {
      const int zeros = graph.compute(map_kernel<Constant<T>>, {.constants = {0}}, updates, updates);
      g = graph.along(Primitive::scatter, node.axis, &scatter_kernel<T, Put>, {{g, index, zeros}, {0, 0}}, node.shape);
    }
    backward.send(node.operands[0], g);
  }
};

/// A scan that is linear in its last operand. The others are gains, which pass a total on from the step before, and so
/// pass a gradient on from the step after.
template <class T>
struct AlongRule<Primitive::scan, T> {
  static void apply(Backward& backward, int id, int g) {
    Graph& graph = backward.graph;
    const Node node = graph.nodes[id];
    const auto flipped = [&](int64_t own) {
      return graph.restride(static_cast<int>(own), movement::flip(graph.nodes[own].shape, Dims{node.axis}));
    };
    Terms terms{.constants = {graph.constants[node.slot]}};
    for (const int64_t gain : node.operands.first(node.operands.size() - 1)) {
      const Dims shape = graph.nodes[gain].shape;
      terms.operands.push_back(
          graph.pad(flipped(gain), shape, unit_step(shape.size(), node.axis), PadMode::constant, 0));
    }
    terms.operands.push_back(flipped(g));
    backward.send(node.operands.back(),
                  flipped(graph.along(Primitive::scan, node.axis, node.kernel, terms, node.shape)));
  }
};

template <class T>
struct StandInRule {
  static void apply(Backward& backward, int id, int g) { backward.send(backward.graph.nodes[id].operands[1], g); }
};

}  // namespace pleat::PLEAT_DETAIL
