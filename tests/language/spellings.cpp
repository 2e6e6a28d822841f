// The public spellings that no other test has a reason to use.
#include <cmath>
#include <stdexcept>

#include "support/torch.hpp"

using namespace test;

static_assert(std::is_same_v<Tensor<const float, 2>::value_type, float> && Tensor<float, 2>::rank == 2);
static_assert(std::derived_from<FileError, Error> && std::derived_from<Error, std::runtime_error>);

TEST_CASE("named forms, as methods and as free functions") {
  const auto x = tensor({{1.F, inf}, {3.F, -4.F}});
  const Torch torch(x);
  CHECK_SAME(x.eq(3));
  CHECK_SAME(x.isinf());
  CHECK_TORCH("torch.isinf(x) | torch.eq(x, 3)", isinf(x) | eq(x, 3));
  CHECK_TORCH("torch.flip(torch.transpose(x, 0, 1), (0,))", flip(transpose(x, 0, 1), {0}));
  CHECK_TORCH("torch.sum(torch.amin(x, 0, keepdim=True), 1)", sum(amin(x, 0, keepdim), 1));
  CHECK_TORCH("x.flatten(0, 1).narrow(0, 1, 2)", x.flatten(0_c, 1_c).narrow(0_c, 1_c, 2));
  CHECK_EQ(sqrt(16.0) + pow(2, 3) + abs(-1), 13);
}

TEST_CASE("windows in one and three dimensions") {
  const auto x = sample(2, 4, 5, 6);
  const Torch torch(x);
  CHECK_TORCH("F.max_pool3d(x, (2, 3, 2), 2, 1)", nn::max_pool3d(x, {.kernel = {2, 3, 2}, .stride = 2, .padding = 1}));
  CHECK_TORCH("F.avg_pool3d(x, 3, (1, 2, 3), 1)", nn::avg_pool3d(x, {.kernel = 3, .stride = {1, 2, 3}, .padding = 1}));
  CHECK_TORCH("F.max_pool3d_with_indices(x, 2)[1]", nn::max_pool3d_with_indices(x, {.kernel = 2}).indices);
  CHECK_VALUES(nn::fold_mean1d(nn::unfold1d(x(0), {.kernel = 3}), {6}, {.kernel = 3}), x(0));
  const nn::WindowOptions<3> tiles{.kernel = {2, 5, 3}, .stride = {2, 5, 3}};
  CHECK_VALUES(nn::fold3d(nn::unfold3d(x, tiles), {4, 5, 6}, tiles), x);
}
