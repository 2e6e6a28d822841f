// The planner and the CPU against the plain evaluator, on random graphs. PLEAT_GRAPHS sets how many.
#include <algorithm>
#include <array>
#include <pleat/cpu/narrow_integers.hpp>
#include <pleat/cpu/pipeline.hpp>
#include <pleat/cpu/schedule/demands.hpp>
#include <utility>

#include "support/random_graph.hpp"

using namespace test;

namespace {

const uint64_t graph_count = setting("PLEAT_GRAPHS", 1500);

void check_graphs(uint64_t first_seed, uint64_t count, bool tiny, RandomGraph::Kind kind = RandomGraph::anything,
                  const char* left_out = "") {
  for (uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    RandomGraph random(seed, kind);
    detail::CpuTarget target = tiny ? random.tiny_target() : detail::host_target();
    target.left_out = left_out;
    INFO("seed ", seed);
    detail::Graph graph = random.graph;
    narrow_integers(graph, target);
    const auto plan = detail::Engine::plan(graph, target);
    INFO(detail::stages_text(plan->stages));
    detail::Engine::run(graph, *plan);
    CHECK_EQ(random.difference(), "");
  }
}

/// Checks that no tile reads what another has to write. Returns how often a stage reads a root of its own nest.
int check_tiles_apart(const detail::LoopNest& nest) {
  int reads = 0;
  std::vector<detail::Demand> demands(nest.stages.size());
  for (int64_t tile = 0; tile < nest.tiles; ++tile) {
    demand_tile(nest, tile_of(nest, tile), demands);
    for (const int id : nest.members) {
      const detail::Stage& stage = nest.stages[id];
      for (int i = 0; i < std::ssize(stage.operands) && demands[id].any; ++i) {
        const detail::Access& access = stage.operands[i];
        const detail::Box points = operand_box(stage, i, with_taps(stage, demands[id].box));
        if (!nest.stages[access.source].is_root() || is_empty(points)) continue;
        CHECK(contains(demands[access.source].box, image(access, points)));
        reads += tile > 0 ? 1 : 0;
      }
    }
  }
  return reads;
}

}  // namespace

TEST_CASE("random graphs agree with the plain evaluator") { check_graphs(0, graph_count, false); }

TEST_CASE("random graphs agree with the plain evaluator under tiny tiles") {
  check_graphs(1'000'000, graph_count, true);
}

TEST_CASE("a tile meets a border if any part of its split reduction does") {
  for (const uint64_t seed : {1'003'205, 1'006'965, 1'009'764, 1'026'496, 1'031'453, 1'049'182, 1'049'361})
    check_graphs(seed, 1, true);
}

TEST_CASE("a few narrow lines are all copied through a panel") {
  for (const uint64_t seed : {21'590, 27'616, 28'406, 31'451}) check_graphs(seed, 1, false);
}

TEST_CASE("deep random graphs agree with the plain evaluator") {
  check_graphs(2'000'000, graph_count / 100, false, RandomGraph::deep);
  check_graphs(3'000'000, graph_count / 100, true, RandomGraph::deep);
}

TEST_CASE("random graphs of gathered taps agree with the plain evaluator") {
  check_graphs(5'000'000, graph_count / 4, false, RandomGraph::resampling);
  check_graphs(6'000'000, graph_count / 4, true, RandomGraph::resampling);
}

TEST_CASE("random graphs of transposed convolutions agree with the plain evaluator") {
  check_graphs(9'000'000, graph_count / 8, false, RandomGraph::folded_products);
  check_graphs(10'000'000, graph_count / 4, true, RandomGraph::folded_products);
}

TEST_CASE("random graphs of pixels agree with the plain evaluator") {
  check_graphs(11'000'000, graph_count / 4, false, RandomGraph::pixels);
  check_graphs(12'000'000, graph_count / 8, true, RandomGraph::pixels);
}

TEST_CASE("random graphs of all pairs agree with the plain evaluator") {
  check_graphs(14'000'000, graph_count / 10, true, RandomGraph::pairs);
}

TEST_CASE("random graphs of butterflies agree with the plain evaluator") {
  check_graphs(15'000'000, graph_count / 40, false, RandomGraph::butterflies);
  check_graphs(16'000'000, graph_count / 40, true, RandomGraph::butterflies);
}

