// Counts what the whole process allocates, on any thread.
#pragma once

#include <cstdint>
#include <functional>

namespace test {

struct Allocations {
  int64_t count;
  int64_t bytes;
};

Allocations allocations_in(const std::function<void()>& action);

}  // namespace test
