// Convolutions of 16-bit floats, on the tensor cores. The CPU gives the expected values.
#include "kernels.hpp"

using namespace test;

namespace {

using Images = Tensor<Half, 4>;

Lazy<Half, 4> convolve(const Images& x, const Images& weight) { return nn::conv2d(x, weight, {.padding = 1}); }

Images channels_last(const Images& x) { return x.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2); }

}  // namespace

TEST_SUITE_BEGIN("device");

TEST_CASE("16-bit convolutions agree with the CPU in each layout") {
  const UnderTarget under(shrink);
  const Images x = sample<Half>(2, 8, 3, 8) / 8;
  const Images weight = sample<Half>(36, 8, 3, 3);
  check_kernel("window_in", convolve, x, weight);
  check_kernel("all_of<4>", convolve, channels_last(x), weight);
  check_kernel("TensorCore<Half, 32, 64>", convolve, x, sample<Half>(20, 8, 3, 3));
  check_kernel("joined", convolve, Images(sample<Half>(1, 3, 7, 7) / 8), sample<Half>(35, 3, 3, 3));
}

TEST_CASE("a plan that pads with zeros does not serve another constant") {
  const UnderTarget under(shrink);
  const Tensor x = sample<Half>(40, 8);
  const Tensor weight = sample<Half>(16, 40);
  for (const float border : {0.0F, 0.3F}) {
    const auto product = [&](const auto& a, const auto& b) {
      return matmul(nn::pad(cast<float>(a), {4, 4}, PadMode::constant, border), cast<float>(b));
    };
    check_kernel(border == 0 ? "TensorCore" : "PlainCore", product, x, weight);
  }
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("toolkit");

TEST_CASE("16-bit convolutions use the tensor cores, and load whole vectors without converting them") {
  const Images x = empty<Half>(128, 64, 56, 56);
  const Images weight = empty<Half>(64, 64, 3, 3);
  const Images pixels = empty<Half>(128, 56, 56, 64).permute(0, 3, 1, 2);
  // The first panel of these wide images is all padding, and they have few channels.
  const Images wide = empty<Half>(64, 128, 128, 32).permute(0, 3, 1, 2);
  const Images few = empty<Half>(32, 32, 3, 3);
  for (const auto& layer :
       {convolve(x, weight), convolve(pixels, channels_last(weight)), convolve(wide, channels_last(few))}) {
    INFO(cuda_source(layer));
    CHECK(has(layer, "TensorCore<Half"));
    CHECK(has(layer, "load<4>("));
    for (const char* slower : {"load<1>", "load<2>", "uint16", "const float"}) CHECK_FALSE(has(layer, slower));
  }
  // The terms follow the channels of the images, though the weights have theirs apart.
  CHECK(has(convolve(pixels, weight), "all_of<4>"));
  const FreshCache cache;
  cuda_precompile(90, convolve(x, weight));
  CHECK_EQ(cache.compiled(), 1);
}

TEST_SUITE_END();
