"""Whole models with random weights, in PyTorch. models.cpp has the same in pleat."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, randn
from workloads import Workload


class Weights:
    """Cuts a model's weights from one list, in the order in which its layers ask for them."""

    def __init__(self, values: Tensor) -> None:
        self.values, self.used = values, 0

    def next(self, *shape: int) -> Tensor:
        self.used += math.prod(shape)
        return self.values[self.used - math.prod(shape) : self.used].view(shape)


def linear(x: Tensor, outputs: int, weights: Weights) -> Tensor:
    return F.linear(x, weights.next(outputs, x.shape[-1]), weights.next(outputs))


def resnet18(images: Tensor, values: Tensor) -> Tensor:
    weights = Weights(values)

    def conv(x: Tensor, outputs: int, kernel: int, stride: int) -> Tensor:
        return F.conv2d(
            x, weights.next(outputs, x.shape[1], kernel, kernel), weights.next(outputs), stride, kernel // 2
        )

    x = F.max_pool2d(conv(images, 64, 7, 2).relu(), 3, 2, 1)
    for channels in (64, 64, 128, 128, 256, 256, 512, 512):
        widens = channels != x.shape[1]
        y = conv(conv(x, channels, 3, 2 if widens else 1).relu(), channels, 3, 1)
        x = (y + (conv(x, channels, 1, 2) if widens else x)).relu()
    return linear(x.mean((2, 3)), 1000, weights)


def vit_b16(images: Tensor, values: Tensor) -> Tensor:
    width, weights = 768, Weights(values)

    def norm(x: Tensor) -> Tensor:
        return F.layer_norm(x, (width,), weights.next(width), weights.next(width))

    patches = F.conv2d(images, weights.next(width, 3, 16, 16), stride=16).flatten(2).mT
    x = torch.cat([weights.next(1, 1, width).expand(len(images), 1, width), patches], 1)
    x = x + weights.next(x.shape[1], width)
    for _ in range(12):
        heads = linear(norm(x), 3 * width, weights).unflatten(2, (3, 12, 64)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(heads[0], heads[1], heads[2])
        x = x + linear(attended.transpose(1, 2).flatten(2), width, weights)
        x = x + linear(F.gelu(linear(norm(x), 4 * width, weights)), width, weights)
    return linear(norm(x[:, 0]), 1000, weights)


def inputs(weights: int) -> Callable[[int], tuple[Tensor, ...]]:
    return lambda batch: (randn(batch, 3, 224, 224), randn(weights) / 40)


MODELS = [
    Workload("resnet18", 4, inputs(11_700_000), resnet18, channels_last=True),
    Workload("vit_b16", 1, inputs(86_600_000), vit_b16),
]
