#include "blocks.hpp"

#include "runner.hpp"

// An entry of `Runners` for the function `blocks::name`, which gets the `keep` that is in scope.
// clang-format off
#define BLOCK(kind, name, ...) \
  {#name, kind<__VA_ARGS__>([=](const auto&... inputs) { return blocks::name(keep, inputs...); })}
// clang-format on

namespace bench {
namespace {

Runners forward_blocks(auto keep) {
  return {
      BLOCK(forward, feed_forward, F<3>, F<1>, F<1>, F<2>, F<2>),
      BLOCK(forward, self_attention, F<3>, F<1>, F<1>, F<2>, F<2>),
      BLOCK(forward, transformer, F<3>, F<1>, F<1>, F<2>, F<2>, F<2>, F<2>),
      BLOCK(forward, attention, F<4>, F<4>, F<4>),
      BLOCK(forward, causal_attention, F<4>, F<4>, F<4>),
      BLOCK(forward, sliding_attention, F<4>, F<4>, F<4>),
      BLOCK(forward, swin, F<4>, F<1>, F<1>, F<2>, F<2>, F<2>, F<2>, F<3>),
      BLOCK(forward, convnext, F<4>, F<4>, F<1>, F<1>, F<2>, F<2>),
      BLOCK(forward, mbconv, F<4>, F<4>, F<4>, F<2>, F<2>, F<4>),
      BLOCK(forward, residual, F<4>, F<4>, F<4>),
      BLOCK(forward, conv_norm, F<4>, F<4>),
      BLOCK(forward, small_cnn, F<4>, F<4>, F<4>, F<4>, F<2>),
      BLOCK(forward, ssim, F<4>, F<4>, F<1>),
      BLOCK(forward, pairwise_hinge, F<2>, F<2>),
      BLOCK(forward, word_loss, F<2>, F<2>),
      BLOCK(forward, top_words, F<2>),
  };
}

}  // namespace

Runners lazy_blocks() { return forward_blocks(blocks::lazy); }
Runners stored_blocks() { return forward_blocks(blocks::stored); }

Runners block_training() {
  const auto keep = blocks::lazy;
  return {
      BLOCK(both_passes, transformer, F<3>, F<1>, F<1>, F<2>, F<2>, F<2>, F<2>),
      BLOCK(both_passes, attention, F<4>, F<4>, F<4>),
      BLOCK(both_passes, causal_attention, F<4>, F<4>, F<4>),
      BLOCK(both_passes, mbconv, F<4>, F<4>, F<4>, F<2>, F<2>, F<4>),
      BLOCK(both_passes, residual, F<4>, F<4>, F<4>),
      BLOCK(both_passes, conv_norm, F<4>, F<4>),
      BLOCK(both_passes, small_cnn, F<4>, F<4>, F<4>, F<4>, F<2>),
      BLOCK(both_passes, ssim, F<4>, F<4>, F<1>),
      BLOCK(both_passes, word_loss, F<2>, F<2>),
  };
}

}  // namespace bench
