// Trains a denoiser with a custom windowed layer on crops of a photograph, and tries it on a part that it never saw.
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include "../demo/pictures.hpp"

using namespace pleat;

namespace {

constexpr double noise = 0.1;
constexpr int reach = 2;
constexpr int side = 2 * reach + 1;
constexpr int features = 16;
constexpr int crop = 40;
constexpr int steps = 600;

using Batch = Tensor<float, 4>;

auto neighbours(const Expression auto& x) {
  return nn::pad(x, {reach, reach, reach, reach}, PadMode::replicate).unfold(2, side, 1).unfold(3, side, 1);
}

/// Two convolutions choose, for each pixel, the weights with which it averages its neighbours.
auto denoise(const Expression auto& x, const Expression auto& first, const Expression auto& bias,
             const Expression auto& second) {
  const auto hidden = relu(nn::conv2d(4 * (x - 0.5), first, bias, {.padding = same}));
  const auto weights = nn::conv2d(hidden, second, {.padding = same}).softmax(1);
  return (weights.movedim(1, -1).unsqueeze(1) * neighbours(x).flatten(-2_c)).sum(-1);
}

/// A tensor that Adam trains.
template <int Rank>
struct Parameter {
  Tensor<float, Rank> value;
  Tensor<float, Rank> mean = zeros_like(value);
  Tensor<float, Rank> power = zeros_like(value);

  void update(const Tensor<float, Rank>& gradient, int step) const {
    mean += 0.1 * (gradient - mean);
    power += 0.01 * (gradient.square() - power);
    const double rate = 0.01 * (1 - static_cast<double>(step - 1) / steps) / (1 - std::pow(0.9, step));
    value -= rate * mean / (sqrt(power / (1 - std::pow(0.99, step))) + 1e-8);
  }
};

Batch random_crops(const Picture& picture, int count) {
  const auto all = picture.unfold(1, crop, 1).unfold(2, crop, 1);
  return all(Slice{}, randint(0, all.size(1), count), randint(0, all.size(2), count)).transpose(0, 1);
}

double psnr(const Batch& result, const Batch& clean) {
  return -10 * std::log10((result - clean).square().mean().item());
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() > 2 || (!arguments.empty() && arguments[0].starts_with('-'))) {
    std::puts("Usage: examples/denoiser/run [photograph.png|.jpg] [result.png]");
    return arguments[0] == "--help" ? 0 : 2;
  }
  const Picture photograph = read_picture(arguments.empty() ? PLEAT_PHOTOGRAPH : arguments[0]);
  const std::string output = arguments.size() < 2 ? "pleat-denoiser.png" : arguments[1];
  const int64_t border = photograph.size(2) / 2;
  if (std::min(photograph.size(1), border) < crop) throw Error("the photograph must be 80x40 or more");

  manual_seed(0);
  const Parameter<4> first{randn(features, 3, side, side) * 0.1};
  const Parameter<1> bias{zeros(features)};
  const Parameter<4> second{zeros(side * side, features, 3, 3)};
  for (int step = 1; step <= steps; ++step) {
    const Batch clean = random_crops(photograph(ellipsis, Slice{0, border}), 8);
    const Batch noisy = clean + noise * randn(clean.shape());
    const auto error = [&](const auto&... parameters) {
      return (denoise(noisy, parameters...) - clean).square().mean();
    };
    const auto [loss, d_first, d_bias, d_second] = value_and_grad(error, first.value, bias.value, second.value);
    first.update(d_first, step);
    bias.update(d_bias, step);
    second.update(d_second, step);
    if (step == 1 || step % 100 == 0) std::printf("step %3d of %d: loss %.5f\n", step, steps, loss.item());
  }

  const Batch clean = photograph(newaxis, ellipsis, Slice{border});
  const Batch noisy = clean + noise * randn(clean.shape());
  const Batch blurred = neighbours(noisy).mean(-2, -1);
  const Batch denoised = denoise(noisy, first.value, bias.value, second.value);
  std::printf("PSNR of the right half, which it never trained on: noisy %.2f dB, box blur %.2f dB, denoised %.2f dB\n",
              psnr(noisy, clean), psnr(blurred, clean), psnr(denoised, clean));
  write_panels(
      output,
      {{"Noisy", centre_of(noisy(0))}, {"Box blur", centre_of(blurred(0))}, {"Denoised", centre_of(denoised(0))}});
  std::printf("Wrote %s, %+.1f dB on the box blur\n", output.c_str(), psnr(denoised, clean) - psnr(blurred, clean));
} catch (const std::exception& error) {
  std::fprintf(stderr, "denoiser: %s\n", error.what());
  return 1;
}
