// Trains a denoiser with a custom windowed layer on crops of a photograph, and tries it on a part that it never saw.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <pleat/io/safetensors.hpp>
#include <string>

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

struct Model {
  Tensor<float, 4> first = randn(features, 3, side, side) * 0.1;
  Tensor<float, 1> bias = zeros(features);
  Tensor<float, 4> second = zeros(side * side, features, 3, 3);
  PLEAT_FIELDS(first, bias, second)
};

/// Two convolutions choose, for each pixel, the weights with which it averages its neighbours.
auto denoise(const auto& model, const Batch& x) {
  const auto hidden = relu(nn::conv2d(4 * (x - 0.5), model.first, model.bias, {.padding = same}));
  const auto weights = nn::conv2d(hidden, model.second, {.padding = same}).softmax(1);
  return (weights.movedim(1, -1).unsqueeze(1) * neighbours(x).flatten(-2_c)).sum(-1);
}

/// Trains up to step `last`. If a checkpoint is named, it resumes from that and keeps it up to date.
Model train(const Picture& picture, const std::string& checkpoint, int last) {
  manual_seed(0);
  struct {
    Model model;
    optim::AdamW<Model> optimiser{model, {.betas = {0.9, 0.99}, .weight_decay = 0}};
    PLEAT_FIELDS(model, optimiser)
  } state;
  if (std::filesystem::exists(checkpoint)) load_safetensors(checkpoint, state);
  auto& [model, optimiser] = state;
  const auto crops = picture.unfold(1, crop, 1).unfold(2, crop, 1).movedim(0, 2);
  for (int step = optimiser.step_count() + 1; step <= last; ++step) {
    manual_seed(step);  // so that a resumed run draws the same batches
    const Batch clean = crops(randint(0, crops.size(0), 8), randint(0, crops.size(1), 8));
    const Batch noisy = clean + noise * randn(clean.shape());
    const auto error = [&](const auto& trial) { return (denoise(trial, noisy) - clean).square().mean(); };
    const auto [loss, gradients] = value_and_grad(error, model);
    optimiser.set_lr(0.01 * (steps + 1 - step) / steps);
    optimiser.step(model, gradients);
    if (step == 1 || step % 100 == 0) std::printf("step %3d of %d: loss %.5f\n", step, steps, loss.item());
    if (!checkpoint.empty() && (step == last || step % 100 == 0)) save_safetensors(checkpoint, state);
  }
  return model;
}

double psnr(const Batch& x, const Batch& clean) { return -10 * std::log10((x - clean).square().mean().item()); }

}  // namespace

int main(int argc, char** argv) try {
  const auto argument = [&](int place, const char* usual) { return std::string(place < argc ? argv[place] : usual); };
  const int last = argc > 4 ? std::atoi(argv[4]) : steps;
  if (argc > 5 || argument(1, "").starts_with('-') || last < 1 || last > steps) {
    std::puts("Usage: examples/denoiser/run [photo.png|.jpg] [result.png] [checkpoint.safetensors] [last step <= 600]");
    return argument(1, "") == "--help" ? 0 : 2;
  }
  const Picture photograph = read_picture(argument(1, PLEAT_PHOTOGRAPH));
  const std::string output = argument(2, "pleat-denoiser.png");
  const int64_t border = photograph.size(2) / 2;
  if (std::min(photograph.size(1), border) < crop) throw Error("the photograph must be 80x40 or more");
  const Model model = train(photograph(ellipsis, Slice{0, border}), argument(3, ""), last);

  const Batch clean = photograph(newaxis, ellipsis, Slice{border});
  const Batch noisy = clean + noise * randn(clean.shape());
  const Batch blurred = neighbours(noisy).mean(-2, -1);
  const Batch denoised = denoise(model, noisy);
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
