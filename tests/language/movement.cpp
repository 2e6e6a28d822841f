#include "support/torch.hpp"

using namespace test;

namespace {

/// `x` is a tensor or a lazy expression of shape [3, 4, 5].
void check_movement(const Expression auto& x) {
  const Torch torch(x);
  CHECK_SAME(x.unfold(1, 2, 1));
  CHECK_SAME(x.unfold(-1, 3, 2).unfold(0, 3, 9));
  CHECK_SAME(x.unfold(1, 0, 2));
  CHECK_SAME(x.unfold(1, 5, 1));
  CHECK_SAME(x.unfold(1, 2, 0));
  CHECK_TORCH("x.unfold(2, 3, 1)[..., ::2]", x.unfold(2, 2, 1, 2));
  CHECK_SAME(x.permute(2, 0, -2));
  CHECK_SAME(x.permute(0, 0, 1));
  CHECK_TORCH("x.permute(1, 2, 0)", permute(x, {1, 2, 0}));
  CHECK_SAME(x.transpose(0, -1));
  CHECK_SAME(x.transpose(0, 3));
  CHECK_SAME(x.select(0, 1).t());
  CHECK_SAME(x.movedim(0, -1));
  CHECK_TORCH("x.movedim((0, 2), (1, 0))", x.movedim({0, 2}, {1, 0}));
  CHECK_SAME(x.reshape(-1, 6));
  CHECK_SAME(x.reshape(7, -1));
  CHECK_SAME(x.reshape(-1, -1));
  CHECK_SAME(x.transpose(0, 2).reshape(1, 6, 1, 10, 1));
  CHECK_TORCH("x.reshape(5, 12)", x.reshape(Shape{5, 12}));
  CHECK_SAME(x.transpose(0, 1).flatten());
  CHECK_TORCH("x.flatten(1)", x.flatten(1_c));
  CHECK_TORCH("x.flatten(-2)", flatten(x, -2_c));
  CHECK_TORCH("x.flatten(0, 1)", x.flatten(0_c, 1_c));
  CHECK_TORCH("x.unflatten(1, (-1, 2))", x.unflatten(1, -1, 2));
  CHECK_TORCH("x.unflatten(1, (3, 2))", x.unflatten(1, {3, 2}));
  CHECK_SAME(x.unsqueeze(-1).unsqueeze(1).squeeze(1, -1));
  CHECK_SAME(x.unsqueeze(5));
  CHECK_SAME(x.narrow(1, 0, 1).expand(2, -1, 3, 5));
  CHECK_SAME(x.expand(3, 8, 5));
  CHECK_SAME(x.select(2, -1).repeat(2, 1, 2));
  CHECK_SAME(x.repeat(1, 0, 1));
  CHECK_SAME(x.flip(0, -1));
  CHECK_SAME(x.roll(2, 1));
  CHECK_SAME(x.roll(-7));
  CHECK_TORCH("x.roll((-3, 11), (1, 2))", x.roll({-3, 11}, {1, 2}));
  CHECK_SAME(x.diagonal());
  CHECK_SAME(x.diagonal(-1, 2, 0));
  CHECK_SAME(x.diagonal(9));
  CHECK_SAME(x.narrow(2, -3, 2));
  CHECK_SAME(x.narrow(2, 3, 3));
  CHECK_SAME(x.select(1, 4));
  CHECK_TORCH("x[:, 1:99:2]", x.slice(1, 1, 99, 2));
  CHECK_TORCH("x[:, :, -2:]", x.slice(2, -2));
  CHECK_SAME(x.triu(1));
  CHECK_SAME(x.tril(-1));
}

TEST_CASE("triu and tril take any diagonal, and sides past 32 bits") {
  const Tensor x = sample(3, 4);
  for (const int64_t far : {int64_t{4}, int64_t{1} << 32, std::numeric_limits<int64_t>::max()}) {
    CHECK_VALUES(x.triu(-far - 1), x);
    CHECK_VALUES(x.tril(far), x);
    CHECK_VALUES(x.triu(far), zeros(3, 4));
    CHECK_VALUES(x.tril(-far - 1), zeros(3, 4));
  }
  const int64_t side = int64_t{1} << 33;
  const Tensor corner = tensor({{0.f, 1.f, 1.f}, {0.f, 0.f, 1.f}});
  CHECK_VALUES(ones(2, side).triu(side - 2).slice(1, -3), corner);
  CHECK_VALUES(ones(side, 2).tril(2 - side).slice(0, -3), corner.t());
}

void check_subscripts(const Expression auto& x) {
  const Torch torch(x);
  CHECK_TORCH("x[1, 2, -1]", x(1, 2, -1));
  CHECK_TORCH("x[0, 1:3, ::2, None, ...]", x(0, Slice{1, 3}, Slice{.step = 2}, newaxis, ellipsis));
  CHECK_TORCH("x[..., None, 2]", x(ellipsis, newaxis, 2_c));
  CHECK_TORCH("x[1:]", x(Slice{1}));
  CHECK_TORCH("x[:-1, -99:99]", x(Slice{.stop = -1}, Slice{-99, 99}));
  CHECK_TORCH("x[2:1]", x(Slice{2, 1}));
  CHECK_TORCH("x[::-1]", x(Slice{.step = -1}));
  CHECK_FAILS(IndexError, "subscript: index -5 is out of range for axis 1 of shape [3, 4, 5]", x(0, -5));
}

}  // namespace

