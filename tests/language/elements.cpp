// A tensor beside the standard library: its elements as a range, its accessor, and ranges that it borrows.
#include <algorithm>
#include <numeric>
#include <span>

#include "support/values.hpp"

using namespace test;

namespace {

/// Walks forwards, backwards and by jumps, and compares with what the evaluator copies.
void check_elements(const auto& x) {
  const auto expected = x.to_vector();
  const auto elements = x.elements();
  static_assert(std::ranges::random_access_range<decltype(elements)> && std::ranges::view<decltype(x.elements())>);
  CHECK_EQ(elements.size(), expected.size());
  CHECK(std::equal(elements.begin(), elements.end(), expected.begin(), expected.end()));
  CHECK(std::equal(expected.rbegin(), expected.rend(), std::make_reverse_iterator(elements.end())));
  for (int64_t i = 0; i < std::ssize(expected); ++i) {
    CHECK_EQ(elements.begin()[i], expected[i]);
    CHECK_EQ(*(elements.end() - (i + 1)), expected.rbegin()[i]);
  }
}

}  // namespace

TEST_CASE("elements come in row-major order, whatever the strides") {
  const auto x = sample(3, 4, 5);
  check_elements(x);
  check_elements(x.permute(2, 0, 1));
  check_elements(x.narrow(1, 1, 2));
  check_elements(x.narrow(2, 3, 1));
  check_elements(x.narrow(1, 2, 1).expand(3, 6, 5));
  check_elements(x.narrow(2, 0, 1).expand(3, 4, 2));
  check_elements(x.narrow(1, 0, 0));
  check_elements(x.unfold(2, 3, 1)(1));
  check_elements(x(1, 2, 3));
  check_elements(borrow(x.data() + 59, {2, 3, 4}, {-12, -4, -1}));
}

TEST_CASE("the standard algorithms write through a view's elements") {
  const auto x = tensor({{9, 1, 4}, {3, 2, 8}, {5, 7, 6}});
  std::ranges::sort(x.narrow(1, 1, 2).t().elements());
  CHECK_VALUES(x, tensor({{9, 1, 6}, {3, 2, 7}, {5, 4, 8}}));
  for (int& element : x.diagonal().elements()) element = -element;
  CHECK_VALUES(x, tensor({{-9, 1, 6}, {3, -2, 7}, {5, 4, -8}}));
}

TEST_CASE("elements and accessors keep their tensor alive") {
  const auto elements = tensor({1, 2, 3}).elements();
  const auto accessor = tensor({{4, 5, 6}}).accessor();
  const auto other = tensor({7, 7, 7});
  CHECK_EQ(std::accumulate(elements.begin(), elements.end(), 0), 6);
  CHECK_EQ(accessor(0, 2), 6);
}

TEST_CASE("an accessor reaches the elements that at() does") {
  const auto x = sample(3, 4, 5).transpose(0, 1).narrow(2, 1, 3);
  const auto accessor = x.accessor();
  for (int i = 0; i < 36; ++i) CHECK_EQ(&accessor(i / 9, i / 3 % 3, size_t(i % 3)), &x.at(i / 9, i / 3 % 3, i % 3));
  CHECK_FAILS(ShapeError, "accessor: the last of the strides [1, 3] is not 1; use contiguous(), or at()",
              sample(2, 3).t().accessor());
  CHECK_FAILS(Error, "the tensor is unset: it was default-constructed or moved from", Tensor<int, 1>().elements());
}

TEST_CASE("any contiguous range is borrowed") {
  std::vector values{1, 2, 3, 4, 5, 6};
  borrow(values, 2, -1)(1, 0) = 0;
  CHECK_EQ(values[3], 0);
  CHECK_VALUES(borrow(values, {3, 2}), tensor({{1, 2}, {3, 0}, {5, 6}}));
  CHECK_VALUES(borrow(std::span(values).last(2)), tensor({5, 6}));
  CHECK_EQ(borrow(std::span<float>()).shape(), Shape{0});
  CHECK_THROWS_AS(borrow(values, 2, 4), ShapeError);

  const std::array constant{1.5, 2.5};
  static_assert(std::is_same_v<decltype(borrow(constant)), Tensor<const double, 1>>);
  CHECK_EQ(borrow(constant, Shape{1, 2}).data(), constant.data());

  int plain[] = {7, 8, 9, 10};  // NOLINT(modernize-avoid-c-arrays)
  CHECK_VALUES(borrow(plain), tensor({7, 8, 9, 10}));
  CHECK_VALUES(borrow(plain, {1, 2}), tensor({{7, 8}}));
  CHECK_VALUES(borrow(&plain[2]), tensor(9));
}

TEST_CASE("a tensor of rank 0 keeps its precision beside 16-bit floats, as a number does") {
  const Tensor x = full<Half>(128, 4);
  CHECK_VALUES(x / tensor(131072.F) * 1024, ones<Half>(4));
  CHECK_VALUES(tensor(0x1p-27) * x * 1048576, ones<Half>(4));
  CHECK_VALUES(x / tensor(131072) * 1024, ones<Half>(4));
}

TEST_CASE("generated numbers stay in their range, and in that of their type") {
  CHECK_FAILS(Error, "linspace: 300 does not fit the element type uint8", linspace<uint8_t>(0, 300, 4));
  CHECK_FAILS(Error, "randint: the range from 0 to 100000 does not fit the element type float16",
              randint<Half>(0, 100'000, 1));
  const Tensor drawn = cast<float>(randint<BFloat16>(-999, 1000, 20'000));
  CHECK_EQ(drawn.min().item(), -996);
  CHECK_EQ(drawn.max().item(), 996);
}

TEST_CASE("evenly spaced integers truncate their arguments") {
  CHECK_VALUES(arange<int32_t>(-2.5, 2.5), tensor({-2, -1, 0, 1, 2}));
  CHECK_VALUES(arange<int32_t>(0, 10, 2.5), tensor({0, 2, 4, 6}));
  CHECK_VALUES(linspace<int32_t>(0, 10.9, 5), tensor({0, 2, 5, 7, 10}));
  CHECK(linspace(0, test::nan, 3).select(0, 1).isnan().item());
}
