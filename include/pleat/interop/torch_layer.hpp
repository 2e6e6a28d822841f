// A generic lambda as a layer that PyTorch can call. PyTorch knows element types only at run time, so the lambda is
// compiled for each of them, and its results and gradients are computed into PyTorch's own memory.
#pragma once

#include <ATen/core/ivalue.h>

#include <array>
#include <functional>
#include <optional>
#include <pleat/interop/torch_tensor.hpp>
#include <pleat/pleat.hpp>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace pleat {

/// Stands among the ranks of a layer's arguments for one that has no gradient: a `Tensor` of integers or of `bool`, or
/// a plain number.
template <class T>
inline constexpr std::type_identity<T> argument{};

namespace PLEAT_DETAIL {

/// What a layer takes in one place. `boolean`, `integer` and `real` are plain numbers.
enum class ArgumentKind { variable, tensor, boolean, integer, real };

constexpr ArgumentKind argument_kind(int /*rank*/) { return ArgumentKind::variable; }

template <class T>
constexpr ArgumentKind argument_kind(std::type_identity<T> /*argument*/) {
  if constexpr (is_tensor<T>) {
    static_assert(!Floating<typename T::value_type>, "pleat: for a floating-point tensor, give just its rank");
    return ArgumentKind::tensor;
  } else {
    static_assert(std::is_arithmetic_v<T>, "pleat: an argument is a tensor or a plain number");
    return std::array{ArgumentKind::boolean, ArgumentKind::integer,
                      ArgumentKind::real}[kind_of(dtype_of<DefaultType<T>>)];
  }
}

using TorchArguments = c10::ArrayRef<c10::IValue>;

/// Gives the memory that a layer is to see for its tensor at `index`. Errors begin with `label`.
using TensorSource = std::function<Foreign(const std::string& label, size_t index)>;

/// An expression whose element type and rank are known only at run time.
struct AnyExpression {
  template <Expression E>
  explicit AnyExpression(const E& x)
      : tree(seal(Trees::of(x))),
        placement(placement_of(x)),
        shape(x.shape()),
        type(torch_type<typename E::value_type>) {}

  Erased tree;
  Placement placement;
  Dims shape;
  at::ScalarType type;
};

/// The root of a backward pass from several results. It sends each of them its own gradient, and has no other use.
struct JointResult : NodeBase<float, 0> {
  static constexpr Varies varies = Varies::yes;
  std::vector<std::pair<Erased, Erased>> results_and_gradients{};

  int lower(Graph& graph) const {
    int id = Fill<float, 0>{{}, 0}.lower(graph);
    for (const auto& [result, gradient] : results_and_gradients) {
      id = graph.mark({id, result.lower(graph), gradient.lower(graph)}, Graph::Mark::unique);
      graph.set_rule(id, {&distribute});
    }
    return id;
  }

 private:
  static void distribute(Backward& backward, int id, int g) {
    const Dims operands = backward.graph.nodes[id].operands;
    backward.send(operands[0], g);
    backward.send(operands[1], static_cast<int>(operands[2]));
  }
};

/// What autograd asks of a layer.
struct Differentiable {
  virtual ~Differentiable() = default;

  virtual std::vector<at::Tensor> forward(TorchArguments arguments) const = 0;
  /// The gradients of the arguments at the places `wanted`. `upstream` lacks the results that the loss does not use.
  virtual std::vector<at::Tensor> backward(TorchArguments arguments,
                                           const c10::List<std::optional<at::Tensor>>& upstream,
                                           at::IntArrayRef wanted) const = 0;
};

class TorchLayer : public Differentiable {
 public:
  explicit TorchLayer(std::string name) : name_(std::move(name)) {}

  /// The lazy results. They are of the tensors that `source` gives, and of the plain numbers among `arguments`.
  virtual std::vector<AnyExpression> results(TorchArguments arguments, const TensorSource& source) const = 0;

