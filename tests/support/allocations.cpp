#include "allocations.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <pleat/core/threads.hpp>
#include <pleat/engine/engine.hpp>

namespace {

std::atomic<int64_t> total_bytes = 0;
std::atomic<int64_t> until_failure = -1;

void* allocate(size_t size, size_t alignment) {
  void* memory = nullptr;
  if (until_failure-- == 0) throw std::bad_alloc();
  if (posix_memalign(&memory, std::max(alignment, sizeof(void*)), size) != 0) throw std::bad_alloc();
  total_bytes += static_cast<int64_t>(size);
  return memory;
}

}  // namespace

void* operator new(size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(size_t size, std::align_val_t alignment) { return allocate(size, static_cast<size_t>(alignment)); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/, std::align_val_t /*alignment*/) noexcept { std::free(memory); }

int64_t test::bytes_allocated_in(const std::function<void()>& action) {
  pleat::empty_cache();
  const int threads = pleat::get_num_threads();
  pleat::set_num_threads(1);
  const int64_t before = total_bytes;
  action();
  pleat::set_num_threads(threads);
  return total_bytes - before;
}

bool test::with_failed_allocation(int64_t index, const std::function<void()>& action) {
  pleat::empty_cache();
  until_failure = index;
  action();
  return until_failure.exchange(-1) < 0;
}
