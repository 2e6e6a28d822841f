// Writes a program out for people to read.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <pleat/cuda/program.hpp>
#include <pleat/ir/plan.hpp>
#include <set>
#include <string>

namespace pleat::PLEAT_DETAIL::gpu {

inline std::string describe(const Launch& launch) {
  return text("grid ", launch.blocks, ", block ", launch.block_threads, ", ", launch.shared_bytes,
              " bytes of shared memory: ", launch.summary, launch.blas ? ", unless cuBLASLt takes it over" : "");
}

inline Plan plan_of(const Program& program) {
  Plan plan{.passes = static_cast<int>(program.launches.size()), .loops = {}};
  plan.temporary_bytes = std::accumulate(program.temporaries.begin(), program.temporaries.end(), int64_t{0});
  for (const Launch& launch : program.launches) {
    const int64_t threads = std::min<int64_t>(launch.blocks * launch.block_threads, highest<int>());
    plan.threads = std::max(plan.threads, static_cast<int>(threads));
    plan.scratch_bytes = std::max(plan.scratch_bytes, ceil_div(launch.shared_bytes, launch.block_threads));
    plan.vector_width = std::max(plan.vector_width, launch.vector_width);
    plan.loops += "launch with " + describe(launch) + '\n';
  }
  return plan;
}

/// All the kernels as one file.
inline std::string source_of(const Program& program) {
  const std::vector<Launch>& launches = program.launches;
  std::string source = heading(std::any_of(launches.begin(), launches.end(), std::mem_fn(&Launch::wide_indices)));
  std::set<std::string_view> libraries;
  for (size_t i = 0; i < launches.size(); ++i) {
    const Launch& launch = launches[i];
    for (const std::string_view library : launch.libraries) {
      if (libraries.insert(library).second) source += library;
    }
    source += "\n// " + describe(launch) + launch.function(text(kernel_name, '_', i), launch.plain_body());
  }
  return source;
}

}  // namespace pleat::PLEAT_DETAIL::gpu
