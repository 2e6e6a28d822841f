#include "support/torch.hpp"

using namespace test;

TEST_CASE("cat and stack") {
  const auto x = sample(2, 3, 19);
  const auto y = sample(19, 3, 2).permute(2, 1, 0);
  const auto z = sample<int16_t>(2, 0, 19);
  const Torch torch(x, y, z);
  for (const int dim : {0, 1, -1, 3, 4}) {
    CHECK_TORCH(text("torch.cat((x, y, x), ", dim, ")"), cat({x, y, x}, dim));
    CHECK_TORCH(text("torch.cat((z, x * 2, y), ", dim, ")"), cat(std::tuple{z, x * 2, y}, dim));
    CHECK_TORCH(text("torch.stack((x, y + 1), ", dim, ")"), stack(std::tuple{x, y + 1}, dim));
  }
  CHECK_TORCH("torch.stack((x, z))", stack(std::tuple{x, z}));
  CHECK_TORCH("torch.cat((x, y), 2).unfold(2, 5, 3).sum(-1)", cat({x, y}, 2).unfold(2, 5, 3).sum(-1));
  CHECK_VALUES(stack(x.view(-1).unbind()), x.flatten());
  CHECK_EQ(explain(cat(std::tuple{x, y * 2}, 1).sum(2)).temporary_bytes, 0);
  CHECK_FAILS(ShapeError, "cat: there is nothing to join", cat(std::vector<Tensor<float, 1>>{}));
}

TEST_CASE("split, chunk and unbind give views") {
  const auto x = sample(2, 10);
  const Torch torch(x);
  const auto sizes = [](const auto& pieces) {
    std::vector<int64_t> result;
    result.reserve(pieces.size());
    for (const auto& piece : pieces) result.push_back(piece.size(1));
    return from_vector(result);
  };
#define CHECK_PIECES(python, ...) \
  CHECK_TORCH(text("torch.tensor([p.size(1) for p in ", python, "])"), sizes(__VA_ARGS__))
  for (const int n : {-1, 0, 3, 6, 11}) {
    CHECK_PIECES(text("x.split(", n, ", 1)"), split(x, n, 1));
    CHECK_PIECES(text("x.chunk(", n, ", 1)"), chunk(x, n, 1));
    CHECK_PIECES(text("x[:, :0].chunk(", n, ", 1)"), x.narrow(1, 0, 0).chunk(n, 1));
    CHECK_PIECES(text("x.split([2, ", n, ", 5], 1)"), x.split({2, n, 5}, 1));
  }
  CHECK_VALUES(cat((x * 2).split(4, 1), 1), x * 2);
  x.unbind(1)[3].fill_(9);
  CHECK_EQ(x.at(1, 3), 9);
}

TEST_CASE("a few picks from a view whose axes do not merge") {
  const auto x = sample(12, 20);
  const Torch torch(x);
  const auto i = tensor({-1, 4});
  CHECK_TORCH("x.unfold(1, 5, 2)[:, [-1, 4], [-1, 4]]", x.unfold(1, 5, 2)(Slice{}, i, i));
  CHECK_TORCH("x.flip(0).t().reshape(30, 8)[[-1, 4], [-1, 4]]", x.flip(0).t().reshape(30, 8)(i, i));
}

TEST_CASE("names take the pieces whose number is a constant") {
  const auto x = tensor({1, 2, 3, 4, 5});
  auto [front, back] = x.chunk(2_c);
  CHECK_VALUES(front, tensor({1, 2, 3}));
  CHECK_EQ(back.data(), x.data() + 3);
  const auto [first, middle, last] = split(x * 2, {1, 3, 1});
  CHECK_VALUES(middle + first * last, tensor({24, 26, 28}));
  CHECK_VALUES(cat(chunk(x, 3_c)), x);
  CHECK_FAILS(ShapeError, "chunk: axis 0 of shape [5] gives 3 chunks, not 4", x.chunk(4_c));
}

