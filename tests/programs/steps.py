"""The steps of random programs. Each draws its arguments for an operand, and spells itself in C++ and in Python.

A spelling has `$` for the operand. Now and then an axis, an extent or an index is out of range on purpose.
"""

import math
from dataclasses import dataclass

import torch

TYPES = {
    torch.float32: "float",
    torch.float64: "double",
    torch.int8: "int8_t",
    torch.uint8: "uint8_t",
    torch.int32: "int32_t",
    torch.int64: "int64_t",
    torch.bool: "bool",
}


@dataclass
class Step:
    cpp: str
    python: str = ""  # if it differs
    rounds: bool = False  # two right results may differ in their last bits
    jumps: bool = False  # a rounding in the operand can change the result or its gradient by a lot


STEPS = []


def step(ranks=range(1, 6), floating=False, numeric=False):
    """Adds a step for operands of these ranks. What the types would refuse at compile time is never drawn."""

    def add(function):
        def accepts(t):
            return (
                t.dim() in ranks and (t.is_floating_point() or not floating) and (t.dtype != torch.bool or not numeric)
            )

        STEPS.append((accepts, function))

    return add


def listed(values):
    return ", ".join(map(str, values))


def spelled(flag):
    return str(flag).lower()


@step()
def unfold(g, t):
    axis = g.axis(t)
    return Step(f"$.unfold({axis}, {g.up_to(g.extent(t, axis), 1)}, {g.randint(1, 3)})")


@step(range(2, 6), floating=True)
def fold(g, t):
    axis, stride = g.randrange(t.dim() - 1), g.randint(1, 3)
    length = (t.size(axis) - 1) * stride + t.size(-1) + g.randrange(stride)
    shape = [*t.shape[:axis], length, *t.shape[axis + 1 : -1]]
    if t.numel() == 0:
        return None
    return Step(
        f"$.fold({axis}, {length}, {stride})",
        f"torch.ops.aten.unfold_backward($, {shape}, {axis}, {t.size(-1)}, {stride})",
    )


@step()
def permute(g, t):
    a, b = g.axis(t), g.axis(t)
    order = listed(g.sample(range(t.dim()), t.dim()))
    return Step(g.choice([f"$.permute({order})", f"$.transpose({a}, {b})", f"$.movedim({a}, {b})", f"$.flip({a})"]))


@step()
def reshape(g, t):
    divisor = g.choice([d for d in range(1, 9) if t.numel() % d == 0 or g.slips()])
    return g.choice(
        [
            Step(f"$.reshape({divisor}, -1)"),
            Step(f"$.reshape(-1, 1, {divisor})"),
            Step("$.flatten(-2_c)", "$.flatten(-2)") if t.dim() > 1 else Step("$.flatten()"),
        ]
    )


@step(range(5))
def widen(g, t):
    counts = listed(g.randint(1, 2) for _ in range(t.dim() + 1))
    extents = listed([2, *(3 if extent == 1 else -1 for extent in t.shape)])
    return Step(
        g.choice([f"$.unsqueeze({g.randint(-t.dim() - 1, t.dim())})", f"$.repeat({counts})", f"$.expand({extents})"])
    )


@step()
def cut(g, t):
    axis = g.axis(t)
    extent = g.extent(t, axis)
    start = g.up_to(extent - 1)
    pieces = [f"narrow({axis}, {start}, {g.up_to(extent - start, 1)})", f"select({axis}, {start})"]
    pieces += [f"roll({g.randint(-9, 9)}, {axis})", f"chunk(2, {axis})[0]", f"split(2, {axis})[0]"]
    pieces += [f"repeat_interleave({g.randint(0, 3)}, {axis})", f"diff({g.randint(0, 2)}, {axis})"]
    return Step("$." + g.choice(pieces))


@step()
def subscript(g, _t):
    start, stop, stride = g.randint(-4, 1), g.randint(-1, 8), g.randint(1, 3)
    return Step(f"$(ellipsis, Slice{{{start}, {stop}, {stride}}})", f"$[..., {start}:{stop}:{stride}]")


@step(range(2, 6))
def matrix_part(g, t):
    offset = g.randint(-2, 2)
    return Step(g.choice([f"$.triu({offset})", f"$.tril({offset})", f"$.diagonal({offset}, {g.axis(t)}, {g.axis(t)})"]))


