// Made by `tests/programs/generate.py 0 24`.
#include "support/gradients.hpp"

using namespace test;

TEST_CASE("program 0") {
  const auto x = sample<double>(2, 2, 4, 17);
  const auto y = sample<double>(4, 1);
  const Torch torch(x, y);
  CHECK_GRADIENT(
      "torch.ops.aten.unfold_backward(torch.stack((F.pad(torch.einsum('...ij,...kj->...ik', (x - y), (x - y)), (2, 0, "
      "2, 1), 'reflect'), F.pad(torch.einsum('...ij,...kj->...ik', (x - y), (x - y)), (2, 0, 2, 1), "
      "'reflect').flip(0)), 0), [7, 2, 2, 7], 0, 6, 1)",
      stack(std::tuple{nn::pad(einsum<"...ij,...kj->...ik">((x - y), (x - y)), {2, 0, 2, 1}, PadMode::reflect),
                       nn::pad(einsum<"...ij,...kj->...ik">((x - y), (x - y)), {2, 0, 2, 1}, PadMode::reflect).flip(0)},
            0)
          .fold(0, 7, 1));
}

TEST_CASE("program 1") {
  const auto x = sample<int32_t>(7, 2);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_TORCH("torch.stack((x, x.flip(0)), 1).argmax(-2)", stack(std::tuple{x, x.flip(0)}, 1).argmax(-2));
}

TEST_CASE("program 2") {
  const auto x = sample<double>(2);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_TORCH("F.pad(x[..., 1:3:2], (3, 0), value=1).argmax(0).floor_divide(-1.25)",
              nn::pad(x(ellipsis, Slice{1, 3, 2}), {3, 0}, 1).argmax(0).floor_divide(-1.25));
}

TEST_CASE("program 3") {
  const auto x = sample<double>(4, 3);
  const auto y = sample<double>(3, 19);
  const Torch torch(x, y);
  CHECK_GRADIENT("(x.matmul(y).flip(1) * x.matmul(y)).index_select(-2, torch.tensor([3, 3, 3, 3]))",
                 (x.matmul(y).flip(1) * x.matmul(y)).index_select(-2, tensor({3, 3, 3, 3})));
}

TEST_CASE("program 4") {
  const auto x = sample<float>(1, 2);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_TORCH("torch.stack((x.log_softmax(-2), x.log_softmax(-2).flip(0)), -2).tril(2)[..., -4:3:2][..., -3:3:2]",
              stack(std::tuple{x.log_softmax(-2), x.log_softmax(-2).flip(0)}, -2)
                  .tril(2)(ellipsis, Slice{-4, 3, 2})(ellipsis, Slice{-3, 3, 2}));
}

TEST_CASE("program 5") {
  const auto x = sample<float>(4, 3, 2);
  const auto y = sample<float>(1, 1, 2);
  const Torch torch(x, y);
  CHECK_TORCH("(F.adaptive_avg_pool2d(x, (1, 3))[..., -1:3:1] + y)",
              (nn::adaptive_avg_pool2d(x, {1, 3})(ellipsis, Slice{-1, 3, 1}) + y));
}

TEST_CASE("program 6") {
  const auto x = sample<double>(8);
  const auto y = sample<double>(7, 14);
  const Torch torch(x, y);
  CHECK_GRADIENT("(-torch.cat((x.unfold(-1, 7, 3), x.unfold(-1, 7, 3).flip(0)), 0).matmul(y))",
                 (-cat(std::tuple{x.unfold(-1, 7, 3), x.unfold(-1, 7, 3).flip(0)}, 0).matmul(y)));
}

TEST_CASE("program 7") {
  const auto x = sample<float>(3, 1, 37);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_TORCH("torch.cat((x, x.flip(0)), -3).argmax(-3)", cat(std::tuple{x, x.flip(0)}, -3).argmax(-3));
}

TEST_CASE("program 8") {
  const auto x = sample<int8_t>(5, 8);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_TORCH("torch.stack((x.flip(-1), x.flip(-1).flip(0)), -1).sum((-3,), keepdim=False)",
              stack(std::tuple{x.flip(-1), x.flip(-1).flip(0)}, -1).sum(-3));
}

TEST_CASE("program 9") {
  const auto x = sample<double>(5, 5, 2, 3);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_GRADIENT("x.floor().tanh().exp()", x.floor().tanh().exp());
}

TEST_CASE("program 10") {
  const auto x = sample<float>(8);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_TORCH(
      "torch.cat(((-1.25 - x.unfold(0, 3, 1).max(-2).values.movedim(-1, 0)), (-1.25 - x.unfold(0, 3, "
      "1).max(-2).values.movedim(-1, 0)).flip(0)), 0).transpose(-1, 0)",
      cat(std::tuple{(-1.25 - x.unfold(0, 3, 1).max(-2).values.movedim(-1, 0)),
                     (-1.25 - x.unfold(0, 3, 1).max(-2).values.movedim(-1, 0)).flip(0)},
          0)
          .transpose(-1, 0));
}

TEST_CASE("program 11") {
  const auto x = sample<float>(5, 5, 4, 17);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_TORCH("torch.cat((x.narrow(3, 5, 5), x.narrow(3, 5, 5).flip(0)), 2).var((-2, -3,), keepdim=True)",
              cat(std::tuple{x.narrow(3, 5, 5), x.narrow(3, 5, 5).flip(0)}, 2).var(-2, -3, keepdim));
}