  std::vector<at::Tensor> forward(TorchArguments arguments) const final {
    const at::NoGradGuard no_grad;
    return evaluate(results(arguments, memory_of(arguments)), arguments);
  }

  std::vector<at::Tensor> backward(TorchArguments arguments, const c10::List<std::optional<at::Tensor>>& upstream,
                                   at::IntArrayRef wanted) const final {
    const at::NoGradGuard no_grad;
    const std::vector<std::optional<AnyExpression>> all = gradients(arguments, upstream);
    std::vector<AnyExpression> chosen;
    for (const int64_t index : wanted) chosen.push_back(all.at(index).value());
    return evaluate(chosen, arguments);
  }

 protected:
  /// A lazy gradient for each argument that has one.
  virtual std::vector<std::optional<AnyExpression>> gradients(
      TorchArguments arguments, const c10::List<std::optional<at::Tensor>>& upstream) const = 0;

  static TensorSource memory_of(TorchArguments arguments) {
    return [=](const std::string& label, size_t index) { return foreign_from(label, arguments[index].toTensor()); };
  }

  const std::string& name() const { return name_; }
  std::string label_of(size_t index) const { return name_ + ": argument " + std::to_string(index + 1); }

 private:
  /// Contiguous tensors beside the arguments, which autograd may keep, resize or add to.
  std::vector<at::Tensor> evaluate(const std::vector<AnyExpression>& expressions, TorchArguments arguments) const {
    const Lease<Graph> graph;
    for (const c10::IValue& given : arguments) {
      if (given.isTensor()) graph->place(name_.c_str(), foreign_from(name_, given.toTensor()).device);
    }
    std::vector<at::Tensor> tensors;
    for (const AnyExpression& x : expressions) {
      graph->place(name_.c_str(), x.placement);
      const at::IntArrayRef shape(x.shape.begin(), x.shape.end());
      const at::Tensor& tensor =
          tensors.emplace_back(at::empty(shape, at::device(torch_device(graph->device())).dtype(x.type)));
      graph->store(graph->detach(x.tree.lower(*graph)), tensor.data_ptr(), tensor.strides());
    }
    Engine::run(*graph);
    return tensors;
  }

  std::string name_;
};

/// The results of a layer as a tuple.
template <class Results>
auto tuple_of_results(const Results& results) {
  if constexpr (Expression<Results>) {
    return std::make_tuple(results);
  } else if constexpr (is_instance<Results, ValuesAndIndices>) {
    return std::make_tuple(results.values, results.indices);
  } else {
    static_assert(
        requires { std::tuple_size<Results>::value; },
        "pleat: a layer must return an expression, or a tuple, pair or array of them");
    return std::tuple_cat(results);
  }
}

/// `Function` with an argument for each of `Kinds`, which is a rank or an `argument`.
template <class Function, auto... Kinds>
class LambdaLayer final : public TorchLayer {
  template <class T, auto Kind>
  auto take(TorchArguments arguments, const TensorSource& source, size_t index) const {
    const std::string label = label_of(index);
    if constexpr (argument_kind(Kind) == ArgumentKind::variable) {
      return variable(adopt<T, Kind>(label.c_str(), source(label, index)));
    } else if constexpr (argument_kind(Kind) == ArgumentKind::tensor) {
      using Wanted = typename decltype(Kind)::type;
      return adopt<typename Wanted::Stored, Wanted::rank>(label.c_str(), source(label, index));
    } else {
      return arguments[index].toScalar().to<typename decltype(Kind)::type>();  // It throws if the number does not fit.
    }
  }

  /// What the function is called on, for floating-point elements of type `T`.
  template <class T>
  auto take_all(TorchArguments arguments, const TensorSource& source) const {
    return [&]<size_t... Index>(std::index_sequence<Index...>) {
      return std::tuple{take<T, Kinds>(arguments, source, Index)...};
    }
    (std::make_index_sequence<sizeof...(Kinds)>{});
  }

