// The layers behind a C interface, so that compare.py runs them on PyTorch's own memory, in its own process.
#include <array>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <pleat/pleat.hpp>
#include <sstream>
#include <string>
#include <utility>

#include "layers.hpp"

namespace {

using namespace pleat;

/// A contiguous array.
struct Array {
  void* data;
  std::array<int64_t, max_rank> shape;
};

template <Expression E>
auto borrow_as(const Array& array) {
  Shape<E::rank> shape;
  std::copy_n(array.shape.begin(), E::rank, shape.begin());
  return borrow(static_cast<typename E::value_type*>(array.data), shape);
}

/// Writes a layer's result to the array after its inputs, or only gives its plan.
using Runner = std::function<std::string(const Array* arrays, bool only_explain)>;

template <class... Inputs>
Runner runner(auto layer) {
  return [layer](const Array* arrays, bool only_explain) {
    const auto result = [&]<size_t... I>(std::index_sequence<I...>) { return layer(borrow_as<Inputs>(arrays[I])...); }
    (std::index_sequence_for<Inputs...>{});
    if (only_explain) return (std::ostringstream() << explain(result)).str();
    borrow_as<std::remove_const_t<decltype(result)>>(arrays[sizeof...(Inputs)]).copy_(result);
    return std::string();
  };
}

template <int Rank>
using F = Tensor<float, Rank>;

#define LAYER(name, ...)                                                                        \
  {                                                                                             \
#name, runner < __VA_ARGS__>([](const auto&... inputs) { return layers::name(inputs...); }) \
  }

const std::map<std::string, Runner> runners{
    LAYER(max_pool, F<4>),
    LAYER(avg_pool, F<4>),
    LAYER(patchify, Tensor<uint8_t, 4>, F<1>, F<1>),
    LAYER(im2col, F<4>),
    LAYER(block_match, F<4>, F<4>),
    LAYER(rolling_zscore, F<1>),
    LAYER(local_norm, F<4>),
    LAYER(overlap_add, F<4>),
    LAYER(depthwise, F<4>, F<4>, F<1>),
    LAYER(bilateral, F<4>, F<2>),
    LAYER(local_attention, F<4>, F<4>, F<4>),
    LAYER(masked_softmax, F<3>, Tensor<bool, 2>),
    LAYER(broadcast_chain, F<4>, F<4>, F<3>, F<3>, F<3>),
    LAYER(to_channels_last, F<4>),
    LAYER(conv3x3, F<4>, F<4>, F<1>),
    LAYER(patch_embed, F<4>, F<4>, F<1>),
};

}  // namespace

/// Returns whether it worked. `text` is then the plan if that was asked for, and otherwise the error.
extern "C" [[gnu::visibility("default")]] bool pleat_run(const char* name, const Array* arrays, int threads,
                                                         bool only_explain, const char** text) {
  static std::string kept;
  bool worked = true;
  try {
    set_num_threads(threads);
    kept = runners.at(name)(arrays, only_explain);
  } catch (const std::exception& error) {
    kept = error.what();
    worked = false;
  }
  *text = kept.c_str();
  return worked;
}
