"""The workloads in JAX, each in the fastest forms found that keep their accuracy on offset data."""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax
from measure import Call
from torch import Tensor

jax.config.update("jax_default_matmul_precision", "highest")


def pad(x: Array, p: int, mode: str = "constant", **kw: float) -> Array:
    return jnp.pad(x, ((0, 0), (0, 0), (p, p), (p, p)), mode, **kw)


def taps(x: Array, k: int, s: int = 1) -> list[Array]:
    h, w = x.shape[2] - k + 1, x.shape[3] - k + 1
    return [lax.slice(x, (0, 0, i, j), (*x.shape[:2], i + h, j + w), (1, 1, s, s)) for i in range(k) for j in range(k)]


def box(x: Array, kh: int, kw: int, s: int = 1) -> Array:
    return lax.reduce_window(x, 0.0, lax.add, (1, 1, kh, kw), (1, 1, s, s), "VALID")


def conv(x: Array, w: Array, s: int = 1, p: int = 0, groups: int = 1) -> Array:
    return lax.conv_general_dilated(x, w, (s, s), ((p, p), (p, p)), feature_group_count=groups)


def patchify(image: Array, mean: Array, std: Array) -> Array:
    x = (image.astype(jnp.float32) / 255 - mean) / std
    return x.reshape(-1, 14, 16, 14, 16, 3).transpose(0, 1, 3, 5, 2, 4).reshape(-1, 196, 768)


def im2col_blocks(x: Array) -> Array:
    b = x.reshape(-1, 3, 64, 8, 64, 8).transpose(0, 1, 3, 5, 2, 4)
    rows = [jnp.concatenate([b[..., i : i + 63, j : j + 63] for j in (0, 1)], 3) for i in (0, 1)]
    return jnp.concatenate(rows, 2).reshape(x.shape[0], 768, -1)


def block_match_slices(x: Array, t: Array) -> Array:
    d = sum((w - t[0, c, k // 5, k % 5]) ** 2 for c in range(3) for k, w in enumerate(taps(x[:, c : c + 1], 5)))
    return jnp.reshape(d, (1, -1)).argmin(1)


def zscore_slices(x: Array) -> Array:
    w = [x[k : k + x.size - 59] for k in range(60)]
    m = sum(w) / 60
    return (w[59] - m) / jnp.sqrt(sum((v - m) ** 2 for v in w) / 59)


def local_norm_slices(x: Array) -> Array:
    w = taps(pad(x, 3, "reflect"), 7)
    m = sum(w) / 49
    return (x - m) * lax.rsqrt(sum((v - m) ** 2 for v in w) / 49 + 1e-5)


def overlap_add(x: Array) -> Array:
    # Gather form: each pixel averages its four patches; at the border a patch counts twice.
    means = taps(pad(box(x, 8, 8, 4) / 64, 1, "edge"), 2)
    b = x.reshape(*x.shape[:2], 128, 4, 128, 4)
    means = [m[:, :, :, None, :, None] for m in means]
    return jnp.reshape(sum(m + jnp.clip(b - m, -0.5, 0.5) for m in means) / 4, x.shape)


def depthwise_slices(x: Array, w: Array, b: Array) -> Array:
    y = sum(v * w[:, :, k // 3, k % 3, None] for k, v in enumerate(taps(pad(x, 1), 3)))
    return jax.nn.relu(y + b[:, None, None])


def bilateral(x: Array, spatial: Array) -> Array:
    w = taps(pad(x, 2, "edge"), 5)
    g = [spatial[k // 5, k % 5] * jnp.exp(-8.0 * (v - x) ** 2) for k, v in enumerate(w)]
    return sum(a * v for a, v in zip(g, w, strict=True)) / sum(g)


def attention_slices(q: Array, k: Array, v: Array) -> Array:
    p = jax.nn.softmax(jnp.stack([(q * t).sum(1, keepdims=True) for t in taps(pad(k, 3), 7)]) * 32**-0.5, 0)
    return sum(p[i] * t for i, t in enumerate(taps(pad(v, 3), 7)))


def attention_stacked(q: Array, k: Array, v: Array) -> Array:
    keys, values = (jnp.stack(taps(pad(t, 3), 7)) for t in (k, v))
    return (jax.nn.softmax((q * keys).sum(2, keepdims=True) * 32**-0.5, 0) * values).sum(0)


def patch_embed_matmul(x: Array, w: Array, b: Array) -> Array:
    p = x.reshape(-1, 3, 14, 16, 14, 16).transpose(0, 2, 4, 1, 3, 5).reshape(-1, 196, 768)
    return p @ w.reshape(768, -1).T + b


FORMS: dict[str, dict[str, Callable[..., Array]]] = {
    "max_pool": {
        "reduce_window": lambda x: lax.reduce_window(
            x, -jnp.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), ((0, 0), (0, 0), (1, 1), (1, 1))
        ),
        "slices": lambda x: functools.reduce(jnp.maximum, taps(pad(x, 1, constant_values=-jnp.inf), 3, 2)),
    },
    "avg_pool": {"reduce_window": lambda x: box(x, 2, 2, 2) / 4, "slices": lambda x: sum(taps(x, 2, 2)) / 4},
    "patchify": {"reshape": patchify},
    "im2col": {
        "slices": im2col_blocks,
        "patches": lambda x: lax.conv_general_dilated_patches(x, (16, 16), (8, 8), "VALID").reshape(len(x), 768, -1),
    },
    "block_match": {"slices": block_match_slices},
    "rolling_zscore": {"slices": zscore_slices},
    "local_norm": {"slices": local_norm_slices},
    "overlap_add": {"gather": overlap_add},
    "depthwise": {
        "slices": depthwise_slices,
        "conv": lambda x, w, b: jax.nn.relu(conv(x, w, 1, 1, 64) + b[:, None, None]),
    },
    "bilateral": {"slices": bilateral},
    "local_attention": {"slices": attention_slices, "stacked": attention_stacked},
    "masked_softmax": {"softmax": lambda s, m: jax.nn.softmax(jnp.where(m, -jnp.inf, s * 0.125), -1)},
    "broadcast_chain": {"plain": lambda x, k, m, v, g: jax.nn.relu((x - m) * lax.rsqrt(v + 1e-5) * g + k)},
    "to_channels_last": {"transpose": lambda x: x.transpose(0, 2, 3, 1)},
    "conv3x3": {"conv": lambda x, w, b: jax.nn.relu(conv(x, w, 1, 1) + b[:, None, None])},
    "patch_embed": {
        "matmul": patch_embed_matmul,
        "conv": lambda x, w, b: conv(x, w, 16).reshape(len(x), 768, -1).transpose(0, 2, 1) + b,
    },
}


def forms(name: str, inputs: Sequence[Tensor], _output: Tensor) -> dict[str, Call]:
    arrays = [jnp.array(jax.dlpack.from_dlpack(tensor)) for tensor in inputs]

    def bound(form: Callable[..., Array]) -> Call:
        compiled = jax.jit(form)
        if inputs[0].is_cuda:  # there, as for the others, a whole batch of calls is waited for
            return lambda: compiled(*arrays)
        return lambda: compiled(*arrays).block_until_ready()

    return {label: bound(form) for label, form in FORMS.get(name, {}).items()}
