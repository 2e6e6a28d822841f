// The headers compile under nvcc beside a kernel of the user's, and give the right values.
#include <pleat/cuda.hpp>

using namespace pleat;

__global__ void own_kernel(float* data) { data[threadIdx.x] = 1; }

int main() {
  const Tensor x = arange(400.0).reshape(1, 20, 20);
  const auto layer = [](const auto& image) { return nn::max_pool2d(image, {.kernel = 2}).transpose(1, 2); };
  const auto [dx] = grad([&](auto image) { return cast<double>(layer(image)).sum(); }, x);
  const bool right = layer(x).equal(21 + 2 * arange(10).reshape(1, 10, 1) + 40 * arange(10)) &&
                     dx.equal((arange(20) % 2).reshape(1, 20, 1) * (arange(20) % 2));
  return right ? 0 : 1;
}
