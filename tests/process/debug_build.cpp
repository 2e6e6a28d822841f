// A file that is compiled without optimisation, in which pleat optimises itself. It must still round as a release does.
#include <pleat/pleat.hpp>

#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

using namespace pleat;

namespace {

float own_product(float a, float b) { return a * b; }

#ifndef __clang__
static_assert(__builtin_has_attribute(detail::product, optimize) && !__builtin_has_attribute(own_product, optimize));
#endif

}  // namespace

TEST_CASE("a product is rounded before a difference takes it, and NaN is kept") {
  const Tensor x = linspace(0.1, 7, 100);
  const Tensor alone = x * x - x;
  const Tensor in_lambda = map([](auto v) { return v * v - v; }, x);
  for (int i = 0; i < 100; ++i) {
    CHECK_EQ(alone.at(i), own_product(x.at(i), x.at(i)) - x.at(i));
    CHECK_EQ(in_lambda.at(i), alone.at(i));
  }
  x.at(50) = inf;
  CHECK(std::isnan((x * x - x).amax().item()));
}
