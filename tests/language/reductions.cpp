#include "support/torch.hpp"

using namespace test;

TEST_CASE("reductions of floats along each axis") {
  Tensor x = sample(3, 2, 19);
  SUBCASE("contiguous") {}
  SUBCASE("strided") { x = sample(37, 3, 2).permute(1, 2, 0).slice(2, 0, 37, 2); }
  SUBCASE("broadcast") { x = sample(3, 1, 5).expand(3, 2, 5); }
  SUBCASE("empty") { x = sample(3, 0, 2); }
  SUBCASE("with NaN and infinities") {
    x.at(0, 0, 3) = x.at(0, 0, 17) = test::nan;
    x.at(1, 1, 0) = inf;
    x(2, 0) = -inf;
  }
  const Torch torch(x);
  for (const int dim : {0, 1, -1, 3}) {
#define CHECK_ALONG(name) CHECK_TORCH(text("x." #name "(", dim, ")"), x.name(dim))
    CHECK_ALONG(sum);
    CHECK_ALONG(mean);
    CHECK_ALONG(prod);
    CHECK_ALONG(amax);
    CHECK_ALONG(amin);
    CHECK_ALONG(argmax);
    CHECK_ALONG(argmin);
    CHECK_ALONG(any);
    CHECK_ALONG(all);
    CHECK_ALONG(var);
    CHECK_ALONG(std);
    CHECK_ALONG(logsumexp);
    CHECK_ALONG(softmax);
    CHECK_ALONG(log_softmax);
#undef CHECK_ALONG
    CHECK_TORCH(text("x.max(", dim, ").values"), x.max(dim).values);
    CHECK_TORCH(text("x.min(", dim, ", True).indices"), x.min(dim, keepdim).indices);
  }
  for (const double p : {0.0, 1.0, 2.0, 3.0, double{inf}, -double{inf}})
    CHECK_TORCH(text("x.norm(", p, ", 1)"), x.norm(p, 1));
  CHECK_SAME(x.sum());
  CHECK_SAME(x.max());
  CHECK_SAME(x.min());
  CHECK_SAME(x.argmax());
  CHECK_SAME(x.norm());
  CHECK_SAME(x.std());
  CHECK_TORCH("x.sum((0, -1), True)", x.sum(0, -1, keepdim));
  CHECK_TORCH("x.sum((1, 1))", sum(x, {1, 1}));
  CHECK_TORCH("x.var((0, 2), correction=0, keepdim=True)", x.var({0, 2}, Correction{0}, keepdim));
}

TEST_CASE_TEMPLATE("reductions of integers", T, uint8_t, int64_t, bool) {
  const auto x = sample<T>(3, 9);
  const Torch torch(x);
  CHECK_SAME(x.sum(1));
  CHECK_SAME(x.prod(0));
  CHECK_SAME(x.amax(1));
  CHECK_SAME(x.min(1).indices);
  CHECK_SAME(x.all(0));
}

TEST_CASE_TEMPLATE("reductions of other floats", T, double, Half) {
  const auto x = sample<T>(3, 9).clone();
  x.at(1, 4) = x.at(1, 6) = test::nan;
  const Torch torch(x);
  CHECK_SAME(x.mean(1));
  CHECK_SAME(x.var(0));
  CHECK_SAME(x.argmin(1));
  CHECK_SAME(x.softmax(0));
}

TEST_CASE("reductions of rank 0, and of one element") {
  const auto x = tensor(3.F);
  const auto y = sample(4, 1);
  const Torch torch(x, y);
  CHECK_SAME(x.sum());
  CHECK_SAME(x.sum(0));
  CHECK_SAME(x.argmax());
  CHECK_SAME(x.softmax(-1));
  CHECK_SAME(y.var(1));
  CHECK_SAME(y.amax(1));
  CHECK_SAME(y.argmax(1));
}

TEST_CASE("a generic lambda is vectorized, and a concrete one is called for each element" *
          doctest::test_suite("cpu")) {
  const auto x = sample(3, 21);
  const auto y = sample<int32_t>(21);
  const Torch torch(x, y);
  const float gain = 3;
  CHECK_TORCH("torch.where(x > 0, x * 3, x.exp() - y)",
              map([gain](auto a, auto b) { return where(a > 0, a * gain, exp(a) - b); }, x, y));
  CHECK_TORCH("torch.where(x > 0, x, y).double()", map([](float a, int b) { return a > 0 ? double{a} : b; }, x, y));
  CHECK_TORCH("x.abs().amax(1)", reduce(
                                     x.abs(), 0, [](auto a, auto b) { return maximum(a, b); }, 1));
  CHECK_TORCH("x.sum(0, True)", reduce(
                                    x, 0, [](float a, float b) { return a + b; }, 0, keepdim));
}
