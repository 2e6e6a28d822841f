// Made by `tests/programs/generate.py 0 24`.
#include "support/programs.hpp"

using namespace test;

TEST_CASE("program 0") {
  const auto x = sample<double>(2, 2, 4, 17);
  const auto y = sample<double>(1, 1, 1, 4, 17);
  const Torch torch(x, y);
  CHECK_GRADIENT("(x.softmax(-1).expand(2, -1, -1, -1, -1).index_select(3, torch.tensor([0, 0, 0, 3])) - y)",
                 (x.softmax(-1).expand(2, -1, -1, -1, -1).index_select(3, tensor({0, 0, 0, 3})) - y));
}

TEST_CASE("program 1") {
  const auto x = awkward_sample(300, 1700000000.0, 7, 2);
  const auto y = awkward_sample(300, 1700000000.0, 1);
  const Torch torch(x, y);
  CHECK_TORCH(
      "(x.repeat(1, 2, 1).unfold(2, 2, 2).unsqueeze(3).chunk(2, -2)[0].double().norm(2, (1, 4,)) / 300).float()",
      (deepened<176, 200>(x).repeat(1, 2, 1).unfold(2, 2, 2).unsqueeze(3).chunk(2, -2)[0].norm(2, 1, 4) / 300));
}

TEST_CASE("program 2") {
  const auto x = sample<double>(2);
  const auto y = sample<float>(2);
  const Torch torch(x, y);
  CHECK_TORCH("((y / (x.square() + 0.5)).sin().prod(0) / 2)", ((y / (x.square() + 0.5)).sin().prod(0) / 2));
}

TEST_CASE("program 3") {
  const auto x = sample<double>(4, 3);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_GRADIENT("(x.norm(2, -2).narrow(-1, 2, 1).roll(4, 0) * y).logsumexp((-1,), keepdim=True)",
                 (deepened<23, 7>(x.norm(2, -2).narrow(-1, 2, 1).roll(4, 0)) * y).logsumexp(-1, keepdim));
}

TEST_CASE("program 4") {
  const auto x = sample<float>(1, 2);
  const auto y = sample<float>(1);
  const Torch torch(x, y);
  CHECK_TORCH("F.pad(x.movedim(1, 0), (-1, 1), value=1)[..., -4:3:2]",
              nn::pad(x.movedim(1, 0), {-1, 1}, 1)(ellipsis, Slice{-4, 3, 2}));
}

TEST_CASE("program 5") {
  const auto x = awkward_sample(100000000000.0, 0, 4, 3, 2);
  const auto y = awkward_sample(100000000000.0, 0, 1);
  const Torch torch(x, y);
  CHECK_TORCH("(x.unfold(-2, 1, 2).unsqueeze(1).double().norm(3, (4,)) / 100000000000.0).float()",
              (deepened<34, 1>(x.unfold(-2, 1, 2)).unsqueeze(1).norm(3, 4) / 100000000000.0));
}

TEST_CASE("program 6") {
  const auto x = sample<double>(8);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_GRADIENT("x.unfold(0, 6, 2).unfold(-1, 4, 3)", x.unfold(0, 6, 2).unfold(-1, 4, 3));
}

TEST_CASE("program 7") {
  const auto x = sample<float>(3, 1, 37);
  const auto y = sample<float>(1);
  const Torch torch(x, y);
  CHECK_TORCH(
      "x.flatten(-2).to(torch.float32).gather(-1, (x.flatten(-2).to(torch.float32) * 1).argsort(0) * "
      "0).unsqueeze(1).gather(2, (x.flatten(-2).to(torch.float32).gather(-1, (x.flatten(-2).to(torch.float32) * "
      "1).argsort(0) * 0).unsqueeze(1) * 1).argsort(0) * 0).flip(1)",
      cast<float>(x.flatten(-2_c))
          .gather(-1, (cast<float>(x.flatten(-2_c)) * 1).argsort(0) * 0)
          .unsqueeze(1)
          .gather(
              2,
              (cast<float>(x.flatten(-2_c)).gather(-1, (cast<float>(x.flatten(-2_c)) * 1).argsort(0) * 0).unsqueeze(1) *
               1)
                      .argsort(0) *
                  0)
          .flip(1));
}

