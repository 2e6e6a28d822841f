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
  const auto threads =
      static_cast<int>(std::min<int64_t>({get_num_threads(), round.program.most_threads, round.all.jobs()}));
  TileQueue queue(round.all.jobs(), threads);
  if (threads == 1) return run_tiles(graph, round, target, queue, 0);

  std::exception_ptr error;
  std::atomic<bool> failed = false;
#ifdef _OPENMP
#pragma omp parallel num_threads(threads)
#endif
  {
    try {
      run_tiles(graph, round, target, queue, thread_number());
    } catch (...) {
      queue.abandon();
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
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
