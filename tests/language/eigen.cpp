// Eigen's Tensor module as an independent reference, at sizes that take several tiles.
#include <unsupported/Eigen/CXX11/Tensor>

#include "support/values.hpp"

using namespace test;

namespace {

template <int Rank>
using Theirs = Eigen::Tensor<float, Rank, Eigen::RowMajor>;

template <int Rank>
Theirs<Rank> theirs(const Tensor<float, Rank>& x) {
  return Eigen::TensorMap<Theirs<Rank>>(x.data(), std::array<int64_t, Rank>(x.shape()));
}

template <class E>
auto ours(const E& expression) {
  constexpr int rank = E::NumDimensions;
  const Theirs<rank> values = expression.eval();
  return borrow(values.data(), detail::to_shape<rank>(values.dimensions())).clone();
}

}  // namespace

TEST_CASE("patches and pools agree with Eigen") {
  const auto x = sample(2, 61, 83, 3);
  const Theirs<5> patches = theirs(x).extract_image_patches(4, 3, 3, 2, 1, 1, Eigen::PADDING_VALID);
  const auto windows = x.unfold(1, 3, 2).unfold(2, 4, 3);
  CHECK_VALUES(windows.permute(0, 1, 2, 4, 5, 3).flatten(1_c, 2_c), ours(patches));
  const auto planes = x.permute(0, 3, 1, 2);
  CHECK_VALUES(nn::max_pool2d(planes, {.kernel = {3, 4}, .stride = {2, 3}}).flatten(2_c).transpose(1, 2),
               ours(patches.maximum(std::array{2, 3})));
  CHECK_VALUES(nn::avg_pool2d(planes, {.kernel = {3, 4}, .stride = {2, 3}}).flatten(2_c).transpose(1, 2),
               ours(patches.mean(std::array{2, 3})));
}

TEST_CASE("shuffles, reversals and borders agree with Eigen") {
  const auto x = sample(37, 50, 67);
  std::array order{0, 1, 2};
  do {
    CHECK_VALUES(x.permute(order).clone(), ours(theirs(x).shuffle(order)));
  } while (std::next_permutation(order.begin(), order.end()));
  CHECK_VALUES(x.flip(0, 2), ours(theirs(x).reverse(std::array{true, false, true})));
  CHECK_VALUES(nn::pad(x, {1, 2, 3, 4}),
               ours(theirs(x).pad(std::array{std::pair{0, 0}, std::pair{3, 4}, std::pair{1, 2}})));
}

TEST_CASE("broadcasts and reductions agree with Eigen") {
  const auto x = sample(37, 50, 67);
  const auto y = sample(37, 1, 67);
  const Theirs<3> product = theirs(x) * theirs(y).broadcast(std::array{1, 50, 1});
  CHECK_VALUES(x * y, ours(product));
  CHECK_VALUES(y.repeat(2, 3, 1), ours(theirs(y).broadcast(std::array{2, 3, 1})));
  for (const int axis : {0, 1, 2}) {
    CHECK_VALUES((x * y).sum(axis), ours(product.sum(std::array{axis})));
    CHECK_VALUES((x * y).amin(axis), ours(product.minimum(std::array{axis})));
  }
  CHECK_VALUES((x * y).sum(0, 2), ours(product.sum(std::array{0, 2})));
}
