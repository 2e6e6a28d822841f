// The benchmark's layers: their values, and that each is one pass with no temporary.
#include "../bench/layers.hpp"

#include "support/allocations.hpp"
#include "support/torch.hpp"

using namespace test;

namespace {

void check_fused(const Expression auto& layer, int64_t temporary_bytes = 0) {
  const Plan plan = explain(layer);
  INFO(plan);
  CHECK_EQ(plan.passes, 1);
  CHECK_LE(plan.temporary_bytes, temporary_bytes);

  const int threads = get_num_threads();
  set_num_threads(1);
  const Tensor alone = layer.clone();
  const int64_t warm = bytes_allocated_in([&] { alone.copy_(layer); });
  CHECK_LE(warm, 2 * temporary_bytes);
  for (const int count : {2, 5}) {
    set_num_threads(count);
    const Tensor shared = layer.clone();
    CHECK_EQ(std::memcmp(shared.data(), alone.data(), alone.numel() * sizeof(*alone.data())), 0);
  }
  set_num_threads(threads);
}

}  // namespace

// `workloads` is bench/workloads.py.
#define CHECK_LAYER(name, ...)                                                       \
  [](const auto&... inputs) {                                                        \
    const Torch torch(inputs...);                                                    \
    CHECK_TORCH("workloads['" #name "'].windows(*inputs)", layers::name(inputs...)); \
  }(__VA_ARGS__)

TEST_CASE("the layers agree with PyTorch") {
  CHECK_LAYER(max_pool, sample(1, 2, 7, 37));
  CHECK_LAYER(avg_pool, sample(1, 2, 7, 37));
  CHECK_LAYER(block_match, sample(2, 3, 12, 29), sample(1, 3, 5, 5));
  CHECK_LAYER(rolling_zscore, sample(130));
  CHECK_LAYER(local_norm, sample(1, 2, 8, 19));
  CHECK_LAYER(overlap_add, sample(1, 2, 12, 16));
  CHECK_LAYER(depthwise, sample(1, 64, 2, 3), sample(64, 1, 3, 3), sample(64));
  CHECK_LAYER(bilateral, sample(1, 1, 6, 19), sample(5, 5).abs().add(1).eval());
  CHECK_LAYER(local_attention, sample(1, 32, 2, 5), sample(1, 32, 2, 5).roll(1).eval(),
              sample(1, 32, 2, 5).roll(2).eval());
  CHECK_LAYER(masked_softmax, sample(2, 5, 37), sample<bool>(5, 37));
  CHECK_LAYER(broadcast_chain, sample(2, 3, 2, 9), sample(1, 3, 2, 9), sample(3, 1, 1), sample(3, 1, 1).abs().eval(),
              sample(3, 1, 1).flip(0).eval());
  CHECK_LAYER(to_channels_last, sample(2, 5, 3, 7));
  CHECK_LAYER(conv3x3, sample(2, 3, 4, 5), sample(7, 3, 3, 3), sample(7));
  CHECK_LAYER(patch_embed, sample(1, 1, 32, 33), sample(17, 1, 16, 16), sample(17));
}

TEST_CASE("patchify and im2col agree with a plain loop") {
  const auto image = sample<uint8_t>(2, 224, 224, 3);
  const auto mean = tensor({0.1F, 0.2F, 0.3F});
  const auto deviation = tensor({0.5F, 0.6F, 0.7F});
  const auto patches = empty(2, 196, 768);
  const auto x = sample(2, 3, 40, 56);
  const auto columns = empty(2, 768, 24);
  for (int n = 0; n < 2; ++n) {
    for (int tap = 0; tap < 768; ++tap) {
      const int c = tap / 256;
      for (int patch = 0; patch < 196; ++patch) {
        const float value = image.at(n, patch / 14 * 16 + tap / 16 % 16, patch % 14 * 16 + tap % 16, c);
        patches.at(n, patch, tap) = (value / 255 - mean.at(c)) / deviation.at(c);
      }
      for (int at = 0; at < 24; ++at)
        columns.at(n, tap, at) = x.at(n, c, at / 6 * 8 + tap / 16 % 16, at % 6 * 8 + tap % 16);
    }
  }
  CHECK_VALUES(layers::patchify(image, mean, deviation), patches);
  CHECK_VALUES(layers::im2col(x), columns);
}

TEST_CASE("each layer is one pass, allocates nothing when warm, and gives the same bits on any threads") {
  const auto deep = randn(2, 64, 112, 112);
  const auto wide = randn(1, 3, 512, 512);
  check_fused(layers::max_pool(deep));
  check_fused(layers::avg_pool(deep));
  check_fused(layers::patchify(sample<uint8_t>(8, 224, 224, 3), rand(3), rand(3)));
  check_fused(layers::im2col(wide));
  check_fused(layers::block_match(wide, rand(1, 3, 5, 5)), 1024);
  check_fused(layers::rolling_zscore(randn(1'000'000)));
  check_fused(layers::local_norm(wide));
  check_fused(layers::overlap_add(wide));
  check_fused(layers::depthwise(deep, randn(64, 1, 3, 3), randn(64)));
  check_fused(layers::bilateral(wide, rand(5, 5)));
  check_fused(layers::local_attention(randn(4, 32, 56, 56), randn(4, 32, 56, 56), randn(4, 32, 56, 56)));
  check_fused(layers::masked_softmax(randn(2, 1024, 1024), sample<bool>(1024, 1024)));
  check_fused(layers::broadcast_chain(deep, deep.clone(), randn(64, 1, 1), rand(64, 1, 1), randn(64, 1, 1)));
  check_fused(layers::to_channels_last(deep));
  check_fused(layers::conv3x3(deep, randn(64, 64, 3, 3), randn(64)));
  check_fused(layers::patch_embed(wide, randn(96, 3, 16, 16), randn(96)));
  check_fused(layers::windows2d(wide, 3).median(-2, -1));
}
