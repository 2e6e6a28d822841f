"""Records PyTorch's answers to the tests' questions. Run it after changing a test that asks one.

python tests/record.py build/tests/pleat_tests
"""

import itertools
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
import torchvision

sys.path.append(str(Path(__file__).parents[1] / "bench"))
from workloads import WORKLOADS


def parse(text):
    name, rank, *words = text.split()
    dtype = getattr(torch, name)
    number = float if dtype.is_floating_point else int
    shape = [int(word) for word in words[: int(rank)]]
    return torch.tensor([number(word) for word in words[int(rank) :]], dtype=dtype).reshape(shape)


def write(tensor):
    digits = 15 if tensor.dtype == torch.float64 else 7
    elements = (f"{x:.{digits}g}" if tensor.is_floating_point() else int(x) for x in tensor.flatten().tolist())
    return " ".join(map(str, (str(tensor.dtype).removeprefix("torch."), tensor.dim(), *tensor.shape, *elements)))


def gradients(function, *arguments):
    """As gradients_of in support/gradients.hpp."""
    result = function(*(argument.requires_grad_() for argument in arguments))
    upstream = (torch.arange(result.numel()) * 5 % 7 - 2).to(result.dtype).view(result.shape)
    found = torch.autograd.grad(result, arguments, upstream, materialize_grads=True)
    return torch.cat([gradient.flatten() for gradient in found])


def magnified(tensor):
    """As in gradients/special_points.cpp."""
    return (tensor.double() * 1e38).asinh().float()


def numpy(name, tensor, **options):
    """One of NumPy's functions that PyTorch lacks."""
    return torch.as_tensor(getattr(np, name)(tensor.numpy(), **options))


def answer(python, inputs):
    tensors = [parse(text) for text in inputs]
    names = {"torch": torch, "F": torch.nn.functional, "inf": torch.inf, "inputs": tensors, "gradients": gradients}
    names |= {
        "itertools": itertools,
        "torchvision": torchvision,
        "magnified": magnified,
        "numpy": numpy,
        "workloads": {workload.name: workload for workload in WORKLOADS},
        **dict(zip("xyzw", tensors, strict=False)),
    }
    try:
        return write(eval(python, names))
    except NotImplementedError:
        raise
    except (RuntimeError, IndexError, ValueError, AssertionError):
        return "error 0"


def main():
    warnings.simplefilter("ignore")
    with tempfile.NamedTemporaryFile("r") as file:
        subprocess.run(sys.argv[1:], env={**os.environ, "PLEAT_QUESTIONS": file.name}, check=False)
        questions = sorted({tuple(line.rstrip("\n").split("\t")) for line in file}, key=lambda fields: fields[1:])
    lines = [f"{key}\t{python}\t{answer(python, inputs)}\n" for key, python, *inputs in questions]
    recording = Path(os.environ.get("PLEAT_RECORDING", Path(__file__).with_name("recorded.tsv")))
    recording.write_text(f"# PyTorch {torch.__version__}\n" + "".join(lines))


if __name__ == "__main__":
    main()
