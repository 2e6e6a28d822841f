#include <Eigen/Core>

#include "support/torch.hpp"

using namespace test;

TEST_CASE("matmul of each rank") {
  const auto check = [](const auto& x, const auto& y) {
    const Torch torch(x, y);
    CHECK_SAME(x.matmul(y));
  };
  check(sample(5), sample(5).flip(0).eval());
  check(sample(5), sample(2, 5, 3));
  check(sample(2, 3, 5), sample(5));
  check(sample(2, 1, 3, 5), sample(3, 5, 4));
  check(sample(2, 1, 3, 5), sample(3, 4, 4));
  check(sample(2, 2, 3, 5), sample(3, 5, 4));
  for (const int depth : {0, 1, 9}) check(sample(7, depth), sample(depth, 19));
  check(sample(0, 3), sample(3, 2));
  check(sample(9, 7).t(), sample(1, 19).expand(9, 19));
  check(sample<double>(7, 9), sample<double>(9, 19));
  check(sample<Half>(7, 9), sample<Half>(9, 19));
  check(sample<int8_t>(7, 9), sample<int8_t>(9, 19));
  check(sample<int64_t>(7, 9), sample<int64_t>(9, 19));

  const auto spoilt = sample(7, 9);
  spoilt.at(2, 3) = test::nan;
  spoilt.at(6, 0) = inf;
  check(spoilt, sample(9, 19));
  CHECK_VALUES(matmul(tensor({{true, false}, {false, false}}), tensor({true, true})), tensor({true, false}));
  CHECK_FAILS(ShapeError, "mm: shapes [2, 3] and [1, 3] cannot be multiplied", mm(sample(2, 3), sample(1, 3)));
}

TEST_CASE("the other products") {
  const auto x = sample(2, 3, 4);
  const auto y = sample(2, 4, 3);
  const Torch torch(x, y);
  CHECK_SAME(x.bmm(y));
  CHECK_SAME(x.bmm(y.narrow(0, 0, 1)));
  CHECK_SAME(x.flatten().dot(y.flatten()));
  CHECK_SAME(x.flatten().outer(y.flatten().narrow(0, 0, 2)));
  CHECK_SAME(x.select(0, 1).trace());
}

TEST_CASE("large products agree with Eigen, and are planned as matrix products") {
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  for (const auto [m, k, n] : {Shape{67, 801, 131}, Shape{300, 40, 5}, Shape{4, 33, 700}, Shape{9, 70'000, 17}}) {
    const auto a = sample(m, k).sign().eval();
    const auto b = sample(k, n);
    const Matrix product = Eigen::Map<Matrix>(a.data(), m, k) * Eigen::Map<Matrix>(b.data(), k, n);
    const auto summed = (a.unsqueeze(2) * b).sum(1);
    CHECK_VALUES(matmul(a, b), borrow(product.data(), m, n));
    CHECK_VALUES(matmul(b.t(), a.t() + 0).t(), borrow(product.data(), m, n));
    CHECK_VALUES(summed, borrow(product.data(), m, n));
    CHECK_NE(explain(summed).loops.find("matrix product"), std::string::npos);
  }
}

TEST_CASE("a deep product may have another inside its loop, each with its operands either way round") {
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const auto mapped = [](const auto& x) { return Eigen::Map<Matrix>(x.data(), x.size(0), x.size(1)); };
  const auto a = sample(16, 1500).sign().eval();
  const auto b = sample(200, 24).sign().eval();
  const auto c = sample(1500, 24).sign().eval();
  const Matrix product = mapped(a) * (mapped(c) * mapped(b).transpose());
  CHECK_VALUES(matmul(a, matmul(b, c.t()).t()), borrow(product.data(), 16, 200));
}

#define CHECK_EINSUM(equation, ...) \
  CHECK_TORCH("torch.einsum('" equation "', " #__VA_ARGS__ ")", einsum<equation>(__VA_ARGS__))

TEST_CASE("einsum") {
  const auto x = sample(2, 3, 4);
  const auto y = sample(2, 5, 4);
  const auto z = sample(3, 3, 3);
  const auto w = sample(1, 5, 4);
  const Torch torch(x, y, z, w);
  CHECK_EINSUM("bqd,bkd->bqk", x, y);
  CHECK_EINSUM("bqd,bkd->bqk", x, w);
  CHECK_EINSUM("bqd,bqd->b", x, y);
  CHECK_EINSUM("...qd, ...kd -> k...q", x, y);
  CHECK_EINSUM("...d,bkd", x, y);
  CHECK_EINSUM("...d->d", x);
  CHECK_EINSUM("cBa", x);
  CHECK_EINSUM("iii->i", z);
  CHECK_EINSUM("iji", z);
  CHECK_EINSUM("iji", x);
  CHECK_EINSUM("bqd,bkd,qrr->kr", x, y, z);
}

TEST_CASE("einsum contracts in a cheap order") {
  // From left to right, this would take 10^15 products.
  const auto tall = ones(100'000, 2).eval();
  const auto chain = einsum<"ia,ja,jb,kb,k->i">(tall, tall, tall, tall, tall.select(1, 0));
  CHECK_EQ(chain(7).item(), doctest::Approx(4e10));
}

TEST_CASE("an einsum of bools is true however many of its terms are") {
  CHECK(einsum<"i,j->">(ones<bool>(65'536), ones<bool>(65'536)).item());
}
