// Scatters, gathers and scans along the rows of tall tables, of which a tile could hold only slivers.
#include <algorithm>

#include "support/plans.hpp"

using namespace test;

namespace {

/// The fewest columns that a tile has of any stage that works along the rows.
int64_t narrowest_tile(const detail::CpuPlan& plan) {
  int64_t least = detail::max_elements;
  for (const detail::LoopNest& nest : plan.nests) {
    for (const int id : nest.members) {
      if (nest.stages[id].works_along_axis()) least = std::min(least, nest.tilings[id].box.back());
    }
  }
  return least;
}

}  // namespace

TEST_CASE("tiles of tall tables are no slivers, and fit their scratch") {
  const auto check = [](const Expression auto& result) {
    INFO(explain(result));
    CHECK_GE(narrowest_tile(*plan_of(result)), 8);
    CHECK_LE(explain(result).scratch_bytes, 4 << 20);
  };
  const auto check_with_gradient = [&](const auto& layer, const Tensor<float, 2>& x) {
    check(layer(x));
    check(std::get<0>(vjp(layer, empty_like(layer(x)), x)));
  };
  const Tensor x = empty(200'000, 16);
  const Tensor neighbours = empty<int64_t>(200'000, 4);
  const Tensor from = empty<int64_t>(1'000'000), to = empty<int64_t>(1'000'000);
  const auto hop = [&](const auto& y) { return y(neighbours).mean(1); };
  check_with_gradient([](const auto& y) { return (y * 2).relu().cumsum(0) / 2; }, x);
  check_with_gradient([&](const auto& y) { return hop(hop(y).relu()); }, x);
  check_with_gradient([&](const auto& y) { return (y(from) * y(to)).sum(1); }, x);
  check((x - x.abs().nanmean(0)) / x.abs().nanstd(0));
  check(x - linear_recurrence(x.sigmoid(), x.square(), 0));
}

TEST_CASE_TEMPLATE("a scatter that takes its updates in chunks adds them as a plain loop does", T, float, double) {
  Random random(1);
  manual_seed(1);
  int chunked = 0;
  for (int trial = 0; trial < 40; ++trial) {
    INFO("trial ", trial);
    const int64_t bags = random.between(500, 6000);
    const int64_t bag = random.between(1, 5);
    const Tensor table = randn<T>(random.between(1, 60), random.between(1, 40));
    const Tensor picks = randint(0, table.size(0), bags, bag);
    const Tensor upstream = randn<T>(bags, table.size(1));
    const auto [found] = vjp([&](const auto& own) { return own(picks).relu().sum(1); }, upstream, table);

    const Tensor expected = zeros<T>(table.shape());
    for (int64_t i = 0; i < picks.numel(); ++i) {
      const int64_t row = picks.data()[i];
      for (int64_t column = 0; column < table.size(1); ++column)
        expected.at(row, column) += table.at(row, column) > 0 ? upstream.at(i / bag, column) : 0;
    }
    detail::CpuTarget target = small_chunks(!random.one_in(4));
    target.scratch_limit = 16 << 10;
    // Parts add in another order, and so round differently.
    CHECK(allclose(eval_for(target, found), expected, 0, 20'000 * std::numeric_limits<T>::epsilon()));
    target.left_out = "split_scatters";
    CHECK(equal(eval_for(target, found), expected));
    const auto plan = plan_of(found, target);
    for (const detail::LoopNest& nest : plan->nests) {
      for (const int id : nest.members)
        chunked += nest.stages[id].scatters_in_chunks() && nest.tilings[id].chunk[0] < picks.numel() ? 1 : 0;
    }
  }
  CHECK_GE(chunked, 5);
}

TEST_CASE("a bad index among many leaves the destination of a scatter unchanged") {
  const Tensor picks = randint(0, 50, 300'000);
  picks.at(299'999) = 50;
  const Tensor table = ones(50, 8);
  CHECK_THROWS_AS(table.index_add_(0, picks, ones(300'000, 8)), IndexError);
  const Tensor large = ones(50, 8 << 10);
  const auto rows = [&](const auto& own) { return own.index_select(0, picks.narrow(0, 299'000, 1000)).sum(); };
  CHECK_THROWS_AS(large.copy_(std::get<0>(grad(rows, ones_like(large).eval()))), IndexError);
  CHECK((table == 1).all().item());
  CHECK((large == 1).all().item());
}
