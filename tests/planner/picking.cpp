// Picking from a view costs time and memory for the picked elements only.
#include "support/allocations.hpp"
#include "support/plans.hpp"

using namespace test;

namespace {

/// The elements of the largest stage that a plan computes.
int64_t largest_stage(const Expression auto& x) {
  const auto plan = plan_of(x);
  int64_t largest = 0;
  for (const detail::Stage& stage : plan->stages) {
    if (stage.kind != detail::StageKind::load) largest = std::max(largest, stage.size());
  }
  return largest;
}

/// The same picks from a contiguous copy of the view give the expected values.
void check_picks(const Expression auto& view, const auto& pick) {
  const auto picked = pick(view);
  CHECK_EQ(largest_stage(picked), picked.numel());
  CHECK(picked.equal(pick(view.clone())));
}

}  // namespace

TEST_CASE("a few picks from windows of half a billion elements") {
  const Tensor x = arange(500'000.F);
  const auto picked = x.unfold(0, 1000, 1)(tensor({0, 499'000, 7, -2}), tensor({999, 999, 0, -1000}));
  REQUIRE_EQ(largest_stage(picked), 4);
  CHECK_VALUES(picked, tensor({999.F, 499'999.F, 7.F, 498'999.F}));
}

TEST_CASE("picks from any view compute nothing larger than their result") {
  const Tensor x = arange(30.F * 35 * 44).reshape(30, 35, 44);
  const auto i = tensor({3, -1, 0});
  const auto j = tensor({{5}, {-7}});
  const auto first_two = [&](const auto& view) { return view(i, j); };
  check_picks(x.permute(2, 0, 1), first_two);
  check_picks(x(Slice{1, 29, 3}, Slice{2}, Slice{.step = 2}), first_two);
  check_picks(x(0, Slice{}, newaxis).expand(-1, 50, -1), first_two);
  check_picks(x.flip(0, 2), first_two);
  check_picks(x.transpose(0, 2).reshape(33, 25, 56), first_two);
  check_picks(Lazy(x.flip(1)), first_two);
  check_picks(borrow(x.data() + 5000, {30, 35, 4}, {-44, 3, 1}), first_two);
  check_picks(x, [&](const auto& view) { return view(i, Slice{}, j); });
  check_picks(x.transpose(0, 1), [&](const auto& view) { return view(i, j, i); });
  check_picks(x.transpose(0, 1).flatten(), [&](const auto& view) { return view.index_select(0, i.abs()); });
  check_picks(x.transpose(1, 2).flatten(1_c), [&](const auto& view) { return view.gather(1, j.abs()); });
  CHECK_FAILS(IndexError, "subscript: index 35 is out of range for an extent of 35",
              x.transpose(0, 1)(tensor({35}), tensor({0})).eval());
}

TEST_CASE("rows of a merged view are still gathered whole") {
  const auto rows = sample(100, 6, 8).transpose(1, 2).flatten(1_c)(tensor({7, 2}));
  const auto plan = plan_of(rows);
  for (const detail::Stage& stage : plan->stages) CHECK(stage.kind != detail::StageKind::iota);
}

TEST_CASE("the gradient of picks from a view is no larger than the tensor") {
  const Tensor x = zeros(5000);
  const auto pick = [](auto a) { return a.unfold(0, 100, 2)(tensor({1, 0, 2000}), tensor({0, 2, 99})); };
  const auto [gradient] = vjp(pick, tensor({1.F, 2.F, 4.F}), x);
  CHECK_EQ(largest_stage(gradient), x.numel());
  x(2) = 3;
  x(4099) = 4;
  CHECK_VALUES(gradient, x);
}

TEST_CASE("a few rows of a computed table are computed from those rows of its operands") {
  const Tensor table = sample(600, 48);
  const Tensor bytes = cast<int8_t>(table * 20);
  const Tensor scales = sample(600, 1);
  const auto ids = tensor({{599, 0, 7}, {7, 301, 2}});
  const auto check_rows = [&](const auto& computed, int64_t largest) {
    CHECK_EQ(largest_stage(nn::embedding(ids, computed)), largest);
    CHECK(allclose(nn::embedding(ids, computed), nn::embedding(ids, computed.eval()), 1e-5, 1e-5));
  };
  check_rows(cast<float>(bytes) * scales, 6 * 48);
  check_rows(nn::layer_norm(table), 6 * 48);
  check_rows((matmul(table, sample(48, 48)).relu() + table).softmax(1), 6 * 48);
  check_rows(sample(659).unfold(0, 60, 1).std(1, keepdim), 6 * 60);
  CHECK_FAILS(IndexError, "embedding: index 600 is out of range for an extent of 600",
              nn::embedding(tensor({600}), table * 2).eval());
}

TEST_CASE("a product that something else reads whole is not computed again for its picks") {
  const auto scores = matmul(sample(40, 300), sample(300, 500));
  const Tensor best = scores.argmax(1, keepdim);
  CHECK((scores - scores.amax(1, keepdim)).gather(1, best).equal(zeros(40, 1)));
}

TEST_CASE("picks of picks keep apart from an equal stage that is wanted whole") {
  const Tensor table = sample(4096, 16) / 4;
  const Tensor rows = arange(512) * 7;
  const Tensor again = (arange(16) * 29).unsqueeze(0);
  const auto powers = table.exp();
  const auto products = (powers.unsqueeze(2) * powers.unsqueeze(1)).sum(2);
  const auto [whole, picked] = eval(table.index_select(0, rows).exp(), products.index_select(0, rows).gather(0, again));
  CHECK_VALUES(picked, (whole * whole.sum(1, keepdim)).eval().gather(0, again));
}

TEST_CASE("a loop over the rows or the batches of a lazy expression plans once") {
  const auto check = [](const auto& slice_at, const Expression auto& whole) {
    const Tensor expected = whole;
    const Tensor result = slice_at(whole, 20).clone();
    for (const int64_t first : {21, 22, 57}) {
      CAPTURE(first);
      const auto slice = slice_at(whole, first);
      CHECK_EQ(bytes_allocated_in([&] { result.copy_(slice); }), 0);
      CHECK_VALUES(result, slice_at(expected, first));
    }
  };
  const auto row = [](const auto& x, int64_t i) { return x(i); };
  const auto batch = [](const auto& x, int64_t i) { return x(Slice{i, i + 8}); };
  const auto patch = [](const auto& x, int64_t i) { return x(Slice{i, i + 8}, Slice{i / 2, i / 2 + 5}); };
  const Tensor images = sample<uint8_t>(100, 6, 8);
  const auto data = (cast<float>(images).flatten(1_c) - sample(48).eval()) / 8;
  check(batch, data);
  const Tensor table = sample(100, 48);
  check(batch, table - table.amax(0));
  check(patch, table * 2);
  check([](const auto& x, int64_t i) { return x(Slice{i / 3, i / 3 + 80}); }, data);
  check(row, data.softmax(1).flip(0));
  check(row, data.cumsum(1) + arange(100.0).unsqueeze(1));
  check(batch, nn::pad(sample(800) * 2, {16, 16}, PadMode::reflect).unfold(0, 32, 8).amax(1));
  check(patch, matmul(data, data.t().eval()).tril());
}
