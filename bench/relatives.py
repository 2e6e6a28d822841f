"""Relatives of the workloads: other layouts, ranks, sizes and element types."""

import torch
import torch.nn.functional as F
from torch import Tensor, randn
from workloads import Workload, windows2d


def channels_last_windows(x: Tensor, step: int, border: float) -> Tensor:
    return F.pad(x, (0, 0, 1, 1, 1, 1), value=border).unfold(1, 3, step).unfold(2, 3, step)


def depthwise_nhwc(x: Tensor, weight: Tensor) -> Tensor:
    filters = weight.permute(2, 0, 1).unsqueeze(1)
    return F.conv2d(x.permute(0, 3, 1, 2), filters, padding=1, groups=x.shape[3]).permute(0, 2, 3, 1)


def non_local_means(x: Tensor) -> Tensor:
    around = windows2d(F.pad(x, (4, 4, 4, 4), "reflect"), 7)
    weight = torch.exp(-windows2d((around - around[..., 3:4, 3:4]).square(), 3).sum((-2, -1)))
    return (weight * around[..., 1:-1, 1:-1, :, :]).sum((-2, -1)) / weight.sum((-2, -1))


def census(x: Tensor, bits: Tensor) -> Tensor:
    around = windows2d(x, 5)
    return ((around < around[..., 2:3, 2:3]) * bits).sum((-2, -1))


def zero_crossings(x: Tensor) -> Tensor:
    frames = (x < 0).unfold(1, 400, 160)
    return (frames[..., 1:] != frames[..., :-1]).sum(-1)


RELATIVES = [
    Workload(
        "max_pool_nhwc",
        8,
        lambda n: (randn(n, 112, 112, 64),),
        lambda x: channels_last_windows(x, 2, -torch.inf).amax((-2, -1)),
        lambda x: F.max_pool2d(x.permute(0, 3, 1, 2), 3, 2, 1).permute(0, 2, 3, 1),
    ),
    Workload(
        "depthwise_nhwc",
        8,
        lambda n: (randn(n, 56, 56, 96), randn(3, 3, 96)),
        lambda x, w: (channels_last_windows(x, 1, 0) * w.permute(2, 0, 1)).sum((-2, -1)),
        depthwise_nhwc,
    ),
    Workload("avg_pool_3d", 2, lambda n: (randn(n, 16, 32, 64, 64),), lambda x: F.avg_pool3d(x, 3, 2, 1)),
    Workload(
        "fir_1d",
        8,
        lambda n: (randn(n, 200_000), randn(31)),
        lambda x, taps: (x.unfold(1, 31, 1) * taps).sum(-1),
        lambda x, taps: F.conv1d(x[:, None], taps[None, None])[:, 0],
    ),
    Workload(
        "rolling_max",
        4,
        lambda n: (randn(n, 100_000),),
        lambda x: x.unfold(1, 1000, 1).amax(-1),
        lambda x: F.max_pool1d(x, 1000, 1),
    ),
    Workload("frame_energy", 16, lambda n: (randn(n, 160_000),), lambda x: x.unfold(1, 400, 160).square().mean(-1)),
    Workload(
        "depthwise_7x7",
        32,
        lambda n: (randn(n, 960, 7, 7), randn(960, 1, 3, 3)),
        lambda x, w: (windows2d(F.pad(x, (1, 1, 1, 1)), 3) * w[:, None]).sum((-2, -1)),
        lambda x, w: F.conv2d(x, w, padding=1, groups=960),
    ),
    Workload("squeeze_excite", 32, lambda n: (randn(n, 2048, 7, 7),), lambda x: x * x.mean((2, 3), True).sigmoid()),
    Workload(
        "odd_pool",
        7,
        lambda n: (randn(n, 37, 101, 103),),
        lambda x: windows2d(x, 5, 3).mean((-2, -1)),
        lambda x: F.avg_pool2d(x, 5, 3),
    ),
    Workload("dilated_pool", 8, lambda n: (randn(n, 32, 128, 128),), lambda x: F.max_pool2d(x, 3, 3, dilation=2)),
    Workload("unit_vectors", 1_000_000, lambda n: (randn(n, 3),), lambda x: x / x.norm(2, -1, True)),
    Workload("column_zscore", 20_000, lambda n: (randn(n, 200),), lambda x: (x - x.mean(0)) / x.std(0)),
    Workload(
        "blur_double",
        2,
        lambda n: (randn(n, 3, 512, 512, dtype=torch.float64),),
        lambda x: windows2d(x, 5).mean((-2, -1)),
        lambda x: F.avg_pool2d(x, 5, 1),
    ),
    Workload(
        "erode_uint8",
        1,
        lambda n: (torch.randint(0, 256, (n, 3, 1080, 1920), dtype=torch.uint8),),
        lambda x: windows2d(x, 5).amin((-2, -1)),
    ),
    Workload("median_3x3", 1, lambda n: (randn(n, 3, 512, 512),), lambda x: windows2d(x, 3).flatten(-2).median(-1)[0]),
    Workload(
        "layer_norm",
        16,
        lambda n: (randn(n, 197, 768), randn(768), randn(768)),
        lambda x, w, b: F.layer_norm(x, (768,), w, b),
    ),
    Workload(
        "group_norm_nhwc",
        8,
        lambda n: (randn(n, 32, 32, 320),),
        lambda x: F.group_norm(x.permute(0, 3, 1, 2), 32).permute(0, 2, 3, 1),
    ),
    Workload(
        "conv_batch_1",
        1,
        lambda n: (randn(n, 3, 224, 224), randn(64, 3, 7, 7) / 12),
        lambda x, w: F.conv2d(x, w, stride=2, padding=3),
    ),
    Workload("non_local_means", 1, lambda n: (torch.rand(n, 1, 512, 512),), non_local_means),
    Workload(
        "census",
        1,
        lambda n: (
            torch.randint(0, 256, (n, 1, 1080, 1920), dtype=torch.uint8),
            (2 ** torch.arange(25)).int().view(5, 5),
        ),
        census,
    ),
    Workload("zero_crossings", 16, lambda n: (randn(n, 160_000),), zero_crossings),
    Workload("product", 1024, lambda n: (randn(n, n), randn(n, n) / 32), torch.matmul),
]
