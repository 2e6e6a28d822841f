// A bilateral filter whose weights can be learned, as an operator of PyTorch.
#include <pleat/interop/torch_operator.hpp>
#ifdef WITH_CUDA
#include <pleat/cuda.hpp>
#endif

using namespace pleat;

// Each pixel becomes an average of its window, in which neighbours count by their place and by their likeness to it.
const auto bilateral = [](auto images, auto closeness, auto sharpness) {
  const int64_t size = closeness.size(0);
  const int64_t r = size / 2;
  auto windows = nn::pad(images, {r, r, r, r}, PadMode::reflect).unfold(2, size, 1).unfold(3, size, 1);
  auto difference = windows - images(ellipsis, newaxis, newaxis);
  auto weights = exp(closeness - sharpness * difference.square());
  return (weights * windows).sum(-2, -1) / weights.sum(-2, -1);
};

TORCH_LIBRARY(bilateral, library) { torch_operator<4, 2, 0>(library, "filter", bilateral); }

// Python imports this empty module, and so runs the line above.
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {}
