// The layers that Eigen and its Tensor module can say directly, each in the forms that may be the fastest.
#define EIGEN_USE_THREADS
#include <array>
#include <cmath>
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

/// Calls `task(i)` for each `i` below `count`, on the device's threads.
void in_parallel(const Eigen::ThreadPoolDevice& device, int64_t count, const auto& task) {
  const Eigen::TensorOpCost worth_a_thread(0, 0, 1e5);
  device.parallelFor(count, worth_a_thread, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) task(i);
  });
}

/// The run of `size` elements with this index.
auto run_of(const Array& array, int64_t index, int64_t size) {
  return Eigen::Map<Eigen::ArrayXf>(static_cast<float*>(array.data) + index * size, size);
}

void avg_pool_tensor(const Array* arrays, const Eigen::ThreadPoolDevice& device) {
  auto output = view<4>(arrays[1]);
  const auto& size = output.dimensions();
  const std::array<int64_t, 6> windows{size[0], size[1], size[2], 2, size[3], 2};
  output.device(device) = view<4>(arrays[0]).reshape(windows).mean(std::array{3, 5});
}

/// Adds pairs of rows, and then pairs of columns.
void avg_pool_arrays(const Array* arrays, const Eigen::ThreadPoolDevice& device) {
  const auto& shape = arrays[0].shape;
  in_parallel(device, shape[0] * shape[1], [&](int64_t plane) {
    const int64_t width = shape[3];
    const int64_t area = shape[2] * width;
    const auto rows = Eigen::Map<Eigen::ArrayXXf>(run_of(arrays[0], plane, area).data(), 2 * width, shape[2] / 2);
    const Eigen::ArrayXXf sums = (rows.topRows(width) + rows.bottomRows(width)) * 0.25F;
    const Eigen::Map<const Eigen::Array2Xf> pairs(sums.data(), 2, area / 4);
    run_of(arrays[1], plane, area / 4) = pairs.row(0) + pairs.row(1);
  });
}

/// Within a plane the channel's values are scalars. The Tensor module's `broadcast` takes many times as long.
void broadcast_chain(const Array* arrays, const Eigen::ThreadPoolDevice& device) {
  const auto& shape = arrays[0].shape;
  in_parallel(device, shape[0] * shape[1], [&](int64_t index) {
    const auto plane = [&](int i) { return run_of(arrays[i], index, shape[2] * shape[3]); };
    const auto channel = [&](int i) { return static_cast<const float*>(arrays[i].data)[index % shape[1]]; };
    const float scale = channel(4) / std::sqrt(channel(3) + 1e-5F);
    plane(5) = ((plane(0) - channel(2)) * scale + plane(1)).max(0.F);
  });
}

void to_channels_last_tensor(const Array* arrays, const Eigen::ThreadPoolDevice& device) {
  view<4>(arrays[1]).device(device) = view<4>(arrays[0]).shuffle(std::array{0, 2, 3, 1});
}

/// Transposes square blocks, for which Eigen has a vectorized kernel. It needs extents that are multiples of their
/// side.
void to_channels_last_blocks(const Array* arrays, const Eigen::ThreadPoolDevice& device) {
  constexpr int side = Eigen::internal::packet_traits<float>::size;
  const auto& shape = arrays[0].shape;
  const int64_t channels = shape[1];
  const int64_t pixels = shape[2] * shape[3];
  in_parallel(device, shape[0], [&](int64_t image) {
    const Eigen::Map<Eigen::MatrixXf> from(run_of(arrays[0], image, channels * pixels).data(), pixels, channels);
    Eigen::Map<Eigen::MatrixXf> to(run_of(arrays[1], image, channels * pixels).data(), channels, pixels);
    for (int64_t p = 0; p < pixels; p += side) {
      for (int64_t c = 0; c < channels; c += side) {
        Eigen::Matrix<float, side, side> block = from.block<side, side>(p, c);
        block.transposeInPlace();
        to.block<side, side>(c, p) = block;
      }
    }
  });
}

void product_tensor(const Array* arrays, const Eigen::ThreadPoolDevice& device) {
  const std::array inner{Eigen::IndexPair<int>(1, 0)};
  view<2>(arrays[2]).device(device) = view<2>(arrays[0]).contract(view<2>(arrays[1]), inner);
}

void product_matrices(const Array* arrays, const Eigen::ThreadPoolDevice& /*device*/) {
  const auto matrix = [&](int i) {
    using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    return Eigen::Map<Matrix>(static_cast<float*>(arrays[i].data), arrays[i].shape[0], arrays[i].shape[1]);
  };
  Eigen::setNbThreads(get_num_threads());
  matrix(2).noalias() = matrix(0) * matrix(1);
}

}  // namespace

Runners eigen() {
  return {{"avg_pool/tensor", on_threads(avg_pool_tensor)},
          {"avg_pool/arrays", on_threads(avg_pool_arrays)},
          {"broadcast_chain/arrays", on_threads(broadcast_chain)},
          {"to_channels_last/tensor", on_threads(to_channels_last_tensor)},
          {"to_channels_last/blocks", on_threads(to_channels_last_blocks)},
          {"product/tensor", on_threads(product_tensor)},
          {"product/matrices", on_threads(product_matrices)}};
}

}  // namespace bench
