// The values and the gradients of activations, norms and losses.
#include "support/gradients.hpp"

using namespace test;

TEST_CASE("activations, at their kinks and far out") {
  const auto x = tensor({{-100.F, -6.F, -3.F, -1.F, -0.25F, 0.F}, {0.5F, 1.F, 3.F, 6.F, 21.F, 100.F}});
  const auto y = sample(6);
  const Torch torch(x, y);
  CHECK_WITH_GRADIENT(
      "F.leaky_relu(x) + F.prelu(x, y) + F.elu(x, 0.5) + F.selu(x) + F.relu6(x) + F.hardtanh(x) + F.hardsigmoid(x)",
      nn::leaky_relu(x) + nn::prelu(x, y) + nn::elu(x, 0.5) + nn::selu(x) + nn::relu6(x) + nn::hardtanh(x) +
          nn::hardsigmoid(x));
  CHECK_WITH_GRADIENT(
      "F.hardswish(x) + F.mish(x) + F.softplus(x, 2, 5) + F.softsign(x) + F.logsigmoid(x) + F.glu(x, 0) + "
      "F.gelu(x, approximate='tanh')",
      nn::hardswish(x) + nn::mish(x) + nn::softplus(x, 2, 5) + nn::softsign(x) + nn::logsigmoid(x) + nn::glu(x, 0) +
          nn::gelu(x, Approximate::tanh));
  CHECK_TORCH("F.prelu(x, y[:1])", nn::prelu(x, y.narrow(0, 0, 1)));
  CHECK_FAILS(ShapeError, "prelu: a weight of shape [6] does not fit the channels of shape [6, 2]",
              nn::prelu(x.t(), y));
  CHECK_FAILS(ShapeError, "glu: axis -1 of shape [2, 3] has no two equal halves", nn::glu(x.narrow(1, 0, 3)));
  CHECK_FAILS(Error, "hardtanh: the lower bound 2 is above the upper, 1", nn::hardtanh(x, 2, 1));
}

TEST_CASE("norms") {
  const auto y = sample(6);
  for (const auto& x : {sample(2, 6, 6), sample(6, 6, 3).permute(2, 0, 1), sample(0, 6, 6)}) {
    const Torch torch(x, y);
    for (const int groups : {2, 4}) {
      CHECK_WITH_GRADIENT(text("F.group_norm(x, ", groups, ", y, y, 0.1)"), nn::group_norm(x, groups, y, y, 0.1));
    }
    CHECK_TORCH("F.group_norm(x, 3)", nn::group_norm(x, 3));
    CHECK_TORCH("F.layer_norm(x, (6,))", nn::layer_norm(x));
    CHECK_WITH_GRADIENT("F.batch_norm(x, None, None, y, y, True)", nn::batch_norm(x, {}, {}, y, y, true));
    CHECK_WITH_GRADIENT("F.rms_norm(x, (6,), y)", nn::rms_norm(x, y));
    CHECK_WITH_GRADIENT("F.cosine_similarity(x, y, 2)", nn::cosine_similarity(x, y, 2));
    CHECK_TORCH("F.normalize(x, 1, -1, 12)", nn::normalize(x, 1, -1, 12));
    if (x.numel() == 0) continue;
    CHECK_TORCH("F.instance_norm(x, weight=y, bias=y)", nn::instance_norm(x, y, y));
    for (const int size : {2, 7}) {
      CHECK_WITH_GRADIENT(text("F.local_response_norm(x, ", size, ", 0.5)"), nn::local_response_norm(x, size, 0.5));
    }
  }
  CHECK_FAILS(ShapeError, "group_norm: the weight of shape [6] does not fit axis 1 of shape [2, 4, 3]",
              nn::group_norm(sample(2, 4, 3), 2, y, y));
  CHECK_FAILS(ShapeError, "instance_norm: shape [2, 6, 1] has only one element in each channel",
              nn::instance_norm(sample(2, 6, 1), y, y));
}

