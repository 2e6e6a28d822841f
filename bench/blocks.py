"""Blocks of several layers, as PyTorch's users write them. blocks.hpp has the same in pleat."""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, rand, randn
from workloads import Workload


def feed_forward(x: Tensor, gain: Tensor, shift: Tensor, up: Tensor, down: Tensor) -> Tensor:
    return x + F.linear(F.gelu(F.linear(F.layer_norm(x, gain.shape, gain, shift), up)), down)


def self_attention(x: Tensor, gain: Tensor, shift: Tensor, into: Tensor, out: Tensor) -> Tensor:
    q, k, v = F.linear(F.layer_norm(x, gain.shape, gain, shift), into).unflatten(2, (3, -1, 64)).permute(2, 0, 3, 1, 4)
    return x + F.linear(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2), out)


def transformer(x: Tensor, gain: Tensor, shift: Tensor, into: Tensor, out: Tensor, up: Tensor, down: Tensor) -> Tensor:
    return feed_forward(self_attention(x, gain, shift, into, out), gain, shift, up, down)


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v)


def causal_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def sliding_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """In blocks of 64 queries, each on the keys that any of them sees."""
    lag = torch.arange(64, device=q.device)[:, None] + 256 - torch.arange(320, device=q.device)
    mask = torch.where((lag >= 0) & (lag < 256), 0.0, -torch.inf)
    parts = []
    for start in range(0, q.shape[2], 64):
        seen = slice(max(0, start - 256), start + 64)
        own = mask[:, seen.start - start + 256 :]
        parts.append(F.scaled_dot_product_attention(q[:, :, start : start + 64], k[:, :, seen], v[:, :, seen], own))
    return torch.cat(parts, 2)


