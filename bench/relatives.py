"""Relatives of the workloads: other layouts, ranks, sizes and element types."""

from collections.abc import Callable
from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor, randn
from workloads import Workload, windows2d


def channels_last_windows(x: Tensor, step: int, border: float) -> Tensor:
    return F.pad(x, (0, 0, 1, 1, 1, 1), value=border).unfold(1, 3, step).unfold(2, 3, step)


def depthwise_nhwc(x: Tensor, weight: Tensor) -> Tensor:
    filters = weight.permute(2, 0, 1).unsqueeze(1)
    return F.conv2d(x.permute(0, 3, 1, 2), filters, padding=1, groups=x.shape[3]).permute(0, 2, 3, 1)


def shifts(x: Tensor, axis: int, size: int) -> list[Tensor]:
    """For each place in a sliding window, the slice that passes through it."""
    return [x.narrow(axis, start, x.shape[axis] - size + 1) for start in range(size)]


def separable(combine: Callable[[Tensor, Tensor], Tensor], x: Tensor, size: int) -> Tensor:
    return reduce(combine, shifts(reduce(combine, shifts(x, 2, size)), 3, size))


def rolling_max_doubling(x: Tensor) -> Tensor:
    """Each step joins two windows, until they are 1000 long."""
    for step in (1, 2, 4, 8, 16, 32, 64, 128, 256, 488):
        x = torch.maximum(x[:, :-step], x[:, step:])
    return x


def column_zscore_batch_norm(x: Tensor) -> Tensor:
    correction = x.new_full(x.shape[1:], (1 - 1 / len(x)) ** 0.5)
    return F.batch_norm(x, None, None, correction, training=True, eps=1e-30)


def erode_pool(x: Tensor) -> Tensor:
    """CUDA pools no integers, but float16 holds every byte."""
    return ~F.max_pool2d((~x).half() if x.is_cuda else ~x, 5, 1).byte()


def sorted_three(a: Tensor, b: Tensor, c: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low, high = torch.minimum(a, b), torch.maximum(a, b)
    return torch.minimum(low, c), c.clamp(low, high), torch.maximum(high, c)


def median_network(x: Tensor) -> Tensor:
    """With each column sorted, the median is that of the highest low, the middle middle and the lowest high."""
    lows, middles, highs = (shifts(each, 3, 3) for each in sorted_three(*shifts(x, 2, 3)))

    def median(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        return c.clamp(torch.minimum(a, b), torch.maximum(a, b))

    return median(reduce(torch.maximum, lows), median(*middles), reduce(torch.minimum, highs))


def non_local_means(x: Tensor) -> Tensor:
    around = windows2d(F.pad(x, (4, 4, 4, 4), "reflect"), 7)
    weight = torch.exp(-windows2d((around - around[..., 3:4, 3:4]).square(), 3).sum((-2, -1)))
    return (weight * around[..., 1:-1, 1:-1, :, :]).sum((-2, -1)) / weight.sum((-2, -1))


def non_local_means_pool(x: Tensor) -> Tensor:
    """The 49 neighbours are channels, and a pool sums their patches."""
    around = F.unfold(F.pad(x, (4, 4, 4, 4), "reflect"), 7).unflatten(2, (x.shape[2] + 2, x.shape[3] + 2))
    weight = torch.exp(-F.avg_pool2d((around - around[:, 24:25]).square(), 3, 1, divisor_override=1))
    return (weight * around[..., 1:-1, 1:-1]).sum(1, keepdim=True) / weight.sum(1, keepdim=True)


def census(x: Tensor, bits: Tensor) -> Tensor:
    around = windows2d(x, 5)
    return ((around < around[..., 2:3, 2:3]) * bits).sum((-2, -1))


def census_slices(x: Tensor, bits: Tensor) -> Tensor:
    around = [tap for row in shifts(x, 2, 5) for tap in shifts(row, 3, 5)]
    return reduce(
        torch.add, ((tap < around[12]).int() * bit for tap, bit in zip(around, bits.flatten(), strict=True))
    ).long()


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
    Workload(
        "avg_pool_3d", 2, lambda n: (randn(n, 16, 32, 64, 64),), lambda x: F.avg_pool3d(x, 3, 2, 1), channels_last=True
    ),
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
        rolling_max_doubling,
    ),
    Workload(
        "frame_energy",
        16,
        lambda n: (randn(n, 160_000),),
        lambda x: x.unfold(1, 400, 160).square().mean(-1),
        lambda x: torch.linalg.vector_norm(x.unfold(1, 400, 160), dim=-1).square() / 400,
    ),
    Workload(
        "depthwise_7x7",
        32,
        lambda n: (randn(n, 960, 7, 7), randn(960, 1, 3, 3)),
        lambda x, w: (windows2d(F.pad(x, (1, 1, 1, 1)), 3) * w[:, None]).sum((-2, -1)),
        lambda x, w: F.conv2d(x, w, padding=1, groups=960),
        channels_last=True,
    ),
    Workload(
        "squeeze_excite",
        32,
        lambda n: (randn(n, 2048, 7, 7),),
        lambda x: x * x.mean((2, 3), True).sigmoid(),
        channels_last=True,
    ),
    Workload(
        "odd_pool",
        7,
        lambda n: (randn(n, 37, 101, 103),),
        lambda x: windows2d(x, 5, 3).mean((-2, -1)),
        lambda x: F.avg_pool2d(x, 5, 3),
        channels_last=True,
    ),
    Workload(
        "dilated_pool",
        8,
        lambda n: (randn(n, 32, 128, 128),),
        lambda x: F.max_pool2d(x, 3, 3, dilation=2),
        channels_last=True,
    ),
    Workload("unit_vectors", 1_000_000, lambda n: (randn(n, 3),), lambda x: x / x.norm(2, -1, True), F.normalize),
    Workload(
        "column_zscore",
        20_000,
        lambda n: (randn(n, 200),),
        lambda x: (x - x.mean(0)) / x.std(0),
        column_zscore_batch_norm,
    ),
    Workload(
        "blur_double",
        2,
        lambda n: (randn(n, 3, 512, 512, dtype=torch.float64),),
        lambda x: windows2d(x, 5).mean((-2, -1)),
        lambda x: F.avg_pool2d(x, 5, 1),
        lambda x: separable(torch.add, x, 5) / 25,
        channels_last=True,
    ),
    Workload(
        "erode_uint8",
        1,
        lambda n: (torch.randint(0, 256, (n, 3, 1080, 1920), dtype=torch.uint8),),
        lambda x: windows2d(x, 5).amin((-2, -1)),
        erode_pool,
        lambda x: separable(torch.minimum, x, 5),
    ),
    Workload(
        "median_3x3",
        1,
        lambda n: (randn(n, 3, 512, 512),),
        lambda x: windows2d(x, 3).flatten(-2).median(-1)[0],
        slices=median_network,
    ),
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
        channels_last=True,
    ),
    Workload("non_local_means", 1, lambda n: (torch.rand(n, 1, 512, 512),), non_local_means, non_local_means_pool),
    Workload(
        "census",
        1,
        lambda n: (
            torch.randint(0, 256, (n, 1, 1080, 1920), dtype=torch.uint8),
            (2 ** torch.arange(25)).int().view(5, 5),
        ),
        census,
        slices=census_slices,
    ),
    Workload(
        "zero_crossings",
        16,
        lambda n: (randn(n, 160_000),),
        zero_crossings,
        lambda x: (x < 0).diff().unfold(1, 399, 160).sum(-1),
    ),
    Workload("product", 1024, lambda n: (randn(n, n), randn(n, n) / 32), torch.matmul),
]
