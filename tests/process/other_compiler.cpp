// `.ci/run` builds this with clang++, beside the tests that the system's compiler builds. Large tensors have an
// allocator of their own.
#include <pleat/pleat.hpp>

#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

TEST_CASE("small and large tensors are made, summed and freed") {
  for (const int64_t size : {100, 100'000, 3'000'000}) {
    const pleat::Tensor x = pleat::ones(size);
    CHECK_EQ(x.sum().item(), size);
  }
}
