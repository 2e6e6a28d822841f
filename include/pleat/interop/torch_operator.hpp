// pleat's layers as operators of `torch.library`, which `torch.compile` and autocast understand. It is for extensions
// of Python, and needs that language's headers.
#pragma once

#include <ATen/autocast_mode.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <memory>
#include <optional>
#include <pleat/interop/torch.hpp>
#include <pleat/interop/torch_shapes.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace pleat {

/// The type to which autocast brings the floating-point tensors of an operator.
enum class Autocast {
  promote,          // the widest among them
  lower_precision,  // autocast's own 16-bit type, as for a matrix product
};

namespace PLEAT_DETAIL {

/// A layer that is reached through PyTorch's dispatcher, so that a tracer sees its two operators.
class DispatchedLayer final : public Differentiable {
 public:
  explicit DispatchedLayer(c10::OperatorHandle handle) : operator_(std::move(handle)) {}

  std::vector<at::Tensor> forward(TorchArguments arguments) const override {
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    torch::jit::Stack stack = arguments.vec();
    operator_.callBoxed(stack);
    std::vector<at::Tensor> results;
    for (const c10::IValue& result : stack) results.push_back(result.toTensor());
    return results;
  }

  std::vector<at::Tensor> backward(TorchArguments arguments, const c10::List<std::optional<at::Tensor>>& upstream,
                                   at::IntArrayRef wanted) const override {
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    torch::jit::Stack stack = arguments.vec();
    torch::jit::push(stack, upstream, wanted);
    const std::string name = operator_.operator_name().name + "_backward";
    c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), "").callBoxed(stack);
    return stack.back().toTensorVector();
  }

 private:
  c10::OperatorHandle operator_;
};

/// A kernel that replaces the arguments on the dispatcher's stack by what `body` makes of the operator and of them.
template <class Body>
torch::CppFunction boxed_kernel(Body body) {
  struct Boxed : c10::OperatorKernel {
    explicit Boxed(Body given) : body(std::move(given)) {}

    void operator()(const c10::OperatorHandle& handle, c10::DispatchKeySet /*keys*/, torch::jit::Stack* stack) {
      const size_t count = handle.schema().arguments().size();
      const auto results = body(handle, torch::jit::last(*stack, count));
      torch::jit::drop(*stack, count);
      stack->insert(stack->end(), results.begin(), results.end());
    }

    Body body;
  };
  return torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Boxed>(std::move(body)));
}

/// Calls an operator with its floating-point tensors cast to one type. As everywhere, autocast leaves `double` alone.
inline torch::jit::Stack call_with_autocast(const c10::OperatorHandle& handle, TorchArguments arguments,
                                            at::DeviceType device, Autocast policy) {
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(
      at::autocast::get_autocast_dispatch_key_from_device_type(device));
  std::optional<at::ScalarType> widest;
  for (const c10::IValue& given : arguments) {
    if (!given.isTensor() || !at::autocast::is_autocast_eligible(given.toTensor(), device)) continue;
    const at::ScalarType type = given.toTensor().scalar_type();
    if (type != at::kDouble) widest = at::promote_types(widest.value_or(type), type);
  }
  const at::ScalarType type =
      policy == Autocast::promote ? widest.value_or(at::kFloat) : at::autocast::get_autocast_dtype(device);
  torch::jit::Stack stack = arguments.vec();
  for (c10::IValue& given : stack) {
    if (given.isTensor()) given = at::autocast::cached_cast(type, given.toTensor(), device);
  }
  handle.callBoxed(stack);
  return stack;
}

/// Such as "Tensor arg1, int arg2".
inline std::string parameters_in_schema(std::span<const ArgumentKind> kinds) {
  constexpr std::array names{"Tensor", "Tensor", "bool", "int", "float"};
  std::string list;
  for (size_t i = 0; i < kinds.size(); ++i) {
    list += text(i > 0 ? ", " : "", names[static_cast<size_t>(kinds[i])], " arg", i + 1);
  }
  return list;
}

inline void define_forward(torch::Library& library, const std::string& name, const std::string& parameters,
                           size_t results, const std::shared_ptr<const TorchLayer>& layer, Autocast policy) {
  std::string returns = "Tensor";
  for (size_t i = 1; i < results; ++i) returns += ", Tensor";
  library.def(text(name, '(', parameters, ") -> (", returns, ')').c_str(), {at::Tag::pt2_compliant_tag});

  using Handle = const c10::OperatorHandle&;
  const auto implement = [&](c10::DispatchKey key, auto body) { library.impl(name.c_str(), key, boxed_kernel(body)); };
  implement(c10::DispatchKey::CompositeExplicitAutograd,
            [layer](Handle /*handle*/, TorchArguments arguments) { return layer->forward(arguments); });
  implement(c10::DispatchKey::Meta, [layer](Handle /*handle*/, TorchArguments arguments) {
    return ShapeInference(*layer, arguments).results();
  });
  implement(c10::DispatchKey::Autograd, [](Handle handle, TorchArguments arguments) {
    return TorchCall::record(std::make_shared<DispatchedLayer>(handle), arguments);
  });
  for (const at::DeviceType device : {at::kCPU, at::kCUDA}) {
    implement(
        at::autocast::get_autocast_dispatch_key_from_device_type(device),
        [=](Handle handle, TorchArguments arguments) { return call_with_autocast(handle, arguments, device, policy); });
  }
}

/// Its last two arguments are those of `Differentiable::backward`.
inline void define_backward(torch::Library& library, const std::string& name, const std::string& parameters,
                            const std::shared_ptr<const TorchLayer>& layer) {
  library.def(text(name, '(', parameters, ", Tensor?[] upstream, int[] wanted) -> Tensor[]").c_str(),
              {at::Tag::pt2_compliant_tag});

  using Handle = const c10::OperatorHandle&;
  const auto compute = [layer](Handle /*handle*/, TorchArguments arguments) {
    const size_t own = arguments.size() - 2;
    return std::array{layer->backward(arguments.slice(0, own), arguments[own].toOptionalTensorList(),
                                      arguments.back().toIntVector())};
  };
  const auto shapes = [](Handle /*handle*/, TorchArguments arguments) {
    std::vector<at::Tensor> gradients;
    for (const int64_t index : arguments.back().toIntVector()) {
      const at::Tensor& x = arguments.at(index).toTensor();
      gradients.push_back(at::empty_symint(x.sym_sizes(), x.options()));
    }
    return std::array{gradients};
  };
  library.impl(name.c_str(), c10::DispatchKey::CompositeExplicitAutograd, boxed_kernel(compute));
  library.impl(name.c_str(), c10::DispatchKey::Meta, boxed_kernel(shapes));
}

}  // namespace PLEAT_DETAIL

/// Defines the operator `name` in the library of a `TORCH_LIBRARY` block, with its gradient, its shapes and its rule
/// for autocast. `Kinds` and `layer` are those of `torch_function`. The gradient is the operator `name_backward`.
template <auto... Kinds, class Layer>
void torch_operator(torch::Library& library, const std::string& name, Layer layer,
                    Autocast autocast = Autocast::promote) {
  using Typed = detail::LambdaLayer<Layer, Kinds...>;
  const auto shared = std::make_shared<const Typed>(name, std::move(layer));
  const std::string parameters = detail::parameters_in_schema(Typed::kinds);
  detail::define_forward(library, name, parameters, Typed::count_results(), shared, autocast);
  detail::define_backward(library, name + "_backward", parameters, shared);
}

}  // namespace pleat
