"""Eleven of the workloads in Halide, scheduled by hand for their sizes. Unlike pleat's, their maxima drop NaN.

Halide counts axes from the innermost. Each function takes the vector width and one of its schedule's variants.
"""

from collections.abc import Callable, Sequence
from functools import partial

import halide as hl
from halide import Buffer, Expr, Func
from measure import Call
from torch import Tensor

x, y, p, c, n, i, j, t = (hl.Var(name) for name in "xypcnijt")
xo, xi, yo, yi, co, ci = (hl.Var(name) for name in ("xo", "xi", "yo", "yi", "co", "ci"))


def tree(terms: Sequence[Expr]) -> Expr:
    half = len(terms) // 2
    return tree(terms[:half]) + tree(terms[half:]) if half else terms[0]


def square(e: Expr) -> Expr:
    return e * e


def funcs(count: int) -> list[Func]:
    return [Func() for _ in range(count)]


def padded(source: Buffer, border: int, mode: str, lanes: int) -> Func:
    """A dense copy of the interior, and then the few columns of the border."""
    size = source.width()
    rest = (y, p, n)[: source.dimensions() - 1]

    def at(column: Expr) -> Expr:
        def inside(e: Expr) -> Expr:
            return hl.clamp(hl.min(hl.max(e, -e), 2 * size - 2 - e) if mode == "reflect" else e, 0, size - 1)

        return source[(column if column is interior else inside(column), inside(y), *rest[1:])]

    result = Func()
    edge = hl.RDom([(0, border)])
    result[(x, *rest)] = hl.undef(hl.Float(32))
    columns = hl.RDom([(0, size)])
    interior = columns.x
    zeros = mode == "zeros"
    result[(interior, *rest)] = hl.select((y >= 0) & (y < size), at(interior), 0.0) if zeros else at(interior)
    result.update(0).vectorize(columns.x, lanes)
    for update, column in enumerate((-1 - edge.x, size + edge.x), 1):
        result[(column, *rest)] = hl.f32(0) if zeros else at(column)
        result.update(update).unroll(edge.x)
    return result


def max_pool(image: Buffer, lanes: int, rows: int) -> Func:
    def column(at: Expr) -> Expr:
        return hl.max(image[at, hl.max(2 * y - 1, 0), p], image[at, 2 * y, p], image[at, 2 * y + 1, p])

    down, out = funcs(2)
    r = hl.RDom([(0, 112)])
    down[x, y, p] = hl.undef(hl.Float(32))
    down[r.x, y, p] = column(r.x)
    down[-1, y, p] = column(0)
    out[x, y, p] = hl.max(down[2 * x - 1, y, p], down[2 * x, y, p], down[2 * x + 1, y, p])
    out.split(y, yo, yi, rows).vectorize(x, lanes).parallel(p, 8)
    down.compute_at(out, yo).update(0).vectorize(r.x, lanes)
    down.update(1).unscheduled()
    return out


def avg_pool(image: Buffer, lanes: int, staged: int) -> Func:
    down, out = funcs(2)
    down[x, y, p] = image[x, 2 * y, p] + image[x, 2 * y + 1, p]
    out[x, y, p] = (down[2 * x, y, p] + down[2 * x + 1, y, p]) * 0.25
    out.vectorize(x, lanes).parallel(p, 8)
    if staged:
        down.compute_at(out, x).vectorize(x)
    return out


def patchify(image: Buffer, mean: Buffer, deviation: Buffer, lanes: int, staged: int) -> Func:
    scale, row, planar, out = funcs(4)
    scale[c] = 1.0 / deviation[c]
    row[x, y] = image[x, y]
    planar[x, y, c] = row[3 * x + c, y]
    out[x, y, c, i, j] = (hl.f32(planar[16 * i + x, 16 * j + y, c]) / 255.0 - mean[c]) * scale[c]
    scale.compute_root()
    out.vectorize(x, lanes).parallel(j, 7)
    if staged:
        planar.compute_at(out, i).bound(c, 0, 3).reorder(x, c, y).vectorize(x, 16).unroll(c)
        row.compute_at(planar, y).vectorize(x, 16).unroll(x)
    else:
        out.reorder(x, c, y).unroll(c)
    return out


