// Five windowed layers on a photograph, each as one expression.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

#include "pictures.hpp"

#ifdef PLEAT_CUDA_PRECOMPILED
#include <pleat/cuda.hpp>
#endif

using namespace pleat;

namespace {

constexpr int patch = 16;

/// Windows grow with the photograph, so that their effect is the same in a panel whatever its size.
int64_t scale_of(const Picture& x) { return std::min({shrinkage(x), x.size(1) / patch, x.size(2) / patch}); }

std::string dimensions(int64_t width, int64_t height) { return std::to_string(width) + "x" + std::to_string(height); }

auto windows(const Expression auto& x, int64_t size, int64_t step = 1) {
  return x.unfold(1, size, step).unfold(2, size, step);
}

/// Evaluates a layer, and reports its time and the size of the windows that it never stored.
auto run(const char* name, const Expression auto& layer, const Expression auto& unfolded) {
  if (layer.device().is_cuda()) {
    layer.eval();  // compiles its kernels
    layer.device().synchronize();
  }
  const auto start = std::chrono::steady_clock::now();
  auto result = layer.eval();
  result.device().synchronize();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  std::printf("%-16s %10.2f ms %15.1f MB\n", name, time.count(), static_cast<double>(unfolded.numel()) * 4e-6);
  return result;
}

Panel pool(const Picture& x) {
  const int64_t stride = 4 * scale_of(x);
  const auto w = windows(x, 2 * stride, stride);
  return {"Max pool, " + dimensions(2 * stride, 2 * stride) + " with stride " + std::to_string(stride),
          run("max pool", w.amax(-2, -1), w)};
}

Panel cut_into_patches(const Picture& x) {
  const int64_t gap = scale_of(x);
  const int64_t side = patch * gap;
  const auto w = windows(x, side, side);
  const Tensor tokens = run("ViT patches", ((w - 0.5) / 0.5).permute(1, 2, 0, 3, 4).reshape(-1, 3 * side * side), w);

  const auto grid = tokens.view(w.size(1), w.size(2), 3, side, side) * 0.5 + 0.5;
  const auto spaced = nn::pad(grid, {gap, gap, gap, gap}, 1).permute(2, 0, 3, 1, 4).flatten(3_c).flatten(1_c, 2_c);
  return {std::to_string(tokens.size(0)) + " ViT patches of " + dimensions(side, side), spaced};
}

Panel find_template(const Picture& x) {
  const auto w = windows(x, patch);
  const Tensor target = w(Slice{}, w.size(1) * 3 / 8, w.size(2) * 3 / 8, newaxis, newaxis).clone();
  const int64_t best = run("block match", (w - target).square().sum(0, -2, -1).argmin(), w).item();

  const int64_t row = best / w.size(2);
  const int64_t column = best % w.size(2);
  const auto around = [&](const Picture& picture, int64_t reach) {
    const auto span = [&](int64_t start) { return Slice{std::max<int64_t>(start - reach, 0), start + patch + reach}; };
    return picture(ellipsis, span(row), span(column));
  };
  // The match is lit, and has a white frame.
  const int64_t lit = 19 * shrinkage(x) - patch / 2;
  const Picture marked = x * 0.4;
  around(marked, lit + 2 * shrinkage(x)) = 1;
  around(marked, lit) = around(x, lit);
  return {"Template found at " + std::to_string(column) + ", " + std::to_string(row), marked};
}

Panel normalise_contrast(const Picture& x) {
  const int64_t reach = 7 * scale_of(x);
  const auto w = windows(nn::pad(x, {reach, reach, reach, reach}, PadMode::reflect), 2 * reach + 1);
  const Tensor scores = run("local contrast", (x - w.mean(-2, -1)) * rsqrt(w.var(-2, -1) + 1e-4), w);
  return {"Local contrast, " + dimensions(w.size(-1), w.size(-2)), scores / 5 + 0.5};
}

/// Shrinks each patch toward its mean, by as much of its variance as the noise explains.
Panel denoise(const Picture& x) {
  constexpr double noise = 0.1;
  const Picture noisy = x + noise * randn(x.shape(), x.device());
  const auto [channels, height, width] = x.shape();
  const auto p = nn::unfold(noisy.unsqueeze(1), {.kernel = 5});
  const auto mean = p.mean(1, keepdim);
  const auto shrunk = mean + (p - mean) * relu(1 - noise * noise / p.var(1, keepdim));
  const Picture clean = run("patch denoise", nn::fold_mean(shrunk, {height, width}, {.kernel = 5}).squeeze(1), p);
  const Picture halves = where(arange(width) < width / 2, noisy, clean);
  return {shrinkage(x) > 1 ? "Centre: noisy left, denoised right" : "Noisy left, patch-denoised right",
          centre_of(halves)};
}

Device device_named(const std::string& name) {
  if (name == "cpu") return cpu;
  if (name != "cuda") throw Error("there is no device " + name + "; choose cpu or cuda");
#ifdef PLEAT_CUDA_PRECOMPILED
  return cuda_device();
#else
  throw DeviceError("it was built without the CUDA toolkit");
#endif
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  Device device = cpu;
  if (const auto flag = std::find(arguments.begin(), arguments.end(), "--device"); arguments.end() - flag >= 2) {
    device = device_named(flag[1]);
    arguments.erase(flag, flag + 2);
  }
  if (arguments.size() > 2 ||
      std::any_of(arguments.begin(), arguments.end(), [](const std::string& word) { return word.starts_with('-'); })) {
    std::puts("Usage: examples/run [--device cuda] [photograph.png|.jpg] [result.png]");
    return arguments[0] == "--help" ? 0 : 2;
  }
  const std::string input = arguments.empty() ? PLEAT_PHOTOGRAPH : arguments[0];
  const std::string output = arguments.size() < 2 ? "pleat-demo.png" : arguments[1];

  manual_seed(0);
  const Picture x = read_picture(input).to(device);
  const std::string size = dimensions(x.size(2), x.size(1));
  if (std::min(x.size(1), x.size(2)) < patch) throw Error(input + " is " + size + ", and the demo needs 16x16 or more");

  std::printf("%-16s %13s %18s\n", size.c_str(), "time", "windows not stored");
  write_panels(
      output,
      {{"Input, " + size, x}, pool(x), cut_into_patches(x), find_template(x), normalise_contrast(x), denoise(x)});
  std::printf("Wrote %s\n", output.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "demo: %s\n", error.what());
  return 1;
}
