"""The forms of eigen.cpp."""

from collections.abc import Sequence

from library import Library
from measure import Call
from torch import Tensor

FORMS = {
    "avg_pool": ("tensor", "arrays"),
    "broadcast_chain": ("arrays",),
    "to_channels_last": ("tensor", "blocks"),
    "product": ("tensor", "matrices"),
}


def forms(name: str, inputs: Sequence[Tensor], output: Tensor, library: Library) -> dict[str, Call]:
    def bound(form: str) -> Call:
        call = library.bind("eigen", f"{name}/{form}", (*inputs, output))
        return lambda: (call(), output)[1]

    return {form: bound(form) for form in FORMS.get(name, ())}
