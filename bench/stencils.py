"""Stencils and simulations, beside plain OpenMP loops, and beside Halide on the work of three of its own examples."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import halide as hl
import torch
from cases import Case
from halide import Buffer, Func
from halide_forms import compiled, funcs, t, tree, x, xi, xo, y, yi, yo
from library import Library
from torch import Tensor


def blur(image: Buffer, lanes: int) -> Func:
    across, out = funcs(2)
    across[x, y] = (image[x, y] + image[x + 1, y] + image[x + 2, y]) / 3
    out[x, y] = (across[x, y] + across[x, y + 1] + across[x, y + 2]) / 3
    out.split(y, yo, yi, 32).parallel(yo).vectorize(x, 2 * lanes)
    across.store_at(out, yo).compute_at(out, yi).vectorize(x, 2 * lanes)
    return out


def stencil_chain(weights: Tensor, image: Buffer, lanes: int) -> Func:
    """The weights are constants here. Eight rounds at a time slide down a tile."""
    stages = funcs(32)
    for source, stage in zip([image, *stages], stages, strict=False):
        stage[x, y] = tree([source[x + k % 5, y + k // 5] * int(each) for k, each in enumerate(weights.flatten())])
    for first in range(0, 32, 8):
        *inner, last = stages[first : first + 8]
        last.compute_root().tile(x, y, xo, yo, xi, yi, 640, 384).fuse(xo, yo, t).parallel(t).vectorize(xi, 2 * lanes)
        for stage in inner:
            stage.store_at(last, t).compute_at(last, yi).vectorize(x, 2 * lanes)
    return stages[-1]


def harris(rgb: Buffer, lanes: int) -> Func:
    grey, across, down, out = funcs(4)
    grey[x, y] = tree([hl.f32(share) * rgb[x, y, channel] for channel, share in enumerate((0.299, 0.587, 0.114))])
    taps = tuple(enumerate(hl.f32(each / 12) for each in (1, 2, 1)))
    across[x, y] = tree([(grey[x + 2, y + k] - grey[x, y + k]) * weight for k, weight in taps])
    down[x, y] = tree([(grey[x + k, y + 2] - grey[x + k, y]) * weight for k, weight in taps])
    xx, xy, yy = (
        tree([a[x + k % 3, y + k // 3] * b[x + k % 3, y + k // 3] for k in range(9)])
        for a, b in ((across, across), (across, down), (down, down))
    )
    out[x, y] = xx * yy - xy * xy - hl.f32(0.04) * (xx + yy) * (xx + yy)
    out.split(y, yo, yi, 32).parallel(yo).vectorize(x, lanes)
    for stage in (grey, across, down):
        stage.store_at(out, yo).compute_at(out, yi).vectorize(x, lanes)
    across.compute_with(down, x)
    return out


def beside_halide() -> Iterator[Case]:
    def peer(build: Callable[..., Func], image: Tensor, border: int) -> dict[str, Callable[[], object]]:
        output = image.new_empty([extent - border for extent in image.shape[-2:]])
        return {"Halide": compiled(partial(build, Buffer(image.numpy())), Buffer(output.numpy()), output)}

    depths = torch.randint(4096, (1922, 2562)).to(torch.uint16)
    for name in ("blur_by_slices", "blur_by_windows"):
        yield Case(name, "on [1920, 2560]", (depths,), peer(blur, depths, 2), tolerance=0)
    image = torch.randint(65536, (1536 + 128, 2560 + 128)).to(torch.uint16)
    weights = torch.outer(torch.arange(1, 6), torch.arange(1, 6)).to(torch.uint16)
    chain = peer(partial(stencil_chain, weights), image, 128)
    yield Case("stencil_chain", "on [1536, 2560]", (weights, image), chain, tolerance=0)
    rgb = torch.rand(3, 1540, 2564)
    yield Case("harris", "on [1536, 2560]", (rgb,), peer(harris, rgb, 4), tolerance=1e-5)


def beside_loops(library: Library) -> Iterator[Case]:
    def case(name: str, loop: str, inputs: tuple[Tensor, ...], shape: Sequence[int]) -> Case:
        output = inputs[-1].new_empty(shape)
        call = library.bind("loops", loop, (*inputs, output))
        return Case(name, f"on {list(shape)}", inputs, {"loop": lambda: (call(), output)[1]})

    for size, steps in ((256, 200), (4096, 10)):
        for name in ("heat", "heat_in_place"):
            yield case(name, "heat", (torch.empty(steps), torch.rand(size, size)), (size, size))
    yield case("laplacian", "laplacian", (torch.rand(256, 256, 256, dtype=torch.float64),), (254, 254, 254))
    for name in ("life_by_windows", "life_by_rolls"):
        yield case(name, "life", (torch.randint(2, (2048, 2048), dtype=torch.uint8),), (2048, 2048))
    yield case("accelerations", "accelerations", (torch.randn(4096, 3), torch.rand(4096) / 100), (4096, 3))
    yield case("disparities", "disparities", tuple(torch.randint(256, (2, 720, 1280), dtype=torch.uint8)), (712, 1209))


def cases(library: Library) -> Iterator[Case]:
    yield from beside_loops(library)
    yield from beside_halide()
