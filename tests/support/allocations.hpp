// Counts what the whole process allocates, on any thread. Each action begins with `empty_cache()`.
#pragma once

#include <cstdint>
#include <functional>

namespace test {

/// It evaluates on one thread. On a busy machine, any other may get its first tile, and its scratch, at any time.
int64_t bytes_allocated_in(const std::function<void()>& action);

/// Makes allocation number `index` of `action` fail. Returns whether there were that many.
bool with_failed_allocation(int64_t index, const std::function<void()>& action);

}  // namespace test
