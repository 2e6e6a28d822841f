#include "layers.hpp"
#include "runner.hpp"

bench::Runners bench::workloads() {
  return {
      LAYER(forward, max_pool, F<4>),
      LAYER(forward, avg_pool, F<4>),
      LAYER(forward, patchify, Tensor<uint8_t, 4>, F<1>, F<1>),
      LAYER(forward, im2col, F<4>),
      LAYER(forward, block_match, F<4>, F<4>),
      LAYER(forward, rolling_zscore, F<1>),
      LAYER(forward, local_norm, F<4>),
      LAYER(forward, overlap_add, F<4>),
      LAYER(forward, depthwise, F<4>, F<4>, F<1>),
      LAYER(forward, bilateral, F<4>, F<2>),
      LAYER(forward, local_attention, F<4>, F<4>, F<4>),
      LAYER(forward, masked_softmax, F<3>, Tensor<bool, 2>),
      LAYER(forward, broadcast_chain, F<4>, F<4>, F<3>, F<3>, F<3>),
      LAYER(forward, to_channels_last, F<4>),
      LAYER(forward, conv3x3, F<4>, F<4>, F<1>),
      LAYER(forward, patch_embed, F<4>, F<4>, F<1>),
  };
}