TEST_CASE("program 12") {
  const auto x = sample<double>(5, 3, 4, 3);
  const auto y = sample<double>(5, 11);
  const Torch torch(x, y);
  CHECK_GRADIENT("F.gelu(F.pad(x.unfold(3, 2, 3), (3, 0), value=1).matmul(y).logsumexp((-5,), keepdim=False))",
                 nn::gelu(nn::pad(x.unfold(3, 2, 3), {3, 0}, 1).matmul(y).logsumexp(-5)));
}

TEST_CASE("program 13") {
  const auto x = sample<uint8_t>(7, 5, 37);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_TORCH("F.pad(x, (0, -1), value=1).triu(0).tanh()", nn::pad(x, {0, -1}, 1).triu(0).tanh());
}

TEST_CASE("program 14") {
  const auto x = sample<float>(17);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_TORCH(
      "F.silu(F.pad(x.erf().reshape(-1, 1, 1), (3, 0, 0, 3), value=1)).chunk(2, -3)[0][torch.tensor([-1, 5, -3])]",
      nn::silu(nn::pad(x.erf().reshape(-1, 1, 1), {3, 0, 0, 3}, 1)).chunk(2, -3)[0](tensor({-1, 5, -3})));
}

TEST_CASE("program 15") {
  const auto x = sample<double>(0, 17);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_GRADIENT("x.narrow(-1, 4, 6).tanh()", x.narrow(-1, 4, 6).tanh());
}

TEST_CASE("program 16") {
  const auto x = sample<bool>(7, 7, 5);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_TORCH("F.pad(x, (2, 1), value=1).expand(2, -1, -1, -1).flatten(-2)",
              nn::pad(x, {2, 1}, 1).expand(2, -1, -1, -1).flatten(-2_c));
}

TEST_CASE("program 17") {
  const auto x = sample<float>(1, 5, 7, 3);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_TORCH(
      "torch.cat((F.silu(F.silu(x).flatten(-2)).repeat(1, 1, 1, 1), F.silu(F.silu(x).flatten(-2)).repeat(1, 1, 1, "
      "1).flip(0)), -3).unfold(-4, 1, 1)",
      cat(std::tuple{nn::silu(nn::silu(x).flatten(-2_c)).repeat(1, 1, 1, 1),
                     nn::silu(nn::silu(x).flatten(-2_c)).repeat(1, 1, 1, 1).flip(0)},
          -3)
          .unfold(-4, 1, 1));
}

TEST_CASE("program 18") {
  const auto x = sample<double>(1, 37);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_GRADIENT("F.pad(F.silu(x.pow(2)).roll(-6, 1), (30, 32), 'circular').expand(2, 3, -1)",
                 nn::pad(nn::silu(x.pow(2)).roll(-6, 1), {30, 32}, PadMode::circular).expand(2, 3, -1));
}

TEST_CASE("program 19") {
  const auto x = sample<double>(17);
  const auto y = sample<int32_t>(21);
  const Torch torch(x, y);
  CHECK_TORCH(
      "torch.einsum('...ij,...kj->...ik', (F.pad(x, (1, 3), value=1) - y).expand(2, -1), (F.pad(x, (1, 3), value=1) - "
      "y).expand(2, -1)).flatten(-2).median(0).values",
      einsum<"...ij,...kj->...ik">((nn::pad(x, {1, 3}, 1) - y).expand(2, -1), (nn::pad(x, {1, 3}, 1) - y).expand(2, -1))
          .flatten(-2_c)
          .median(0));
}

TEST_CASE("program 20") {
  const auto x = sample<float>(4, 37);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_TORCH("x.abs().to(torch.float64)", cast<double>(x.abs()));
}

TEST_CASE("program 21") {
  const auto x = sample<double>(2, 37);
  const auto y = sample<double>(2, 1);
  const Torch torch(x, y);
  CHECK_GRADIENT("torch.ops.aten.unfold_backward(F.silu(x).sin().prod(1).matmul(y).unfold(0, 1, 1), [2], 0, 1, 3)",
                 nn::silu(x).sin().prod(1).matmul(y).unfold(0, 1, 1).fold(0, 2, 3));
}

TEST_CASE("program 22") {
  const auto x = sample<float>(3, 2);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_TORCH("F.pad(x.split(2, 0)[0].roll(9, 1), (0, 0), 'replicate').tanh().chunk(2, 0)[0]",
              nn::pad(x.split(2, 0)[0].roll(9, 1), {0, 0}, PadMode::replicate).tanh().chunk(2, 0)[0]);
}

TEST_CASE("program 23") {
  const auto x = sample<int32_t>(5, 1, 17);
  const auto y = sample<double>(1);
  const Torch torch(x, y);
  CHECK_TORCH("x.amax((-1,), keepdim=False).cumsum(1).diagonal(-2, -1, 0)[..., 1:6:3].to(torch.int64)",
              cast<int64_t>(x.amax(-1).cumsum(1).diagonal(-2, -1, 0)(ellipsis, Slice{1, 6, 3})));
}