TEST_CASE("program 8") {
  const auto x = sample<int8_t>(5, 8);
  const auto y = sample<int8_t>(1);
  const Torch torch(x, y);
  CHECK_TORCH("x.flatten(-2).unfold(0, 37, 1)", x.flatten(-2_c).unfold(0, 37, 1));
}

TEST_CASE("program 9") {
  const auto x = awkward_sample(1e+30, 0, 5, 5, 2, 3);
  const auto y = awkward_sample(1e+30, 0, 1);
  const Torch torch(x, y);
  CHECK_GRADIENT("(x[..., 0:6:3].transpose(1, -4).double().std((0,), correction=0) / 1).float()",
                 (x(ellipsis, Slice{0, 6, 3}).transpose(1, -4).std(0, Correction{0}) / 1));
}

TEST_CASE("program 10") {
  const auto x = sample<float>(8);
  const auto y = sample<float>(1);
  const Torch torch(x, y);
  CHECK_TORCH("torch.ops.aten.unfold_backward(torch.stack((x, x.flip(0)), -1), [16], 0, 2, 2).sign()",
              stack(std::tuple{x, x.flip(0)}, -1).fold(0, 16, 2).sign());
}

TEST_CASE("program 11") {
  const auto x = sample<float>(5, 5, 4, 17);
  const auto y = sample<float>(21, 1);
  const Torch torch(x, y);
  CHECK_TORCH(
      "(torch.ops.aten.unfold_backward(x.log_softmax(-2), [21, 5, 4], 0, 17, 1).var((1,), keepdim=False).permute(0, 1) "
      "+ y).cumsum(1)",
      (x.log_softmax(-2).fold(0, 21, 1).var(1).permute(0, 1) + y).cumsum(1));
}

TEST_CASE("program 12") {
  const auto x = sample<double>(5, 3, 4, 3);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_GRADIENT("torch.ops.aten.unfold_backward(x.sin().prod(3).unfold(-2, 2, 1).flip(1), [5, 2, 5], 2, 2, 1)",
                 x.sin().prod(3).unfold(-2, 2, 1).flip(1).fold(2, 5, 1));
}

TEST_CASE("program 13") {
  const auto x = awkward_sample(1e-30, 0, 7, 5, 37);
  const auto y = awkward_sample(1e-30, 0, 1);
  const Torch torch(x, y);
  CHECK_TORCH("x.unsqueeze(0).diff(0, -2).roll(6, 1).double().softmax(1).float()",
              x.unsqueeze(0).diff(0, -2).roll(6, 1).softmax(1));
}

TEST_CASE("program 14") {
  const auto x = sample<float>(17);
  const auto y = sample<float>(17);
  const Torch torch(x, y);
  CHECK_TORCH(
      "F.smooth_l1_loss(F.pad((y / (x.cos().square() + 0.5)).repeat(2, 1), (3, 0, 0, 3), value=1), F.pad((y / "
      "(x.cos().square() + 0.5)).repeat(2, 1), (3, 0, 0, 3), value=1).flip(0), reduction='sum').expand(2)",
      nn::smooth_l1_loss(nn::pad((y / (x.cos().square() + 0.5)).repeat(2, 1), {3, 0, 0, 3}, 1),
                         nn::pad((y / (x.cos().square() + 0.5)).repeat(2, 1), {3, 0, 0, 3}, 1).flip(0), Reduction::sum)
          .expand(2));
}

TEST_CASE("program 15") {
  const auto x = sample<double>(0, 17);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_GRADIENT("(0.5 - x.triu(-2).reshape(-1, 1, 6))", (0.5 - x.triu(-2).reshape(-1, 1, 6)));
}

