"""Rolling statistics, median filters and recurrences, beside the libraries that are known for each."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import bottleneck
import cv2
import numpy as np
import polars
import torch
from cases import Case
from library import Library
from scipy import ndimage, signal
from torch import Tensor
from torch_forms import both_passes

LENGTH = 1_000_000


def walk(*shape: int) -> Tensor:
    return 1000 + torch.randn(shape, dtype=torch.float64).cumsum(0)


def run_up(series: Tensor, window: int) -> Tensor:
    rows = series.unfold(0, window, 1).split(20_000)
    return torch.cat([(each - each.cummin(1).values).amax(1) for each in rows])


def rolling_moments(window: int) -> Iterator[Case]:
    x, y, panel = walk(LENGTH), walk(LENGTH), walk(2500, 400)
    gappy = x.masked_fill(torch.rand(LENGTH) < 0.01, torch.nan)
    frame = polars.DataFrame({"x": x.numpy(), "y": y.numpy()})
    nulls = polars.Series(gappy.numpy(), nan_to_null=True)

    def case(name: str, inputs: tuple[Tensor, ...], **peers: Callable[[], Any]) -> Case:
        return Case(name, f"of {window}", (torch.empty(window), *inputs), peers, window - 1)

    argmax = case("argmax", (x,), bottleneck=lambda: window - 1 - bottleneck.move_argmax(x.numpy(), window))
    yield replace(argmax, dtype=torch.int64)
    yield case(
        "nanmean",
        (gappy,),
        bottleneck=partial(bottleneck.move_mean, gappy.numpy(), window, 2),
        polars=partial(nulls.rolling_mean, window, min_samples=2),
    )
    yield case(
        "nanstd",
        (gappy,),
        polars=partial(nulls.rolling_std, window, min_samples=2),
        bottleneck=partial(bottleneck.move_std, gappy.numpy(), window, 2, ddof=1),
    )
    yield case("panel_nanstd", (panel,), bottleneck=partial(bottleneck.move_std, panel.numpy(), window, 2, 0, 1))
    correlation = polars.rolling_corr("x", "y", window_size=window)
    yield case("correlation", (x, y), polars=lambda: frame.select(correlation).to_series())
    yield Case("run_up", f"of {window}", (torch.empty(window), x), {}, expected=partial(run_up, x, window))


def rolling_ranks(window: int) -> Iterator[Case]:
    x = walk(LENGTH)
    column = polars.Series(x.numpy())
    medians = {
        "bottleneck": partial(bottleneck.move_median, x.numpy(), window),
        "polars": partial(column.rolling_median, window),
    }
    yield Case("median", f"of {window}", (torch.empty(window), x), medians, window - 1)
    quantiles = {"polars": partial(column.rolling_quantile, 0.9, "linear", window)}
    yield Case("quantile", f"of {window}", (torch.empty(window), x), quantiles, window - 1)


def median_filters(size: int) -> Iterator[Case]:
    for name, image in (
        ("median_uint8", torch.randint(256, (1080, 1920, 1), dtype=torch.uint8)),
        ("median_uint8", torch.randint(256, (1080, 1920, 3), dtype=torch.uint8)),
        ("median_float", torch.rand(1080, 1920, 1) if size <= 5 else torch.rand(270, 480, 1)),
    ):
        peers = {"OpenCV": partial(cv2.medianBlur, image.numpy(), size, image.clone().numpy())}
        if size > 5 and image.is_floating_point():  # OpenCV has no such filter.
            peers = {"SciPy": partial(ndimage.median_filter, image.numpy(), (size, size, 1), mode="nearest")}
        yield Case(name, f"of {size} x {size} on {list(image.shape)}", (torch.empty(size), image), peers)


def state_space(u: Tensor, step: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    state, results = u.new_zeros(len(u), *a.shape), []
    for steps, drive, into, out in zip(*(each.unbind(1) for each in (step, step * u, b, c)), strict=True):
        state = torch.addcmul(drive[..., None] * into[:, None], (steps[..., None] * a).exp(), state)
        results.append((state @ out[..., None])[..., 0])
    return torch.stack(results, 1)


def recurrences() -> Iterator[Case]:
    b, a = signal.butter(2, 0.1)
    for x in (torch.randn(LENGTH, 1, dtype=torch.float64), torch.randn(2500, 400, dtype=torch.float64)):
        x[0] = 0  # Then it does not matter how an average begins.
        detail, frame = f"on {list(x.shape)}", polars.DataFrame(x.numpy())
        averages = {
            "SciPy": partial(signal.lfilter, [0.1], [1, -0.9], x.numpy(), 0),
            "polars": partial(frame.select, polars.all().ewm_mean(alpha=0.1, adjust=False)),
        }
        yield Case("ewma", detail, (x,), averages)
        filters = {"SciPy": partial(signal.lfilter, b, a, x.numpy(), 0)}
        yield Case("biquad", detail, (torch.tensor(b), torch.tensor(a), x), filters)

    image, sums = torch.randint(256, (1080, 1920), dtype=torch.uint8), np.empty((1081, 1921), np.int32)
    yield Case("integral", "on [1080, 1920]", (image,), {"OpenCV": lambda: cv2.integral(image.numpy(), sums)[1:, 1:]})

    u, upstream = torch.randn(2, 2, 1024, 512)
    layer = (u, torch.rand_like(u) / 10, -torch.arange(1.0, 17).repeat(512, 1), *torch.randn(2, 2, 1024, 16))
    detail = "on [2, 1024, 512, 16]"
    yield Case("state_space", detail, layer, {"PyTorch": partial(state_space, *layer)})
    training = partial(both_passes, state_space, *layer, upstream)
    yield Case("state_space_training", detail, (*layer, upstream), {"PyTorch": training})


def cases(_: Library) -> Iterator[Case]:
    for window in (50, 1000):
        yield from rolling_moments(window)
    for window in (21, 251, 1001):
        yield from rolling_ranks(window)
    for size in (3, 5, 15):
        yield from median_filters(size)
    yield from recurrences()
