// Buffer assignment. A temporary takes over the memory of one that no later launch uses.
#pragma once

#include <cstdint>
#include <map>
#include <pleat/cuda/codegen/launch.hpp>
#include <pleat/cuda/schedule/temporaries.hpp>
#include <pleat/passes/buffer_pool.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

/// Calls `visit` with a reference to the number of each temporary that a launch uses.
inline void for_each_temporary(Launch& launch, const Temporaries& temporaries, const auto& visit) {
  for (Parameter& parameter : launch.parameters) {
    const bool is_buffer = parameter.role == Parameter::input || parameter.role == Parameter::output;
    if (is_buffer && parameter.index >= temporaries.first) visit(parameter.index);
  }
  if (!launch.blas) return;
  for (Matrices& matrices : launch.blas->matrices) {
    if (matrices.buffer >= temporaries.first) visit(matrices.buffer);
  }
}

/// Gives the launches their shared buffers in the place of the temporaries, and returns the bytes of each.
inline std::vector<int64_t> assign_buffers(std::vector<Launch>& launches, const Temporaries& temporaries) {
  std::map<int, const Launch*> last_user;
  for (Launch& launch : launches) for_each_temporary(launch, temporaries, [&](int id) { last_user[id] = &launch; });

  std::vector<int64_t> sizes;
  BufferPool pool(sizes);
  std::map<int, int> live;  // the buffer of each temporary that is still needed
  for (Launch& launch : launches) {
    for_each_temporary(launch, temporaries, [&](int& id) {
      if (!live.contains(id)) live[id] = pool.take(temporaries.bytes[id - temporaries.first]);
      id = temporaries.first + live[id];
    });
    const auto ends_here = [&](const auto& entry) { return last_user[entry.first] == &launch; };
    for (const auto& entry : live) {
      if (ends_here(entry)) pool.give_back(entry.second);
    }
    std::erase_if(live, ends_here);
  }
  return sizes;
}

}  // namespace pleat::PLEAT_DETAIL::gpu
