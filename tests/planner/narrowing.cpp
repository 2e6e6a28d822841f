// Integers in narrow lanes have the values that their own types give, and the lanes that their ranges allow.
#include <cmath>
#include <pleat/cpu/narrow_integers.hpp>
#include <string>
#include <vector>

#include "support/allocations.hpp"
#include "support/reference.hpp"
#include "support/values.hpp"

using namespace test;

namespace {

struct Outcome {
  std::string lanes;  // of each map and reduction, in order, with conversions left out
  bool agrees;        // with the plain evaluator on the graph as it was
};

Outcome narrowed(const Expression auto& x) {
  detail::Graph graph;
  const auto result = detail::promise(graph, x);
  const std::vector<detail::Word> expected = evaluate_plainly(graph)[graph.outputs[0].node];
  detail::CpuTarget target;
  target.narrowed_points = 0;
  narrow_integers(graph, target);
  detail::Engine::run(graph, *detail::Engine::plan(graph, target));

  Outcome outcome{"", true};
  for (int64_t i = 0; i < result.numel(); ++i) outcome.agrees &= detail::to_word(result.data()[i]) == expected[i];
  for (const detail::Node& node : graph.nodes) {
    if (node.kernel != nullptr && node.kernel->lane != detail::DType::int64)
      outcome.lanes += text(outcome.lanes.empty() ? "" : " ", name_of(node.kernel->lane));
  }
  return outcome;
}

/// Many of its elements are at the ends of their type, where a range that is wrong by one shows.
template <class T>
Tensor<T, 2> extreme_sample(Random& random, int64_t rows, int64_t columns) {
  const auto result = empty<T>(rows, columns);
  const bool is_flat = random.one_in(3);
  for (int64_t i = 0; i < result.numel(); ++i) {
    const int64_t any = random.between(detail::lowest<T>(), detail::highest<T>());
    const T end = is_flat || random.one_in(2) ? detail::highest<T>() : detail::lowest<T>();
    result.data()[i] = random.one_in(is_flat ? 50 : 2) ? static_cast<T>(any) : end;
  }
  return result;
}

/// A number near a power of two, of either sign.
int number(Random& random, int most_bits = 17) {
  return ((1 << random.below(most_bits + 1)) + random.below(3) - 1) * (random.one_in(4) ? -1 : 1);
}

int divisor(Random& random) {
  const int any = random.one_in(2) ? number(random) : random.below(300);
  return any == 0 ? 7 : any;
}

auto windows(const Expression auto& x, int64_t size) { return x.unfold(0, size, 1).unfold(1, size, 1); }

}  // namespace

#define CHECK_LANES(expected, ...)                 \
  {                                                \
    const Outcome outcome = narrowed(__VA_ARGS__); \
    CHECK(outcome.agrees);                         \
    CHECK_EQ(outcome.lanes, expected);             \
  }

TEST_CASE_TEMPLATE("narrowed maps agree with the plain evaluator for any constants", T, uint8_t, int8_t, uint16_t,
                   int16_t) {
  Random random(sizeof(T));
  for (int round = 0; round < 400; ++round) {
    const auto x = extreme_sample<T>(random, 2, random.between(1, 150));
    const auto y = extreme_sample<T>(random, random.between(1, 2), x.size(1));
    const int a = number(random, 9);
    const int b = number(random);
    const int d = divisor(random);
    const int shift = random.below(20) - 1;
    INFO("round ", round, ": ", a, ", ", b, ", ", d, ", ", shift);
    CHECK(narrowed(where(x * a + y < b, maximum(x, y), (x ^ ~y) - x.abs())).agrees);
    CHECK(narrowed(floor_divide(x, d) + (y >> shift) - (x << shift) + x % d).agrees);
    CHECK(narrowed(saturate_cast<uint8_t>(trunc_divide(cast<int64_t>(x) * a + b, d) + fmod(y, d))).agrees);
  }
}

TEST_CASE_TEMPLATE("narrowed reductions agree with the plain evaluator for any window", T, uint8_t, int16_t) {
  Random random(sizeof(T));
  for (int round = 0; round < 60; ++round) {
    const int64_t size = random.between(1, random.one_in(3) ? 18 : 4);
    const auto x = extreme_sample<T>(random, size + random.below(4), size + random.below(140));
    const Tensor weights = sample<int32_t>(size, size) + random.between(0, 40);
    const int d = divisor(random);
    INFO("round ", round, ": ", size, ", ", d);
    const auto sums = windows(x, size).sum(-2, -1);
    CHECK(narrowed(floor_divide(nn::pad(sums, {1, 1}, number(random)) + number(random), d)).agrees);
    CHECK(narrowed((windows(x, size) * weights).sum(-2, -1) / d).agrees);
    CHECK(narrowed((sums - number(random)).argmin(1)).agrees);
  }
}

