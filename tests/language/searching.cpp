#include "support/torch.hpp"

using namespace test;

TEST_CASE("searchsorted") {
  const Tensor x = sample(2, 9).round().sort().values;
  const Tensor y = sample(2, 12).round();
  y.at(0, 1) = test::nan;
  const Torch torch(x, y);
  for (const int length : {0, 1, 2, 7, 8, 9}) {
    for (const bool right : {false, true}) {
      CHECK_TORCH(text("torch.searchsorted(x[:, :", length, "], y, right=", right, " == 1)"),
                  searchsorted(x.narrow(1, 0, length), y, {.right = right}));
    }
  }
  CHECK_TORCH("torch.searchsorted(x[1], y.t())", searchsorted(x(1), y.t()));
  CHECK_TORCH("torch.searchsorted(x[1], 0.5)", searchsorted(x(1), 0.5));
  CHECK_TORCH("torch.searchsorted(x, y[:1])", searchsorted(x, y.narrow(0, 0, 1)));
}

TEST_CASE("histc") {
  const auto x = sample(5, 9);
  const Torch torch(x);
  for (const int min : {-2, 3, 4}) CHECK_TORCH(text("x.t().histc(5, ", min, ", 3)"), x.t().histc(5, min, 3));
  CHECK_TORCH("x[:0].histc(2)", x.narrow(0, 0, 0).histc(2));
  CHECK_TORCH("x[:1, :1].histc(3)", x(Slice{0, 1}, Slice{0, 1}).histc(3));
  CHECK_SAME(x.histc(0));
  x.at(0, 0) = test::nan;
  CHECK_EQ(x.histc(4, -4, 4).sum().item(), 44);
  CHECK_THROWS_AS(x.histc(), Error);
}

TEST_CASE("take_along_dim") {
  const auto x = sample(3, 4);
  const auto y = tensor<int64_t>({{2, 0, -1, 2, 1}});
  const Torch torch(x, y);
  CHECK_SAME(x.take_along_dim(y, 1));
  CHECK_SAME(x.take_along_dim(y, 0));
  CHECK_SAME(x.take_along_dim(y.abs()));
  CHECK_THROWS_AS(x.take_along_dim(y * 2, 1).eval(), IndexError);
}

TEST_CASE("scatter_reduce_") {
  const auto x = sample(3, 6);
  const Tensor y = sample<int64_t>(2, 9).remainder(4);
  const auto z = sample(3, 9);
  z.at(1, 2) = test::nan;
  const Torch torch(x, y, z);
  const auto check = [&](const char* name, auto reduction) {
    for (const bool self : {false, true}) {
      for (const int count : {0, 9}) {
        CHECK_TORCH(text("x.scatter_reduce(1, y[:, :", count, "], z, '", name, "', include_self=", self, " == 1)"),
                    x.clone().scatter_reduce_(1, y.narrow(1, 0, count), z, reduction, self));
      }
    }
  };
  check("sum", Reduction::sum);
  check("mean", Reduction::mean);
  check("prod", Reduction::prod);
  check("amax", Reduction::amax);
  check("amin", Reduction::amin);
  CHECK_TORCH("x.scatter_reduce(0, y[:, :6] + 1, z, 'sum')",
              x.clone().scatter_reduce_(0, y.narrow(1, 0, 6) + 1, z, Reduction::sum));
}

TEST_CASE("a real of rank 0 is searched for in the type of the list") {
  CHECK_EQ(searchsorted(tensor({0.1F, 0.2F}), tensor(0.1), {.right = true}).item(), 1);
}

TEST_CASE("the distinct elements of a small range are those that a sort finds") {
  const Tensor labels = sample<int8_t>(30, 40) * 2;
  const auto [values, inverse, counts] = labels.unique();
  const auto [real_values, real_inverse, real_counts] = cast<float>(labels).unique();
  CHECK_VALUES(values, cast<int8_t>(real_values));
  CHECK_VALUES(inverse, real_inverse);
  CHECK_VALUES(counts, real_counts);
}

TEST_CASE("a quantile just short of a finite element takes the infinity before it") {
  const Tensor x = where(arange(101) < 29, -inf, arange(101.F));
  CHECK_EQ(x.quantile(0.29).item(), -inf);
  CHECK_EQ(x.nanquantile(0.29).item(), -inf);
}
