// The memory of freed tensors: loops reuse it, and little stays behind.
#include <thread>

#include "support/allocations.hpp"
#include "support/values.hpp"

using namespace test;

namespace {

constexpr int64_t megabyte = 1 << 20;

/// Holds all at once, and then frees them.
void hold(int count, int64_t bytes) {
  std::vector<Tensor<uint8_t, 1>> held;
  held.reserve(count);
  for (int i = 0; i < count; ++i) held.push_back(empty<uint8_t>(bytes));
}

/// The whole megabytes that `action` allocates after `before`.
int64_t megabytes_after(const std::function<void()>& before, const std::function<void()>& action) {
  const int64_t first = bytes_allocated_in(before);
  const auto both = [&] {
    before();
    action();
  };
  return (bytes_allocated_in(both) - first) / megabyte;
}

}  // namespace

TEST_CASE("a loop reuses the memory of its tensors, also if their sizes vary a little or another thread frees them") {
  const auto small = [] { hold(8, 3'000'000); };
  CHECK_EQ(megabytes_after(small, small), 0);
  CHECK_EQ(megabytes_after(small, [] { hold(8, 3'010'000); }), 0);
  CHECK_EQ(megabytes_after([&] { std::thread(small).join(); }, small), 0);

  for (const int count : {1, 20}) {
    const auto large = [=] { hold(count, 200'000'000 / count); };
    CHECK_EQ(megabytes_after([&] { large(), large(); }, large), 0);
  }
}

TEST_CASE("what is freed once, or is too much, goes back to the system") {
  const auto large = [] { hold(20, 10'000'000); };
  CHECK_GE(megabytes_after(large, large), 200 - 32);

  const auto huge = [] { hold(40, 10'000'000); };
  CHECK_GE(megabytes_after([&] { huge(), huge(), huge(); }, huge), 400 - 256);

  const auto many = [] { hold(2000, 70'000); };
  CHECK_GT(megabytes_after([&] { many(), many(); }, many), 0);

  const auto small = [] { hold(8, 3'000'000); };
  CHECK_EQ(megabytes_after([&] { small(), empty_cache(); }, small), 24);
}

TEST_CASE("spare memory is given up before an allocation fails") {
  CHECK(with_failed_allocation(1, [] {
    detail::allocate_bytes(megabyte);
    CHECK_NE(detail::allocate_bytes(2 * megabyte).get(), nullptr);
  }));
}
