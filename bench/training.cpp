#include "layers.hpp"
#include "runner.hpp"

namespace bench {
namespace {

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

}  // namespace

Runners training() {
  return {
      LAYER(both_passes, max_pool, F<4>),
      LAYER(both_passes, depthwise, F<4>, F<4>, F<1>),
      LAYER(both_passes, local_norm, F<4>),
      LAYER(both_passes, bilateral, F<4>, F<2>),
      LAYER(both_passes, overlap_add, F<4>),
      LAYER(both_passes, local_attention, F<4>, F<4>, F<4>),
      LAYER(both_passes, conv3x3, F<4>, F<4>, F<1>),
  };
}

}  // namespace bench
