// The planner and the CPU against the plain evaluator, on random graphs. PLEAT_GRAPHS sets how many.
#include <cstdlib>

#include "support/random_graph.hpp"

using namespace test;

namespace {

void check_graphs(uint64_t first_seed, bool tiny, RandomGraph::Kind kind = RandomGraph::anything) {
  const char* asked = std::getenv("PLEAT_GRAPHS");
  const uint64_t count = (asked != nullptr ? std::stoull(asked) : 1500) / (kind == RandomGraph::deep ? 100 : 1);
  for (uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    RandomGraph random(seed, kind);
    detail::tuning = tiny ? random.tiny_tuning() : detail::Tuning{};
    INFO("seed ", seed, ": ", detail::Engine::explain(random.graph));
    detail::Engine::run(random.graph);
    CHECK_EQ(random.difference(), "");
  }
  detail::tuning = {};
}

}  // namespace

TEST_CASE("random graphs agree with the plain evaluator") { check_graphs(0, false); }

TEST_CASE("random graphs agree with the plain evaluator under tiny tiles") { check_graphs(1'000'000, true); }

TEST_CASE("deep random graphs agree with the plain evaluator") {
  check_graphs(2'000'000, false, RandomGraph::deep);
  check_graphs(3'000'000, true, RandomGraph::deep);
}