def block_match(image: Buffer, target: Buffer, lanes: int, width: int) -> Func:
    score, lane, best, out = funcs(4)
    r = hl.RDom([(0, 5), (0, 5), (0, 3)])
    block = hl.RDom([(0, -(-1020 // width)), (0, 10)])
    final = hl.RDom([(0, width), (0, 102)])
    score[x, y] = 0.0
    score[x, y] += square(image[x + r.x, y + r.y, r.z] - target[r.x, r.y, r.z])
    column, row = hl.min(block.x * width, 1020 - width) + x, y * 10 + block.y
    lane[x, y] = (hl.f32(1e30), 0)
    lower = score[column, row] < lane[x, y][0]
    lane[x, y] = (
        hl.select(lower, score[column, row], lane[x, y][0]),
        hl.select(lower, row * 1020 + column, lane[x, y][1]),
    )
    best[()] = (hl.f32(1e30), 0)
    value, index = lane[final.x, final.y][0], lane[final.x, final.y][1]
    wins = (value < best[()][0]) | ((value == best[()][0]) & (index < best[()][1]))
    best[()] = (hl.select(wins, value, best[()][0]), hl.select(wins, index, best[()][1]))
    out[x] = hl.i64(best[()][1])
    best.compute_root()
    lane.compute_root().bound(x, 0, width).vectorize(x, lanes)
    lane.update().reorder(x, block.x, block.y, y).vectorize(x, lanes).unroll(x).parallel(y)
    score.compute_at(lane, block.x).vectorize(x, lanes).unroll(x)
    score.update().split(x, xo, xi, lanes).reorder(xi, xo, r.x, r.y, r.z).vectorize(xi).unroll(xo)
    return out


def rolling_zscore(series: Buffer, lanes: int, run: int) -> Func:
    part, out = funcs(2)
    own = tree([series[x + k] for k in range(6)]) / 6
    part[x] = (own, tree([square(series[x + k] - own) for k in range(6)]))
    parts = [part[x + 6 * k] for k in range(10)]
    mean = tree([each[0] for each in parts]) / 10
    spread = tree([each[1] for each in parts]) + 6 * tree([square(each[0] - mean) for each in parts])
    out[x] = (series[x + 59] - mean) / hl.sqrt(spread / 59)
    out.split(x, xo, x, 1024).vectorize(x, lanes).parallel(xo, 16, hl.TailStrategy.GuardWithIf).split(x, x, i, run)
    part.compute_at(out, x).vectorize(x, lanes)
    return out


def local_norm(image: Buffer, lanes: int, rows_first: int) -> Func:
    wide = padded(image, 3, "reflect", lanes)
    part, out = funcs(2)
    taps = [wide[x, y + k, p] if rows_first else wide[x + k, y, p] for k in range(-3, 4)]
    own = tree(taps) / 7
    part[x, y, p] = (own, tree([square(tap - own) for tap in taps]))
    parts = [part[x + k, y, p] if rows_first else part[x, y + k, p] for k in range(-3, 4)]
    mean = tree([each[0] for each in parts]) / 7
    variance = tree([each[1] for each in parts]) / 49 + tree([square(each[0] - mean) for each in parts]) / 7
    out[x, y, p] = (image[x, y, p] - mean) / hl.sqrt(variance + hl.f32(1e-5))
    out.split(y, yo, yi, 64).fuse(yo, p, t).parallel(t).vectorize(x, lanes)
    wide.compute_at(out, t).align_storage(x, lanes)
    part.compute_at(out, yi if rows_first else t).vectorize(x, lanes)
    return out


def overlap_add(image: Buffer, lanes: int, rows: int) -> Func:
    down, block, mean, edged, spread, out = funcs(6)
    down[x, y, p] = tree([image[x, 4 * y + k, p] for k in range(4)])
    block[x, y, p] = tree([down[4 * x + k, y, p] for k in range(4)])
    row = hl.clamp(y, 0, 126)
    mean[x, y, p] = tree([block[x + k % 2, row + k // 2, p] for k in range(4)]) / 64
    edged[x, y, p] = mean[hl.clamp(hl.likely(x), 0, 126), y, p]
    spread[x, y, p] = edged[x / 4, y, p]
    means = [spread[x - k % 2 * 4, y / 4 - k // 2, p] for k in range(4)]
    out[x, y, p] = tree([each + hl.clamp(image[x, y, p] - each, -0.5, 0.5) for each in means]) * 0.25
    out.split(y, yo, yi, rows).fuse(yo, p, t).parallel(t).vectorize(x, lanes)
    block.compute_at(out, t).vectorize(x, lanes)
    down.compute_at(block, y).vectorize(x, lanes)
    for stage in (mean, edged):
        stage.compute_at(spread, y).vectorize(x, lanes)
    spread.compute_at(out, t).align_bounds(x, 4).split(x, x, xi, 4).unroll(xi).vectorize(x, lanes)
    return out


def depthwise(image: Buffer, weight: Buffer, bias: Buffer, lanes: int, rows: int) -> Func:
    wide = padded(image, 1, "zeros", lanes)
    out = Func()
    terms = (wide[x + k % 3 - 1, y + k // 3 - 1, p] * weight[k, p % 64] for k in range(9))
    out[x, y, p] = hl.max(sum(terms, bias[p % 64]), 0.0)
    out.split(y, yo, y, rows).split(y, y, yi, 2).split(x, x, xi, lanes).reorder(xi, yi, x, y, yo)
    out.vectorize(xi).unroll(yi).parallel(p, 4)
    wide.compute_at(out, yo)
    return out


def bilateral(image: Buffer, spatial: Buffer, lanes: int, vectors: int) -> Func:
    wide = padded(image, 2, "edge", lanes)
    sums, out = funcs(2)
    r = hl.RDom([(0, 5), (0, 5)])
    tap = wide[x + r.x - 2, y + r.y - 2, p]
    weight = spatial[r.x, r.y] * hl.exp(-8.0 * square(tap - wide[x, y, p]))
    sums[x, y, p] = (0.0, 0.0)
    sums[x, y, p] = (sums[x, y, p][0] + weight * tap, sums[x, y, p][1] + weight)
    out[x, y, p] = sums[x, y, p][0] / sums[x, y, p][1]
    out.split(y, yo, yi, 16).parallel(yo).vectorize(x, vectors * lanes)
    wide.compute_at(out, yo)
    sums.compute_at(out, x).vectorize(x).update().vectorize(x)
    if vectors == 1:
        sums.update().unroll(r.x)
    return out


def local_attention(q: Buffer, k: Buffer, v: Buffer, lanes: int, rows: int) -> Func:
    keys, values = (padded(each, 3, "zeros", lanes) for each in (k, v))
    dot, score, top, weight, total, scale, mixed, out = funcs(8)
    channel, r = hl.RDom([(0, 32)]), hl.RDom([(0, 7), (0, 7)])
    dot[x, i, j, y, n] = 0.0
    dot[x, i, j, y, n] += q[x, y, channel.x, n] * keys[x + i - 3, y + j - 3, channel.x, n]
    score[x, i, j, y, n] = dot[x, i, j, y, n] * hl.f32(32**-0.5)
    top[x, y, n] = hl.f32(-3e38)
    top[x, y, n] = hl.max(top[x, y, n], score[x, r.x, r.y, y, n])
    weight[x, i, j, y, n] = hl.exp(score[x, i, j, y, n] - top[x, y, n])
    total[x, y, n] = 0.0
    total[x, y, n] += weight[x, r.x, r.y, y, n]
    mixed[x, y, c, n] = 0.0
    mixed[x, y, c, n] += weight[x, r.x, r.y, y, n] * values[x + r.x - 3, y + r.y - 3, c, n]
    scale[x, y, n] = 1.0 / total[x, y, n]
    out[x, y, c, n] = mixed[x, y, c, n] * scale[x, y, n]
    out.split(y, yo, yi, rows).split(x, xo, xi, lanes).split(c, co, ci, 8).reorder(xi, ci, co, xo, yi, yo, n)
    out.fuse(yo, n, t).parallel(t).vectorize(xi).unroll(ci)
    for stage in (keys, values):
        stage.compute_at(out, t)
    for stage in (score, top, weight, total, scale):
        stage.compute_at(out, xo).vectorize(x)
    for stage in (top, total):
        stage.update().vectorize(x)
    score.unroll(i)
    dot.compute_at(score, j).vectorize(x).unroll(i).update().reorder(x, i, channel.x).vectorize(x).unroll(i)
    mixed.compute_at(out, co).vectorize(x).unroll(c).update().reorder(x, c, r.x, r.y).vectorize(x).unroll(c)
    return out


def masked_softmax(scores: Buffer, mask: Buffer, lanes: int, vectors: int) -> Func:
    width = vectors * lanes
    score, lane_top, top, weight, lane_total, total, scale, out = funcs(8)
    r, lane = hl.RDom([(0, 1024 // width)]), hl.RDom([(0, width)])
    score[x, y] = hl.select(mask[x, y % 1024], hl.f32(-1e30), scores[x, y] * 0.125)
    lane_top[x, y] = hl.f32(-3e38)
    lane_top[x, y] = hl.max(lane_top[x, y], score[r.x * width + x, y])
    top[y] = hl.f32(-3e38)
    top[y] = hl.max(top[y], lane_top[lane.x, y])
    weight[x, y] = hl.exp(hl.max(score[x, y] - top[y], -1000.0))
    lane_total[x, y] = 0.0
    lane_total[x, y] += weight[r.x * width + x, y]
    total[y] = 0.0
    total[y] += lane_total[lane.x, y]
    scale[y] = 1.0 / total[y]
    out[x, y] = weight[x, y] * scale[y]
    out.split(y, yo, yi, 64).parallel(yo).vectorize(x, width)
    for stage in (score, weight, lane_top, lane_total):
        stage.compute_at(out, yi).vectorize(x, width)
    for stage in (lane_top, lane_total):
        stage.update().vectorize(x, width)
    for stage in (top, total, scale):
        stage.compute_at(out, yi)
    for stage in (top, total):
        stage.update().atomic().vectorize(lane.x)
    return out


# For each: its variants, and the shapes under which it sees the inputs and the output.
Shape = tuple[int, ...]
LARGE, SMALL, PHOTO, HEADS = (-1, 112, 112), (-1, 56, 56), (-1, 512, 512), (-1, 32, 56, 56)
PIPELINES: dict[Callable[..., Func], tuple[Sequence[int], Sequence[Shape]]] = {
    max_pool: ((4, 56), (LARGE, SMALL)),
    avg_pool: ((0, 1), (LARGE, SMALL)),
    patchify: ((0, 1), ((-1, 672), (3,), (3,), (-1, 14, 3, 16, 16))),
    block_match: ((32, 64), ((3, 1024, 1024), (3, 5, 5), (1,))),
    rolling_zscore: ((64,), ((-1,), (-1,))),
    local_norm: ((0, 1), (PHOTO, PHOTO)),
    overlap_add: ((64,), (PHOTO, PHOTO)),
    depthwise: ((16, 112), (LARGE, (64, 9), (64,), LARGE)),
    bilateral: ((1, 2), ((1, 1024, 1024), (5, 5), (1, 1024, 1024))),
    local_attention: ((14, 28), (HEADS,) * 4),
    masked_softmax: ((2, 4), ((-1, 1024), (1024, 1024), (-1, 1024))),
}


def compiled(build: Callable[..., Func], result: Buffer, output: Tensor, *variant: int) -> Call:
    """A call that fills `result`, which is a view of `output`."""
    target = hl.get_host_target().with_feature(hl.TargetFeature.NoAsserts).with_feature(hl.TargetFeature.NoBoundsQuery)
    out = build(target.natural_vector_size(hl.Float(32)), *variant)
    for axis, var in enumerate(out.args()):
        extent = result.dim(axis).extent()
        out.bound(var, 0, extent)
        out.output_buffer().dim(axis).set_bounds(0, extent).set_stride(result.dim(axis).stride())
    run = partial(out.compile_to_callable([], target), result)
    return lambda: (run(), output)[1]


def forms(name: str, inputs: Sequence[Tensor], output: Tensor) -> dict[str, Call]:
    """Each variant, at this machine's vector width."""
    build = next((each for each in PIPELINES if each.__name__ == name), None)
    if build is None:
        return {}
    variants, shapes = PIPELINES[build]
    *sources, result = (Buffer(each.view(shape).numpy()) for each, shape in zip((*inputs, output), shapes, strict=True))
    return {str(variant): compiled(partial(build, *sources), result, output, variant) for variant in variants}
