// How many threads the CPU may use.
#pragma once

#include <atomic>
#include <pleat/core/error.hpp>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace pleat {
namespace detail {

inline constexpr int max_threads = 4096;
inline std::atomic<int> thread_limit = 0;  // 0 until the user sets it

}  // namespace detail

/// Limits the threads of every later evaluation in the process. No result depends on it.
inline void set_num_threads(int count) {
  if (count < 1 || count > detail::max_threads) {
    detail::fail<Error>("set_num_threads: the count must be from 1 to ", detail::max_threads, ", but is ", count);
  }
  detail::thread_limit = count;
}

/// The limit in force: the one that was set, else OpenMP's. It is 1 in a build without OpenMP.
inline int get_num_threads() {
#ifdef _OPENMP
  const int limit = detail::thread_limit;
  return limit > 0 ? limit : omp_get_max_threads();
#else
  return 1;
#endif
}

}  // namespace pleat
