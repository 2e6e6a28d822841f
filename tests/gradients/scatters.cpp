// The scatters that give a new expression, and their gradients.
#include "support/gradients.hpp"

using namespace test;

TEST_CASE("scatter, scatter_add and index_add") {
  const auto x = sample(3, 6);
  const auto y = sample(3, 9);
  const Tensor z = sample<int64_t>(3, 9).remainder(5);
  const Torch torch(x, y, z);
  CHECK_WITH_GRADIENT("x.scatter_add(1, z, y) * x", x.scatter_add(1, z, y) * x);
  CHECK_WITH_GRADIENT("x.scatter(1, z, y)", scatter(x, 1, z, y));
  CHECK_WITH_GRADIENT("x.scatter(0, z[:2, :4] % 3, 7) + y.sum()",
                      x.scatter(0, z(Slice{0, 2}, Slice{0, 4}) % 3, 7) + y.sum());
  CHECK_WITH_GRADIENT("x.scatter_add(1, z[:1].expand(3, 9), y)", x.scatter_add(1, z(Slice{0, 1}).expand(3, 9), y));
  CHECK_WITH_GRADIENT("(x * x).index_add(1, z[0], y.exp()).sum(0)", (x * x).index_add(1, z(0), y.exp()).sum(0));
  CHECK_WITH_GRADIENT("x.index_add(1, z[0, :0], y[:, :0])", x.index_add(1, z(0, Slice{0, 0}), y(Slice{}, Slice{0, 0})));
  CHECK_TORCH("z.scatter_reduce(1, z, z - 9, 'mean')", z.scatter_reduce(1, z, z - 9, Reduction::mean));
  CHECK_VALUES(x, sample(3, 6));
}

TEST_CASE("scatter_reduce shares the gradient among ties, and passes it through zeros") {
  const Tensor x = sample(3, 6).round();
  const Tensor y = sample(3, 14).round();
  const Tensor z = sample<int64_t>(3, 14).remainder(5);
  const Torch torch(x, y, z);
  const auto check = [&](const char* name, auto reduction) {
    for (const bool self : {false, true}) {
      CHECK_WITH_GRADIENT(text("x.scatter_reduce(1, z, y, '", name, "', include_self=", self, " == 1)"),
                          Lazy(x).scatter_reduce(1, z, Lazy(y), reduction, self));
    }
  };
  check("sum", Reduction::sum);
  check("mean", Reduction::mean);
  check("prod", Reduction::prod);
  check("amax", Reduction::amax);
}

TEST_CASE("a lazy scatter of 16-bit floats rounds once") {
  CHECK_EQ(zeros<BFloat16>(1).index_add(0, zeros<int64_t>(3072), ones<BFloat16>(3072)).item(), 3072);
}

TEST_CASE_TEMPLATE("16-bit floats are scattered as their floats are, in lines of any width", T, Half, BFloat16) {
  for (const int64_t width : {1, 3, 16, 37, 64}) {
    const Tensor x = sample(5, width);
    const Tensor updates = sample(40, width);
    const auto index = sample<int64_t>(40, width).remainder(4).eval();
    const auto rows = index(Slice{}, 0);
    CHECK_VALUES(cast<T>(x).index_add(0, rows, cast<T>(updates)), cast<T>(x.index_add(0, rows, updates)));
    CHECK_VALUES(cast<T>(x).scatter_add(0, index, cast<T>(updates)), cast<T>(x.scatter_add(0, index, updates)));
    // Only the writes reach the 16-bit kernels. The lazy forms are widened first.
    const Tensor by_rows = cast<T>(x);
    by_rows.index_add_(0, rows, cast<T>(updates));
    CHECK_VALUES(by_rows, cast<T>(x.index_add(0, rows, updates)));
    const Tensor by_elements = cast<T>(x);
    by_elements.scatter_add_(0, index, cast<T>(updates));
    CHECK_VALUES(by_elements, cast<T>(x.scatter_add(0, index, updates)));
  }
}

TEST_CASE("a lazy scatter may be written to its own operands, and a bad index writes nothing") {
  const Tensor x = tensor({1.F, 2.F, 3.F});
  x.copy_(x.index_add(0, tensor({2, 2, 0}), x));
  CHECK_VALUES(x, tensor({4.F, 2.F, 6.F}));
  CHECK_FAILS(IndexError, "index_add: index 3 is out of range for an extent of 3",
              x.copy_(zeros(3).index_add(0, tensor({0, 3}), ones(2))));
  CHECK_FAILS(ShapeError, "index_add: the source has shape [3], not [2]", x.index_add(0, tensor({0, 1}), x));
  CHECK_VALUES(x, tensor({4.F, 2.F, 6.F}));
}
