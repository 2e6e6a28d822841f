// Gradients of functions of expressions, and of structures of them.
#pragma once

#include <memory>
#include <pleat/grad/rules.hpp>
#include <pleat/grad/window_rule.hpp>
#include <pleat/structure/tree_map.hpp>
#include <pleat/tensor/generated.hpp>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace pleat {
namespace PLEAT_DETAIL {

/// An argument of a function that is being differentiated.
template <class Child>
struct Variable : NodeBase<typename Child::value_type, Child::rank> {
  static constexpr Varies varies = Varies::yes;
  Child child;

  int lower(Graph& graph) const { return graph.mark(Dims(1, child.lower(graph)), Graph::Mark::unique); }
};

/// One backward pass, which all of its gradients share.
struct Differentiation {
  Erased result;
  Erased upstream;
  std::vector<Erased> variables;

  int lower(Graph& graph, size_t variable) const {
    graph.shared(this, [&] {
      const int root = result.lower(graph);
      const Backward backward(graph, root, upstream.lower(graph));
      for (const Erased& each : variables) graph.shared(&each, [&] { return backward.gradient_of(each.lower(graph)); });
      return root;
    });
    return graph.shared(&variables[variable], [] { return Backward::none; });
  }
};

template <class T, int Rank>
struct Gradient : NodeBase<T, Rank> {
  std::shared_ptr<const Differentiation> pass;
  size_t variable;

  int lower(Graph& graph) const {
    const int id = pass->lower(graph, variable);
    return id != Backward::none ? id : Fill<T, Rank>{{this->shape}, 0}.lower(graph);
  }
};

/// Lives while a function is called on variables. Types do not tell the variables of nested calls apart.
class Differentiating {
 public:
  Differentiating() {
    if (std::exchange(active, true))
      fail<Error>("vjp: a gradient cannot be taken inside a function that is being differentiated");
  }
  Differentiating(const Differentiating&) = delete;
  Differentiating& operator=(const Differentiating&) = delete;
  ~Differentiating() { active = false; }

