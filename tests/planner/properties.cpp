// The planner and the CPU against the plain evaluator, on random graphs. PLEAT_GRAPHS sets how many.
#include <cstdlib>
#include <pleat/cpu/pipeline.hpp>

#include "support/random_graph.hpp"

using namespace test;

namespace {

uint64_t graph_count() {
  const char* asked = std::getenv("PLEAT_GRAPHS");
  return asked != nullptr ? std::stoull(asked) : 1500;
}

void check_graphs(uint64_t first_seed, uint64_t count, bool tiny, RandomGraph::Kind kind = RandomGraph::anything,
                  const char* left_out = "") {
  for (uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    RandomGraph random(seed, kind);
    detail::CpuTarget target = tiny ? random.tiny_target() : detail::host_target();
    target.left_out = left_out;
    INFO("seed ", seed);
    const auto plan = detail::Engine::plan(random.graph, target);
    INFO(detail::stages_text(plan->stages));
    detail::Engine::run(random.graph, *plan);
    CHECK_EQ(random.difference(), "");
  }
}

}  // namespace

TEST_CASE("random graphs agree with the plain evaluator") { check_graphs(0, graph_count(), false); }

TEST_CASE("random graphs agree with the plain evaluator under tiny tiles") {
  check_graphs(1'000'000, graph_count(), true);
}

TEST_CASE("deep random graphs agree with the plain evaluator") {
  check_graphs(2'000'000, graph_count() / 100, false, RandomGraph::deep);
  check_graphs(3'000'000, graph_count() / 100, true, RandomGraph::deep);
}

TEST_CASE("random graphs agree with the plain evaluator with any one rewrite left out") {
  uint64_t seed = 4'000'000;
  for (const detail::Rewrite& rewrite : detail::cpu_rewrites) {
    INFO("without ", std::string(rewrite.name));
    for (const bool tiny : {false, true}) {
      check_graphs(seed, graph_count() / 25, tiny, RandomGraph::anything, rewrite.name);
      seed += graph_count() / 25;
    }
  }
}
