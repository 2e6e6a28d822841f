// The CPU's loop programs: one for each nest, whose calls the tiles of a kind share.
#include "support/allocations.hpp"
#include "support/plans.hpp"

using namespace test;

namespace {

detail::CpuTarget with_tiles_of(int64_t outputs) {
  detail::CpuTarget target;
  target.tile_outputs = outputs;
  return target;
}

}  // namespace

TEST_CASE("a program does not grow with the input") {
  const auto program_bytes = [](int64_t rows) {
    const auto pooled = nn::pad(empty(rows, 64), {1, 1, 1, 1}).unfold(0, 3, 1).unfold(1, 3, 1).amax(2, 3);
    const auto plan = plan_of(pooled, with_tiles_of(512));
    REQUIRE_EQ(plan->programs.size(), 1);
    CHECK_EQ(plan->nests[0].tiles, rows / 8);
    CHECK_EQ(plan->programs[0].kinds.size(), 3);  // the top, the middle and the bottom
    return plan->programs[0].bytes();
  };
  CHECK_EQ(program_bytes(1 << 13), program_bytes(1 << 17));
}

TEST_CASE("small planes share their calls") {
  const auto calls = [](int64_t planes) {
    const Tensor x = empty(planes, 9, 40)(ellipsis, Slice{0, 8}, Slice{0, 36});
    const auto plan = plan_of(nn::pad(x * 2, {1, 1, 1, 1}).unfold(1, 3, 1).sum(3));
    REQUIRE_EQ(plan->nests[0].tiles, 1);
    return plan->programs[0].statements.size();
  };
  CHECK_EQ(calls(6), calls(12));
}

TEST_CASE("the tiles of products, lookups, counts and split sums are alike too") {
  const auto kinds = [](const auto& x) {
    const auto plan = plan_of(x, with_tiles_of(1024));
    CHECK_GE(plan->nests[0].tiles, 16);
    return plan->programs[0].kinds.size();
  };
  const Tensor x = empty(4096, 32);
  CHECK_EQ(kinds(matmul(x, empty(32, 32))), 2);
  CHECK_EQ(kinds(x.index_select(0, empty<int64_t>(4096))), 2);
  CHECK_EQ(kinds(arange(100'000)), 2);
  CHECK_EQ(kinds(empty(1 << 21).sum()), 2);
}

TEST_CASE("the tiles within the longest part of a join are alike, as those of a reflected border's gradient are") {
  const auto kinds = [](const auto& x) {
    const auto plan = plan_of(x, with_tiles_of(512));
    CHECK_GE(plan->nests.back().tiles, 500);
    return plan->programs.back().kinds.size();
  };
  CHECK_LE(kinds(cat(std::vector{empty(5, 64), empty(4096, 64), empty(20, 64)}).exp()), 6);
  const auto reflected = [](const auto& x) { return nn::pad(x, {2, 2, 2, 2}, PadMode::reflect); };
  CHECK_LE(kinds(std::get<0>(vjp(reflected, empty(4100, 68), empty(4096, 64)))), 4);

  const Tensor top = sample(5, 64), middle = sample(200, 64), bottom = sample(20, 64);
  const Tensor joined = eval_for(with_tiles_of(512), cat(std::vector{top, middle, bottom}) * 2);
  CHECK_VALUES(joined(Slice{0, 5}), top * 2);
  CHECK_VALUES(joined(Slice{5, 205}), middle * 2);
  CHECK_VALUES(joined(Slice{205}), bottom * 2);
}

TEST_CASE("a join of many computed parts has programs, and stores none of a few") {
  const Tensor x = empty(1024, 1024);
  const auto plan_for = [&](int64_t count) {
    std::vector<Lazy<float, 1>> parts;
    for (const auto& columns : x.chunk(count, 1)) parts.emplace_back((columns * 2).flatten());
    return plan_of(cat(parts));
  };
  CHECK_EQ(plan_for(4)->nests.size(), 1);
  for (const int count : {64, 256, 512}) {
    const auto plan = plan_for(count);
    CHECK(std::ranges::none_of(plan->programs, [](const auto& program) { return program.nest != nullptr; }));
  }
}

TEST_CASE("a nest whose program would be too long gives the same bits without one, and does not allocate when warm") {
  const Tensor x = sample(300, 200) / 3;
  const auto layer = matmul(nn::pad(x, {1, 1}).unfold(1, 3, 1).amax(2), (sample(200, 40) / 7).eval()).softmax(1);
  detail::CpuTarget target = with_tiles_of(2000);
  const Tensor kept = eval_for(target, layer);
  CHECK_FALSE(plan_of(layer, target)->programs[0].kinds.empty());
  target.program_bytes = 0;
  CHECK(plan_of(layer, target)->programs[0].kinds.empty());
  CHECK(eval_for(target, layer).equal(kept));

  target.cycles.thread = inf;
  detail::Graph graph;
  const Tensor result = detail::promise(graph, layer);
  const auto plan = detail::Engine::plan(graph, target);
  REQUIRE(plan->temporaries.empty());
  detail::Engine::run(graph, *plan);
  CHECK_EQ(bytes_allocated_in([&] { detail::Engine::run(graph, *plan); }), 0);
}

TEST_CASE("the sizes of the caches change no value") {
  const Tensor x = sample(700, 300) / 3;
  detail::CpuTarget small;
  small.pack_bytes = small.cached_bytes = small.streamed_bytes = 256;
  const auto check = [&](const auto& layer) { CHECK(eval_for(small, layer).equal(eval_for({}, layer))); };
  check(x.t().unfold(1, 9, 3).sum(2));
  check(x.t() * 2);
  check(x(ellipsis, Slice{0, 300, 3}).sum(1));
  check(matmul(x.t(), x));
}
