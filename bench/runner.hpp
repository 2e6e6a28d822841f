// The benchmark's functions, by name. They run on PyTorch's own memory.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <pleat/pleat.hpp>
#include <sstream>
#include <string>
#include <tuple>
#include <utility>

namespace bench {

using namespace pleat;

/// A contiguous array.
struct Array {
  void* data;
  std::array<int64_t, max_rank> shape;
  bool on_gpu;
};

Device device_of(const Array& array);

enum class Mode : int { time, check, explain };

/// The arrays are the inputs and then the outputs. It returns the plan, if that is asked for.
using Runner = std::function<std::string(const Array* arrays, Mode mode)>;
using Runners = std::map<std::string, Runner>;

template <class T>
Runners workloads();
Runners relatives();
Runners training();
Runners lazy_blocks();
Runners stored_blocks();
Runners block_training();
Runners models();
Runners series();
Runners images();
Runners stencils();
Runners loops();
Runners sampling();
Runners sampling_training();
Runners eigen();

template <int Rank, class T = float>
using F = Tensor<T, Rank>;

template <Expression E>
auto borrow_as(const Array& array) {
  Shape<E::rank> shape;
  std::copy_n(array.shape.begin(), E::rank, shape.begin());
  return borrow(static_cast<typename E::value_type*>(array.data), shape, device_of(array));
}

template <class... Inputs>
auto call_with(const auto& function, const Array* arrays) {
  return [&]<size_t... I>(std::index_sequence<I...>) { return function(borrow_as<Inputs>(arrays[I])...); }
  (std::index_sequence_for<Inputs...>{});
}

/// Writes a layer's result into an existing tensor.
template <class... Inputs>
Runner forward(auto layer) {
  return [layer](const Array* arrays, Mode mode) {
    const auto result = call_with<Inputs...>(layer, arrays);
    if (mode == Mode::explain) return (std::ostringstream() << explain(result)).str();
    borrow_as<std::remove_const_t<decltype(result)>>(arrays[sizeof...(Inputs)]).copy_(result);
    return std::string();
  };
}

/// A layer's result and its gradients, as new tensors. After the inputs come the upstream gradient and room for those.
template <class... Inputs>
Runner both_passes(auto layer) {
  return [layer](const Array* arrays, Mode mode) {
    const Array* next = arrays + sizeof...(Inputs);
    const auto all = call_with<Inputs...>(
        [&](const auto&... inputs) {
          auto result = layer(inputs...);
          return std::tuple_cat(std::tuple{result}, vjp(layer, borrow_as<decltype(result)>(*next++), inputs...));
        },
        arrays);
    if (mode == Mode::explain) {
      return (std::ostringstream() << std::apply([](const auto&... each) { return explain(each...); }, all)).str();
    }
    const auto tensors = eval(all);
    if (mode == Mode::check) {
      std::apply([&]<class... Ts>(const Ts&... each) { (borrow_as<Ts>(*next++).copy_(each), ...); }, tensors);
    }
    return std::string();
  };
}

}  // namespace bench

// An entry of `Runners` for the function `layers::name`.
// clang-format off
#define LAYER(kind, name, ...) \
  {#name, kind<__VA_ARGS__>([](const auto&... inputs) { return layers::name(inputs...); })}
// clang-format on