TEST_CASE_TEMPLATE("every dividend of 16 bits gives the quotient of a plain loop", T, uint16_t, int16_t) {
  const Tensor all = cast<T>(arange(1 << 16));
  for (const int d : {1, 2, 3, 7, 25, 255, 256, 641, 32'767, 32'768, 65'535, -1, -3}) {
    const Tensor quotients = floor_divide(all, d);
    const Tensor of_products = floor_divide(cast<int32_t>(all) * 32'767, d);
    int wrong = 0;
    for (int64_t i = 0; i < all.numel(); ++i) {
      const double x = all.data()[i];
      wrong += quotients.data()[i] != static_cast<T>(static_cast<int>(std::floor(x / d))) ? 1 : 0;
      wrong += of_products.data()[i] != std::floor(x * 32'767 / d) ? 1 : 0;
    }
    CHECK_MESSAGE(wrong == 0, "by ", d);
  }
}

TEST_CASE("a quotient of 64 bits is exact on both sides of what a double holds") {
  for (int bits = 48; bits < 63; ++bits) {
    const Tensor x = (arange(-40, 40) + (int64_t{1} << bits)) * (bits % 2 == 0 ? 1 : -1);
    for (const int64_t d : {int64_t{1}, int64_t{-1}, int64_t{3}, int64_t{-1'000'003}, (int64_t{1} << bits) + 1}) {
      std::vector<int64_t> quotients;
      std::vector<int64_t> rests;
      for (const int64_t each : x.to_vector()) quotients.push_back(each / d), rests.push_back(each % d);
      CHECK(trunc_divide(x, d).to_vector() == quotients);
      CHECK(fmod(x, d).to_vector() == rests);
    }
  }
}

TEST_CASE_TEMPLATE("reals become 64-bit integers on both sides of what 32 bits hold", T, float, double) {
  for (const double middle : {0.0, 0x1p24, -0x1p31, 0x1p31, 0x1p40}) {
    const Tensor x = cast<T>(arange<double>(-400, 400) * 0.75 + middle);
    std::vector<int64_t> expected;
    for (const T each : x.to_vector()) expected.push_back(static_cast<int64_t>(each));
    CHECK(cast<int64_t>(x).to_vector() == expected);
  }
}

TEST_CASE("integers take the narrowest lanes that hold what has to be exact") {
  Random random(0);
  const auto x = extreme_sample<uint8_t>(random, 20, 100);
  const auto box = [&](int size) { return floor_divide(windows(x, size).sum(-2, -1), size * size); };
  CHECK_LANES("uint16 uint16", box(16))
  CHECK_LANES("int32 int32", box(17))
  CHECK_LANES("uint8", x + x > 255)
  CHECK_LANES("", x + x > 256)
  CHECK_LANES("uint16 int16", windows(x, 3).sum(-2, -1) - 1000 > 0)
  // Only the low bits of the product are kept.
  CHECK_LANES("uint16", cast<uint8_t>(cast<int64_t>(x) * 1'000'000'007 + 1))
  CHECK_LANES("", cast<uint8_t>(cast<int64_t>(x) * 1'000'000'007 >> 1))
}

TEST_CASE("explain names the lanes, and a warm evaluation in them allocates nothing") {
  const Tensor x = sample<uint8_t>(100, 100);
  const auto box = cast<uint8_t>(floor_divide(windows(x, 3).sum(-2, -1), 9));
  CHECK_NE(explain(box).loops.find("in lanes of uint16"), std::string::npos);
  const Tensor y = box;
  CHECK_EQ(bytes_allocated_in([&] { y.copy_(box); }), 0);
}

TEST_CASE("a filter's lanes follow the values of its weights") {
  const Tensor x = ones<uint8_t>(130, 140) * 255;
  const Tensor weights = tensor<int32_t>({1, 4, 6, 4, 1});
  const auto blurred = ((x.unfold(0, 5, 1) * weights).sum(-1).unfold(1, 5, 1) * weights).sum(-1);
  CHECK_LANES("uint16 uint16", blurred)
  weights(0) = 2;
  CHECK_LANES("uint16 int32", blurred)
  weights(0) = -1;
  CHECK_LANES("int16 int32", blurred)
}
