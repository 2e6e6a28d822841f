// The layers that Eigen and its Tensor module can say directly.
#define EIGEN_USE_THREADS
#include <array>
#include <pleat/scalar/simd.hpp>  // before Eigen, because it quiets g++ 12 about its own intrinsics
#include <unsupported/Eigen/CXX11/Tensor>

#include "runner.hpp"

namespace bench {
namespace {

template <int Rank>
auto view(const Array& array) {
  std::array<int64_t, Rank> shape;
  std::copy_n(array.shape.begin(), Rank, shape.begin());
  return Eigen::TensorMap<Eigen::Tensor<float, Rank, Eigen::RowMajor>>(static_cast<float*>(array.data), shape);
}

Runner on_threads(void (*layer)(const Array*, const Eigen::ThreadPoolDevice&)) {
  return [layer](const Array* arrays, Mode /*mode*/) {
    static Eigen::ThreadPool pool(get_num_threads());
    layer(arrays, Eigen::ThreadPoolDevice(&pool, pool.NumThreads()));
    return std::string();
  };
}

void avg_pool(const Array* arrays, const Eigen::ThreadPoolDevice& device) {
  auto output = view<4>(arrays[1]);
  const auto& size = output.dimensions();
  const std::array<int64_t, 6> windows{size[0], size[1], size[2], 2, size[3], 2};
  output.device(device) = view<4>(arrays[0]).reshape(windows).mean(std::array{3, 5});
}

void broadcast_chain(const Array* arrays, const Eigen::ThreadPoolDevice& device) {
  const auto x = view<4>(arrays[0]);
  const auto each = [&](const auto& channels) {
    return channels.reshape(std::array<int64_t, 4>{1, x.dimension(1), 1, 1})
        .broadcast(std::array<int64_t, 4>{x.dimension(0), 1, x.dimension(2), x.dimension(3)});
  };
  const auto mean = view<3>(arrays[2]);
  const Eigen::Tensor<float, 3, Eigen::RowMajor> scale = (view<3>(arrays[3]) + 1e-5F).rsqrt() * view<3>(arrays[4]);
  view<4>(arrays[5]).device(device) = ((x - each(mean)) * each(scale) + view<4>(arrays[1])).cwiseMax(0.F);
}

void to_channels_last(const Array* arrays, const Eigen::ThreadPoolDevice& device) {
  view<4>(arrays[1]).device(device) = view<4>(arrays[0]).shuffle(std::array{0, 2, 3, 1});
}

void product(const Array* arrays, const Eigen::ThreadPoolDevice& /*device*/) {
  const auto matrix = [&](int i) {
    using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    return Eigen::Map<Matrix>(static_cast<float*>(arrays[i].data), arrays[i].shape[0], arrays[i].shape[1]);
  };
  Eigen::setNbThreads(get_num_threads());
  matrix(2).noalias() = matrix(0) * matrix(1);
}

}  // namespace

Runners eigen() {
  return {{"avg_pool", on_threads(avg_pool)},
          {"broadcast_chain", on_threads(broadcast_chain)},
          {"to_channels_last", on_threads(to_channels_last)},
          {"product", on_threads(product)}};
}

}  // namespace bench