TEST_CASE("random graphs of rolling windows agree with the plain evaluator") {
  check_graphs(17'000'000, graph_count / 8, false, RandomGraph::rolling);
  check_graphs(18'000'000, graph_count / 3, true, RandomGraph::rolling);
}

TEST_CASE("random graphs of stored steps agree with the plain evaluator when their nests are joined") {
  int reads = 0;
  int parts = 0;
  for (uint64_t seed = 13'000'000; seed < 13'000'000 + graph_count / 2; ++seed) {
    RandomGraph random(seed, RandomGraph::stored_steps);
    detail::CpuTarget target = random.tiny_target();
    target.tolerated_waste = 0;
    target.cycles.nest = 1e9;
    target.scratch_limit = 1 << 20;
    INFO("seed ", seed);
    detail::Graph graph = random.graph;
    const auto plan = detail::Engine::plan(graph, target);
    for (const detail::LoopNest& nest : plan->nests) {
      reads += check_tiles_apart(nest);
      parts +=
          std::ranges::any_of(nest.cuts, [&](const auto& cut) { return nest.block_along(cut[0]).has_value(); }) ? 1 : 0;
    }
    detail::Engine::run(graph, *plan);
    CHECK_EQ(random.difference(), "");
  }
  CHECK_GT(reads, graph_count);
  CHECK_GT(parts, graph_count / 100);
}

TEST_CASE("slices of random graphs agree with the plain evaluator when they have been sunk") {
  uint64_t sunk = 0;
  for (uint64_t seed = 19'000'000; seed < 19'000'000 + graph_count; ++seed) {
    const std::array kinds{RandomGraph::anything, RandomGraph::rolling, RandomGraph::resampling,
                           RandomGraph::stored_steps};
    RandomGraph random(seed, kinds[seed / 8 % kinds.size()]);
    random.slice_outputs();
    INFO("seed ", seed);
    detail::Graph graph = random.graph;
    detail::Engine::sink_slices(graph);
    sunk += graph.buffers.size() > random.graph.buffers.size() ? 1 : 0;
    const detail::CpuTarget target = seed % 3 == 0 ? detail::host_target() : random.tiny_target();
    narrow_integers(graph, target);
    detail::Engine::run(graph, *detail::Engine::plan(graph, target));
    CHECK_EQ(random.difference(), "");
  }
  CHECK_GT(sunk, graph_count / 5);
}

TEST_CASE("random graphs of long lines agree with the plain evaluator") {
  check_graphs(7'000'000, graph_count / 40, false, RandomGraph::long_lines);
  check_graphs(8'000'000, graph_count / 40, true, RandomGraph::long_lines);
}

TEST_CASE("random graphs reach each rewrite, and agree with the plain evaluator when it is left out") {
  const uint64_t enough = graph_count / 50;
  std::array<uint64_t, detail::cpu_rewrites.size()> reached{};
  // A few rewrites suit one graph in a thousand, and which those are depends on the processor.
  for (uint64_t count = 0; count < graph_count / 2 || (std::ranges::min(reached) < 3 && count < 20'000); ++count) {
    const uint64_t seed = 4'000'000 + count;
    const RandomGraph::Kind kind = seed % 9 == 0    ? RandomGraph::folded_products
                                   : seed % 9 == 1  ? RandomGraph::pixels
                                   : seed % 18 == 2 ? RandomGraph::pairs
                                   : seed % 9 == 3  ? RandomGraph::rolling
                                                    : RandomGraph::anything;
    RandomGraph random(seed, kind);
    const bool tiny = seed % 2 == 0;
    const detail::CpuTarget target = tiny ? random.tiny_target() : detail::host_target();
    detail::Stages stages = detail::lower_and_rewrite(random.graph, target, {});
    for (size_t i = 0; i < reached.size(); ++i) {
      const detail::Rewrite& rewrite = detail::cpu_rewrites[i];
      const detail::Stages before = stages;
      detail::Builder builder(random.graph, target);
      detail::run_pass(stages, rewrite, builder);
      INFO("without ", std::string(rewrite.name));
      if (stages != before && reached[i]++ < enough) check_graphs(seed, 1, tiny, kind, rewrite.name);
    }
  }
  for (size_t i = 0; i < reached.size(); ++i)
    CHECK_MESSAGE(reached[i] > 0, "no graph reaches ", std::string(detail::cpu_rewrites[i].name));
}
