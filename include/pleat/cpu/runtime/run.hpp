// Runs a plan on the CPU: its loop nests one after another, and the tiles of each on as many threads as pay.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <pleat/core/lease.hpp>
#include <pleat/core/storage.hpp>
#include <pleat/core/threads.hpp>
#include <pleat/cpu/plan.hpp>
#include <pleat/cpu/runtime/interpreter.hpp>
#include <pleat/cpu/runtime/machine.hpp>
#include <pleat/cpu/runtime/rounds.hpp>
#include <pleat/cpu/runtime/team.hpp>
#include <pleat/cpu/runtime/tile_queue.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// One round of a nest.
struct Round {
  const LoopProgram& program;
  const Rounds& all;
  int64_t number;
};

/// Runs jobs of a round on this thread, until the queue is empty.
inline void run_tiles(const Graph& graph, const Round& round, const CpuTarget& target, TileQueue& queue, int thread) {
  const LoopProgram& program = round.program;
  const auto for_each_tile = [&](const auto& run_tile) {
    queue.drain(thread, [&](Range jobs) {
      for (int64_t job = jobs.begin; job < jobs.end; ++job) {
        round.all.for_each_tile(round.number, job, [&](int64_t tile) {
          upcoming().clear();
          run_tile(tile);
        });
      }
    });
    finish_streaming();
  };
  const Lease<Machine> machine;
  machine->begin(graph, program);
  if (!program.nest) return for_each_tile([&](int64_t tile) { machine->run_tile(tile); });

  const Lease<Interpreter> interpreter;
  interpreter->begin(*machine, program);
  TileCompiler compiler(*program.nest, target, program, *interpreter, interpreter->memory);
  for_each_tile([&](int64_t tile) { compiler.emit(tile); });
}

inline void run_round(const Graph& graph, const Round& round, const CpuTarget& target) {
  const int64_t useful = std::min(round.program.most_threads, round.all.jobs());
  const int limit = useful > 1 ? get_num_threads() : 1;
  thread_local Team team;
  const auto start = limit > 1 ? Team::now() : Team::Seconds{};
  const int size = team.size(limit, round.program.cycles / static_cast<double>(round.all.count()), start);
  const auto workers = static_cast<int>(std::min<int64_t>(size, useful));
  TileQueue queue(round.all.jobs(), workers);
  if (workers == 1) return run_tiles(graph, round, target, queue, 0);

  std::exception_ptr error;
  std::atomic<bool> failed = false;
  Team::Seconds working{};
  // The region has the whole team, because g++'s OpenMP ends the threads that one leaves out.
#ifdef _OPENMP
#pragma omp parallel num_threads(size)
#endif
  if (const int thread = thread_number(); thread < workers) {
    const auto begin = thread == 0 ? Team::now() : start;
    try {
      run_tiles(graph, round, target, queue, thread);
    } catch (...) {
      queue.abandon();
      if (!failed.exchange(true)) error = std::current_exception();
    }
    if (thread == 0) working = Team::now() - begin;
  }
  const auto end = Team::now();
  team.record(size, working, end - start - working, end);
  if (error) std::rethrow_exception(error);
}

inline void run_on_cpu(Graph& graph, const CpuExecutable& executable) {
  std::vector<Bytes> temporaries;
  const size_t given = graph.buffers.size();
  for (const int64_t bytes : executable.temporaries)
    graph.buffers.push_back(temporaries.emplace_back(allocate_bytes(bytes)).get());
  for (const LoopProgram& program : executable.programs) {
    const Rounds rounds(program);
    for (int64_t round = 0; round < rounds.count(); ++round)
      run_round(graph, {program, rounds, round}, executable.target);
  }
  graph.buffers.resize(given);
}

}  // namespace pleat::PLEAT_DETAIL
