// How many threads the CPU may use.
#pragma once

#include <atomic>
#include <pleat/core/error.hpp>

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
#endif

namespace pleat {
namespace common_detail {

[[gnu::visibility("default")]] inline std::atomic<int> thread_limit = 0;  // 0 until the user sets it

}  // namespace common_detail

namespace PLEAT_DETAIL {

inline constexpr int max_threads = 4096;

#ifdef _OPENMP
/// A forked child has none of its parent's threads, and g++'s OpenMP would wait for them for ever. So they are ended
/// before a fork, and each process starts new ones when it needs them.
inline const int threads_survive_forks =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);

inline int thread_number() { return omp_get_thread_num(); }
#else
inline int thread_number() { return 0; }
#endif

}  // namespace PLEAT_DETAIL

/// Limits the threads of every later evaluation in the process. No result depends on it.
inline void set_num_threads(int count) {
  if (count < 1 || count > detail::max_threads) {
    detail::fail<Error>("set_num_threads: the count must be from 1 to ", detail::max_threads, ", but is ", count);
  }
  common_detail::thread_limit = count;
}

/// The limit in force: the one that was set, else OpenMP's. It is 1 in a build without OpenMP.
inline int get_num_threads() {
#ifdef _OPENMP
  const int limit = common_detail::thread_limit;
  return limit > 0 ? limit : omp_get_max_threads();
#else
  return 1;
#endif
}

}  // namespace pleat
