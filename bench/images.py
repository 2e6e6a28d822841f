"""Operations on a 1080p picture of bytes, beside OpenCV. A result that is rounded may differ from OpenCV's by one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
from cases import Case
from library import Library
from torch import Tensor

HEIGHT, WIDTH = 1080, 1920


def picture(*channels: int) -> Tensor:
    return torch.randint(256, (HEIGHT, WIDTH, *channels), dtype=torch.uint8)


def into(function: Callable[..., Any], *arguments: object, **options: object) -> Callable[[], Any]:
    """A call of OpenCV that writes into an existing array, as pleat's does."""
    arrays = [each.numpy() if isinstance(each, Tensor) else each for each in arguments]
    return partial(function, *arrays, dst=function(*arrays, **options), **options)


def case(name: str, inputs: tuple[Tensor, ...], peer: Callable[[], Any], size: int = 0, tolerance: float = 1) -> Case:
    return Case(name, f"of {size} x {size}" if size else "", inputs, {"OpenCV": peer}, tolerance=tolerance)


def gaussian(size: int) -> Tensor:
    return torch.tensor(cv2.getGaussianKernel(size, size / 5)[:, 0], dtype=torch.float32)


def filters(grey: Tensor, colour: Tensor) -> Iterator[Case]:
    for size in (5, 15):
        window = gaussian(size)
        yield case("gauss", (window, colour), into(cv2.GaussianBlur, colour, (size, size), size / 5), size, tolerance=2)
        for name in ("box", "box_integer"):
            yield case(name, (window, colour), into(cv2.blur, colour, (size, size)), size)
    binomial = torch.tensor([1, 4, 6, 4, 1], dtype=torch.int32)
    yield case("gauss_integer", (binomial, colour), into(cv2.GaussianBlur, colour, (5, 5), 0), 5, tolerance=0)
    blur = into(cv2.GaussianBlur, colour, (5, 5), 1)
    mix = into(cv2.addWeighted, colour, 1.5, blur(), -0.5, 0)
    yield case("unsharp", (gaussian(5), colour), lambda: (blur(), mix())[1], tolerance=2)

    for size in (3, 15):
        square, disk = (cv2.getStructuringElement(shape, (size, size)) for shape in (cv2.MORPH_RECT, cv2.MORPH_ELLIPSE))
        yield case("erode", (torch.empty(size), colour), into(cv2.erode, colour, square), size, tolerance=0)
        yield case("dilate", (torch.empty(size), grey), into(cv2.dilate, grey, square), size, tolerance=0)
        yield case("dilate_disk", (torch.tensor(disk).bool(), grey), into(cv2.dilate, grey, disk), size, tolerance=0)

    across, down = into(cv2.Sobel, grey, cv2.CV_32F, 1, 0), into(cv2.Sobel, grey, cv2.CV_32F, 0, 1)
    lengths = np.empty((HEIGHT, WIDTH), np.float32)
    taps = torch.tensor([[1.0, 2, 1], [-1, 0, 1]])
    yield case("sobel", (*taps, grey), lambda: cv2.magnitude(across(), down(), lengths), tolerance=1e-3)
    yield case("pyramid_down", (binomial / 16, colour), into(cv2.pyrDown, colour))
    for name in ("halve", "halve_integer"):
        yield case(name, (colour,), into(cv2.resize, colour, (WIDTH // 2, HEIGHT // 2), interpolation=cv2.INTER_AREA))
    demosaic = case("demosaic", (grey,), into(cv2.cvtColor, grey, cv2.COLOR_BayerBG2RGB))
    yield replace(demosaic, compared=(slice(1, -1),) * 2)


def to_planes(colour: Tensor) -> Callable[[], Any]:
    channels, planes = cv2.split(colour.numpy()), np.empty((3, HEIGHT, WIDTH), np.float32)

    def convert() -> object:
        for channel, plane in zip(cv2.split(colour.numpy(), channels), planes, strict=True):
            cv2.addWeighted(channel, 1 / 255, channel, 0, 0, plane, cv2.CV_32F)
        return planes

    return convert


def pixels(grey: Tensor, colour: Tensor) -> Iterator[Case]:
    luma, matrix = torch.tensor([0.299, 0.587, 0.114]), torch.rand(3, 3) / 2
    yield case("grey", (luma, colour), into(cv2.cvtColor, colour, cv2.COLOR_RGB2GRAY))
    yield case("grey_integer", (colour,), into(cv2.cvtColor, colour, cv2.COLOR_RGB2GRAY))
    yield case("swap_channels", (colour,), into(cv2.cvtColor, colour, cv2.COLOR_RGB2BGR), tolerance=0)
    spread = into(cv2.cvtColor, grey, cv2.COLOR_GRAY2RGB)
    yield case("grey_to_colour", (grey,), spread, tolerance=0)
    yield case("mirror", (colour,), into(cv2.flip, colour, 1), tolerance=0)
    yield case("transpose", (colour,), into(cv2.transpose, colour), tolerance=0)
    yield case("white_balance", (luma, colour), into(cv2.transform, colour, luma.diag()))
    yield case("colour_matrix", (matrix, colour), into(cv2.transform, colour, matrix))
    yield case("to_planes", (colour,), to_planes(colour), tolerance=1e-6)
    table = torch.randperm(256).byte()
    yield case("look_up", (table, colour), into(cv2.LUT, colour, table), tolerance=0)
    low, high = torch.tensor([[50, 60, 70], [150, 160, 170]], dtype=torch.uint8)
    yield case("in_range", (low, high, colour), into(cv2.inRange, colour, low, high), tolerance=0)
    bright = into(cv2.compare, grey, 128.0, cv2.CMP_GT)
    yield case("mask", (grey, colour), lambda: cv2.copyTo(colour.numpy(), bright()), tolerance=0)
    fade = into(cv2.multiply, colour, spread(), scale=1 / 255)
    yield case("fade", (grey, colour), lambda: (spread(), fade())[1])
    yield case("divide", (colour,), into(cv2.convertScaleAbs, colour, alpha=0.1, beta=-0.45), tolerance=0)
    yield case("channel_mean", (colour,), lambda: np.float32(cv2.mean(colour.numpy())[:3]), tolerance=1e-3)
    yield case("sum", (colour,), lambda: np.int64(cv2.sumElems(colour.flatten(1).numpy())[:1]), tolerance=0)
    count = partial(cv2.calcHist, [grey.numpy()], [0], None, [256], [0, 256])
    yield replace(case("histogram", (grey,), lambda: count().ravel(), tolerance=0), dtype=torch.int64)


def resampling(colour: Tensor) -> Iterator[Case]:
    yield case("resize_down", (colour,), into(cv2.resize, colour, (1280, 720)))
    yield case("resize_up", (colour,), into(cv2.resize, colour, (3840, 2160)))
    nearest = into(cv2.resize, colour, (3840, 2160), interpolation=cv2.INTER_NEAREST)
    yield case("resize_nearest", (colour,), nearest, tolerance=0)
    turn = torch.tensor([[[0.95, 0.1, 0], [-0.1, 0.95, 0]]])
    grid = torch.nn.functional.affine_grid(turn, [1, 1, HEIGHT, WIDTH], align_corners=False)
    x, y = (((grid[0, ..., axis] + 1) * extent - 1) / 2 for axis, extent in enumerate((WIDTH, HEIGHT)))
    yield case("remap", (grid, colour), into(cv2.remap, colour, x, y, cv2.INTER_LINEAR))


def cases(_: Library) -> Iterator[Case]:
    grey, colour = picture(), picture(3)
    yield from filters(grey, colour)
    yield from pixels(grey, colour)
    yield from resampling(colour)
