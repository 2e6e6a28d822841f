#include "support/torch.hpp"

using namespace test;

TEST_CASE("in-place operations") {
  const auto x = sample(3, 19);
  const auto y = sample(19);
  const Torch torch(x, y);
  CHECK_SAME(x.clone().copy_(y));
  CHECK_SAME(x.clone().copy_(x > 0));
  CHECK_SAME(x.clone().add_(y).mul_(2).sub_(1).div_(4));
  CHECK_SAME(x.clone().clamp_(-1, 3).relu_());
  CHECK_SAME(x.clone().abs_().tanh_().sigmoid_());
  CHECK_SAME(x.clone().masked_fill_(y > 0, 7));
  CHECK_SAME(x.clone().zero_());
  CHECK_SAME(y.clone().unsqueeze(0).add_(x));
  CHECK_SAME(x.clone().copy_(x.t()));
}

TEST_CASE("assignment writes through a temporary view, and rebinds a name") {
  const Tensor x = zeros<int>(3, 2);
  x(1, 1) = 5;
  x.narrow(0, 0, 1) = tensor({1, 2});
  x(2) = x(0);
  x(Slice{}, 0) += 10;
  CHECK_VALUES(x, tensor({{11, 2}, {10, 5}, {11, 2}}));
  Tensor row = x(0);
  row = row * 2;
  CHECK_VALUES(row, tensor({22, 4}));
  CHECK_EQ(x.at(0, 0), 11);
}

TEST_CASE("a write behaves as if its right side were read first") {
  for (const int n : {3, 33, 300}) {
    const auto x = sample(n, n);
    const auto check = [&](const auto& function) {
      const Tensor a = x.clone();
      CHECK_VALUES(a.copy_(function(a)), function(x));
    };
    check([](const auto& a) { return a.t(); });
    check([](const auto& a) { return a * 2 + a; });
    check([](const auto& a) { return a + a.flip(0); });
    check([](const auto& a) { return a - a.amax(1, keepdim); });
    check([](const auto& a) { return (a - a.mean(0)) / (a.std(1, keepdim) + a(0, 0).abs() + 1); });
    check([](const auto& a) { return a - outer(a.diagonal(), a.median(1)) + a(-1).cumsum(0); });
    check([](const auto& a) { return a.roll(1, 0); });
    const auto bytes = sample<uint8_t>(n, n);
    const auto stretched = [](const auto& a) { return cast<uint8_t>((cast<int>(a) * 3 + sum<int>(a, 0) % 5) >> 1); };
    const Tensor picture = bytes.clone();
    CHECK_VALUES(picture.copy_(stretched(picture)), stretched(bytes));
    const Tensor shifted = x.clone();
    shifted(Slice{1}) = shifted(Slice{0, -1});
    CHECK_VALUES(shifted(Slice{1}), x(Slice{0, -1}));
  }
}

TEST_CASE("a failed write changes nothing" * doctest::test_suite("cpu")) {
  const Tensor x = arange<int>(1, 200'000);
  const Tensor before = x.clone();
  CHECK_THROWS_AS(x.copy_(sample(3)), ShapeError);
  CHECK_FAILS(Error, "integer division by zero", x.copy_(7 % (x - 190'000)));
  const auto picky = [](int value) { return value < 190'000 ? 0 : throw std::domain_error("too large"); };
  CHECK_THROWS_AS(x.copy_(map(picky, x)), std::domain_error);
  CHECK_THROWS_AS(x.unsqueeze(0).expand(2, -1).zero_(), ShapeError);
  CHECK(equal(x, before));
}

TEST_CASE("a small elementwise write, which needs no plan") {
  for (const int count : {16, 37, 200}) {
    const Tensor x = arange<float>(count + 1);
    const auto head = x.narrow(0, 0, count);
    const auto tail = x.narrow(0, 1, count);
    const auto odd = empty<double>(count);
    odd.copy_(cast<double>(head + tail));
    CHECK_VALUES(odd, arange<double>(1, 2 * count, 2));
    head.copy_(head * 3 - 1);
    CHECK_VALUES(head, arange<float>(-1, 3 * count - 1, 3));
    tail.copy_(head + 1);
    CHECK_VALUES(tail, arange<float>(0, 3 * count, 3));
    head.copy_(tail - tail(1));
    CHECK_VALUES(head, arange<float>(-3, 3 * count - 3, 3));
  }
}

TEST_CASE("a scatter by an expanded index writes what one by its copy does") {
  const Tensor values = sample(50, 37);
  const auto expanded = tensor<int64_t>({3, 0, 3, 8, 1}).repeat(10).eval().unsqueeze(1).expand(50, 37);
  const auto check = [&](const auto& write) {
    CHECK_VALUES(write(sample(9, 40), expanded), write(sample(9, 40), expanded.clone()));
  };
  check([&](const auto& x, const auto& index) { return x.scatter_(0, index, values); });
  check([&](const auto& x, const auto& index) { return x.scatter_(0, index, 7); });
  check([&](const auto& x, const auto& index) { return x.scatter_add_(0, index, values); });
  check([&](const auto& x, const auto& index) { return x.scatter_reduce_(0, index, values, Reduction::mean, false); });
}

TEST_CASE("the compound assignments of remainders and bits") {
  const Tensor x = tensor({-7, 12, 9});
  CHECK_VALUES(x %= 5, tensor({3, 2, 4}));
  CHECK_VALUES(((x |= 8) &= tensor({9, 15, 7})) ^= 1, tensor({8, 11, 5}));
}
