// What `Lazy` and `materialize` do to graphs and plans.
#include <pleat/ir/plan_cache.hpp>

#include "support/plans.hpp"
#include "support/reference.hpp"

using namespace test;

namespace {

/// It could as well be in another file.
Lazy<float, 2> smoothed(const Lazy<float, 2>& x) { return nn::pad(x, {1, 1}).unfold(1, 3, 1).mean(-1).relu(); }

/// How many stages are stored for the sake of a `materialize`. Each must be a temporary of `bytes`.
int materialized_in(const detail::CpuPlan& plan, int64_t bytes) {
  int count = 0;
  for (const detail::Stage& stage : plan.stages) {
    if (!stage.schedule.is_materialized) continue;
    CHECK(stage.stored());
    CHECK_EQ(stage.bytes(), bytes);
    ++count;
  }
  return count;
}

/// The gradient of the last state of `h = h * decay + x(t)`.
auto gradient_of_recurrence(int64_t steps, double decay) {
  const auto last_state = [&](const Lazy<double, 2>& x) {
    Lazy<double, 1> h = zeros<double>(2);
    for (int64_t t = 0; t < steps; ++t) h = h * decay + x(t);
    return h;
  };
  return std::get<0>(vjp(last_state, ones<double>(2), sample<double>(steps, 2)));
}

}  // namespace

TEST_CASE("blocks that take and give a Lazy are fused") {
  const auto x = sample(64, 1024);
  const Plan plan = explain(smoothed(smoothed(x * 2)) + x);
  CHECK_EQ(plan.passes, 1);
  CHECK_EQ(plan.temporary_bytes, 0);
}

TEST_CASE("a compound assignment rebinds a Lazy, and changes neither its copies nor its tensors") {
  const Tensor x = tensor({1.F, 2.F});
  const Lazy copy = x;
  Lazy total = copy;
  (((total += x) *= 3) -= copy) /= 2;
  CHECK_VALUES(total, tensor({2.5F, 5.F}));
  CHECK_VALUES(copy, tensor({1.F, 2.F}));
}

TEST_CASE("a long loop is lowered and destroyed without overflowing the stack" * doctest::test_suite("large")) {
  Lazy<int64_t, 0> count = full(int64_t{0});
  const auto go_on = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) count = maximum(count, count + 1);
  };
  go_on(20'000);
  const detail::Graph graph = detail::rehearsal("explain", count);
  CHECK_EQ(evaluate_plainly(graph)[graph.outputs[0].node][0], 20'000);
  go_on(300'000);
}

TEST_CASE("the backward pass of a loop over rows has work in step with their number") {
  constexpr int steps = 2000;
  constexpr double decay = 0.999;
  const auto gradient = gradient_of_recurrence(steps, decay);
  const detail::Graph graph = detail::rehearsal("explain", gradient);
  int64_t elements = 0;
  for (const detail::Node& node : graph.nodes) elements += detail::product(node.shape);
  REQUIRE_LE(elements, 20 * gradient.numel());

  const auto values = evaluate_plainly(graph)[graph.outputs[0].node];
  for (const int t : {0, 1, 777, steps - 1})
    CHECK(detail::from_word<double>(values[2 * t]) == doctest::Approx(std::pow(decay, steps - 1 - t)));
}

TEST_CASE("the alike reductions of a loop share their chunks") {
  // The shortest paths along a chain of places, each of which is one step from the next.
  const Tensor apart = cast<float>(arange(64).unsqueeze(1) - arange(64)).abs();
  const Tensor steps = where(apart <= 1, apart, 1000);
  Lazy<float, 2> paths = steps;
  for (int round = 0; round < 30; ++round) paths = (paths.unsqueeze(2) + steps).amin(1);
  CHECK_VALUES(paths, where(apart <= 31, apart, 1000));
  CHECK_VALUES(eval_for(small_chunks(), paths), paths);
}

TEST_CASE("the cache keeps some large plans, and one huge one beside small ones, but not two") {
  struct Planned {
    int64_t target;
    int64_t bytes() const { return target; }
  };
  detail::PlanCache<Planned> cache;
  const auto plans_for = [&](std::initializer_list<int64_t> sizes) {
    int made = 0;
    const auto make = [&](const detail::Graph& /*graph*/, int64_t size) {
      ++made;
      return Planned{size};
    };
    for (const int64_t size : sizes) cache.find_or(detail::Graph(), size, make);
    return made;
  };
  constexpr int64_t huge = 1 << 30;
  CHECK_EQ(plans_for({huge, 1, huge, 2, huge, 1}), 3);
  CHECK_EQ(plans_for({huge + 1, huge}), 2);
  constexpr int64_t loop = 20 << 20;
  CHECK_EQ(plans_for({loop, loop + 1, loop + 2, loop + 3, loop, loop + 1, loop + 2, loop + 3}), 4);
}

TEST_CASE("a thousand shapes are each planned once, and the oldest plans make room") {
  struct Planned {
    int64_t target;
    static int64_t bytes() { return 16 << 10; }
  };
  detail::PlanCache<Planned> cache;
  const Tensor series = empty(3000);
  const auto plans_for = [&](int64_t shortest, int64_t longest) {
    int made = 0;
    const auto make = [&](const detail::Graph& /*graph*/, int64_t target) {
      ++made;
      return Planned{target};
    };
    for (int64_t length = shortest; length <= longest; ++length)
      cache.find_or(detail::rehearsal("explain", series.narrow(0, 0, length) * 2), 0, make);
    return made;
  };
  CHECK_EQ(plans_for(1, 1000), 1000);
  CHECK_EQ(plans_for(1, 1000), 0);
  CHECK_EQ(plans_for(1001, 3000), 2000);
  CHECK_EQ(plans_for(2001, 3000), 0);
  CHECK_EQ(plans_for(1, 100), 100);
}

TEST_CASE("materialize stores its operand once, and copies nothing") {
  const auto x = sample(64, 1024);
  const auto weights = sample(1024, 48);
  const auto check = [&](const auto& inner) {
    const auto y = materialize(inner) * 2 + inner.flip(0);
    const auto plan = plan_of(y);
    CHECK_EQ(materialized_in(*plan, inner.numel() * 4), 1);
    for (const detail::Stage& stage : plan->stages) CHECK(stage.kind != detail::StageKind::copy);
    const Tensor stored = inner;
    CHECK_VALUES(y, stored * 2 + stored.flip(0));
  };
  check(x + 1);
  check(smoothed(x));
  check(matmul(x, weights));
  check(x.cumsum(1));
  check(x.unfold(0, 7, 1).unfold(1, 7, 1).sum(2, 3));
  check(x.reshape(2, -1).sum(1));
}

TEST_CASE("materialize stores windows and counts, which fusion never would") {
  const auto x = sample(100'000);
  const auto windows = materialize((x + 1).unfold(0, 50'000, 10'000));
  CHECK_EQ(materialized_in(*plan_of(windows.sum(1) + windows.amax(1)), windows.numel() * 4), 1);
  const auto count = materialize(arange(64.F).sin());
  CHECK_EQ(materialized_in(*plan_of(outer(count, count)), 64 * 4), 1);
}

TEST_CASE("materialize adds no pass for what is stored anyway") {
  const auto x = sample(64, 1024);
  CHECK_EQ(explain(materialize(x + 1)).passes, 1);
  CHECK_EQ(explain(materialize(Lazy(x)) + 1).passes, 1);
  CHECK_EQ(materialize(x).data(), x.data());
  CHECK_EQ(materialize(x.narrow(0, 0, 0) + 1).sum().item(), 0);
}
