// pleat's layers as functions of libtorch, with their gradients.
#pragma once

#include <torch/csrc/autograd/custom_function.h>

#include <memory>
#include <optional>
#include <pleat/interop/torch_layer.hpp>
#include <pleat/interop/torch_tensor.hpp>
#include <pleat/pleat.hpp>
#include <tuple>
#include <utility>
#include <vector>

namespace pleat {
namespace PLEAT_DETAIL {

/// One call of a layer, as a node of autograd's graph. Only the arguments are kept for the backward pass.
class TorchCall : public torch::autograd::Function<TorchCall> {
  /// All that is kept but the tensors, which autograd itself must save to notice if they are changed.
  struct Kept : torch::CustomClassHolder {
    std::shared_ptr<const Differentiable> layer;
    std::vector<c10::IValue> numbers;  // with None in place of each tensor

    std::vector<c10::IValue> arguments_with(at::TensorList tensors) const {
      std::vector<c10::IValue> arguments;
      const at::Tensor* next = tensors.begin();
      for (const c10::IValue& number : numbers) arguments.push_back(number.isNone() ? c10::IValue(*next++) : number);
      return arguments;
    }
  };
  using Context = torch::autograd::AutogradContext;

 public:
  static std::vector<at::Tensor> record(std::shared_ptr<const Differentiable> layer, TorchArguments arguments) {
    const auto kept = c10::make_intrusive<Kept>();
    kept->layer = std::move(layer);
    std::vector<at::Tensor> tensors;
    for (const c10::IValue& given : arguments) {
      if (given.isTensor()) tensors.push_back(given.toTensor().resolve_neg());
      kept->numbers.push_back(given.isTensor() ? c10::IValue() : given);
    }
    return apply(at::TensorList(tensors), kept);
  }

  static std::vector<at::Tensor> forward(Context* context, at::TensorList tensors,
                                         const c10::intrusive_ptr<Kept>& kept) {
    context->save_for_backward(tensors.vec());
    context->saved_data["kept"] = c10::IValue::make_capsule(kept);
    context->set_materialize_grads(false);
    return kept->layer->forward(kept->arguments_with(tensors));
  }

  static std::vector<at::Tensor> backward(Context* context, const std::vector<at::Tensor>& upstream) {
    if (at::GradMode::is_enabled()) fail<Error>("create_graph asks for a second derivative; a pleat layer has none");
    const auto& kept = static_cast<const Kept&>(*context->saved_data["kept"].toCapsule());
    const std::vector<at::Tensor> tensors = context->get_saved_variables();

    c10::List<std::optional<at::Tensor>> given;
    for (const at::Tensor& dy : upstream) given.push_back(dy.defined() ? std::optional(dy) : std::nullopt);
    std::vector<int64_t> wanted;
    for (size_t place = 0, tensor = 0; place < kept.numbers.size(); ++place) {
      if (kept.numbers[place].isNone() && context->needs_input_grad(tensor++)) wanted.push_back(place);
    }
    const std::vector<at::Tensor> computed = kept.layer->backward(kept.arguments_with(tensors), given, wanted);

    std::vector<at::Tensor> gradients(tensors.size() + 1);  // the last is that of `kept`
    for (size_t tensor = 0, next = 0; tensor < tensors.size(); ++tensor) {
      if (context->needs_input_grad(tensor)) gradients[tensor] = computed[next++];
    }
    return gradients;
  }
};

/// The parameter of a C++ function for a rank or an `argument`.
template <auto Kind>
using TorchParameter = std::tuple_element_t<static_cast<size_t>(argument_kind(Kind)),
                                            std::tuple<const at::Tensor&, const at::Tensor&, bool, int64_t, double>>;

}  // namespace PLEAT_DETAIL

/// A function of `at::Tensor`s and numbers, which autograd differentiates and pybind11 can bind. Each of `Kinds` is the
/// rank of a floating-point tensor, or an `argument`. `layer` is generic: those tensors are all `float`, all `double`,
/// all `Half` or all `BFloat16`. It returns an expression, or a tuple of them, and is called again for the gradients.
template <auto... Kinds, class Layer>
auto torch_function(Layer layer) {
  using Typed = detail::LambdaLayer<Layer, Kinds...>;
  return [shared = std::make_shared<const Typed>("torch_function", std::move(layer))](
             detail::TorchParameter<Kinds>... arguments) {
    const std::vector<at::Tensor> results = detail::TorchCall::record(shared, {c10::IValue(arguments)...});
    if constexpr (Typed::count_results() == 1) {
      return results[0];
    } else {
      std::array<at::Tensor, Typed::count_results()> several;
      std::copy(results.begin(), results.end(), several.begin());
      return std::tuple_cat(several);
    }
  };
}

}  // namespace pleat
