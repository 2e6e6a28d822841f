// The formulas by which an operator of PyTorch has symbolic shapes. tests/torch/check.py tests them under
// torch.compile.
#include <pleat/interop/extent_rule.hpp>

#include "plain.hpp"

namespace {

/// The rule at 48, from the samples of `extent` at every `spacing`th number.
std::optional<pleat::detail::ExtentRule> rule_of(int64_t (*extent)(int64_t), int64_t spacing = 1) {
  std::map<int64_t, int64_t> samples;
  for (int64_t n = 16; n < 200; n += spacing) samples[n] = extent(n);
  return pleat::detail::fit_extent_rule(samples, 48);
}

}  // namespace

TEST_CASE("the extents of windows, pads and reshapes have a rule") {
  using Rule = pleat::detail::ExtentRule;
  CHECK(rule_of([](int64_t) { return int64_t{7}; }) == Rule{0, 7, 1});
  CHECK(rule_of([](int64_t n) { return 3 * (n + 2); }) == Rule{3, 6, 1});
  CHECK(rule_of([](int64_t n) { return (n - 7) / 4 + 1; }) == Rule{1, -3, 4});
  CHECK(rule_of([](int64_t n) { return n / 16 * 5; }, 16) == Rule{5, 0, 16});
}

TEST_CASE("other extents have none") {
  CHECK_FALSE(rule_of([](int64_t n) { return n * n; }));
  CHECK_FALSE(rule_of([](int64_t n) { return std::min<int64_t>(n, 190); }));
  CHECK_FALSE(rule_of([](int64_t n) { return n / 2 * 2; }));
}
