"""The benchmark workloads, defined in PyTorch.

Each has a `windows` form, written with unfold and reductions as a user would write it. Where PyTorch has dedicated
operators for the job, it has a `native` form with the same result, and where whole shifted slices do better than
either, a `slices` form.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass(frozen=True)
class Workload:
    name: str
    size: int
    inputs: Callable[[int], tuple[Tensor, ...]]
    windows: Callable[..., Tensor]
    native: Callable[..., Tensor] | None = None
    slices: Callable[..., Tensor] | None = None
    channels_last: bool = False  # Whether its operators have kernels of their own for that layout.


def windows2d(x: Tensor, size: int, step: int = 1) -> Tensor:
    return x.unfold(2, size, step).unfold(3, size, step)


def max_pool(x: Tensor) -> Tensor:
    return windows2d(F.pad(x, (1, 1, 1, 1), value=-torch.inf), 3, 2).amax((-2, -1))


def patchify(image: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    x = (image.float() / 255 - mean) / std
    return x.unfold(1, 16, 16).unfold(2, 16, 16).reshape(-1, 196, 768)


def patchify_unshuffle(image: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    x = (image.float() / 255 - mean) / std
    return F.pixel_unshuffle(x.permute(0, 3, 1, 2), 16).permute(0, 2, 3, 1).reshape(-1, 196, 768)


def im2col(x: Tensor) -> Tensor:
    return windows2d(x, 16, 8).permute(0, 1, 4, 5, 2, 3).reshape(x.shape[0], 768, -1)


def block_match(x: Tensor, target: Tensor) -> Tensor:
    return ((F.unfold(x, 5) - target.reshape(1, -1, 1)) ** 2).sum(1).argmin(1)


def block_match_conv(x: Tensor, target: Tensor) -> Tensor:
    energy = F.conv2d(x * x, torch.ones_like(target))
    return (energy - 2 * F.conv2d(x, target)).flatten(1).argmin(1)


def rolling_zscore(series: Tensor) -> Tensor:
    w = series.unfold(0, 60, 1)
    return (series[59:] - w.mean(-1)) / w.std(-1)


def rolling_zscore_pool(series: Tensor) -> Tensor:
    mean, power = (F.avg_pool1d(each[None], 60, 1)[0] for each in (series, series * series))
    return (series[59:] - mean) * ((power - mean * mean) * (60 / 59)).rsqrt()


def local_norm(x: Tensor) -> Tensor:
    w = windows2d(F.pad(x, (3, 3, 3, 3), mode="reflect"), 7)
    return (x - w.mean((-2, -1))) * (w.var((-2, -1), correction=0) + 1e-5).rsqrt()


def local_norm_pool(x: Tensor) -> Tensor:
    padded = F.pad(x, (3, 3, 3, 3), mode="reflect")
    mean = F.avg_pool2d(padded, 7, 1)
    return (x - mean) * (F.avg_pool2d(padded * padded, 7, 1) - mean * mean + 1e-5).rsqrt()


def overlap_add(x: Tensor) -> Tensor:
    n, c, h, w = x.shape
    p = F.unfold(x, 8, stride=4).reshape(n, c, 64, -1)
    mean = p.mean(2, keepdim=True)
    p = (mean + (p - mean).clamp(-0.5, 0.5)).reshape(n, c * 64, -1)
    count = F.fold(torch.ones_like(p[:1, :64]), (h, w), 8, stride=4)
    return F.fold(p, (h, w), 8, stride=4) / count


def depthwise(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    w = windows2d(F.pad(x, (1, 1, 1, 1)), 3)
    return ((w * weight.view(64, 1, 1, 3, 3)).sum((-2, -1)) + bias.view(64, 1, 1)).relu()


def bilateral(x: Tensor, spatial: Tensor) -> Tensor:
    w = windows2d(F.pad(x, (2, 2, 2, 2), mode="replicate"), 5)
    weight = spatial * (-8.0 * (w - x[..., None, None]) ** 2).exp()
    return (weight * w).sum((-2, -1)) / weight.sum((-2, -1))


def local_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    keys, values = (windows2d(F.pad(t, (3, 3, 3, 3)), 7).flatten(-2) for t in (k, v))
    scores = (q.unsqueeze(-1) * keys).sum(1, keepdim=True) * 32**-0.5
    return (scores.softmax(-1) * values).sum(-1)


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    return (scores * 0.125).masked_fill(mask, -torch.inf).softmax(-1)


def broadcast_chain(x: Tensor, skip: Tensor, mean: Tensor, var: Tensor, gain: Tensor) -> Tensor:
    return ((x - mean) * (var + 1e-5).rsqrt() * gain + skip).relu()


def broadcast_chain_batch_norm(x: Tensor, skip: Tensor, mean: Tensor, var: Tensor, gain: Tensor) -> Tensor:
    return F.batch_norm(x, mean.flatten(), var.flatten(), gain.flatten()).add_(skip).relu_()


def conv3x3(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    y = weight.flatten(1) @ F.unfold(x, 3, padding=1)
    return (y + bias.unsqueeze(1)).relu().unflatten(2, x.shape[2:])


def patch_embed(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.unfold(x, 16, stride=16).transpose(1, 2) @ weight.flatten(1).t() + bias


def patch_embed_conv(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.conv2d(x, weight, bias, stride=16).flatten(2).transpose(1, 2)


randn, rand = torch.randn, torch.rand

WORKLOADS = [
    Workload(
        "max_pool",
        16,
        lambda n: (randn(n, 64, 112, 112),),
        max_pool,
        lambda x: F.max_pool2d(x, 3, 2, 1),
        channels_last=True,
    ),
    Workload(
        "avg_pool",
        16,
        lambda n: (randn(n, 64, 112, 112),),
        lambda x: windows2d(x, 2, 2).mean((-2, -1)),
        lambda x: F.avg_pool2d(x, 2),
        channels_last=True,
    ),
    Workload(
        "patchify",
        64,
        lambda n: (torch.randint(0, 256, (n, 224, 224, 3), dtype=torch.uint8), rand(3), rand(3) + 0.5),
        patchify,
        patchify_unshuffle,
    ),
    Workload("im2col", 4, lambda n: (randn(n, 3, 512, 512),), im2col, lambda x: F.unfold(x, 16, stride=8)),
    Workload(
        "block_match",
        1024,
        lambda n: (rand(1, 3, n, n), rand(1, 3, 5, 5)),
        block_match,
        block_match_conv,
        channels_last=True,
    ),
    Workload("rolling_zscore", 1_000_000, lambda n: (randn(n),), rolling_zscore, rolling_zscore_pool),
    Workload("local_norm", 4, lambda n: (randn(n, 3, 512, 512),), local_norm, local_norm_pool, channels_last=True),
    Workload("overlap_add", 4, lambda n: (randn(n, 3, 512, 512),), overlap_add),
    Workload(
        "depthwise",
        8,
        lambda n: (randn(n, 64, 112, 112), randn(64, 1, 3, 3), randn(64)),
        depthwise,
        lambda x, w, b: F.conv2d(x, w, b, padding=1, groups=64).relu_(),
        channels_last=True,
    ),
    Workload("bilateral", 1, lambda n: (rand(n, 1, 1024, 1024), rand(5, 5) + 0.1), bilateral),
    Workload("local_attention", 4, lambda n: tuple(randn(n, 32, 56, 56) for _ in range(3)), local_attention),
    Workload(
        "masked_softmax",
        8,
        lambda n: (randn(n, 1024, 1024), torch.ones(1024, 1024, dtype=torch.bool).triu(1)),
        masked_softmax,
    ),
    Workload(
        "broadcast_chain",
        8,
        lambda n: (
            randn(n, 64, 112, 112),
            randn(n, 64, 112, 112),
            randn(64, 1, 1),
            rand(64, 1, 1) + 0.5,
            randn(64, 1, 1),
        ),
        broadcast_chain,
        broadcast_chain_batch_norm,
    ),
    Workload("to_channels_last", 8, lambda n: (randn(n, 64, 112, 112),), lambda x: x.permute(0, 2, 3, 1).contiguous()),
    Workload(
        "conv3x3",
        8,
        lambda n: (randn(n, 64, 56, 56), randn(64, 64, 3, 3) / 24, randn(64)),
        conv3x3,
        lambda x, w, b: F.conv2d(x, w, b, padding=1).relu_(),
        channels_last=True,
    ),
    Workload(
        "patch_embed",
        8,
        lambda n: (randn(n, 3, 224, 224), randn(768, 3, 16, 16) / 28, randn(768)),
        patch_embed,
        patch_embed_conv,
        channels_last=True,
    ),
]