TEST_CASE("movement of a tensor") { check_movement(sample(3, 4, 5)); }
TEST_CASE("movement of a lazy expression") { check_movement(sample(5, 3, 4).permute(1, 2, 0) * 2); }

TEST_CASE("subscripts") {
  check_subscripts(sample(3, 4, 5));
  check_subscripts(sample(3, 4, 5) * 2);
}

TEST_CASE("movement of rank 0 and of empty tensors") {
  const auto x = tensor(2.F);
  const auto y = sample(0, 3);
  const Torch torch(x, y);
  CHECK_SAME(x.flatten());
  CHECK_SAME(x.reshape(1, 1));
  CHECK_SAME(x.unfold(0, 1, 1));
  CHECK_SAME(x.t());
  CHECK_SAME(x.flip(0));
  CHECK_SAME(x.expand(2, 3));
  CHECK_SAME(x.repeat(3));
  CHECK_SAME(y.reshape(3, 0, 7));
  CHECK_SAME(y.reshape(-1, 0));
  CHECK_SAME(y.unfold(1, 2, 1));
  CHECK_SAME(y.roll(1, 0));
  CHECK_SAME(y.t().flatten());
}

TEST_CASE("as_strided sees the whole storage, and nothing else") {
  const auto x = sample(12);
  const Torch torch(x);
  CHECK_TORCH("x.as_strided((3, 4), (2, 1), 1)", x.as_strided({3, 4}, {2, 1}, 1));
  CHECK_TORCH("x[4:6].as_strided((4,), (2,))", x(Slice{4, 6}).as_strided({4}, {2}));
  CHECK_TORCH("x.as_strided((3, 4), (5, 1))", x.as_strided({3, 4}, {5, 1}));
  CHECK_TORCH("x.as_strided((2,), (-1,), 5)", x.as_strided({2}, {-1}, 5));
}

TEST_CASE("a bad movement names the operation and the values") {
  const auto x = sample(10);
  CHECK_FAILS(ShapeError, "unfold: a window of 12 does not fit axis 0 of shape [10]", x.unfold(0, 12, 1));
  CHECK_FAILS(ShapeError, "unfold: axis 1 is out of range for shape [10]", x.unfold(1, 2, 1));
  CHECK_FAILS(ShapeError, "squeeze: axis 0 of shape [10] does not have extent 1", x.squeeze(0));
  CHECK_FAILS(ShapeError, "reshape: [3, -1] does not fit 10 elements of shape [10]", x.reshape(3, -1));
  CHECK_THROWS_AS(x.expand(int64_t{1} << 40, int64_t{1} << 40, 10), ShapeError);
}

TEST_CASE("repeats, differences, diagonals and grids") {
  const auto x = sample(3, 4);
  const auto y = sample(3);
  const Torch torch(x, y);
  CHECK_TORCH("x.mT", x.mT());
  for (const int count : {-1, 0, 1, 2, 5}) {
    CHECK_TORCH(text("x.t().repeat_interleave(", count, ", -2)"), x.t().repeat_interleave(count, -2));
    CHECK_TORCH(text("x.diff(", count, ")"), x.diff(count));
    CHECK_TORCH(text("x.diag(", count, ")"), x.diag(count));
    CHECK_TORCH(text("y.diag(", count, ")"), diag(y, count));
  }
  CHECK_SAME(x.repeat_interleave(2));
  CHECK_SAME((x > 0).diff(2, 0));
  CHECK_TORCH("y[:0].diag(2)", y.narrow(0, 0, 0).diag(2));
  const auto grid = meshgrid(y, x(1));
  CHECK_TORCH("torch.meshgrid(y, x[1], indexing='ij')[0]", get<0>(grid));
  CHECK_TORCH("torch.meshgrid(y, x[1], indexing='ij')[1]", get<1>(grid));
  CHECK_EQ(empty_like<int8_t>(x + 1).shape(), x.shape());
}