TEST_CASE("program 16") {
  const auto x = sample<bool>(7, 7, 5);
  const auto y = sample<bool>(1);
  const Torch torch(x, y);
  CHECK_TORCH("x.tril(0).sum((-3, 1,), keepdim=True)", x.tril(0).sum(-3, 1, keepdim));
}

TEST_CASE("program 17") {
  const auto x = awkward_sample(100000000000.0, 0, 1, 5, 7, 3);
  const auto y = awkward_sample(100000000000.0, 0, 1);
  const Torch torch(x, y);
  CHECK_TORCH(
      "(torch.cat(((x.diff(1, -3) * -1.7), (x.diff(1, -3) * -1.7).flip(0)), -4).reshape(8, -1).flatten(-2) * "
      "0.3).double().softmax(-1).float()",
      (cat(std::tuple{(x.diff(1, -3) * -1.7), (x.diff(1, -3) * -1.7).flip(0)}, -4).reshape(8, -1).flatten(-2_c) * 0.3)
          .softmax(-1));
}

TEST_CASE("program 18") {
  const auto x = sample<double>(1, 37);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_GRADIENT("x[..., -1:6:1].softmax(0)", deepened<30, 2>(x(ellipsis, Slice{-1, 6, 1}).softmax(0)));
}

TEST_CASE("program 19") {
  const auto x = sample<double>(17);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_TORCH("x.mean((0,), keepdim=True).unsqueeze(-2).to(torch.float32).flatten(-2)",
              cast<float>(deepened<14, 2>(x.mean(0, keepdim)).unsqueeze(-2)).flatten(-2_c));
}

TEST_CASE("program 20") {
  const auto x = sample<float>(4, 37);
  const auto y = sample<float>(1);
  const Torch torch(x, y);
  CHECK_TORCH("x.abs().to(torch.float64)", cast<double>(x.abs()));
}

TEST_CASE("program 21") {
  const auto x = awkward_sample(300, 1700000000.0, 2, 37);
  const auto y = awkward_sample(300, 1700000000.0, 1);
  const Torch torch(x, y);
  CHECK_GRADIENT(
      "(torch.cat(((x * 0.3).unfold(-2, 2, 3), (x * 0.3).unfold(-2, 2, 3).flip(0)), -2).double().std((2,), "
      "correction=0) / 1).float()",
      (cat(std::tuple{(deepened<40, 2>(x) * 0.3).unfold(-2, 2, 3), (deepened<40, 2>(x) * 0.3).unfold(-2, 2, 3).flip(0)},
           -2)
           .std(2, Correction{0}) /
       1));
}

TEST_CASE("program 22") {
  const auto x = sample<float>(3, 2);
  const auto y = sample<float>(4, 19);
  const Torch torch(x, y);
  CHECK_TORCH(
      "(F.pad(x.diagonal(0, 0, -1).sort(dim=-1, stable=True).values, (-1, 3), value=1).matmul(y).transpose(0, 0) * "
      "0.5).to(torch.float32)",
      deepened<35, 1>(cast<float>(
          (nn::pad(deepened<32, 1>(x).diagonal(0, 0, -1).sort(-1).values, {-1, 3}, 1).matmul(y).transpose(0, 0) *
           0.5))));
}

TEST_CASE("program 23") {
  const auto x = sample<int32_t>(5, 1, 17);
  const auto y = sample<int32_t>(1);
  const Torch torch(x, y);
  CHECK_TORCH("F.interpolate(x.to(torch.float64).unfold(0, 1, 1), (4, 14), mode='bicubic')[torch.tensor([0, 4, -4])]",
              deepened<23, 1>(nn::interpolate(deepened<27, 200>(cast<double>(x)).unfold(0, 1, 1), {4, 14},
                                              {.mode = Interpolation::bicubic}))(tensor({0, 4, -4})));
}
