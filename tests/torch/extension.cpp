// What check.py calls. PyTorch's DLPack header comes first, as the system's may be too old for versioned tensors.
#include <ATen/dlpack.h>
#include <torch/extension.h>

#include <pleat/interop/dlpack.hpp>
#include <pleat/interop/torch_operator.hpp>
#ifdef WITH_CUDA
#include <pleat/cuda.hpp>
#endif

using namespace pleat;

namespace {

/// Python's protocol: a consumer renames the capsule, so that the producer does not free the tensor too.
template <class Managed, class T>
py::capsule transpose_capsule(const py::capsule& given) {
  auto* managed = given.get_pointer<Managed>();
  constexpr bool legacy = std::is_same_v<Managed, DLManagedTensor>;
  PyCapsule_SetName(given.ptr(), legacy ? "used_dltensor" : "used_dltensor_versioned");
  return py::capsule(to_dlpack<Managed>(from_dlpack<T, 2>(managed).t()), legacy ? "dltensor" : "dltensor_versioned");
}

template <class T>
void define_for_type(py::module& module, T /*type*/) {
  const std::string name = name_of(pleat::detail::dtype_of<T>);
  module.def(("transpose_" + name).c_str(), [](const at::Tensor& x) { return to_torch(from_torch<T, 2>(x).t()); });
  module.def(("legacy_" + name).c_str(), transpose_capsule<DLManagedTensor, T>);
  module.def(("versioned_" + name).c_str(), transpose_capsule<DLManagedTensorVersioned, T>);
}

auto lookup(const at::Tensor& table, const at::Tensor& index) {
  return from_torch<float, 1>(table).index_select(0, from_torch<int64_t, 1>(index));
}

const auto layer = [](auto x, auto w) { return (x.unfold(1, w.size(0), 2) * w).sum(-1).tanh(); };

/// Chosen rows, scaled; the root of each one's largest element; and where that is.
const auto pick = [](auto x, auto rows, double factor, int first, bool negated) {
  auto chosen = x.index_select(0, rows).slice(1, first, x.size(1)) * (negated ? -factor : factor);
  return std::tuple{chosen, chosen.amax(1).sqrt(), chosen.argmax(1)};
};
constexpr auto indices = argument<Tensor<int64_t, 1>>;

}  // namespace

TORCH_LIBRARY(pleat_check, library) {
  torch_operator<2, 1>(library, "layer", layer);
  torch_operator<2, 1>(library, "quick_layer", layer, Autocast::lower_precision);
  torch_operator<2, indices, argument<double>, argument<int>, argument<bool>>(library, "pick", pick);
  torch_operator<2>(library, "copies",
                    [](auto x) { return std::array{x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x}; });
  torch_operator<argument<Tensor<uint8_t, 2>>>(library, "head", [](auto x) { return x.flatten().slice(0, 0, 40); });
  torch_operator<argument<Tensor<uint8_t, 2>>>(library, "flat", [](auto x) { return x.flatten(); });
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  std::apply([&](auto... types) { (define_for_type(module, types), ...); }, pleat::detail::ElementTypes{});
  module.def("read_only", transpose_capsule<DLManagedTensorVersioned, const float>);
  module.def("total", [](const at::Tensor& x) { return to_torch(from_torch<const float, 1>(x).sum()); });
  module.def("scaled", [](const at::Tensor& x, float factor) { return to_torch(from_torch<float, 1>(x) * factor); });
  module.def("lookup", [](const at::Tensor& table, const at::Tensor& index) { return to_torch(lookup(table, index)); });
  module.def("look_up_into", [](const at::Tensor& output, const at::Tensor& table, const at::Tensor& index) {
    from_torch<float, 1>(output).copy_(lookup(table, index));
  });
  module.def("past_the_end", torch_function<1>([](auto x) { return x.index_select(0, arange(x.size(0) + 1)); }));
  module.def("noisy", torch_function<1>([](auto x) { return nn::dropout(x, 0.5); }));
  module.def("reversed", [] {
    static std::array values{1.F, 2.F};
    return to_torch(borrow(&values[1], {2}, {-1}));
  });
  module.def("layer", torch_function<2, 1>(layer));
  module.def("pick", torch_function<2, indices, argument<double>, argument<int>, argument<bool>>(pick));
  module.def("first", torch_function<1, 1>([](auto x, auto /*unused*/) { return x; }));
}