TEST_CASE("index_select and gather") {
  Tensor x = sample(3, 4, 19);
  SUBCASE("contiguous") {}
  SUBCASE("strided") { x = sample(19, 4, 3).permute(2, 1, 0); }
  SUBCASE("broadcast") { x = sample(3, 1, 19).expand(3, 4, 19); }
  SUBCASE("empty") { x = sample(3, 4, 0); }
  const auto y = tensor({2, 0, 2, 1});
  const auto z = sample<int64_t>(2, 4, 5).remainder(3).eval();
  const Torch torch(x, y, z);
  for (const int dim : {0, 1}) {
    CHECK_TORCH(text("x.index_select(", dim, ", y)"), x.index_select(dim, y));
    CHECK_TORCH(text("(x * 2).gather(", dim, ", z)"), gather(x * 2, dim, z));
  }
  CHECK_SAME(x.index_select(2, y));
  CHECK_SAME(x.gather(2, z));
  CHECK_SAME(x.gather(2, z - 1));
  CHECK_SAME(x.gather(2, z.repeat(2, 1, 1)));
  CHECK_SAME(x.index_select(1, y.narrow(0, 0, 0)));
}

TEST_CASE_TEMPLATE("each element has an index of its own, along any axis of any layout", T, float, uint8_t, double) {
  for (const auto& x :
       {sample<T>(9, 21, 3), sample<T>(3, 9, 21).permute(1, 2, 0), sample<T>(21, 9, 3).transpose(0, 1)}) {
    for (const int dim : {0, 1, 2}) {
      const auto index = sample<int64_t>(9, 21, 3).remainder(x.size(dim)).eval();
      const auto expected = empty<T>(9, 21, 3);
      for (int64_t n = 0; n < index.numel(); ++n) {
        std::array at{n / 63, n / 3 % 21, n % 3};
        at[dim] = index.data()[n];
        expected.data()[n] = x.at(at[0], at[1], at[2]);
      }
      CHECK_VALUES(x.gather(dim, index), expected);
    }
  }
}

TEST_CASE("subscripts by tensors read") {
  const auto x = sample(3, 4, 5);
  const auto y = tensor({2, 0, -1});
  const auto z = tensor({{1}, {-3}});
  const auto w = sample<bool>(3, 4);
  const Torch torch(x, y, z, w);
  CHECK_TORCH("x[y]", x(y));
  CHECK_TORCH("x[y, z]", x(y, z));
  CHECK_TORCH("(x + 1)[:, z, y]", (x + 1)(Slice{}, z, y));
  CHECK_TORCH("x[y, 1:, z]", x(y, Slice{1}, z));
  CHECK_TORCH("x[1, None, :, y]", x(1, newaxis, Slice{}, y));
  CHECK_TORCH("x[..., z]", x(ellipsis, z));
  CHECK_TORCH("x[w]", x(w));
  CHECK_TORCH("x[w, 2:]", x(w, Slice{2}));
  CHECK_TORCH("x[:, w]", x(Slice{}, w));
  CHECK_TORCH("x[:, x[0] > 0]", x(Slice{}, x(0) > 0));
  CHECK_TORCH("x[x > 9]", x(x > 9));
  CHECK_TORCH("x[y, y * 2]", x(y, y * 2));
  CHECK_SAME(x.masked_select(w.unsqueeze(2)));
  CHECK_SAME(x.relu().nonzero());
  CHECK_SAME(x.narrow(1, 0, 0).nonzero());
  CHECK_TORCH("torch.where(w)[1]", std::get<1>(where(w)));
}

TEST_CASE("writes at indices") {
  const auto x = sample(3, 4, 5);
  const auto y = tensor({2, 0, -1});
  const auto z = sample<int64_t>(2, 3, 4).remainder(3).eval();
  const auto w = sample<bool>(3, 4);
  const Torch torch(x, y, z, w);
#define CHECK_WRITE(python, ...)                                         \
  CHECK_TORCH(text("(exec('", python, "'), x)[1]"), [&, x = x.clone()] { \
    __VA_ARGS__;                                                         \
    return x;                                                            \
  }())
  CHECK_WRITE("x[w] = 0", x(w) = 0);
  CHECK_WRITE("x[x < 0] *= -2", x(x < 0) *= -2);
  CHECK_WRITE("x[y] += 1", x(y) += 1);
  CHECK_WRITE("x[y[:2]] = x[y[1:]]", x(y(Slice{0, 2})) = x(y(Slice{1})));
  CHECK_WRITE("x[y, :, y + 1] = torch.arange(4.)", x(y, Slice{}, y + 1) = arange(4));
  CHECK_WRITE("x[y] = x[:2]", x(y) = x(Slice{0, 2}));
  CHECK_WRITE("x.scatter_(2, z, 7)", x.scatter_(2, z, 7));
  CHECK_WRITE("x.scatter_(0, z, x.flip(1))", x.scatter_(0, z, x.flip(1)));
  CHECK_WRITE("x.scatter_add_(1, z, x.clone())", x.scatter_add_(1, z, x));
  CHECK_WRITE("x.scatter_add_(1, z[:, :0], x.clone())", x.scatter_add_(1, z(Slice{}, Slice{0, 0}), x));
  CHECK_WRITE("x.scatter_add_(1, z, x[:1] + 0)", x.scatter_add_(1, z, x(Slice{0, 1})));
  CHECK_WRITE("x.index_add_(1, y.abs() % 2, x[:, :3] * 2)", x.index_add_(1, y.abs() % 2, x(Slice{}, Slice{0, 3}) * 2));
  CHECK_WRITE("x.index_add_(1, y.abs(), x + 0)", x.index_add_(1, y.abs(), x));
}

