// Gradients of functions of expressions.
#pragma once

#include <memory>
#include <pleat/grad/rules.hpp>
#include <pleat/tensor/evaluate.hpp>
#include <pleat/tensor/generated.hpp>
#include <tuple>
#include <utility>
#include <vector>

namespace pleat {
namespace detail {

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

/// A tuple of the function's result and its gradients. `upstream_for` gives the result's own.
template <class... Variables>
auto differentiated(const auto& function, const auto& upstream_for, const Variables&... variables) {
  const auto result = [&] {
    const Differentiating scope;
    return function(variables...);
  }();
  using Result = std::remove_const_t<decltype(result)>;
  static_assert(Expression<Result>, "pleat: a function that is differentiated must return one expression");
  static_assert(Floating<typename Result::value_type>,
                "pleat: a function that is differentiated must give floating-point elements");
  const auto upstream = upstream_for(result);
  if (upstream.shape() != result.shape()) {
    fail("vjp: the upstream gradient has shape ", upstream.shape(), ", but the result has ", result.shape());
  }
  const Placement placement =
      common_placement("vjp", {placement_of(result), placement_of(upstream), placement_of(variables)...});
  const auto pass = std::make_shared<const Differentiation>(
      Differentiation{seal(Trees::of(result)),
                      seal(Trees::of(as<Compute<typename Result::value_type>>(upstream))),
                      {Trees::of(variables)...}});
  size_t next = 0;
  const auto gradient = [&]<class V>(const V& x) {
    using T = typename V::value_type;
    return as<T>(lazy(Gradient<Compute<T>, V::rank>{{x.shape(), placement}, pass, next++}));
  };
  return std::pair{result.detach(), std::tuple<decltype(gradient(variables))...>{gradient(variables)...}};
}

auto differentiated_loss(const auto& function, const Expression auto&... arguments) {
  const auto one = [](const auto& loss) {
    if (loss.numel() != 1)
      fail("grad: the function's result has shape ", loss.shape(), "; reduce it to one element, or use vjp");
    return ones_like(loss);
  };
  return differentiated(function, one, variable(arguments)...);
}

}  // namespace detail

/// A tuple of lazy gradients, one for each argument, given the gradient `upstream` of the function's result.
/// What the function captures is constant. Evaluate them together with `eval`, so that they share their work.
auto vjp(const auto& function, const Expression auto& upstream, const Expression auto&... arguments) {
  const auto given = [&](const auto& /*result*/) { return upstream; };
  return detail::differentiated(function, given, detail::variable(arguments)...).second;
}

/// A tuple of tensors: the gradients of a function whose result has one element.
auto grad(const auto& function, const Expression auto&... arguments) {
  return eval(detail::differentiated_loss(function, arguments...).second);
}

/// The same, after the function's result.
auto value_and_grad(const auto& function, const Expression auto&... arguments) {
  const auto [value, gradients] = detail::differentiated_loss(function, arguments...);
  return eval(std::tuple_cat(std::tuple{value}, gradients));
}

}  // namespace pleat
