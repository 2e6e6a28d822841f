// Each operation rounds once, and gives the same bits wherever it is computed. Only sums of products are fused.
#include <cmath>

#include "support/values.hpp"

using namespace test;

namespace {

/// The compiler cannot fuse what goes through this.
template <class T>
T rounded(T value) {
  const volatile T kept = value;
  return kept;
}

}  // namespace

TEST_CASE("a scaled score is its own maximum") {
  const auto y = tensor({11.F, 40.F, 200.F}) * 0.1;
  CHECK_EQ((y - y.amin()).sqrt()(0).item(), 0);
  const auto large = tensor({0.7F, 0.2F, 0.9F}) * 1e11;
  CHECK_VALUES(large.softmax(0), tensor({0.F, 0.F, 1.F}));
  CHECK_VALUES(large.logsumexp(0), tensor(9e10F));
  CHECK_VALUES((full(-1e30, 3).eval() * 0.3).softmax(0), full(1.0 / 3, 3));
  const auto padded = sample(1, 4).masked_fill(ones<bool>(1, 4).eval(), -3.4028235e38F) * 0.17677;
  CHECK_VALUES(padded.softmax(1), full(0.25, 1, 4));
}

TEST_CASE_TEMPLATE("a product is rounded before a sum takes it", T, float, double) {
  const Tensor a = sample<T>(100) / 3, b = sample<T>(101)(Slice{1}) / 7, c = -(a * b).eval() + 1e-3;
  const Tensor sums = a * b + c, differences = a.square() - b * b;
  const Tensor in_lambda = map([](auto p, auto q, auto r) { return r + p * q; }, a, b, c);
  const Tensor strided = a.repeat(2, 1).t() * b.unsqueeze(1) + c.unsqueeze(1);
  for (int i = 0; i < a.numel(); ++i) {
    CHECK_EQ(sums.at(i), rounded(a.at(i) * b.at(i)) + c.at(i));
    CHECK_EQ(differences.at(i), rounded(a.at(i) * a.at(i)) - rounded(b.at(i) * b.at(i)));
  }
  CHECK(in_lambda.equal(sums));
  CHECK(strided(Slice{}, 1).equal(sums));
  CHECK((a * b - a.clone() * b == 0).all().item());
  const auto tenths = (arange<T>(1000) * 0.1).eval() * 10;
  CHECK_FALSE((tenths - tenths.floor() < 0).any().item());
}

TEST_CASE_TEMPLATE("a function gives the same bits inside a lambda as alone", T, float, double) {
  const Tensor x = sample<T>(500).abs() / 3 + 0.1;
  const auto check = [&](const auto& function) {
    const auto less_itself = [&](auto v, auto stored) { return function(v) - stored; };
    CHECK_FALSE(map(less_itself, x, function(x).eval()).any().item());
  };
  check([](const auto& v) { return v.exp().pow(3); });
  check([](const auto& v) { return v.log1p().log2(); });
  check([](const auto& v) { return v.sqrt().reciprocal(); });
  check([](const auto& v) { return (v * 1.7).sigmoid().square(); });
}

TEST_CASE("the maximum of a product gets its gradient") {
  const Tensor x = sample(40, 9) / 3;
  const auto [slope] = grad([](auto v) { return (v * 1.7 + 0.3).amax(1).sum(); }, x);
  CHECK_VALUES(slope.sum(1), full(1.7, 40));
}

TEST_CASE_TEMPLATE("a power does not depend on its neighbours' exponents", T, float, double) {
  const Tensor bases = linspace<T>(1.1, 7.7, 64).unsqueeze(1);
  const Tensor exponents = arange<T>(-4, 12, 0.25);
  CHECK(bases.pow(exponents).eval().t().equal(bases.t().pow(exponents.unsqueeze(1))));
}
