// All that a GPU needs to run a graph, but for the compiled kernels.
#pragma once

#include <cstdint>
#include <map>
#include <pleat/cuda/codegen/launch.hpp>
#include <pleat/cuda/schedule/buffers.hpp>
#include <pleat/cuda/schedule/work.hpp>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

struct Program {
  Program(std::vector<Launch> its_launches, Work work)
      : launches(std::move(its_launches)),
        temporaries(assign_buffers(launches, work.temporaries)),
        traces(std::move(work.traces)) {
    std::map<Word, int> firsts;
    for (const Word word : work.constants)
      first_equal.push_back(firsts.try_emplace(word, first_equal.size()).first->second);
  }

  std::vector<Launch> launches;      // in the order in which they run
  std::vector<int64_t> temporaries;  // the bytes of the buffers that follow those of the graph
  Traces traces;
  /// For each constant, the first that had the same bits when it was planned.
  std::vector<int> first_equal;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