TEST_CASE("a few writes to a view whose axes do not merge") {
  const Tensor x = zeros(9, 8);
  x.t()(tensor({7, 1}), tensor({2, -1})) = tensor({3.0F, 4.0F});
  CHECK_EQ(x.at(2, 7), 3);
  CHECK_EQ(x.at(8, 1), 4);
  CHECK_EQ(x.sum().item(), 7);
}

TEST_CASE("a bad index is an IndexError, and nothing is written") {
  const auto x = sample(5, 40);
  const auto before = x.clone();
  const auto bad = tensor({0, 1, 5});
  CHECK_FAILS(IndexError, "subscript: index 5 is out of range for an extent of 5", x(bad).eval());
  CHECK_FAILS(IndexError, "subscript: index -6 is out of range for an extent of 5", x(bad - 6) = 0);
  CHECK_FAILS(IndexError, "index_select: index 5 is out of range for an extent of 5",
              x(Slice{0, 3}) = x.index_select(0, bad));
  CHECK_FAILS(IndexError, "index_add_: index 5 is out of range for an extent of 5", x.index_add_(0, bad, ones(3, 40)));
  CHECK_FAILS(IndexError, "scatter_: index -1 is out of range for an extent of 40",
              x.scatter_(1, bad.unsqueeze(0) - 1, 1));
  CHECK_FAILS(IndexError, "bincount: index -1 is out of range for an extent of 5", (bad - 1).bincount());
  CHECK_VALUES(x, before);
}

TEST_CASE("bincount") {
  const auto x = tensor({3, 0, 3, 5});
  const auto y = sample(4);
  const Torch torch(x, y);
  CHECK_SAME(x.bincount());
  CHECK_SAME(x.bincount(y));
  CHECK_SAME(x.bincount(x));
  CHECK_TORCH("x[:0].bincount(minlength=2)", x.narrow(0, 0, 0).bincount(2));
}

TEST_CASE("sorting, medians and scans") {
  Tensor x = sample(3, 2, 70);
  SUBCASE("with ties") {}
  SUBCASE("strided") { x = sample(9, 3, 2).permute(1, 2, 0); }
  SUBCASE("broadcast") { x = sample(3, 1, 5).expand(3, 2, 5); }
  SUBCASE("empty") { x = sample(3, 0, 2); }
  SUBCASE("with NaN and infinities") {
    x.at(0, 0, 3) = x.at(0, 0, 17) = test::nan;
    x.at(1, 1, 0) = inf;
    x.at(2, 1, 1) = -inf;
  }
  const Torch torch(x);
  for (const int dim : {0, 1, -1}) {
    CHECK_TORCH(text("x.sort(dim=", dim, ").values"), x.sort(dim).values);
    CHECK_TORCH(text("x.argsort(dim=", dim, ", descending=True, stable=True)"), argsort(x, dim, {.descending = true}));
    CHECK_TORCH(text("x.topk(2, ", dim, ").values"), x.topk(2, dim).values);
    CHECK_TORCH(text("x.topk(3, ", dim, ", largest=False).values"), topk(x, 3, dim, {.largest = false}).values);
    CHECK_TORCH(text("x.median(", dim, ").values"), x.median(dim));
    CHECK_TORCH(text("x.cumsum(", dim, ") * 2"), x.cumsum(dim) * 2);
    CHECK_TORCH(text("x.cumprod(", dim, ")"), x.cumprod(dim));
  }
  CHECK_TORCH("x.permute(1, 0, 2).flatten(1).median(1).values", x.median(0, 2));
}

