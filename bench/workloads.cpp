#include "layers.hpp"
#include "runner.hpp"

template <class T>
bench::Runners bench::workloads() {
  return {
      LAYER(forward, max_pool, F<4, T>),
      LAYER(forward, avg_pool, F<4, T>),
      LAYER(forward, patchify, Tensor<uint8_t, 4>, F<1, T>, F<1, T>),
      LAYER(forward, im2col, F<4, T>),
      LAYER(forward, block_match, F<4, T>, F<4, T>),
      LAYER(forward, rolling_zscore, F<1, T>),
      LAYER(forward, local_norm, F<4, T>),
      LAYER(forward, overlap_add, F<4, T>),
      LAYER(forward, depthwise, F<4, T>, F<4, T>, F<1, T>),
      LAYER(forward, bilateral, F<4, T>, F<2, T>),
      LAYER(forward, local_attention, F<4, T>, F<4, T>, F<4, T>),
      LAYER(forward, masked_softmax, F<3, T>, Tensor<bool, 2>),
      LAYER(forward, broadcast_chain, F<4, T>, F<4, T>, F<3, T>, F<3, T>, F<3, T>),
      LAYER(forward, to_channels_last, F<4, T>),
      LAYER(forward, conv3x3, F<4, T>, F<4, T>, F<1, T>),
      LAYER(forward, patch_embed, F<4, T>, F<4, T>, F<1, T>),
  };
}

template bench::Runners bench::workloads<float>();
#ifdef PLEAT_CUDA_PRECOMPILED
template bench::Runners bench::workloads<pleat::Half>();
template bench::Runners bench::workloads<pleat::BFloat16>();
#endif
