"""A bilateral filter whose weights can be learned. Importing this defines `torch.ops.bilateral.filter`."""

import importlib

import torch

importlib.import_module("bilateral._native")


class Bilateral(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, size: int) -> None:
        super().__init__()
        self.closeness = torch.nn.Parameter(torch.zeros(size, size))
        self.log_sharpness = torch.nn.Parameter(torch.zeros(()))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        filtered: torch.Tensor = torch.ops.bilateral.filter(images, self.closeness, self.log_sharpness.exp())
        return filtered
