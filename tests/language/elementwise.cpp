#include "support/torch.hpp"

using namespace test;

namespace {

template <class T>
auto awkward_numbers() {
  return cast<T>(tensor({0.F, -0.F, 1.F, -1.F, 0.5F, -0.5F, 1.5F, 2.5F, -2.5F, 1e-4F, 3.25F, -7.F, 30.F, 100.F, -100.F,
                         6e4F, inf, -inf, test::nan}))
      .eval();
}

}  // namespace

TEST_CASE_TEMPLATE("functions of one operand", T, float, double) {
  const auto x = awkward_numbers<T>();
  const Torch torch(x);
#define CHECK_FUNCTION(name, Op) \
  if constexpr (!std::is_same_v<detail::op::Op, detail::op::Not>) CHECK_TORCH("x." #name "()", name(x));
  [&](const auto& x) { PLEAT_UNARY_OPERATIONS(CHECK_FUNCTION) }(x);
#undef CHECK_FUNCTION
}

TEST_CASE("functions of two floats") {
  const auto y = awkward_numbers<float>()(Slice{.step = 2});
  const auto x = awkward_numbers<float>().unsqueeze(1);
  const Torch torch(x, y);
  CHECK_SAME(x + y);
  CHECK_SAME(x - y);
  CHECK_SAME(x * y);
  CHECK_SAME(x / y);
  CHECK_SAME(x % y);
  CHECK_SAME(x.fmod(y));
  CHECK_SAME(x.floor_divide(y));
  CHECK_TORCH("x.div(y, rounding_mode='trunc')", trunc_divide(x, y));
  CHECK_SAME(x.pow(y));
  CHECK_SAME(x.atan2(y));
  CHECK_SAME(x.hypot(y));
  CHECK_SAME(x.logaddexp(y));
  CHECK_SAME(x.logical_and(y) ^ x.logical_or(y));
  CHECK_SAME(x.lerp(y, 0.25));
  CHECK_SAME(x.nan_to_num());
  CHECK_SAME(x.nan_to_num(1, 2, 3));
  CHECK_TORCH("~(x > 0) & (y > 0) | (x == y)", (!(x > 0) && y > 0) || x == y);
  CHECK_SAME(x.maximum(y));
  CHECK_SAME(x.minimum(y));
  CHECK_SAME(x == y);
  CHECK_SAME(x != y);
  CHECK_SAME(x < y);
  CHECK_SAME(x <= y);
  CHECK_SAME(x > y);
  CHECK_SAME(x >= y);
  CHECK_SAME(x.clamp(-1, 2));
  CHECK_SAME(x.clamp(2, -1));
  CHECK_SAME(x.clamp_min(y));
  CHECK_SAME(x.masked_fill(x > 1, -inf));
  CHECK_TORCH("torch.where(x > y, x, 3)", where(x > y, x, 3));
  for (const double exponent : {-2.0, -1.0, 0.0, 1.0, 2.0, 3.0, 0.3}) {
    CHECK_TORCH(text("x ** ", exponent), pow(x, exponent));
  }
  CHECK_TORCH("2 ** y", pow(2, y));
}

TEST_CASE_TEMPLATE("integers wrap, and divide as in Python", T, int8_t, uint8_t, int64_t) {
  const auto x = sample<T>(7, 1);
  const auto y = cast<T>(tensor({4, -4, 1, -1, 127})).eval();
  const Torch torch(x, y);
  CHECK_SAME(x * y * y + x - y);
  CHECK_SAME(x / y);
  CHECK_SAME(x % y);
  CHECK_SAME(x.fmod(y));
  CHECK_SAME(x.floor_divide(y));
  CHECK_TORCH("x.div(y, rounding_mode='trunc')", x.trunc_divide(y));
  CHECK_SAME((x & y) ^ (~x | 3));
  CHECK_SAME((x << y) ^ (x >> y));
  CHECK_SAME(x.pow(3));
  CHECK_SAME(x.pow(-1));
  CHECK_SAME(-x.abs() + x.sign());
  CHECK_SAME(x.maximum(y));
}

TEST_CASE_TEMPLATE("16-bit floats round after each operation", T, Half, BFloat16) {
  const auto x = awkward_numbers<T>();
  const auto y = sample<T>(19);
  const Torch torch(x, y);
  CHECK_SAME(x * y + x);
  CHECK_SAME(x / 3);
  CHECK_SAME(y.exp());
  CHECK_SAME(x < y);
  CHECK_TORCH("x.float() * 0.1", cast<float>(x) * 0.1);
}

TEST_CASE("every Half converts to float and back") {
  std::vector<Half> all(1 << 16);
  for (size_t bits = 0; bits < all.size(); ++bits) all[bits] = std::bit_cast<Half>(static_cast<uint16_t>(bits));
  const Tensor wide = cast<float>(from_vector(all));
  const Tensor back = cast<Half>(wide);
  int wrong = 0;
  for (int bits = 0; bits < 1 << 16; ++bits) {
    const int exponent = bits >> 10 & 31;
    const int digits = bits & 1023;
    if (exponent == 31) continue;
    const double size = exponent == 0 ? std::ldexp(digits, -24) : std::ldexp(1024 + digits, exponent - 25);
    wrong +=
        wide.at(bits) != (bits >> 15 == 1 ? -size : size) || std::bit_cast<uint16_t>(back.at(bits)) != bits ? 1 : 0;
  }
  CHECK_EQ(wrong, 0);
}

TEST_CASE("promotion") {
  const auto x = sample<uint8_t>(5);
  const auto y = sample<int8_t>(5);
  const auto z = sample<Half>(5);
  const auto w = sample<bool>(5);
  const Torch torch(x, y, z, w);
  CHECK_SAME(x + y);
  CHECK_SAME(x * 0.5);
  CHECK_SAME(x * 100);
  CHECK_SAME(y + z);
  CHECK_SAME(z * 0.1);
  CHECK_SAME(w + w);
  CHECK_SAME(w * 3);
  CHECK_SAME(w & (x > 9));
  CHECK_SAME(x.sqrt());
  CHECK_SAME(x > 0.5);
  CHECK_SAME(y.clamp(-0.5, 3));
  CHECK_SAME(y.clamp(0, 300));
  CHECK_SAME(y.clamp(300, 400));
  CHECK_SAME(x.clamp(-1, 9));
  CHECK_SAME(y.masked_fill(w, 300));
  CHECK_TORCH("z + z.bfloat16()", z + cast<BFloat16>(z));
  CHECK_TORCH("z * torch.tensor(2., dtype=torch.double)", z * tensor(2.0));
  CHECK_TORCH("y * torch.tensor(2., dtype=torch.double)", y * tensor(2.0));
  CHECK_TORCH("torch.where(w, 1, 2.5)", where(w, 1, 2.5));
  CHECK_TORCH("z.to(torch.int16)", cast<int16_t>(z));
  CHECK_TORCH("y.to(torch.uint16)", cast<uint16_t>(y));
  CHECK_TORCH("z.bool()", cast<bool>(z));
}

TEST_CASE("conditions of rank 0 stay those of C++") {
  const auto yes = tensor(true);
  static_assert(std::is_same_v<decltype(!yes), bool>);
  CHECK_FALSE(!yes);
  CHECK_VALUES(yes && tensor({true, false}), tensor({true, false}));
}

TEST_CASE_TEMPLATE("a comparison of any width chooses among elements of any other", T, float, double, int64_t,
                   int16_t) {
  manual_seed(0);
  const Tensor a = cast<T>(randint(-2, 3, 100)), b = cast<T>(randint(-2, 3, 100));
  const Tensor stored = rand(100) < 0.5;
  const auto holds = ((a < b) & stored) | ~((a >= 0) | (b != 1));
  const Tensor truths = empty<bool>(100);
  const Tensor chosen = empty<int64_t>(100);
  for (int64_t i = 0; i < 100; ++i) {
    truths.at(i) = (a.at(i) < b.at(i) && stored.at(i)) || (a.at(i) < 0 && b.at(i) == 1);
    chosen.at(i) = truths.at(i) ? i : -1;
  }
  CHECK_VALUES(holds, truths);
  CHECK_VALUES(where(holds, arange(100), -1), chosen);
  CHECK_VALUES(where(holds, arange<float>(100), -1), cast<float>(chosen));
  CHECK_VALUES(cast<double>(holds), cast<double>(chosen >= 0));
}

TEST_CASE("whole powers of ten and of two are exact") {
  CHECK(equal(tensor({1.F, 10.F, 1e3F, 1e7F}).log10(), tensor({0.F, 1.F, 3.F, 7.F})));
  CHECK(equal(tensor({-149.F, 0.F, 5.F, 127.F}).exp2(), tensor({0x1p-149F, 1.F, 32.F, 0x1p127F})));
}

TEST_CASE("saturate_cast rounds halves to even, and clamps") {
  const auto x = tensor({-1e20F, -0.6F, 0.5F, 1.5F, 254.6F, 300.F, 0x1p31F, inf, test::nan});
  constexpr int32_t top = INT32_MAX;
  CHECK_VALUES(saturate_cast<uint8_t>(x), cast<uint8_t>(tensor({0, 0, 0, 2, 255, 255, 255, 255, 0})));
  CHECK_VALUES(saturate_cast<int32_t>(x), tensor({-top - 1, -1, 0, 2, 255, 300, top, top, 0}));
  CHECK_VALUES(map([](auto v) { return saturate_cast<int8_t>(v * 2); }, tensor({-100, 5, 100})),
               cast<int8_t>(tensor({-128, 10, 127})));
}

TEST_CASE("a sum in a named type") {
  const auto x = sample<uint8_t>(3, 40);
  const Torch torch(x);
  CHECK_TORCH("x.sum(1, dtype=torch.int8)", sum<int8_t>(x, 1));
  CHECK_TORCH("x.sum((0, 1), True, dtype=torch.float32)", sum<float>(x, {0, 1}, keepdim));
}

TEST_CASE("shapes that do not broadcast are named") {
  CHECK_FAILS(ShapeError, "add: shapes [2, 3] and [2] do not broadcast together", sample(2, 3) + sample(2));
}

TEST_CASE("equal and allclose") {
  const auto x = tensor({1.F, inf, test::nan});
  CHECK(equal(x(Slice{0, 2}), tensor({1.F, inf})));
  CHECK_FALSE(equal(x, x));
  CHECK_FALSE(equal(x(0), x(Slice{0, 1})));
  CHECK(allclose(x, x + 5e-6, 1e-5, 1e-8, true));
  CHECK_FALSE(allclose(x, x + 5e-5, 1e-5, 1e-8, true));
  CHECK_FALSE(allclose(x, x));
  CHECK_FALSE(allclose(tensor(1.F), tensor(inf)));
}

TEST_CASE("a number wraps before it is shifted") {
  const auto counts = tensor<uint8_t>({0, 1, 4, 9});
  CHECK_VALUES(cast<double>(-1 >> counts), tensor({255.0, 127.0, 15.0, 0.0}));
  CHECK_VALUES(cast<double>(map([](auto n) { return 1000 >> n; }, counts)), tensor({232.0, 116.0, 14.0, 0.0}));
}

TEST_CASE("a remainder of 16-bit floats rounds its divisor, and a floored quotient keeps the sign of its zero") {
  CHECK_VALUES(full<Half>(360, 1) % 6.283185307, full<Half>(1.96875, 1));
  CHECK_VALUES(floor_divide(tensor({-1.F, -0.F}), tensor({-2.F, 2.F})).reciprocal(), tensor({1.F, -1.F}) * inf);
}
