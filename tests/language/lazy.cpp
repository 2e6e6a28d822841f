// `Lazy`: one type for all expressions of an element type and rank.
#include "support/torch.hpp"

using namespace test;

TEST_CASE("a Lazy takes any expression of its element type and rank, and reads its tensors when it is evaluated") {
  const auto x = tensor({1.F, 2.F});
  Lazy h = x;
  static_assert(Expression<decltype(h)> && std::is_same_v<decltype(h), Lazy<float, 1>>);
  static_assert(!std::is_convertible_v<Tensor<int, 1>, decltype(h)> &&
                !std::is_convertible_v<Lazy<float, 2>, decltype(h)>);
  const Lazy<float, 1> first = h;
  for (int round = 0; round < 3; ++round) h = h * 2 + 1;
  x(0) = 5;
  CHECK_VALUES(h, tensor({47.F, 23.F}));
  CHECK_VALUES(first, x);

  const Tensor copy = first;
  x.zero_();
  CHECK_VALUES(copy, tensor({5.F, 2.F}));

  Lazy<int64_t, 1> count = arange<int64_t>(3);
  count = count.flip(0) + count.cumsum(0);
  CHECK_VALUES(count, tensor<int64_t>({2, 2, 3}));
}

TEST_CASE("operations on a Lazy have PyTorch's values") {
  const Torch torch(sample(4, 6));
  const Lazy<float, 2> x = sample(4, 6);
  CHECK_SAME(x.softmax(1) + x.var(0) - x.amax(0));
  CHECK_TORCH("x.topk(2).values * x.sort(dim=0, stable=True).indices[:, :2]",
              x.topk(2).values * x.sort(0).indices(Slice{}, Slice{0, 2}));
  CHECK_TORCH("torch.stack((x, x * 2)).view(8, 6)", stack(std::vector<Lazy<float, 2>>{x, x * 2}).view(8, 6));
  CHECK_TORCH("x[x > 0]", x(x > 0));
}

TEST_CASE("a write reads a Lazy of its own destination first") {
  const Tensor x = tensor({1.F, 2.F, 3.F});
  const Lazy<float, 1> mirrored = materialize(x.flip(0));
  x += mirrored;
  CHECK_VALUES(x, full(4.F, 3));
}

TEST_CASE("an unset Lazy is refused") {
  Lazy<float, 1> h;
  CHECK_FAILS(Error, "the Lazy is unset: it was default-constructed or moved from", h + 1);
  h = ones(2);
  CHECK_VALUES(h + 1, full(2.F, 2));
}
