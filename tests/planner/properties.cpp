// The planner and the CPU against the plain evaluator, on random graphs. PLEAT_GRAPHS sets how many.
#include <cstdlib>

#include "support/random_graph.hpp"

using namespace test;

namespace {

void check_graphs(uint64_t first_seed, bool tiny) {
  const char* asked = std::getenv("PLEAT_GRAPHS");
  const uint64_t count = asked != nullptr ? std::stoull(asked) : 1500;
  for (uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    RandomGraph random(seed);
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