TEST_CASE("a norm's gradients are those of its formula, with a weight, a bias or both") {
  const Tensor x = sample(3, 6, 6);
  const Tensor weight = arange<float>(6) - 2;
  const Tensor bias = sample(6);
  const auto check_alike = [&](const auto& norm, const auto& formula) {
    const auto [of_x, of_weight, of_bias] = eval(vjp(norm, x.sin(), x, weight, bias));
    const auto [right_x, right_weight, right_bias] = eval(vjp(formula, x.sin(), x, weight, bias));
    CHECK(allclose(of_x, right_x, 1e-4, 1e-4));
    CHECK(allclose(of_weight, right_weight, 1e-4, 1e-4));
    CHECK(allclose(of_bias, right_bias, 1e-4, 1e-4));
  };
  const auto normalised = [](const auto& input, int64_t rows) {
    const auto centred = input.reshape(rows, -1) - input.reshape(rows, -1).mean(1, keepdim);
    return (centred / (centred.square().mean(1, keepdim) + 1e-5).sqrt()).reshape(3, 6, 6);
  };
  check_alike([](auto input, auto w, auto b) { return nn::layer_norm(input, w, b); },
              [&](auto input, auto w, auto b) { return normalised(input, 18) * w + b; });
  check_alike([](auto input, auto w, auto b) { return nn::group_norm(input, 2, w) * b; },
              [&](auto input, auto w, auto b) { return normalised(input, 6) * w.unsqueeze(1) * b; });
  check_alike([](auto input, auto w, auto b) { return nn::instance_norm(input, {}, b) * w; },
              [&](auto input, auto w, auto b) { return (normalised(input, 18) + b.unsqueeze(1)) * w; });
}

TEST_CASE("batch_norm keeps running statistics, also while it is differentiated") {
  const auto x = sample(3, 4, 5);
  const auto y = sample(4);
  const Torch torch(x, y);
  const Tensor mean = y.clone();
  const Tensor var = y.abs();
  CHECK_WITH_GRADIENT("F.batch_norm(x, y.detach(), y.detach().abs(), y, y)", nn::batch_norm(x, mean, var, y, y));
  vjp(FUNCTION_OF_X_AND_Y(nn::batch_norm(x, mean, var, y, y, true, 0.25)), x, x, y);
  CHECK_TORCH("(v := y.abs(), F.batch_norm(x, y, v, training=True, momentum=0.25), torch.stack((y, v)))[2]",
              stack({mean, var}));
  CHECK_FAILS(ShapeError, "batch_norm: shape [1, 4, 1] has only one element in each channel",
              nn::batch_norm(sample(1, 4, 1), mean, var, y, y, true));
  CHECK_FAILS(Error, "batch_norm: without running statistics, it can only be training",
              nn::batch_norm(x, {}, {}, y, y));
}

TEST_CASE("a batch norm that keeps statistics passes gradients on, and evaluates the layers before it once") {
  const auto x = sample(3, 4, 5);
  const auto y = sample(4);
  const Torch torch(x, y);
  const Tensor mean = zeros(4);
  const Tensor var = ones(4);
  const auto twice = [&](const auto& input, const auto& gain) {
    return nn::batch_norm(nn::batch_norm(input.sin(), mean, var, gain, gain, true).tanh(), mean, var, gain, {}, true);
  };
  CHECK_WITH_GRADIENT("F.batch_norm(F.batch_norm(x.sin(), None, None, y, y, True).tanh(), None, None, y, None, True)",
                      twice(x, y));
  CHECK_EQ(text(explain(twice(x, y))).find("sin"), std::string::npos);
}