@step()
def pad_with_a_constant(g, t):
    amounts = listed(g.randint(-1, 3) for _ in range(2 * g.randint(1, min(t.dim(), 2))))
    return Step(f"nn::pad($, {{{amounts}}}, 1)", f"F.pad($, ({amounts}), value=1)")


@step((2, 3, 4), floating=True)
def pad_with_a_border(g, t):
    mode = g.choice(["reflect", "replicate", "circular"])
    amounts = listed(g.up_to(t.size(-1 - i // 2) - 1) for i in range(4 if t.dim() == 4 else 2))
    return (
        Step(f"nn::pad($, {{{amounts}}}, PadMode::{mode})", f"F.pad($, ({amounts}), '{mode}')") if t.numel() else None
    )


@step(range(6), numeric=True)
def unary(g, _t):
    kinked = [Step(f"$.{name}()", jumps=True) for name in ("abs", "sign", "floor", "ceil", "round", "trunc", "relu")]
    smooth = [Step(f"$.{name}()", rounds=True) for name in ("sin", "cos", "tanh", "atan", "erf", "sigmoid")]
    name = g.choice(["sqrt", "rsqrt", "reciprocal", "log", "log1p", "log2", "log10"])
    smooth += [
        Step(f"($.square() + 1.5).{name}()", rounds=True),
        Step(f"$.tanh().{g.choice(['exp', 'expm1', 'exp2', 'tan', 'sinh', 'cosh'])}()", rounds=True),
    ]
    return g.choice([*kinked, *smooth, Step("(-$)"), Step("$.clamp(1, 3)", jumps=True), Step("$.pow(2)", rounds=True)])


@step(range(6), numeric=True)
def with_a_scalar(g, t):
    number = g.choice(["2", "3", "0.5", "-1.25"])
    return g.choice(
        [
            Step(f"($ {g.choice('+-*')} {number})"),
            Step(f"({number} - $)"),
            Step(f"($ / {number})", rounds=True),
            Step(f"($ {g.choice(['%', '<', '>=', '==', '!='])} {number})", jumps=True),
            Step(f"$.{g.choice(['fmod', 'fmod' if t.requires_grad else 'floor_divide'])}({number})", jumps=True),
        ]
    )


@step(range(6))
def binary(g, t):
    other = g.partner(t)
    cpp, python = other.cpp, other.python
    if t.dtype == torch.bool:
        return Step(f"where($, {cpp}, 1)", f"torch.where($, {python}, 1)")
    sign = g.choice("+*" if other.value.dtype == torch.bool else "+-*")
    name = g.choice(["maximum", "minimum", "lt", "eq"])
    return g.choice(
        [
            *[Step(f"($ {sign} {cpp})", f"($ {sign} {python})", rounds=sign == "*" or not other.exact)] * 3,
            Step(f"({cpp} / ($.square() + 0.5))", f"({python} / ($.square() + 0.5))", rounds=True),
            Step(f"$.{name}({cpp})", f"$.{name}({python})", jumps=True) if other.exact else None,
            Step(f"where($ > 0, $, {cpp})", f"torch.where($ > 0, $, {python})", rounds=not other.exact, jumps=True),
        ]
    )


@step(range(6))
def cast(g, t):
    dtype = g.choice([torch.float32, torch.float64] if t.is_floating_point() else list(TYPES))
    return Step(f"cast<{TYPES[dtype]}>($)", f"$.to({dtype})")


@step()
def reduction(g, t):
    name = g.choice(["sum", "sum", "amax", "amin", *(["mean", "var", "logsumexp"] if t.is_floating_point() else [])])
    axes, keep = listed(g.axis(t) for _ in range(g.choice([1, 1, min(t.dim(), 2)]))), g.random() < 0.4
    if t.dim() < axes.count(",") + 1:
        return None
    cpp, python = f"$.{name}({axes}{', keepdim' * keep})", f"$.{name}(({axes},), keepdim={keep})"
    return Step(cpp, python, rounds=name in ("mean", "var", "logsumexp"), jumps=name in ("amax", "amin"))


@step()
def along_an_axis(g, t):
    axis = g.axis(t)
    steps = [Step(f"$.cumsum({axis})"), Step(f"($ > 0).{g.choice(['any', 'all'])}({axis})", jumps=True)]
    if t.is_floating_point():
        steps += [Step(f"$.{name}({axis})", rounds=True) for name in ("softmax", "log_softmax")]
        steps += [Step(f"$.sin().{name}({axis})", rounds=True) for name in ("prod", "cumprod")]
        steps += [Step(f"$.norm(2, {axis})", rounds=True, jumps=True)]
    return g.choice(steps)


@step(numeric=True)
def order(g, t):
    axis, field = g.axis(t), g.choice(["values", "indices"])
    count = g.up_to(g.extent(t, axis), 1)
    steps = [Step(f"$.{name}", jumps=True) for name in (f"argmax({axis})", f"argmin({axis})", f"max({axis}).{field}")]
    steps += [Step(f"$.sort({axis}).{field}", f"$.sort(dim={axis}, stable=True).{field}", jumps=True)]
    if not t.requires_grad:  # at a tie, PyTorch does not say which element gets the gradient
        steps += [Step(f"$.median({axis})", f"$.median({axis}).values"), Step(f"$.topk({count}, {axis}).values")]
    return g.choice(steps)


@step(range(1, 5))
def join(g, t):
    name, axis = g.choice(["cat", "stack"]), g.axis(t)
    if t.shape == (0,):  # PyTorch skips such a part, whatever the axis
        return None
    return Step(f"{name}(std::tuple{{$, $.flip(0)}}, {axis})", f"torch.{name}(($, $.flip(0)), {axis})")


@step()
def index(g, t):
    if t.numel() == 0:
        return None
    axis = g.axis(t)
    picks = listed(g.randrange(g.extent(t, axis)) for _ in range(g.randint(2, 5)))
    rows = listed(g.randrange(-len(t), len(t)) for _ in range(3))
    return g.choice(
        [
            Step(f"$.index_select({axis}, tensor({{{picks}}}))", f"$.index_select({axis}, torch.tensor([{picks}]))"),
            Step(f"$(tensor({{{rows}}}))", f"$[torch.tensor([{rows}])]"),
            Step(f"$.gather({axis}, ($ * 1).argsort(0) * 0)", jumps=True),
        ]
    )


@step(floating=True)
def product(g, t):
    other = g.second_input(t.dtype, (t.size(-1) + g.slips(), g.randint(1, 20)))
    if other:
        return Step("$.matmul(y)", rounds=True)
    if t.dim() < 2:
        return Step("$.outer($)", rounds=True)
    equation = g.choice(["...ij,...kj->...ik", "...ij,...ij->...j"])
    return Step(f'einsum<"{equation}">($, $)', f"torch.einsum('{equation}', $, $)", rounds=True)


@step((3, 4), floating=True)
def window_layer(g, t):
    if t.numel() == 0:
        return None
    rows, columns = (g.up_to(min(extent, 4), 1) for extent in t.shape[-2:])
    stride, padding, ceil = g.randint(1, 3), g.randint(0, min(rows, columns) // 2), g.random() < 0.5
    sliding = f".stride = {stride}, .padding = {padding}"
    options = f".kernel = {{{rows}, {columns}}}, {sliding}"
    arguments = f"({rows}, {columns}), stride={stride}, padding={padding}"
    groups = math.gcd(t.size(-3), 2)
    if g.random() < 0.5 and g.second_input(t.dtype, (2 * g.randint(1, 9), t.size(-3) // groups, rows, columns)):
        cpp = f"nn::conv2d($, y, {{{sliding}, .groups = {groups}}})"
        return Step(cpp, f"F.conv2d($, y, None, {stride}, {padding}, 1, {groups})", rounds=True)
    pool = g.choice(["max", "avg"])
    cpp = f"nn::{pool}_pool2d($, {{{options}, .ceil_mode = {spelled(ceil)}}})"
    return g.choice(
        [
            Step(cpp, f"F.{pool}_pool2d($, {arguments}, ceil_mode={ceil})", rounds=pool == "avg", jumps=pool == "max"),
            Step(f"nn::unfold($, {{{options}}})", f"F.unfold($, {arguments})"),
            Step(f"nn::adaptive_avg_pool2d($, {{{rows}, 3}})", f"F.adaptive_avg_pool2d($, ({rows}, 3))", rounds=True),
        ]
    )


@step(range(6), floating=True)
def activation(g, _t):
    smooth = ["gelu", "silu", "mish", "elu", "softplus", "softsign", "logsigmoid"]
    name = g.choice([*smooth, "leaky_relu", "selu", "relu6", "hardtanh", "hardswish"])
    return Step(f"nn::{name}($)", f"F.{name}($)", rounds=True, jumps=name not in smooth)


@step((4,), floating=True)
def resampling_layer(g, t):
    if t.numel() == 0:
        return None
    rows, columns, stride = g.randint(1, 6), g.randint(1, 20), g.randint(1, 3)
    if g.random() < 0.4 and g.second_input(t.dtype, (t.size(1) + g.slips(), g.randint(1, 3), 2, 3)):
        cpp = f"nn::conv_transpose2d($, y, {{.stride = {stride}, .padding = {{0, 1}}}})"
        return Step(cpp, f"F.conv_transpose2d($, y, None, {stride}, (0, 1))", rounds=True)
    if g.random() < 0.4 and g.second_input(t.dtype, (t.size(0), 2, rows, 2)):
        ours, theirs = g.choice([("constant", "zeros"), ("replicate", "border"), ("reflect", "reflection")])
        cpp = f"nn::grid_sample($, y / 2, {{.padding_mode = PadMode::{ours}}})"
        return Step(cpp, f"F.grid_sample($, y / 2, padding_mode='{theirs}')", rounds=True)
    ours, theirs = g.choice([("nearest", "nearest"), ("linear", "bilinear"), ("bicubic", "bicubic"), ("area", "area")])
    cpp = f"nn::interpolate($, {{{rows}, {columns}}}, {{.mode = Interpolation::{ours}}})"
    return Step(cpp, f"F.interpolate($, ({rows}, {columns}), mode='{theirs}')", rounds=True)


@step(range(2, 6), floating=True)
def norm_or_loss(g, t):
    if t.numel() == 0:
        return None
    reduction = g.choice(["none", "mean", "sum"])
    name = g.choice(["mse_loss", "smooth_l1_loss", "huber_loss"])
    loss = f"nn::{name}($, $.flip(0), Reduction::{reduction})", f"F.{name}($, $.flip(0), reduction='{reduction}')"
    norm = "nn::rms_norm($, {}, 0.5)", f"F.rms_norm($, ({t.size(-1)},), eps=0.5)"
    return Step(*g.choice([loss, norm]), rounds=True)


@step(range(6))
def deepen(g, _t):
    return Step(f"deepened<{g.randint(10, g.choice([50, 50, 50, 200]))}, {g.choice([1, 2, 7, 200])}>($)", "$")


def scale(g, _t):
    return Step(f"($ * {g.choice(['0.3', '-1.7'])})")


MOVEMENTS = [
    *(
        (accepts, draw)
        for accepts, draw in STEPS
        if draw.__name__ in ("unfold", "permute", "reshape", "widen", "cut", "subscript", "join", "deepen")
    ),
    (lambda _t: True, scale),
]


def spread(g, t):
    """A result is divided by the data's size, so that the tolerance sees it."""
    axes = listed(g.sample(range(t.dim()), g.randint(1, min(t.dim(), 2))))
    cpp, python = g.choice(
        [
            (f"$.std({axes}, Correction{{0}})", f"$.std(({axes},), correction=0)"),
            *((f"$.norm({p}, {axes})", f"$.norm({p}, ({axes},))") for p in (2, 3)),
        ]
    )
    unit = 1 if g.differentiated else g.size
    return f"({cpp} / {unit})", f"({python} / {unit})"


def normalise(g, t):
    axis = g.axis(t)
    endings = [(f"$.{name}({axis})",) * 2 for name in ("softmax", "log_softmax")]
    if not g.differentiated:
        width = t.size(-1)
        endings += [(f"$.{name}({axis})",) * 2 for name in ("logsumexp", "var")]
        endings += [(f"nn::layer_norm($, ones({width}), zeros({width}))", f"F.layer_norm($, ({width},))")]
    return g.choice(endings)


# The last steps of awkward programs. Each gives its C++ and its Python.
ENDINGS = [spread, normalise]