 private:
  static inline thread_local bool active = false;
};

template <Expression E>
auto variable(const E& x) {
  static_assert(Floating<typename E::value_type>,
                "pleat: only floating-point arguments have gradients; capture the others");
  static_assert(!Varying<E>, "pleat: a gradient cannot be taken inside a function that is being differentiated");
  return lazy(seal(Variable<TreeOf<E>>{{x.shape(), placement_of(x)}, Trees::of(x)}));
}

/// What the function is given for an argument. The buffers of a structure stay as they are.
template <class Argument>
auto with_variables(const Argument& argument) {
  static_assert(ExpressionOrStructure<Argument>,
                "pleat: an argument with a gradient is an expression, or a tuple, array or vector of such arguments, "
                "or a struct that names its fields with PLEAT_FIELDS");
  if constexpr (Expression<Argument>) {
    return variable(argument);
  } else {
    const auto vary = []<class E>(const KeyPath& path, const E& leaf) {
      if constexpr (Trainable<E>) {
        path.check_set(leaf);
        return variable(leaf);
      } else {
        return leaf;
      }
    };
    return map_leaves({"vjp"}, vary, argument);
  }
}

template <class Function, class... Variables>
auto call_on_variables(const Function& function, const std::tuple<Variables...>& variables) {
  static_assert(std::is_invocable_v<const Function&, const Variables&...>,
                "pleat: a function that is differentiated needs an `auto` parameter for each argument");
  const Differentiating scope;
  return std::apply(function, variables);
}

/// Adds the variable `x` to a backward pass, and returns its lazy gradient.
template <Expression E>
auto gradient_in(const std::shared_ptr<Differentiation>& pass, const E& x, Placement placement) {
  using T = typename E::value_type;
  pass->variables.push_back(Trees::of(x));
  return as<T>(lazy(Gradient<Compute<T>, E::rank>{{x.shape(), placement}, pass, pass->variables.size() - 1}));
}

/// The structure `variables` with a lazy gradient for each variable, and an unset tensor for each buffer.
auto gradients_from(Differentiation differentiation, Placement placement, const auto& variables) {
  const auto pass = std::make_shared<Differentiation>(std::move(differentiation));
  const auto enter = [&]<class E>(const KeyPath& /*path*/, const E& x) {
    if constexpr (Varying<E>) placement = common_placement("vjp", {placement, placement_of(x)});
  };
  for_each_leaf({"vjp"}, enter, variables);
  const auto gradient = [&]<class E>(const KeyPath& /*path*/, const E& x) {
    if constexpr (Varying<E>) {
      return gradient_in(pass, x, placement);
    } else {
      return decltype(x.eval())();
    }
  };
  return map_leaves({"vjp"}, gradient, variables);
}

void check_upstream(const Expression auto& upstream, const Expression auto& result) {
  if (upstream.shape() != result.shape()) {
    fail("vjp: the upstream gradient has shape ", upstream.shape(), ", but the result has ", result.shape());
  }
}

/// The lazy gradients of `variables`, given that of a `result` that was computed from them.
template <class Result>
auto pulled_back(const Result& result, const Expression auto& upstream, const auto& variables) {
  static_assert(Floating<typename Result::value_type>,
                "pleat: a function that is differentiated must give floating-point elements");
  check_upstream(upstream, result);
  return gradients_from(
      {seal(Trees::of(result)), seal(Trees::of(as<Compute<typename Result::value_type>>(upstream))), {}},
      common_placement("vjp", {placement_of(result), placement_of(upstream)}), variables);
}

/// A pair of lazy tuples: the function's results, of which the first is the loss, and the gradients of that.
auto differentiated_loss(const auto& function, const auto&... arguments) {
  const auto variables = std::make_tuple(with_variables(arguments)...);
  const auto results = [&] {
    auto given = call_on_variables(function, variables);
    if constexpr (is_instance<decltype(given), std::tuple> || is_instance<decltype(given), std::pair>) {
      return std::tuple_cat(std::move(given));
    } else {
      return std::make_tuple(std::move(given));
    }
  }();
  const auto& loss = std::get<0>(results);
  static_assert(Expression<decltype(loss)>,
                "pleat: a function that is differentiated must return an expression, or a tuple that begins with one");
  if (loss.numel() != 1)
    fail("grad: the function's result has shape ", loss.shape(), "; reduce it to one element, or use vjp");
  return std::pair{results, pulled_back(loss, ones_like(loss), variables)};
}

}  // namespace PLEAT_DETAIL

/// A tuple of lazy gradients, one for each argument, given the gradient `upstream` of the function's result.
/// What the function captures is constant. Evaluate them together with `eval`, so that they share their work.
/// An argument is an expression, or a structure of them; then so is its gradient.
auto vjp(const auto& function, const Expression auto& upstream, const auto&... arguments) {
  const auto variables = std::make_tuple(detail::with_variables(arguments)...);
  const auto result = detail::call_on_variables(function, variables);
  static_assert(Expression<decltype(result)>, "pleat: the function of vjp must return one expression");
  return detail::pulled_back(result, upstream, variables);
}

/// A tuple of the evaluated gradients of a function whose result has one element. The function may also return a
/// tuple of that loss and of other expressions or structures.
auto grad(const auto& function, const auto&... arguments) {
  return detail::evaluated_like(std::tie(arguments...), detail::differentiated_loss(function, arguments...).second);
}

/// The same, after each of the function's results. All come from one evaluation.
auto value_and_grad(const auto& function, const auto&... arguments) {
  const auto [results, gradients] = detail::differentiated_loss(function, arguments...);
  const auto detach = [](const detail::KeyPath& /*path*/, const auto& x) { return x.detach(); };
  const auto values = detail::map_leaves({"value_and_grad"}, detach, results);
  return detail::evaluated_like(std::tuple_cat(values, std::tie(arguments...)), std::tuple_cat(values, gradients));
}

}  // namespace pleat