def swin(x: Tensor, gain: Tensor, shift: Tensor, *weights: Tensor) -> Tensor:
    into, out, up, down, bias = weights
    batch, side, _, width = x.shape
    rolled = F.layer_norm(x, gain.shape, gain, shift).roll((-3, -3), (1, 2))
    windows = rolled.view(batch, side // 7, 7, side // 7, 7, width).transpose(2, 3).reshape(-1, 49, width)
    q, k, v = F.linear(windows, into).unflatten(2, (3, -1, 32)).permute(2, 0, 3, 1, 4)
    mixed = F.linear(F.scaled_dot_product_attention(q, k, v, bias[None]).transpose(1, 2).flatten(2), out)
    image = mixed.view(batch, side // 7, side // 7, 7, 7, width).transpose(2, 3).reshape(x.shape)
    return feed_forward(x + image.roll((3, 3), (1, 2)), gain, shift, up, down)


def convnext(x: Tensor, filters: Tensor, gain: Tensor, shift: Tensor, up: Tensor, down: Tensor) -> Tensor:
    mixed = F.conv2d(x, filters, padding=3, groups=x.shape[1]).permute(0, 2, 3, 1)
    hidden = F.gelu(F.linear(F.layer_norm(mixed, gain.shape, gain, shift), up))
    return x + (gain * F.linear(hidden, down)).permute(0, 3, 1, 2)


def mbconv(x: Tensor, expand: Tensor, filters: Tensor, squeeze: Tensor, excite: Tensor, project: Tensor) -> Tensor:
    mixed = F.silu(F.conv2d(F.silu(F.conv2d(x, expand)), filters, padding=2, groups=len(filters)))
    gates = F.linear(F.silu(F.linear(mixed.mean((2, 3)), squeeze)), excite).sigmoid()
    return x + F.conv2d(mixed * gates[..., None, None], project)


def residual(x: Tensor, first: Tensor, second: Tensor) -> Tensor:
    return (x + F.conv2d(F.conv2d(x, first, padding=1).relu_(), second, padding=1)).relu_()


def conv_norm(x: Tensor, filters: Tensor) -> Tensor:
    return F.batch_norm(F.conv2d(x, filters, padding=1), None, None, training=True).relu_()


def small_cnn(x: Tensor, first: Tensor, second: Tensor, third: Tensor, head: Tensor) -> Tensor:
    quarter = F.max_pool2d(conv_norm(F.max_pool2d(conv_norm(x, first), 2), second), 2)
    return F.linear(conv_norm(quarter, third).mean((2, 3)), head).log_softmax(1)


def ssim(x: Tensor, y: Tensor, taps: Tensor) -> Tensor:
    maps = torch.cat([x, y, x * x, y * y, x * y], 1)
    count = maps.shape[1]
    rows = F.conv2d(maps, taps.expand(count, 1, 1, -1), groups=count)
    mx, my, xx, yy, xy = F.conv2d(rows, taps[:, None].expand(count, 1, -1, 1), groups=count).chunk(5, 1)
    similarity = (2 * mx * my + 1e-4) * (2 * (xy - mx * my) + 9e-4)
    return (similarity / ((mx * mx + my * my + 1e-4) * (xx - mx * mx + yy - my * my + 9e-4))).mean((1, 2, 3))


def pairwise_hinge(a: Tensor, b: Tensor) -> Tensor:
    scores = a @ b.t()
    return (scores - scores.diagonal() + 0.2).relu_().mean(1)


def word_loss(hidden: Tensor, words: Tensor) -> Tensor:
    return F.cross_entropy(F.linear(hidden, words), torch.arange(len(hidden), device=hidden.device), reduction="none")


def top_words(logits: Tensor) -> Tensor:
    return logits.topk(50).values.softmax(1)


def weights(*shapes: tuple[int, ...]) -> list[Tensor]:
    return [randn(shape) / math.sqrt(math.prod(shape[1:])) for shape in shapes]


def norm(width: int) -> list[Tensor]:
    return [rand(width) + 0.5, randn(width) / 10]


def heads(width: int) -> list[Tensor]:
    return weights((3 * width, width), (width, width))


def tokens(batch: int, length: int) -> tuple[Tensor, ...]:
    return tuple(randn(batch, 8, length, 64) for _ in "qkv")


def hidden(width: int) -> list[Tensor]:
    return weights((4 * width, width), (width, 4 * width))


def images(batch: int) -> tuple[Tensor, ...]:
    x = rand(batch, 3, 256, 256)
    return x, (x + randn(x.shape) / 10).clamp(0, 1), (-((torch.arange(11.0) - 5) ** 2) / 4.5).softmax(0)


def block(form: Callable[..., Tensor], size: int, inputs: Callable[[int], tuple[Tensor, ...]]) -> Workload:
    return Workload(form.__name__, size, inputs, form)


CONVOLUTIONAL = [
    block(convnext, 8, lambda n: (randn(n, 96, 56, 56), *weights((96, 1, 7, 7)), *norm(96), *hidden(96))),
    block(
        mbconv,
        8,
        lambda n: (
            randn(n, 40, 28, 28),
            *weights((240, 40, 1, 1), (240, 1, 5, 5), (10, 240), (240, 10), (40, 240, 1, 1)),
        ),
    ),
    block(residual, 8, lambda n: (randn(n, 64, 56, 56), *weights((64, 64, 3, 3), (64, 64, 3, 3)))),
    block(conv_norm, 64, lambda n: (randn(n, 32, 16, 16), *weights((64, 32, 3, 3)))),
    block(
        small_cnn,
        64,
        lambda n: (randn(n, 3, 32, 32), *weights((32, 3, 3, 3), (64, 32, 3, 3), (64, 64, 3, 3), (10, 64))),
    ),
    block(ssim, 8, images),
]
BLOCKS = [
    block(feed_forward, 4, lambda n: (randn(n, 197, 768), *norm(768), *hidden(768))),
    block(self_attention, 4, lambda n: (randn(n, 197, 768), *norm(768), *heads(768))),
    block(transformer, 8, lambda n: (randn(n, 128, 256), *norm(256), *heads(256), *hidden(256))),
    block(attention, 1, lambda n: tokens(n, 2048)),
    block(causal_attention, 1, lambda n: tokens(n, 2048)),
    block(sliding_attention, 1, lambda n: tokens(n, 4096)),
    block(swin, 8, lambda n: (randn(n, 56, 56, 96), *norm(96), *heads(96), *hidden(96), randn(3, 49, 49))),
    *(replace(each, channels_last=True) for each in CONVOLUTIONAL),
    block(pairwise_hinge, 6000, lambda n: (randn(n, 32), randn(n, 32))),
    block(word_loss, 512, lambda n: (randn(n, 256), *weights((16000, 256)))),
    block(top_words, 256, lambda n: (randn(n, 32000),)),
]
