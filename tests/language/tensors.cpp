#include <sstream>

#include "support/torch.hpp"

using namespace test;

TEST_CASE("a shape is like an array") {
  const auto [rows, columns] = sample(2, 3).shape();
  CHECK_EQ(Shape{rows, columns}, Shape{2, 3});
  CHECK_FALSE(Shape{2, 3} == Shape{2, 3, 1});
  CHECK_EQ(text(Shape{2, 3}), "[2, 3]");
  CHECK_EQ(sample(2, 3).size(-1), 3);
  CHECK_EQ(sample(2, 3).t().strides(), Shape{1, 3});
}

TEST_CASE("tensors from literals, vectors and the caller's memory") {
  static_assert(std::is_same_v<decltype(tensor({{1, 2}, {3, 4}})), Tensor<int, 2>>);
  std::vector<float> memory{1, 2, 3, 4, 5, 6};
  const auto copy = from_vector(memory, 2, -1);
  const auto borrowed = borrow(memory.data(), {3, 2}, {1, 3});
  borrowed(0, 1) = 9;
  CHECK_EQ(memory[3], 9);
  CHECK_VALUES(copy, tensor({{1.F, 2.F, 3.F}, {4.F, 5.F, 6.F}}));
  CHECK_VALUES(borrow(&memory.back(), Shape{3}, Shape{-2}) + 0, tensor({6.F, 9.F, 2.F}));
  static_assert(std::is_same_v<decltype(borrow(std::as_const(memory).data(), {6})), Tensor<const float, 1>>);
  CHECK_THROWS_AS(from_vector(memory, 4, 2), ShapeError);
  CHECK_THROWS_AS(tensor({{1, 2}, {3}}), ShapeError);
  CHECK_THROWS_AS(empty(2, -1), ShapeError);
  CHECK_THROWS_AS(empty(int64_t{1} << 56), DeviceError);
}

TEST_CASE("generated values") {
  const auto x = sample<int16_t>(2, 3);
  const Torch torch(x);
  CHECK_TORCH("torch.zeros(2, 3)", zeros(2, 3));
  CHECK_TORCH("torch.ones(2, dtype=torch.bool)", ones<bool>({2}));
  CHECK_TORCH("torch.full((2, 1), 7)", full(7, 2, 1));
  CHECK_TORCH("torch.full((2,), 0.5)", full(0.5, 2));
  CHECK_TORCH("torch.full_like(x, 3) + torch.ones_like(x)", full_like(x, 3) + ones_like(x));
  CHECK_TORCH("torch.arange(5)", arange(5));
  CHECK_TORCH("torch.arange(9, -2, -3)", arange(9, -2, -3));
  CHECK_TORCH("torch.arange(3, 3)", arange(3, 3));
  CHECK_TORCH("torch.arange(3, 1)", arange(3, 1));
  CHECK_TORCH("torch.arange(0, 1, 0)", arange(0, 1, 0));
  CHECK_TORCH("torch.arange(0, 1, 0.1)", arange(0, 1, 0.1));
  CHECK_TORCH("torch.arange(4, dtype=torch.double)", arange<double>(4));
  for (const int steps : {0, 1, 2, 7}) CHECK_TORCH(text("torch.linspace(-1, 2, ", steps, ")"), linspace(-1, 2, steps));
  CHECK_TORCH("torch.eye(2, 3)", eye(2, 3));
}

