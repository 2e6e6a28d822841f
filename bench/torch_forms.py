"""Every way in which PyTorch runs a workload: each form, in each layout, eagerly and compiled."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from measure import Call
from torch import Tensor
from workloads import Workload

CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def both_passes(form: Callable[..., Tensor], *arguments: Tensor) -> list[Tensor]:
    """The result and the inputs' gradients. The last argument is the gradient of the result."""
    *inputs, upstream = arguments
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    result = form(*leaves)
    return [result.detach(), *torch.autograd.grad(result, leaves, upstream)]


def forms(workload: Workload, arguments: Sequence[Tensor], *, training: bool, compiled: bool) -> dict[str, Call]:
    """`arguments` are the inputs, and for training then the gradient of the result."""
    written = {"windows": workload.windows, "native": workload.native, "slices": workload.slices}
    variants = {name: (form, arguments) for name, form in written.items() if form}
    if workload.channels_last:
        converted = [
            each.clone(memory_format=CHANNELS_LAST.get(each.dim(), torch.contiguous_format)) for each in arguments
        ]
        variants["channels-last"] = (workload.native or workload.windows, converted)

    def bound(form: Callable[..., Tensor], tensors: Sequence[Tensor]) -> Call:
        return partial(both_passes, form, *tensors) if training else partial(form, *tensors)

    if compiled:
        torch.compiler.reset()
        return {
            f"{name}, compiled": bound(torch.compile(form, dynamic=False), tensors)
            for name, (form, tensors) in variants.items()
        }
    return {name: bound(form, tensors) for name, (form, tensors) in variants.items()}
