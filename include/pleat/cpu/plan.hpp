// All that the CPU needs to run a graph.
#pragma once

#include <cstdint>
#include <pleat/cpu/program.hpp>
#include <pleat/cpu/schedule/loop_nest.hpp>
#include <pleat/cpu/target.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

struct CpuPlan {
  CpuTarget target;
  Stages stages;
  std::vector<int64_t> temporaries{};   // the bytes of the buffers that follow those of the graph
  std::vector<LoopNest> nests{};        // in the order in which they run
  std::vector<LoopProgram> programs{};  // one for each nest

  /// Roughly how much memory the plan itself takes.
  int64_t bytes() const {
    int64_t total = std::ssize(stages) * int64_t{sizeof(Stage)};
    for (const LoopNest& nest : nests) total += std::ssize(nest.stages) * int64_t{sizeof(Stage) + sizeof(StageTiling)};
    for (const LoopProgram& program : programs) total += program.bytes();
    return total;
  }
};

}  // namespace pleat::PLEAT_DETAIL