TEST_CASE("order and scans of other types") {
  const auto x = sample<int8_t>(3, 21);
  const auto y = sample<Half>(101);
  const Torch torch(x, y);
  CHECK_SAME(x.cumsum(1));
  CHECK_SAME(x.median());
  CHECK_SAME(y.median());
  CHECK_SAME(y.cumsum(0));
  CHECK_SAME(y.sum().cumsum(0));
  CHECK_TORCH("x.sort(stable=True).indices", x.sort().indices);
}

TEST_CASE("unique") {
  Tensor x = sample(9, 2).sign();
  SUBCASE("with repeats") {}
  SUBCASE("empty") { x = sample(0, 2); }
  const Torch torch(x);
  const auto all = x.unique();
  const auto rows = unique(x, 0);
  const std::string python = "x.unique(return_inverse=True, return_counts=True";
  CHECK_TORCH(python + ")[0]", all.values);
  CHECK_TORCH(python + ")[1]", all.inverse);
  CHECK_TORCH(python + ")[2]", all.counts);
  CHECK_TORCH(python + ", dim=0)[0]", rows.values);
  CHECK_TORCH(python + ", dim=0)[1]", rows.inverse);
  CHECK_TORCH(python + ", dim=0)[2]", rows.counts);
  CHECK_VALUES(tensor({test::nan, 1.F, test::nan, 1.F}).unique().counts, tensor<int64_t>({2, 1, 1}));
}

TEST_CASE("unique sorts long rows as words, however late they differ") {
  const Tensor x = sample(3, 40).index_select(0, tensor({2, 0, 1, 0, 2, 2, 1})).t().contiguous();
  x.at(39, 3) = -100;
  x.at(20, 5) = 100;
  x.at(7, 2) = 0.F;
  x.at(7, 6) = -0.F;
  const Torch torch(x);
  const auto columns = x.unique(1);
  const std::string python = "x.unique(return_inverse=True, return_counts=True, dim=1)";
  CHECK_TORCH(python + "[0]", columns.values);
  CHECK_TORCH(python + "[1]", columns.inverse);
  CHECK_TORCH(python + "[2]", columns.counts);
}

TEST_CASE("rearrange") {
  const auto x = sample(2, 3, 4, 6);
  const Torch torch(x);
  CHECK_TORCH("x.reshape(2, 3, 2, 2, 2, 3).permute(0, 2, 4, 3, 5, 1).reshape(2, 4, 18)",
              rearrange<"b c (h p) (w q) -> b (h w) (p q c)">(x, axis<"p">(2), axis<"q">(3)));
  CHECK_TORCH("x.flatten(1).t()[:, None]", rearrange<"batch ... -> (...) 1 batch">(x));
  CHECK_TORCH("x[:1].movedim(1, -1)[0]", rearrange<"() c ... -> ... c">(x.narrow(0, 0, 1)));
  CHECK_FAILS(ShapeError, "rearrange: [-1, 5] does not fit 6 elements of shape [2, 3, 4, 6]",
              rearrange<"... (w q) -> ... q w">(x, axis<"q">(5)));
}

TEST_CASE("a subscript of rank 0 places the other subscripts' axes as an integer does") {
  const Tensor x = arange(72).reshape(2, 3, 4, 3);
  const auto one = tensor(1);
  const auto list = tensor({2, 0, 1});
  CHECK_VALUES(x(one, Slice{}, list), x(1, Slice{}, list));
  CHECK_VALUES(x(Slice{}, list, Slice{}, one), x(Slice{}, list, Slice{}, 1));
  CHECK_VALUES(x(Slice{}, list, one, list), x(Slice{}, list, 1, list));
  CHECK_VALUES(x(one, Slice{}, one), x(1, Slice{}, 1));
}

TEST_CASE("a histogram rounds its ends as its elements are rounded") {
  CHECK_VALUES(tensor({0.3F, 0.4F, 0.5F, 0.6F, 0.7F}).histc(4, 0.3, 0.7), tensor({1.F, 1.F, 1.F, 2.F}));
  CHECK_VALUES(full(1e38F, 3).histc(4), tensor({0.F, 0.F, 3.F, 0.F}));
}
