// Interval arithmetic never leaves out a value that a formula gives.
#include <pleat/scalar/interval.hpp>

#include "support/values.hpp"

using namespace test;

namespace {

/// `formula` makes one stage that reads its first argument and then its second. Each pair of neighbours among `numbers`
/// is an interval, which has its ends and a number between them tried.
template <class T>
void check_bounds(const std::vector<T>& numbers, const auto& formula) {
  for (size_t i = 0; i + 2 < numbers.size(); ++i) {
    for (size_t j = 0; j + 2 < numbers.size(); ++j) {
      const auto result = formula(tensor({numbers[i], numbers[i + 1], numbers[i + 2]}).unsqueeze(1),
                                  tensor({numbers[j], numbers[j + 1], numbers[j + 2]}));
      const detail::Graph graph = detail::rehearsal("test", result);
      const detail::Node& node = graph.nodes[graph.outputs[0].node];
      const auto from = [&](size_t at) {
        return detail::Interval{static_cast<double>(numbers[at]), static_cast<double>(numbers[at + 2])};
      };
      const std::array inputs{from(i), from(j)};
      const detail::Interval bounds =
          bounds_of(node.kernel->tokens.data(), inputs.data(), graph.constants.data() + node.slot);
      for (const long double value : values_of(result).elements) {
        INFO(value, " from the intervals ", i, " and ", j);
        CHECK((!bounds.is_known() || (bounds.low <= value && value <= bounds.high)));
      }
    }
  }
}

}  // namespace

TEST_CASE("the bounds of a formula hold all its values") {
  constexpr float huge = std::numeric_limits<float>::infinity();
  const std::vector<float> reals{-huge, -huge, -huge, -3e38, -1, -0.1, 0, 0, 0, 0.3, 1, 1, 1, 3e38, huge, huge, huge};
  check_bounds(reals, [](const auto& x, const auto& y) { return x * y; });
  check_bounds(reals, [](const auto& x, const auto& y) { return -x / y; });
  check_bounds(reals, [](const auto& x, const auto& y) { return x.abs() * 0.1 + y; });
  check_bounds(reals, [](const auto& x, const auto& y) { return where(x <= 0, 2, y); });
  check_bounds(reals, [](const auto& x, const auto& y) { return (x != 1) & ~(y > 0); });
  check_bounds(reals, [](const auto& x, const auto& y) { return (x == 0) | (y < 1); });

  constexpr int top = std::numeric_limits<int>::max();
  const std::vector<int> integers{-top - 1, -top, -2, 0, 0, 0, 1, 1 << 24, (1 << 24) + 1, (1 << 24) + 1, top - 1, top};
  check_bounds(integers, [](const auto& x, const auto& y) { return x - y >= 1; });
  check_bounds(integers, [](const auto& x, const auto& y) { return x.abs() * y; });
  check_bounds(integers, [](const auto& x, const auto& y) { return cast<float>(x) - y; });
  check_bounds(integers, [](const auto& x, const auto& y) { return cast<uint8_t>(x) < y; });
}