TEST_CASE("losses of pairs") {
  for (const int rows : {3, 0}) {
    const auto x = sample(5, rows).t();
    const Tensor y = sample(rows, 5).clamp(0, 2) / 2;
    const Torch torch(x, y);
    CHECK_WITH_GRADIENT("F.mse_loss(x, y) + F.l1_loss(x, y, reduction='sum')",
                        nn::mse_loss(x, y) + nn::l1_loss(x, y, Reduction::sum));
    for (const double width : {-1.0, 0.0, 2.0}) {
      CHECK_WITH_GRADIENT(text("F.smooth_l1_loss(x, y, reduction='none', beta=", width, ")"),
                          nn::smooth_l1_loss(x, y, Reduction::none, width));
      CHECK_TORCH(text("F.huber_loss(x, y, delta=", width, ")"), nn::huber_loss(x, y, Reduction::mean, width));
    }
    CHECK_TORCH("F.kl_div(x, y)", nn::kl_div(x, y));
    for (const bool logs : {false, true}) {
      CHECK_WITH_GRADIENT(text("F.kl_div(x, y + 1, reduction='batchmean', log_target=", logs, " == 1)"),
                          nn::kl_div(x, y + 1, Reduction::batchmean, logs));
    }
    CHECK_WITH_GRADIENT("F.binary_cross_entropy_with_logits(x * 30, y)",
                        nn::binary_cross_entropy_with_logits(x * 30, y));
    CHECK_TORCH("F.binary_cross_entropy_with_logits(x, y, x, reduction='none', pos_weight=y)",
                nn::binary_cross_entropy_with_logits(x, y, x, Reduction::none, y));
    for (const bool swap : {false, true}) {
      CHECK_WITH_GRADIENT(text("F.triplet_margin_loss(x, y, x * y, 0.5, swap=", swap, " == 1)"),
                          nn::triplet_margin_loss(x, y, x * y, {.margin = 0.5, .swap = swap}));
    }
  }
}

TEST_CASE("losses of classes") {
  const auto x = sample(3, 4, 2);
  const auto y = sample<int64_t>(3, 2).remainder(4).eval();
  const Tensor z = sample(4).abs();
  const Torch torch(x, y, z);
  CHECK_TORCH("F.nll_loss(x, y, reduction='sum')", nn::nll_loss(x, y, Reduction::sum));
  CHECK_TORCH("F.nll_loss(x, y + 4, reduction='sum')", nn::nll_loss(x, y + 4, Reduction::sum));
  CHECK_TORCH("F.nll_loss(x, y, z, ignore_index=1)", nn::nll_loss(x, y, z, {.ignore_index = 1}));
  for (const double share : {0.0, 0.25, 1.5}) {
    const std::string smoothing = text("label_smoothing=", share, ")");
    CHECK_TORCH("F.cross_entropy(x, y, " + smoothing, nn::cross_entropy(x, y, {.label_smoothing = share}));
    CHECK_TORCH("F.cross_entropy(x, y, z, ignore_index=1, reduction='none', " + smoothing,
                nn::cross_entropy(x, y, z, Reduction::none, {1, share}));
    CHECK_TORCH("F.cross_entropy(x, x.abs(), z, " + smoothing,
                nn::cross_entropy(x, x.abs(), z, {.label_smoothing = share}));
    const auto loss = [&](const auto& logits) { return nn::cross_entropy(logits, y, z, {1, share}); };
    CHECK_EQ(torch.disagreement("gradients(lambda x: F.cross_entropy(x, y, z, ignore_index=1, " + smoothing + ", x)",
                                [&] { return gradients_of(loss, x); }),
             "");
  }
}

TEST_CASE("the padding row of an embedding has no gradient") {
  const auto x = sample(4, 3);
  const auto y = sample(3);
  const Torch torch(x, y);
  CHECK_WITH_GRADIENT("F.embedding(torch.tensor([1, 3, 1, 0]), x, -1)", nn::embedding(tensor({1, 3, 1, 0}), x, -1));
  CHECK_FAILS(IndexError, "embedding: padding_idx 4 is out of range for 4 rows", nn::embedding(tensor({1}), x, 4));
}
