// The whole language, on the CPU. It needs only Boost.Hana and xsimd.
#pragma once

#include <pleat/core/debug_build.hpp>

PLEAT_BEGIN_OPTIMISED
#include <pleat/core/threads.hpp>
#include <pleat/grad/custom.hpp>
#include <pleat/grad/scan.hpp>
#include <pleat/grad/vjp.hpp>
#include <pleat/nn/activations.hpp>
#include <pleat/nn/adaptive_pool.hpp>
#include <pleat/nn/attention.hpp>
#include <pleat/nn/clip.hpp>
#include <pleat/nn/conv_transpose.hpp>
#include <pleat/nn/convolution.hpp>
#include <pleat/nn/deform_conv.hpp>
#include <pleat/nn/grid_sample.hpp>
#include <pleat/nn/interpolate.hpp>
#include <pleat/nn/layers.hpp>
#include <pleat/nn/losses.hpp>
#include <pleat/nn/norms.hpp>
#include <pleat/nn/pad.hpp>
#include <pleat/nn/pixel_shuffle.hpp>
#include <pleat/nn/pool.hpp>
#include <pleat/nn/unfold.hpp>
#include <pleat/nn/unpool.hpp>
#include <pleat/ops/conversions.hpp>
#include <pleat/ops/covariance.hpp>
#include <pleat/ops/custom.hpp>
#include <pleat/ops/custom_reducers.hpp>
#include <pleat/ops/einsum.hpp>
#include <pleat/ops/rearrange.hpp>
#include <pleat/ops/searchsorted.hpp>
#include <pleat/optim/adamw.hpp>
#include <pleat/optim/sgd.hpp>
#include <pleat/structure/tree_map.hpp>
#include <pleat/tensor/evaluate.hpp>
#include <pleat/tensor/generated.hpp>
#include <pleat/tensor/lazy.hpp>
#include <pleat/tensor/lfilter.hpp>
#include <pleat/tensor/print.hpp>
#include <pleat/tensor/random.hpp>
#include <pleat/tensor/stored.hpp>
#include <pleat/tensor/tensor.hpp>
#include <pleat/version.hpp>
PLEAT_END_OPTIMISED