TEST_CASE("random tensors follow their distributions, and a seed repeats them") {
  manual_seed(1);
  const Tensor normal = randn(100'000);
  const Tensor uniform = rand(100'000, cpu);
  const Tensor dice = randint(1, 7, {1000});
  CHECK_LT(std::abs(normal.mean().item()), 0.02);
  CHECK_LT(std::abs(normal.std().item() - 1), 0.02);
  CHECK_LT(std::abs(uniform.mean().item() - 0.5), 0.01);
  CHECK(((uniform >= 0) & (uniform < 1)).all());
  CHECK_EQ(dice.min().item(), 1);
  CHECK_EQ(dice.max().item(), 6);
  manual_seed(1);
  CHECK(equal(randn(100'000), normal));
}

TEST_CASE("an unset tensor throws") {
  const Tensor<float, 2> unset;
  CHECK_FALSE(unset.defined());
  CHECK_FAILS(Error, "the tensor is unset: it was default-constructed or moved from", unset + 1);
}

TEST_CASE("what shares memory") {
  const auto x = sample(4, 6);
  CHECK_EQ(x.unfold(1, 2, 2).data(), x.data());
  CHECK_EQ(x.reshape(3, 8).eval().data(), x.data());
  CHECK_EQ(x.t().reshape(2, 3, 4).eval().data(), x.data());
  CHECK_EQ(x.contiguous().data(), x.data());
  CHECK_EQ(x.view(-1).data(), x.data());
  CHECK_NE(x.t().flatten().eval().data(), x.data());
  CHECK_NE(x.clone().data(), x.data());
  CHECK_NE(x.repeat(1, 1).eval().data(), x.data());
  CHECK_NE(nn::pad(x, {0, 0}).eval().data(), x.data());
  CHECK_FAILS(ShapeError, "view: shape [6, 4] with strides [1, 6] cannot be seen as [24]; use reshape", x.t().view(24));
  const Tensor<const float, 2> read_only = x;
  static_assert(std::is_same_v<decltype(read_only.flatten().eval()), Tensor<const float, 1>>);
  static_assert(!std::is_convertible_v<decltype(x * 2), Tensor<float, 3>>);
  static_assert(!std::is_convertible_v<decltype(x * 2), Tensor<double, 2>>);
}

TEST_CASE("an expression reads its operands when it is evaluated") {
  const auto x = tensor({1.F, 2.F});
  const auto doubled = x * 2;
  x.fill_(5);
  CHECK_VALUES(doubled, tensor({10.F, 10.F}));
}

TEST_CASE("several expressions are evaluated together") {
  const auto x = tensor({{1.F, 5.F}, {3.F, 2.F}});
  const auto [sums, doubled, same] = eval(x.sum(1), x * 2, x);
  CHECK_VALUES(sums, tensor({6.F, 5.F}));
  CHECK_VALUES(doubled, tensor({{2.F, 10.F}, {6.F, 4.F}}));
  CHECK_EQ(same.data(), x.data());
  const auto [values, indices] = x.max(1);
  CHECK_EQ(explain(values, indices).passes, 1);
  CHECK_EQ(std::get<1>(eval(std::tuple{values, indices})).to_vector(), std::vector<int64_t>{1, 0});
  CHECK_THROWS_AS(x.item(), ShapeError);
  CHECK_THROWS_AS(x.at(2, 0), IndexError);
}

TEST_CASE("printing") {
  const auto x = sample(2, 2, 3);
  const auto y = sample<int32_t>(30);
  const Torch torch(x, y);
#define CHECK_PRINTS(python, ...) CHECK_EQ(torch.misprint(python, text(__VA_ARGS__)), "")
  CHECK_PRINTS("x", x);
  CHECK_PRINTS("x[0] * 8", x(0) * 8);
  CHECK_PRINTS("x[0] * 1e9", x(0) * 1e9);
  CHECK_PRINTS("x[0, 0] / 0", x(0, 0) / 0);
  CHECK_PRINTS("x[0, 0, 0]", x(0, 0, 0));
  CHECK_PRINTS("x[:0]", x(Slice{0, 0}));
  CHECK_PRINTS("x[0] > 0", x(0) > 0);
  CHECK_PRINTS("y", y);
  CHECK_PRINTS("y.expand(40, 30)", y.expand(40, 30));
#undef CHECK_PRINTS
}

TEST_CASE("a chain of operators keeps its temporary tensors alive, and leaves a named expression as it was") {
  const auto chain = (ones(3).eval() * 2 + arange(3).eval() - 1) / 2;
  CHECK_VALUES(chain * 2 + chain, tensor({1.5F, 3.0F, 4.5F}));
  CHECK_VALUES(chain, tensor({0.5F, 1.0F, 1.5F}));
}

TEST_CASE("numbers are written alike in any locale") {
  struct Grouping : std::numpunct<char> {
    std::string do_grouping() const override { return "\3"; }
  };
  const std::locale before = std::locale::global({std::locale::classic(), new Grouping});
  const std::string written = text(Shape{1000, 2});
  std::locale::global(before);
  CHECK_EQ(written, "[1000, 2]");
}
