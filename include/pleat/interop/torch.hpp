// pleat's layers as functions of libtorch, with their gradients.
#pragma once

#include <torch/csrc/autograd/custom_function.h>

#include <memory>
#include <pleat/interop/torch_tensor.hpp>
#include <pleat/pleat.hpp>
#include <tuple>
#include <utility>
#include <vector>

namespace pleat {
namespace detail {

/// Evaluates expressions together into PyTorch's own memory, which autograd may then keep, resize or add to.
class TorchResults {
 public:
  explicit TorchResults(Device device) { graph_->placement = device; }

  /// The tensor is filled by `run`, and `x` must live until then.
  template <Expression E>
  at::Tensor promise(const E& x) {
    const at::Device device = torch_device(graph_->device());
    at::Tensor result = at::empty(x.shape(), at::device(device).dtype(torch_type<typename E::value_type>));
    graph_->store(graph_->lower("torch_function", Trees::of(x)), result.data_ptr(), result.strides());
    return result;
  }

  void run() { Engine::run(*graph_); }

 private:
  Lease<Graph> graph_;
};

/// A layer in the form that autograd can keep.
struct TorchLayer : torch::CustomClassHolder {
  virtual at::Tensor forward(at::TensorList arguments) const = 0;
  /// A gradient that `context` does not need is left undefined, and not computed.
  virtual std::vector<at::Tensor> backward(const torch::autograd::AutogradContext& context, const at::Tensor& upstream,
                                           at::TensorList arguments) const = 0;
};

template <class Layer, class T, int... Ranks>
class TypedTorchLayer final : public TorchLayer {
 public:
  explicit TypedTorchLayer(std::shared_ptr<const Layer> layer) : layer_(std::move(layer)) {}

  at::Tensor forward(at::TensorList arguments) const override {
    const Arguments tensors = adopt_all(arguments);
    const auto y = std::apply(*layer_, tensors);
    TorchResults results(std::get<0>(tensors).device());
    at::Tensor result = results.promise(y);
    results.run();
    return result;
  }

  std::vector<at::Tensor> backward(const torch::autograd::AutogradContext& context, const at::Tensor& upstream,
                                   at::TensorList arguments) const override {
    const Arguments tensors = adopt_all(arguments);
    using Y = std::remove_cvref_t<decltype(std::apply(*layer_, tensors))>;
    const auto dy = from_torch<typename Y::value_type, Y::rank>(upstream.resolve_neg());
    const auto lazy_gradients = std::apply([&](const auto&... xs) { return vjp(*layer_, dy, xs...); }, tensors);

    TorchResults results(dy.device());
    std::vector<at::Tensor> gradients;
    const auto add = [&](const auto& gradient) {
      gradients.push_back(context.needs_input_grad(gradients.size()) ? results.promise(gradient) : at::Tensor());
    };
    std::apply([&](const auto&... each) { (add(each), ...); }, lazy_gradients);
    results.run();
    return gradients;
  }

 private:
  using Arguments = std::tuple<Tensor<T, Ranks>...>;

  static Arguments adopt_all(at::TensorList arguments) {
    size_t index = 0;
    const auto next = [&]<int Rank>(std::integral_constant<int, Rank> /*rank*/) {
      const std::string operation = text("torch_function: argument ", index + 1);
      return adopt<T, Rank>(operation.c_str(), foreign_from(operation, arguments[index++]));
    };
    return Arguments{next(std::integral_constant<int, Ranks>{})...};
  }

  std::shared_ptr<const Layer> layer_;
};

struct TorchFunction : torch::autograd::Function<TorchFunction> {
  using Context = torch::autograd::AutogradContext;

  static at::Tensor forward(Context* context, at::TensorList arguments, const c10::intrusive_ptr<TorchLayer>& layer) {
    context->save_for_backward(arguments.vec());
    context->saved_data["layer"] = c10::IValue::make_capsule(layer);
    return layer->forward(arguments);
  }

  static std::vector<at::Tensor> backward(Context* context, const std::vector<at::Tensor>& upstream) {
    if (at::GradMode::is_enabled())
      fail<Error>("torch_function: create_graph asks for a second derivative; it has none");
    const auto& layer = static_cast<const TorchLayer&>(*context->saved_data["layer"].toCapsule());
    std::vector<at::Tensor> gradients = layer.backward(*context, upstream[0], context->get_saved_variables());
    gradients.emplace_back();  // that of `layer`
    return gradients;
  }
};

/// The layer for the element type of its first argument.
template <int... Ranks, class Layer>
c10::intrusive_ptr<TorchLayer> torch_layer(const std::shared_ptr<const Layer>& layer, const at::Tensor& first) {
  switch (first.scalar_type()) {
    case at::kFloat:
      return c10::make_intrusive<TypedTorchLayer<Layer, float, Ranks...>>(layer);
    case at::kDouble:
      return c10::make_intrusive<TypedTorchLayer<Layer, double, Ranks...>>(layer);
    case at::kHalf:
      return c10::make_intrusive<TypedTorchLayer<Layer, Half, Ranks...>>(layer);
    case at::kBFloat16:
      return c10::make_intrusive<TypedTorchLayer<Layer, BFloat16, Ranks...>>(layer);
    default:
      fail<Error>("torch_function: argument 1 holds ", name_of(first.scalar_type()), ", not floating-point numbers");
  }
}

template <int Rank>
using TorchArgument = const at::Tensor&;

}  // namespace detail

/// A function of one `at::Tensor` for each of `Ranks`, which autograd differentiates and pybind11 can bind.
/// `layer` is generic: it gets tensors that are all `float`, all `double`, all `Half` or all `BFloat16`, and returns
/// one expression. Only the arguments are kept for the backward pass, which calls `layer` again.
template <int... Ranks, class Layer>
auto torch_function(Layer layer) {
  static_assert(sizeof...(Ranks) > 0, "pleat: torch_function needs the rank of each argument: torch_function<4, 1>(f)");
  return [shared = std::make_shared<const Layer>(std::move(layer))](detail::TorchArgument<Ranks>... arguments) {
    const std::array list{arguments.resolve_neg()...};
    return detail::TorchFunction::apply(at::TensorList(list), detail::torch_layer<Ranks...>(shared, list[0]));
  };
}

}  // namespace pleat
