// A write whose right side reads the same tensor gives the values of a plain loop, and copies no more than it must.
#include <atomic>
#include <pleat/core/overlap.hpp>
#include <set>

#include "support/allocations.hpp"
#include "support/values.hpp"

using namespace test;

namespace {

/// Any view of `x` that has this shape. It may skip rows and columns, and be transposed.
Tensor<float, 2> random_view(Random& random, const Tensor<float, 2>& x, int64_t rows, int64_t columns) {
  const auto slice = [&](int64_t count) {
    const int64_t step = random.between(1, std::min<int64_t>(3, x.size(0) / count));
    const int64_t start = random.between(0, x.size(0) - 1 - (count - 1) * step);
    return Slice{start, start + (count - 1) * step + 1, step};
  };
  const Slice down = slice(rows);
  const Slice across = slice(columns);
  return (random.one_in(3) ? x.t() : x)(down, across);
}

/// A random array in `memory`, whose strides have any sign.
struct ScatteredArray {
  ScatteredArray(Random& random, const std::byte* memory) : size(1 << random.below(3)) {
    data = memory + random.between(-10, 10) * size;
    for (int axes = random.below(4); axes > 0; --axes) {
      shape.push_back(random.between(1, 4));
      strides.push_back(random.between(-12, 12));
    }
  }

  detail::Footprint footprint() const { return {data, size, shape, strides}; }

  std::set<const std::byte*> bytes() const {
    std::set<const std::byte*> all;
    detail::Dims index(shape.size(), 0);
    do {
      for (int64_t byte = 0; byte < size; ++byte) all.insert(data + detail::dot(index, strides) * size + byte);
    } while (detail::advance(index, shape));
    return all;
  }

  int64_t size;
  const std::byte* data;
  detail::Dims shape;
  detail::Dims strides;
};

}  // namespace

TEST_CASE("arrays overlap if they have a byte in common") {
  Random random(1);
  const std::vector<std::byte> memory(2048);
  int needless = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    const ScatteredArray a(random, &memory[1024]);
    const ScatteredArray b(random, &memory[1024]);
    const auto in_a = a.bytes();
    const bool shares = std::ranges::any_of(b.bytes(), [&](const std::byte* byte) { return in_a.contains(byte); });
    const bool may = may_overlap(a.footprint(), b.footprint());
    CAPTURE(trial);
    REQUIRE((may || !shares));
    needless += may && !shares ? 1 : 0;
  }
  CHECK_LT(needless, 25);
}

TEST_CASE("random views of one tensor are read before one of them is written") {
  Random random(2);
  for (int trial = 0; trial < 300; ++trial) {
    const int64_t side = trial % 10 == 0 ? 400 : 40;
    const int64_t rows = random.between(1, side / 2);
    const int64_t columns = random.one_in(3) ? 1 : random.between(1, side / 2);
    const auto x = sample(side, side);
    const auto to = random_view(random, x, rows, columns);
    const auto column = random_view(random, x, rows, 1);
    const auto other = random_view(random, x, random.one_in(2) ? rows : 1, columns).expand(rows, columns);
    const Tensor expected = x.clone();
    const auto written = expected.as_strided(to.shape(), to.strides(), to.data() - x.data());
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) written.at(i, j) = to.at(i, j) - column.at(i, 0) * other.at(i, j);
    }
    to -= column * (other.stride(0) == 0 ? other.narrow(0, 0, 1) : other);
    CAPTURE(trial);
    REQUIRE(equal(x, expected));
  }
}

TEST_CASE("a write copies nothing that it leaves alone, and a row rather than a matrix") {
  const auto x = sample(500, 500);
  const auto warm_bytes = [](const std::function<void()>& write) {
    write();
    return bytes_allocated_in(write);
  };
  const Slice all;
  const Slice rest{1};
  CHECK_EQ(warm_bytes([&] { x(rest, rest) -= x(rest, Slice{0, 1}) * x(Slice{0, 1}, rest); }), 0);
  CHECK_EQ(warm_bytes([&] { x(all, Slice{0, 500, 2}) -= x(all, Slice{1, 500, 2}); }), 0);
  CHECK_EQ(warm_bytes([&] { x(all, 7) -= x(all, 6); }), 0);
  CHECK_LT(warm_bytes([&] { x -= x(all, Slice{3, 4}) * x(Slice{3, 4}); }), 60'000);
  CHECK_LT(warm_bytes([&] { x /= x.sum(1, keepdim); }), 60'000);
  CHECK_LT(warm_bytes([&] { x.copy_((x - x.mean()) / x.std(0)); }), 100'000);
}

TEST_CASE("a few writes by two indices or by a mask do not copy a view whose axes do not merge") {
  const auto x = sample(300, 4, 200);
  const Tensor expected = x.clone();
  const Tensor rows = tensor({5, 290, 5, -1});
  const Tensor columns = tensor({7, 0, 7, 150});
  const auto values = sample(4, 4);
  const Tensor mask = sample(198, 300) * sample(198, 300).flip(0) == 16;
  const Slice all;
  const auto upside_down = borrow(&x.at(299, 0, 0), {300, 200}, {-800, 1});
  const auto write = [&] {
    x(rows, all, columns) = values;
    x(all, 2, Slice{1, -1}).t()(mask) = 99;
    upside_down(rows, columns) = -9;
  };
  write();
  CHECK_LT(bytes_allocated_in(write), 30'000);

  for (int k = 0; k < 4; ++k) expected(rows.at(k), all, columns.at(k)) = values(k);
  expected(all, 2, Slice{1, -1}).masked_fill_(mask.t(), 99);
  for (int k = 0; k < 4; ++k) expected.at(299 - (rows.at(k) + 300) % 300, 0, columns.at(k)) = -9;
  CHECK(mask.any().item());
  CHECK(equal(x, expected));
  CHECK_THROWS_AS(x(rows + 10, all, columns) = 1, IndexError);
  x(rows(Slice{0, 0}), all, columns(Slice{0, 0})) = 1;
  CHECK(equal(x, expected));
}

TEST_CASE("what is stored before a write is not computed again") {
  const auto x = sample(100, 100);
  std::atomic<int64_t> calls = 0;
  const auto count = [&calls](float value) noexcept { return ++calls, value; };
  const auto whole = x + map(count, sample(100, 100));
  x.copy_(whole - whole.mean());
  CHECK_LE(calls.exchange(0), 2 * x.numel());
  const auto row = map(count, sample(50, 100)).sum(0);
  x.copy_(x * row - (x + row).amax());
  CHECK_EQ(calls.load(), 5000);
}

TEST_CASE("a large write may have a constant index") {
  const Tensor rows = sample(10, 1024);
  const Tensor written = zeros(512, 1024);
  written.copy_(rows.index_select(0, full(3, 512)));
  CHECK(written.equal(rows(3).expand(512, 1024)));
}
