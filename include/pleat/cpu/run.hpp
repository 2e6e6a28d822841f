// Runs a schedule on the CPU: its passes one after another, and the tiles of each on as many threads as pay.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <pleat/core/lease.hpp>
#include <pleat/core/storage.hpp>
#include <pleat/core/threads.hpp>
#include <pleat/cpu/tiles.hpp>
#include <pleat/plan/schedule.hpp>
#include <vector>

namespace pleat::detail {

/// Hands out runs of neighbouring tiles, long ones first, so that threads stream through memory and finish together.
class TileQueue {
 public:
  TileQueue(int64_t tiles, int threads) : tiles_(tiles), threads_(threads) {}

  Range take() {
    Range run{next_, 0};
    do {
      run.end = run.begin + ceil_div(tiles_ - run.begin, 2 * threads_);
    } while (!next_.compare_exchange_weak(run.begin, run.end));
    return run;
  }

  void abandon() { next_ = tiles_; }

 private:
  int64_t tiles_;
  int64_t threads_;
  std::atomic<int64_t> next_ = 0;
};

inline void run_pass(const Graph& graph, const Stages& stages, const Pass& pass) {
  const int threads = pass.threads(get_num_threads());
  if (threads == 1) {
    const Lease<Tiles> tiles;
    tiles->begin(graph, stages, pass);
    tiles->run({0, pass.tiles});
    return;
  }

  TileQueue queue(pass.tiles, threads);
  std::exception_ptr error;
  std::atomic<bool> failed = false;
#ifdef _OPENMP
#pragma omp parallel num_threads(threads)
#endif
  {
    try {
      const Lease<Tiles> tiles;
      tiles->begin(graph, stages, pass);
      for (Range run = queue.take(); run.size() > 0; run = queue.take()) tiles->run(run);
    } catch (...) {
      queue.abandon();
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
  if (error) std::rethrow_exception(error);
}

inline void run_on_cpu(Graph& graph, const Schedule& schedule) {
  std::vector<Bytes> temporaries;
  for (const int id : schedule.temporaries) {
    graph.buffers.push_back(temporaries.emplace_back(allocate_bytes(schedule.stages[id].bytes())).get());
  }
  for (const Pass& pass : schedule.passes) run_pass(graph, schedule.stages, pass);
}

}  // namespace pleat::detail
