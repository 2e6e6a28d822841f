#include "layers.hpp"
#include "runner.hpp"

namespace bench {

Runners training() {
  return {
      LAYER(both_passes, max_pool, F<4>),
      LAYER(both_passes, depthwise, F<4>, F<4>, F<1>),
      LAYER(both_passes, local_norm, F<4>),
      LAYER(both_passes, bilateral, F<4>, F<2>),
      LAYER(both_passes, overlap_add, F<4>),
      LAYER(both_passes, local_attention, F<4>, F<4>, F<4>),
      LAYER(both_passes, conv3x3, F<4>, F<4>, F<1>),
  };
}

}  // namespace bench
