// How many threads a loop nest starts.
#include <atomic>
#include <pleat/cpu/runtime/team.hpp>
#include <thread>

#include "support/plans.hpp"

using namespace test;

namespace {

using detail::Team;
using Seconds = Team::Seconds;

/// A model of a machine on which a region waits for a time slice if it has more threads than there are free cores.
struct Host {
  static constexpr int limit = 16;
  static constexpr double cycles = 3e5;
  static constexpr Seconds work{1e-4};

  /// Runs so many small nests, and returns their time over that on all the free cores.
  double slowdown(int nests, int free_cores) {
    const Seconds start = time;
    for (int nest = 0; nest < nests; ++nest) {
      const int size = team.size(limit, cycles, time);
      const Seconds waiting{size > free_cores ? 0.004 : 0};
      time += work / size + waiting;
      if (size > 1) team.record(size, work / size, waiting, time);
    }
    return (time - start) / (work / free_cores * nests);
  }

  Team team;
  Seconds time{1000};
};

}  // namespace

TEST_CASE("a team shrinks to the cores that are free, and grows again") {
  for (const int free_cores : {1, 2, 8}) {
    CAPTURE(free_cores);
    Host host;
    CHECK_LT(host.slowdown(200'000, free_cores), 1.1);
    CHECK_EQ(host.team.size(Host::limit, 1e9, host.time), Host::limit);
    host.slowdown(200'000, Host::limit);
    CHECK_EQ(host.slowdown(1000, Host::limit), doctest::Approx(1));
  }
}

TEST_CASE("a rare delay costs a team little more than itself") {
  Host host;
  for (int round = 0; round < 10; ++round) {
    host.time += Seconds{0.05};
    host.team.record(Host::limit, {}, Seconds{0.05}, host.time);
    CHECK_LT(host.slowdown(100'000, Host::limit), 1.02);
  }
}

#ifdef _OPENMP
TEST_CASE("a nest of a few tiles ends none of OpenMP's threads") {
  static constexpr int count = 24;
  const int threads = get_num_threads();
  set_num_threads(count);
  const Tensor x = ones(100, 256);
  const auto layer = x.softmax(1);
  REQUIRE_GT(explain(layer).threads, 1);
  REQUIRE_LT(explain(layer).threads, count);
  const auto new_threads = [] {
    std::atomic<int> fresh = 0;
#pragma omp parallel num_threads(count)
    if (thread_local bool is_known = false; !std::exchange(is_known, true)) ++fresh;
    return fresh.load();
  };
  std::thread([&] {
    new_threads();
    CHECK_EQ(layer.eval().at(0, 0), 1.0F / 256);
    CHECK_EQ(new_threads(), 0);
  }).join();
  set_num_threads(threads);
}
#endif