  /// The backward pass calls the function again, and must get the same values.
  auto call(const auto& taken) const {
    const uint64_t draws = common_detail::draws;
    auto results = tuple_of_results(call_on_variables(function_, taken));
    if (common_detail::draws != draws)
      fail<Error>(name(), ": a layer cannot draw random numbers; draw them in PyTorch, and pass them in");
    return results;
  }

 public:
  static constexpr std::array<ArgumentKind, sizeof...(Kinds)> kinds{argument_kind(Kinds)...};
  static_assert(((argument_kind(Kinds) <= ArgumentKind::tensor) || ...),
                "pleat: a layer needs the rank of each of its tensors, as in torch_function<4, 1>(f)");

  static constexpr size_t count_results() {
    using Taken = decltype(std::declval<LambdaLayer>().template take_all<float>({}, {}));
    return std::tuple_size_v<decltype(std::declval<LambdaLayer>().call(std::declval<Taken>()))>;
  }

  LambdaLayer(std::string name, Function function) : TorchLayer(std::move(name)), function_(std::move(function)) {}

  std::vector<AnyExpression> results(TorchArguments arguments, const TensorSource& source) const override {
    return with_element_type(arguments, [&]<class T>(T /*element*/) {
      const auto erase = [](const auto&... ys) { return std::vector{AnyExpression(ys)...}; };
      return std::apply(erase, call(take_all<T>(arguments, source)));
    });
  }

 private:
  std::vector<std::optional<AnyExpression>> gradients(
      TorchArguments arguments, const c10::List<std::optional<at::Tensor>>& upstream) const override {
    return with_element_type(arguments, [&]<class T>(T /*element*/) {
      const auto taken = take_all<T>(arguments, memory_of(arguments));
      const auto pass = std::make_shared<Differentiation>(
          Differentiation{seal(join_results(call(taken), upstream)), seal(Fill<float, 0>{{}, 1}), {}});
      const auto gradient = [&]<class X>(const X& x) -> std::optional<AnyExpression> {
        if constexpr (is_lazy<X>) {
          return AnyExpression(gradient_in(pass, x, placement_of(x)));
        } else {
          return std::nullopt;
        }
      };
      return std::apply([&](const auto&... xs) { return std::vector{gradient(xs)...}; }, taken);
    });
  }

  static JointResult join_results(const auto& results, const c10::List<std::optional<at::Tensor>>& upstream) {
    JointResult joint{};
    size_t index = 0;
    const auto add = [&]<class Y>(const Y& y) {
      using T = typename Y::value_type;
      const std::optional<at::Tensor> given = upstream.get(index++);
      if constexpr (Floating<T>) {
        if (!given) return;
        const auto dy = from_torch<T, Y::rank>(given->_is_zerotensor() ? given->clone() : given->resolve_neg());
        check_upstream(dy, y);
        joint.results_and_gradients.emplace_back(seal(Trees::of(y)), seal(Trees::of(as<Compute<T>>(dy))));
      }
    };
    std::apply([&](const auto&... ys) { (add(ys), ...); }, results);
    return joint;
  }

  /// Calls `action` with a value of the element type of the first floating-point tensor.
  auto with_element_type(TorchArguments arguments, const auto& action) const {
    constexpr size_t first = std::find(kinds.begin(), kinds.end(), ArgumentKind::variable) - kinds.begin();
    if constexpr (first == kinds.size()) {
      return action(float{});
    } else {
      switch (const at::ScalarType type = arguments[first].toTensor().scalar_type()) {
        case at::kFloat:
          return action(float{});
        case at::kDouble:
          return action(double{});
        case at::kHalf:
          return action(Half{});
        case at::kBFloat16:
          return action(BFloat16{});
        default:
          fail<Error>(label_of(first), " holds ", name_of(type), ", not floating-point numbers");
      }
    }
  }

  Function function_;
};

}  // namespace PLEAT_DETAIL
}  // namespace pleat
