// Many threads evaluate at once, under ThreadSanitizer. It cannot see OpenMP's barriers, so this is built without.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include <pleat/pleat.hpp>
#include <thread>
#include <vector>

using namespace pleat;

TEST_CASE("threads share tensors, expressions, the generator and the settings") {
  const Tensor x = arange(4000.0).reshape(40, 100);
  const auto shared = einsum<"ij,kj->ik">(x.unfold(1, 3, 1).amax(2), ones(1, 98));
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      for (int round = 0; round < 40; ++round) {
        set_num_threads(1 + thread);
        CHECK_EQ(shared(round).item(), 98 * 100 * round + 4949);
        CHECK_EQ(x.narrow(0, 0, 1 + round).amax().item(), 100 * round + 99);
        CHECK_LT(rand(1 + thread).amax().item(), 1);
      }
    });
  }
}

TEST_CASE("threads write different elements of one tensor") {
  const Tensor image = zeros(8, 9);
  const Tensor totals = zeros<Half>(2, 3);
  const auto write = [&](int64_t own) {
    image.t()(arange(72).reshape(9, 8) % 2 == own) = 1 + own;
    totals.index_add_(0, full(own, 5), ones<Half>(5, 3));
  };
  {
    const std::jthread first(write, 0);
    const std::jthread second(write, 1);
  }
  CHECK_EQ(image.sum().item(), 36 * 3);
  CHECK((totals == 5).all().item());
}
