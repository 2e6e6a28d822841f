// `custom_vjp`: a function with a gradient of the user's own.
#pragma once

#include <algorithm>
#include <pleat/grad/backward.hpp>
#include <pleat/tensor/tensor.hpp>
#include <tuple>
#include <utility>

namespace pleat {
namespace PLEAT_DETAIL {

/// A node of a graph that is still being built. A backward function on plain tensors has it computed at once.
template <class T, int Rank>
struct Pending : NodeBase<T, Rank> {
  const Graph* owner;
  int id;

  int lower(Graph& graph) const {
    if (&graph == owner) return id;
    const auto storage = allocate_storage(product(this->shape) * int64_t{sizeof(T)}, owner->device());
    const Dims strides = row_major_strides(this->shape);
    Graph early = *owner;
    early.outputs.clear();
    early.store(id, storage->data, strides);
    Engine::run(early);
    graph.keep(storage);
    return graph.load(dtype_of<T>, storage->data, this->shape, strides);
  }
};

template <class Rule, Expression Result, Expression... Arguments>
struct WithRule : NodeBase<typename Result::value_type, Result::rank> {
  static constexpr bool has_seals = (TreeOf<Result>::has_seals || ... || TreeOf<Arguments>::has_seals);
  static constexpr Varies varies = std::max({TreeOf<Arguments>::varies...});
  Rule rule;
  Result result;
  std::tuple<Arguments...> arguments;

  int lower(Graph& graph) const {
    Dims operands{Trees::of(result).lower(graph)};
    std::apply([&](const auto&... xs) { (operands.push_back(Trees::of(xs).lower(graph)), ...); }, arguments);
    if (graph.varies(operands[0]))
      fail<Error>("custom_vjp: the forward function captures what is being differentiated; pass that as an argument");
    if (!Floating<typename Result::value_type> || !graph.any_varies(operands)) return static_cast<int>(operands[0]);
    const int id = graph.mark(operands, Graph::Mark::unique);
    graph.set_rule(id, {&apply, this});
    return id;
  }

  void list_seals(Seals& found) const {
    list_seals_of(Trees::of(result), found);
    std::apply([&](const auto&... xs) { (list_seals_of(Trees::of(xs), found), ...); }, arguments);
  }

 private:
  static void apply(Backward& backward, int id, int g) {
    const auto* self = static_cast<const WithRule*>(backward.graph.rule_of(id).context);
    self->pull(backward, id, g, std::index_sequence_for<Arguments...>{});
  }

  template <size_t... I>
  void pull(Backward& backward, int id, int g, std::index_sequence<I...> /*arguments*/) const {
    using T = typename Result::value_type;
    Graph& graph = backward.graph;
    const auto upstream =
        lazy(Pending<Compute<T>, Result::rank>{{this->shape, graph.placement}, &graph, graph.detach(g)});
    const auto gradients = rule(as<T>(upstream), detached(std::get<I>(arguments))...);
    static_assert(std::tuple_size_v<std::remove_const_t<decltype(gradients)>> == sizeof...(I),
                  "pleat: a backward function must return a tuple with one gradient for each argument");
    (send<I>(backward, id, std::get<I>(arguments), std::get<I>(gradients)), ...);
  }

  template <size_t I, class Argument>
  static void send(Backward& backward, int id, const Argument& argument, const auto& gradient) {
    if constexpr (MayVary<Argument>) {
      if (gradient.shape() != argument.shape()) {
        fail("custom_vjp: the gradient of argument ", I, " has shape ", gradient.shape(), ", not ", argument.shape());
      }
      const auto tree = seal(Trees::of(as<Compute<typename Argument::value_type>>(gradient)));
      backward.graph.keep(tree.seal);
      const int g = backward.graph.lower("custom_vjp", tree);
      backward.send(backward.graph.nodes[id].operands[1 + I], g);
    }
  }
};

}  // namespace PLEAT_DETAIL

/// A function that computes `forward(arguments...)`. Its gradients are the tuple `backward(upstream, arguments...)`.
/// Both may be generic, and then they are fused, or may take tensors.
template <class Forward, class Backward>
auto custom_vjp(Forward forward, Backward backward) {
  return [ forward = std::move(forward), backward = std::move(backward) ]<Expression... Es>(const Es&... arguments) {
    auto result = forward(detail::detached(arguments)...);
    static_assert(
        !detail::Varying<decltype(result)>,
        "pleat: custom_vjp's forward function captures what is being differentiated; pass that as an argument");
    if constexpr ((detail::MayVary<Es> || ...)) {
      const auto placement =
          detail::common_placement("custom_vjp", {detail::placement_of(result), detail::placement_of(arguments)...});
      return detail::lazy(detail::seal(detail::WithRule<Backward, decltype(result), Es...>{
          {result.shape(), placement}, backward, result, {arguments...}}));
    } else {
      return result;
    }
  };
}

namespace PLEAT_DETAIL {

template <Expression Values, Expression X, class Backward>
auto with_backward(const Values& values, const X& x, const Backward& backward) {
  return custom_vjp([&](const auto& /*x*/) { return values; },
                    [backward](const auto& g, const auto& /*x*/) { return std::tuple{backward(g)}; })(x);
}

}  // namespace PLEAT_DETAIL
}  // namespace pleat
