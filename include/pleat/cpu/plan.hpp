// What the CPU's planner makes of a graph.
#pragma once

#include <cstdint>
#include <pleat/cpu/program.hpp>
#include <pleat/cpu/schedule/loop_nest.hpp>
#include <pleat/cpu/target.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// All that it takes to run the graph.
struct CpuExecutable {
  CpuTarget target;
  std::vector<int64_t> temporaries{};   // the bytes of the buffers that follow those of the graph
  std::vector<LoopProgram> programs{};  // in the order in which they run

  /// Roughly how much memory it takes itself.
  int64_t bytes() const {
    int64_t total = sizeof(CpuExecutable);
    for (const LoopProgram& program : programs) {
      total += program.bytes();
      if (program.nest) total += std::ssize(program.nest->stages) * int64_t{sizeof(Stage) + sizeof(StageTiling)};
    }
    return total;
  }
};

/// The same with what it was made from, which is many times larger.
struct CpuPlan : CpuExecutable {
  Stages stages;
  std::vector<LoopNest> nests{};  // in the order in which they run
};

}  // namespace pleat::PLEAT_DETAIL
