"""Layers that resize or sample images, in PyTorch. sampling.cpp has the same in pleat."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from blocks import weights
from torch import Tensor, rand, randn
from workloads import Workload


def deformable(*tensors: Tensor) -> Tensor:
    from torchvision.ops import deform_conv2d  # Only this row needs it installed.

    result: Tensor = deform_conv2d(*tensors, padding=1)
    return result


def warped(batch: int, channels: int, side: int) -> tuple[Tensor, ...]:
    """Images, and a grid that moves each pixel by a few."""
    usual = F.affine_grid(torch.eye(2, 3).expand(batch, 2, 3), [batch, 1, side, side], align_corners=False)
    return randn(batch, channels, side, side), usual + randn(usual.shape) * 6 / side


def features(batch: int) -> tuple[Tensor, ...]:
    return (randn(batch, 64, 64, 64),)


def frames(batch: int) -> tuple[Tensor, ...]:
    return (rand(batch, 3, 1080, 1920),)


def transposed(kernel: int) -> Callable[[int], tuple[Tensor, ...]]:
    return lambda n: (randn(n, 128, 32, 32), *weights((128, 64, kernel, kernel)))


layer = partial(Workload, channels_last=True)
linear = partial(F.interpolate, mode="bilinear")
sample = partial(F.grid_sample, align_corners=False)
double = partial(F.conv_transpose2d, stride=2)

SAMPLING = [
    layer("upsample", 8, features, partial(linear, scale_factor=2)),
    layer("upsample_nearest", 8, features, partial(F.interpolate, scale_factor=2)),
    layer("upsample_bicubic", 4, lambda n: (rand(n, 3, 240, 320),), partial(linear, size=(600, 800), mode="bicubic")),
    layer("shrink", 4, frames, partial(linear, size=(224, 224))),
    layer("shrink_antialiased", 1, frames, partial(linear, size=(224, 224), antialias=True)),
    layer("warp_features", 4, partial(warped, channels=32, side=128), sample),
    layer("warp_image", 4, partial(warped, channels=3, side=512), partial(sample, padding_mode="border")),
    Workload(
        "deformable",
        2,
        lambda n: (randn(n, 64, 56, 56), 2 * randn(n, 18, 56, 56), *weights((64, 64, 3, 3))),
        deformable,
    ),
    layer("transposed4x4", 8, transposed(4), partial(double, padding=1)),
    layer("transposed3x3", 8, transposed(3), partial(double, padding=1, output_padding=1)),
    layer("transposed2x2", 8, transposed(2), double),
]
