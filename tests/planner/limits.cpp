// Limits and failures: each is a clear error, after which all works as before.
#include <stdexcept>
#include <thread>

#include "support/allocations.hpp"
#include "support/values.hpp"

using namespace test;

TEST_CASE("extents past the limit are refused, also where their product would wrap") {
  constexpr int64_t huge = int64_t{1} << 32;
  CHECK_FAILS(ShapeError, "empty: shape [4294967296, 4294967296] is past the limit of 2^59 elements",
              empty(huge, huge));
  const auto line = tensor({1.F}).expand(huge);
  CHECK_THROWS_AS(line.unsqueeze(1) * line, ShapeError);
  CHECK_THROWS_AS(line.repeat(huge), ShapeError);
  CHECK_THROWS_AS(line.reshape(huge, huge, -1), ShapeError);
  CHECK_THROWS_AS(line.unfold(0, huge / 2, 1), ShapeError);
  CHECK_THROWS_AS(line.unfold(0, 3, 1, INT64_MAX), ShapeError);
  CHECK_THROWS_AS(nn::pad(line, {INT64_MAX, INT64_MAX}), ShapeError);
  CHECK_THROWS_AS(nn::max_pool1d(line.unsqueeze(0), {.kernel = INT64_MAX, .padding = INT64_MAX / 2}), ShapeError);
}

TEST_CASE("a max pool refuses what its labels cannot number") {
  constexpr int64_t huge = int64_t{1} << 31;
  const char* const message = "max_pool: extents [2147483648] are past the limit of 2^31 positions";
  const Tensor one = ones(1, 1);
  CHECK_FAILS(ShapeError, message, nn::max_pool1d_with_indices(one.expand(1, huge), {.kernel = 2}));
  const auto of_one_window = [](const auto& x) {
    return nn::max_pool1d(x.expand(1, int64_t{huge}), {.kernel = huge}).sum();
  };
  CHECK_FAILS(ShapeError, message, grad(of_one_window, one));
}

TEST_CASE("a loop of nothing but lazy gradients is refused before it overflows the stack") {
  Lazy<float, 1> x = tensor({1.F, 2.F});
  const auto deepen = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) x = std::get<0>(vjp([](auto a) { return a * a; }, full(0.5F, 2), x));
  };
  deepen(100);
  CHECK_VALUES(x, tensor({1.F, 2.F}));
  deepen(1000);
  CHECK_FAILS(ShapeError, "more than 100 lazy gradients are each taken at the one before; store one in a Tensor",
              x.eval());
  CHECK_VALUES(ones(2, 2).sum(0), full(2.F, 2));
}

TEST_CASE("more memory than there is" * doctest::test_suite("large")) {
  CHECK_FAILS(DeviceError, "out of memory: cannot allocate 1125899906842624 bytes on the CPU",
              ones<uint8_t>(int64_t{1} << 50).eval());
}

TEST_CASE("any one allocation may fail") {
  const auto x = sample(5, 40);
  const auto layer = nn::pad(x, {1, 1}).unfold(1, 3, 1).amax(2).t().softmax(0);
  const Tensor expected = layer;
  bool failed = true;
  for (int64_t index = 0; failed; ++index) {
    // A new thread has no plans and no scratch.
    std::thread([&] {
      const Tensor y = zeros_like(expected);
      int errors = 0;
      failed = with_failed_allocation(index, [&] {
        try {
          y.copy_(layer);
        } catch (const std::exception&) {
          ++errors;
        }
      });
      CHECK_EQ(errors, failed ? 1 : 0);
      CHECK_VALUES(layer, expected);
    }).join();
  }
}

TEST_CASE("a scatter's mean finds the memory for its counts before it writes") {
  const Tensor x = ones(1 << 20);
  const Tensor places = tensor({3, 3, 5});
  const auto scatter = [&] { x.scatter_reduce_(0, places, full(4.F, 3), Reduction::mean, false); };
  scatter();
  std::vector<float> kept;  // after each tensor that could not be allocated
  bool failed = true;
  for (int64_t index = 0; failed; ++index) {
    x.fill_(1);
    failed = with_failed_allocation(index, [&] {
      try {
        scatter();
      } catch (const DeviceError&) {
        kept.push_back(x.at(3));
      } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a few bytes, and not the counts
      }
    });
  }
  CHECK_EQ(x.at(3), 4);
  CHECK_VALUES(from_vector(kept), ones(std::max<size_t>(kept.size(), 1)));
}

TEST_CASE("an exception from a user's function on any thread reaches the caller, and nothing is written") {
  const Tensor x = arange(1e6);
  for (const float bad : {0.F, 500'000.F, 999'999.F}) {
    const auto picky = [=](float value) { return value != bad ? -value : throw std::domain_error("not that one"); };
    CHECK_FAILS(std::domain_error, "not that one", x.copy_(map(picky, x)));
    CHECK(x.equal(arange(1e6)));
  }
}

TEST_CASE("a call from inside the user's own parallel loop") {
  const auto x = sample(8, 100'000);
  const auto smooth = [](const auto& rows) { return rows.unfold(-1, 5, 1).mean(-1); };
  const auto y = empty(8, 99'996);
#ifdef _OPENMP
#pragma omp parallel for num_threads(4)
#endif
  for (int row = 0; row < 8; ++row) y(row) = smooth(x(row));
  CHECK(y.equal(smooth(x)));
}
