"""Prints random programs over the whole language as test cases that ask PyTorch: generate.py <first seed> <count>"""

import random
import sys
import warnings
from dataclasses import dataclass

import torch
from steps import STEPS, TYPES, listed


@dataclass
class Term:
    cpp: str
    python: str
    value: torch.Tensor | None  # of the right shape and type; None if PyTorch refuses the term
    exact: bool = True


class Program(random.Random):
    """A chain of steps on `x`, which may also use `y` and the chain's earlier terms."""

    def __init__(self, seed):
        super().__init__(seed)
        self.differentiated = seed % 3 == 0
        self.slipped = False
        self.inputs = {}
        extents = [0, *[1, 2, 3, 4, 5, 7] * 6]
        shape = [self.choice(extents) for _ in range(self.randint(0, 3))] + [self.choice([2, 3, 5, 8, 17, 37])]
        self.terms = [self.add_input("x", self.any_type(), shape)]
        length = self.randint(3, 7)
        while len(self.terms) < length and self.terms[-1].value is not None:
            inputs = dict(self.inputs)
            if term := self.next_term(self.terms[-1]):
                self.terms.append(term)
            else:
                self.inputs = inputs

    def any_type(self):
        return torch.float64 if self.differentiated else self.choice([*TYPES, *[torch.float32] * 6])

    def add_input(self, name, dtype, shape):
        self.inputs[name] = torch.ones(shape, dtype=dtype, requires_grad=self.differentiated)
        return Term(name, name, self.inputs[name])

    def second_input(self, dtype, shape):
        return None if "y" in self.inputs else self.add_input("y", dtype, shape)

    def slips(self):
        """Whether to make an argument wrong."""
        slips = self.random() < 0.01
        self.slipped |= slips
        return slips

    def axis(self, t):
        return t.dim() if self.slips() else self.randrange(-t.dim(), t.dim())

    def extent(self, t, axis):
        return t.size(axis % t.dim())

    def up_to(self, highest, lowest=0):
        return highest + 1 if self.slips() else self.randint(lowest, max(highest, lowest))

    def partner(self, t):
        """A term that broadcasts with `t`."""
        shape = [self.choice([1, n, n]) + self.slips() for n in t.shape[self.randint(0, max(t.dim() - 1, 0)) :]]
        earlier = [term for term in self.terms if term.value.shape == t.shape]
        return self.second_input(self.any_type(), shape or [1]) or self.choice(earlier)

    def next_term(self, last):
        self.slipped = False
        step = self.choice([draw for accepts, draw in STEPS if accepts(last.value)])(self, last.value)
        if step is None or (step.jumps and not last.exact):
            return None
        cpp, python = step.cpp.replace("$", last.cpp), (step.python or step.cpp).replace("$", last.python)
        try:
            value = eval(python, {"torch": torch, "F": torch.nn.functional, **self.inputs})
        except (RuntimeError, IndexError, ValueError):
            return Term(cpp, python, None) if self.slipped and not self.differentiated else None
        # A wider type would ask for digits that a rounded value does not have.
        widens = not last.exact and value.element_size() > last.value.element_size()
        loses_gradient = self.differentiated and not (value.requires_grad and value.dtype == torch.float64)
        if widens or loses_gradient or value.dim() > 5 or value.numel() > 600 + last.value.numel() or len(cpp) > 400:
            return None
        return Term(cpp, python, value, last.exact and not step.rounds)

    def test_case(self, name):
        self.second_input(torch.float64, [1])
        lines = [f"const auto {k} = sample<{TYPES[t.dtype]}>({listed(t.shape)});" for k, t in self.inputs.items()]
        check = "CHECK_GRADIENT" if self.differentiated else "CHECK_TORCH"
        lines += ["const Torch torch(x, y);", f'{check}("{self.terms[-1].python}", {self.terms[-1].cpp});']
        return f'TEST_CASE("{name}") {{\n' + "".join(f"  {line}\n" for line in lines) + "}"


def main():
    warnings.simplefilter("ignore")
    first, count = map(int, sys.argv[1:])
    print(f"// Made by `tests/programs/generate.py {first} {count}`.")
    print('#include "support/gradients.hpp"\n\nusing namespace test;')
    for seed in range(first, first + count):
        print("\n" + Program(seed).test_case(f"program {seed}"))


if __name__ == "__main__":
    main()
